"""The losses."""

import math
import warnings
from typing import Any, ClassVar

import torch
import torch.nn.functional as F

from .containers import ModuleList, Sequential
from .linear import Linear
from .module import Module
from .stateless import _Applying

_REDUCTION = {"size_average": None, "reduce": None, "reduction": "mean"}
_OF_CLASSES = {"weight": None, "size_average": None, "ignore_index": -100} | _REDUCTION


class _Loss(_Applying):
    _shown = ""
    # Its parameters in their order, with their defaults.
    _defaults: ClassVar[dict[str, Any]] = _REDUCTION
    _takes_positions = True

    def __init__(self, *args: Any, **keywords: Any) -> None:
        given = dict(zip(self._defaults if self._takes_positions else [], args, strict=False))
        options = self._defaults | given | keywords
        if len(given | keywords) < len(args) + len(keywords) or len(options) > len(self._defaults):
            raise TypeError(f"{type(self).__name__}() takes {', '.join(self._defaults)}, once each")
        averages, reduces = options.pop("size_average", None), options.pop("reduce", None)
        if averages is not None or reduces is not None:
            options["reduction"] = "mean" if averages is None or averages else "sum"
            options["reduction"] = options["reduction"] if reduces is None or reduces else "none"
            warnings.warn(f"the present form is reduction={options['reduction']!r}", stacklevel=2)
        self._check(options)
        super().__init__(**options)
        for name in ["weight", "pos_weight"]:
            if name in options:
                self._enlist(self._buffers, name, options[name], torch.Tensor)

    def _check(self, options: dict[str, Any]) -> None:
        pass

    def forward(self, input: torch.Tensor, target: torch.Tensor) -> Any:  # type: ignore[override]
        return self._apply_to(input, target)


class MSELoss(_Loss):
    _function = "mse_loss"


class L1Loss(_Loss):
    _function = "l1_loss"


class SmoothL1Loss(_Loss):
    _function = "smooth_l1_loss"
    _defaults: ClassVar = _REDUCTION | {"beta": 1.0}


class HuberLoss(_Loss):
    _function = "huber_loss"
    _defaults: ClassVar = {"reduction": "mean", "delta": 1.0}


class SoftMarginLoss(_Loss):
    _function = "soft_margin_loss"


class KLDivLoss(_Loss):
    _function = "kl_div"
    _defaults: ClassVar = _REDUCTION | {"log_target": False}


class NLLLoss(_Loss):
    _function = "nll_loss"
    _defaults: ClassVar = _OF_CLASSES


class CrossEntropyLoss(_Loss):
    _function = "cross_entropy"
    _defaults: ClassVar = _OF_CLASSES | {"label_smoothing": 0.0}


class BCELoss(_Loss):
    _function = "binary_cross_entropy"
    _defaults: ClassVar = {"weight": None} | _REDUCTION


class BCEWithLogitsLoss(_Loss):
    _function = "binary_cross_entropy_with_logits"
    _defaults: ClassVar = {"weight": None} | _REDUCTION | {"pos_weight": None}


class HingeEmbeddingLoss(_Loss):
    _function = "hinge_embedding_loss"
    _defaults: ClassVar = {"margin": 1.0} | _REDUCTION


class MultiLabelMarginLoss(_Loss):
    _function = "multilabel_margin_loss"


class MultiLabelSoftMarginLoss(_Loss):
    _function = "multilabel_soft_margin_loss"
    _defaults: ClassVar = {"weight": None} | _REDUCTION


class MultiMarginLoss(_Loss):
    _function = "multi_margin_loss"
    _defaults: ClassVar = {"p": 1, "margin": 1.0, "weight": None} | _REDUCTION

    def _check(self, options: dict[str, Any]) -> None:
        weight = options["weight"]
        if options["p"] not in (1, 2) or (weight is not None and weight.dim() != 1):
            raise ValueError("p is 1 or 2, and a weight is a vector")


class PoissonNLLLoss(_Loss):
    _function = "poisson_nll_loss"
    _defaults: ClassVar = {
        "log_input": True,
        "full": False,
        "size_average": None,
        "eps": 1e-8,
    } | _REDUCTION

    def forward(self, log_input: Any, target: Any) -> Any:  # type: ignore[override]
        return self._apply_to(log_input, target)


class GaussianNLLLoss(_Loss):
    _function = "gaussian_nll_loss"
    _defaults: ClassVar = {"full": False, "eps": 1e-6, "reduction": "mean"}
    _takes_positions = False

    def forward(self, input: Any, target: Any, var: Any) -> Any:  # type: ignore[override]
        return self._apply_to(input, target, var)


class _PairLoss(_Loss):
    _defaults: ClassVar = {"margin": 0.0} | _REDUCTION

    def forward(self, input1: Any, input2: Any, target: Any) -> Any:  # type: ignore[override]
        return self._apply_to(input1, input2, target)


class CosineEmbeddingLoss(_PairLoss):
    _function = "cosine_embedding_loss"


class MarginRankingLoss(_PairLoss):
    _function = "margin_ranking_loss"


class _TripletLoss(_Loss):
    def _check(self, options: dict[str, Any]) -> None:
        if options["margin"] <= 0:
            raise ValueError(f"the margin must be positive, not {options['margin']}")

    def forward(self, anchor: Any, positive: Any, negative: Any) -> Any:  # type: ignore[override]
        return self._apply_to(anchor, positive, negative)


class TripletMarginLoss(_TripletLoss):
    _function = "triplet_margin_loss"
    _defaults: ClassVar = {"margin": 1.0, "p": 2.0, "eps": 1e-6, "swap": False} | _REDUCTION


class TripletMarginWithDistanceLoss(_TripletLoss):
    _function = "triplet_margin_with_distance_loss"
    _defaults: ClassVar = {
        "distance_function": None,
        "margin": 1.0,
        "swap": False,
        "reduction": "mean",
    }
    _takes_positions = False

    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__(*args, **keywords)
        given = vars(self)["distance_function"]
        self.distance_function = torch.nn.PairwiseDistance() if given is None else given


class CTCLoss(_Loss):
    _function = "ctc_loss"
    _defaults: ClassVar = {"blank": 0, "reduction": "mean", "zero_infinity": False}

    def forward(  # type: ignore[override]
        self, log_probs: Any, targets: Any, input_lengths: Any, target_lengths: Any
    ) -> Any:
        return self._apply_to(log_probs, targets, input_lengths, target_lengths)


class LinearCrossEntropyLoss(Module):
    weight: Any

    def __init__(
        self,
        in_features: int,
        num_classes: int,
        *,
        out_features: Any = (),
        bias: bool = False,
        device: Any = None,
        dtype: Any = None,
        reduction: str = "mean",
        weight: Any = None,
        ignore_index: int | None = None,
        label_smoothing: float = 0.0,
        options: Any = None,
    ) -> None:
        """A linear layer, and the cross entropy of its logits."""
        super().__init__()
        if (weight is not None and weight.shape != (num_classes,)) or not 0 <= label_smoothing <= 1:
            raise RuntimeError("a weight has one value a class, and label_smoothing is in [0, 1]")
        self.num_classes, self.out_features, self.options = num_classes, out_features, options
        self.reduction, self.ignore_index = reduction, ignore_index
        self.label_smoothing = label_smoothing
        self.register_buffer("weight", weight)
        self.linear = Linear(
            in_features, num_classes * math.prod(out_features), bias, device, dtype
        )

    def forward(self, input: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        shape, bias = (self.num_classes, *self.out_features), self.linear.bias
        names = ["weight", "reduction", "ignore_index", "label_smoothing", "options"]
        return F.linear_cross_entropy(
            input,
            self.linear.weight.unflatten(0, shape),
            target,
            linear_bias=None if bias is None else bias.reshape(shape),
            **{name: getattr(self, name) for name in names},
        )

    def extra_repr(self) -> str:
        sizes = (
            f"in_features={self.linear.in_features}, {self._options('num_classes out_features')}"
        )
        rest = self._options("reduction ignore_index label_smoothing options")
        return f"{sizes}, bias={self.linear.bias is not None}, {rest}"


class AdaptiveLogSoftmaxWithLoss(Module):
    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Any,
        div_value: float = 4.0,
        head_bias: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        """A softmax over the common classes and clusters of rare ones, and one in each cluster."""
        super().__init__()
        cutoffs = list(cutoffs)
        is_rising = cutoffs == sorted({int(cutoff) for cutoff in cutoffs})
        if not (cutoffs and is_rising and 0 < cutoffs[0] and cutoffs[-1] < n_classes):
            raise ValueError(f"the cutoffs must be rising integers from 1 to {n_classes - 1}")
        self.in_features, self.n_classes = in_features, n_classes
        self.cutoffs, self.div_value, self.head_bias = [*cutoffs, n_classes], div_value, head_bias
        self.shortlist_size, self.n_clusters = cutoffs[0], len(cutoffs)
        self.head_size = self.shortlist_size + self.n_clusters
        self.head = Linear(in_features, self.head_size, head_bias, device, dtype)
        self.tail = ModuleList()
        for nth, start in enumerate(cutoffs):
            width = int(in_features // div_value ** (nth + 1))
            sizes = [(in_features, width), (width, self.cutoffs[nth + 1] - start)]
            self.tail.append(Sequential(*[Linear(*size, False, device, dtype) for size in sizes]))

    def reset_parameters(self) -> None:
        for layer in self.modules():
            if isinstance(layer, Linear):
                layer.reset_parameters()

    def forward(self, input_: torch.Tensor, target_: torch.Tensor) -> Any:
        if input_.dim() not in (1, 2) or input_.shape[:-1] != target_.shape:
            raise RuntimeError("the input is (N, features) for a target (N), or both lack N")
        rows, labels = input_.reshape(-1, input_.size(-1)), target_.reshape(-1)
        if ((labels < 0) | (labels >= self.n_classes)).any():
            raise RuntimeError(f"a label is not one of {self.n_classes} classes")
        within, in_head = rows.new_zeros(len(labels)), labels
        for nth, cluster in enumerate(self.tail):
            belongs = (labels >= self.cutoffs[nth]) & (labels < self.cutoffs[nth + 1])
            if belongs.any():
                own = labels[belongs].unsqueeze(1) - self.cutoffs[nth]
                within[belongs] = cluster(rows[belongs]).log_softmax(1).gather(1, own).squeeze(1)
                in_head = in_head.masked_fill(belongs, self.shortlist_size + nth)
        output = within + self.head(rows).log_softmax(1).gather(1, in_head.unsqueeze(1)).squeeze(1)
        fields = {
            "output": output if target_.dim() else output.squeeze(0),
            "loss": (-output).mean(),
        }
        return _Record("_ASMoutput", fields)

    def log_prob(self, input: torch.Tensor) -> torch.Tensor:
        head, size = self.head(input).log_softmax(1), self.shortlist_size
        result = input.new_zeros(len(input), self.n_classes)
        result[:, :size] = head[:, :size]
        for nth, cluster in enumerate(self.tail):
            classes = slice(self.cutoffs[nth], self.cutoffs[nth + 1])
            result[:, classes] = cluster(input).log_softmax(1) + head[:, size + nth, None]
        return result

    def predict(self, input: torch.Tensor) -> torch.Tensor:
        best = self.head(input).argmax(1)
        if (is_rare := best >= self.shortlist_size).any():
            best[is_rare] = self.log_prob(input[is_rare]).argmax(1)
        return best


class _Record:
    """It stands in for a named tuple."""

    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        vars(self).update(fields, _name=name, _fields=tuple(fields))

    _name: str
    _fields: tuple[str, ...]

    def __len__(self) -> int:
        return len(self._fields)

    def __getitem__(self, index: Any) -> Any:
        return tuple(getattr(self, name) for name in self._fields)[index]

    def __repr__(self) -> str:
        return (
            f"{self._name}({', '.join(f'{name}={getattr(self, name)!r}' for name in self._fields)})"
        )

"""What the screen needs to know of an overload: from its schema, and where that is silent, its name."""

from __future__ import annotations

import enum
import re
from typing import Any

import torch

Overload = Any


class Kind(enum.Enum):
    ORDINARY = enum.auto()
    # It makes a view, or asks or changes only what is known about a tensor.
    METADATA = enum.auto()
    ALLOCATES = enum.auto()
    RESIZES = enum.auto()
    FOREACH = enum.auto()
    # A gradient scaler looks for NaN and inf with it, to skip the step.
    UNSCALES = enum.auto()


def _any_of(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns.split()))


ALLOCATORS = _any_of("empty empty_like empty_strided empty_permuted new_empty new_empty_strided")
RESIZERS = _any_of("resize_ resize_as_ _resize_output_")
METADATA = _any_of(
    """_unsafe_view unsafe_split.* unsafe_chunk set_ set_data lift record_stream sym_.* size stride
    is_(pinned|same_size|set_to|contiguous|coalesced) _has_compatible.* _fused_sdp_choice _assert.*
    _efficientzerotensor _nested_.* result_type _make_dep_token _use_cudnn_.* _choose_qparams.*"""
)
# Collectives write later, and from elsewhere. The pattern in fresh memory shows what they wrote.
UNWATCHED_LIBRARIES = _any_of("_?c10d.* profiler prim inductor symm_mem _dtensor")
TEMPLATE_TAKERS = _any_of(r".*_like new_.*")
OVERWRITERS = _any_of(
    """copy_ fill_ zero_ uniform_ normal_ bernoulli_ random_ exponential_ cauchy_ geometric_
    log_normal_"""
)
# The results of these are elements of their operands.
MOVERS = _any_of(
    """clone contiguous reshape flatten cat stack index _unsafe_index index_select gather embedding
    where masked_fill_? masked_select masked_scatter_? index_copy_? index_fill_? scatter_? flip roll
    repeat tri[lu]_? constant_pad_nd (reflection|replication)_pad.d (select|slice)_(scatter|backward)
    _?index_put(_|_impl_)? im2col pixel_(un)?shuffle upsample_nearest.d"""
)
# These compute, and yet cannot make NaN or inf.
BOUNDED = _any_of(
    """relu_? neg_? abs_? clamp.* maximum minimum a?max a?min sort topk hardtanh_? sigmoid_? tanh_?
    max_pool.d_with_indices threshold_backward zeros.* ones.* full.* new_.* rand.* scalar_tensor
    fill_ zero_ uniform_ bernoulli_? random_ eye"""
)
GATHERERS = _any_of("index _unsafe_index index_select gather embedding")
CONVERTERS = _any_of("_to_copy copy_ to type_as")
SCATTERING_SUMS = _any_of(
    "scatter_add_? index_add_? _?index_put(_|_impl_)? cumsum_? scatter_reduce_?"
)
SUMS = _any_of("sum nansum mean linalg_vector_norm norm dot mv mm bmm addmm matmul linear")
SOLVERS = _any_of("_linalg_solve_ex linalg_inv_ex")
UPDATERS = _any_of("(add|sub|mul|div|lerp|addcmul|addcdiv)_?")
# With a number between these sizes, the op makes neither inf nor NaN in float32.
HARMLESS_NUMBERS = {"add": (0, 1e9), "sub": (0, 1e9), "mul": (1e-30, 1), "div": (1, 1e30)}
# All results but the first are kept for the backward pass, and may be partly unwritten.
STATISTICIANS = _any_of(
    """_?native_.* _scaled_dot_product.* _?(cudnn|miopen|mkldnn)_.* _ctc_loss _embedding_bag.*
    _weight_norm.* .*_forward _batch_norm.* _thnn_.* _fused_rms_norm"""
)
# Their schemas do not say that they update the running statistics.
BATCH_NORMS = _any_of("(native|cudnn|miopen)_batch_norm batch_norm")


class Facts:
    """One of these is made for each overload, when it is first called."""

    def __init__(self, overload: Overload) -> None:
        schema = overload._schema
        library, name = schema.name.split("::")

        def is_among(names: re.Pattern[str]) -> bool:
            return library == "aten" and names.fullmatch(name) is not None

        self.overload = overload
        self.run = overload._op
        self.name: str = name
        self.path = f"{library}.{name}.{schema.overload_name or 'default'}"
        self.is_aten = library == "aten"
        self.parameters: list[str] = [it.name for it in schema.arguments]
        changed = [it for it in schema.arguments if it.alias_info and it.alias_info.is_write]
        self.outs = {it.name for it in changed if it.kwarg_only}
        self.written = {it.name for it in changed}
        if is_among(BATCH_NORMS):
            self.written |= {"running_mean", "running_var"}
        # It replaces every element of these.
        self.overwritten = self.outs | ({"self"} if is_among(OVERWRITERS) else set())
        self.template = "self" if is_among(TEMPLATE_TAKERS) else None
        # Under inference mode, ops such as `reshape` and `to` arrive whole, and may copy.
        self.may_view = any(it.alias_info and not it.alias_info.is_write for it in schema.returns)
        self.is_pointwise = torch.Tag.pointwise in overload.tags
        self.moves = is_among(MOVERS) and schema.overload_name not in ("reduce", "value_reduce")
        self.gathers = is_among(GATHERERS)
        self.converts = is_among(CONVERTERS)
        self.scatters_sums = is_among(SCATTERING_SUMS) and not self.outs
        self.sums = self.scatters_sums or (is_among(SUMS) and not self.outs)
        self.computes = not (self.converts or self.moves or is_among(BOUNDED)) or self.sums
        self.solves = is_among(SOLVERS) and not self.outs
        self.updates = is_among(UPDATERS)
        self.harmless = HARMLESS_NUMBERS.get(name.removesuffix("_")) if self.is_aten else None
        self.keeps_statistics = is_among(STATISTICIANS) and "backward" not in name

        # Autograd learns of the writes of a `_foreach_` op only from the ops that it calls.
        self.leaves_versions_to_steps = bool(changed) and not _has_kernel(
            overload, "ADInplaceOrView"
        )
        is_view = self.may_view and not _has_kernel(overload, "CompositeImplicitAutograd")
        if is_among(ALLOCATORS) and not self.outs:
            self.kind = Kind.ALLOCATES
        elif is_among(RESIZERS):
            self.kind = Kind.RESIZES
        elif (
            is_view
            or is_among(METADATA)
            or torch.Tag.inplace_view in overload.tags
            or UNWATCHED_LIBRARIES.fullmatch(library)
        ):
            self.kind = Kind.METADATA
        elif name == "_amp_foreach_non_finite_check_and_unscale_":
            self.kind = Kind.UNSCALES
        elif name.startswith("_foreach_") and not self.outs:
            self.kind = Kind.FOREACH
        else:
            self.kind = Kind.ORDINARY
        self.routine_dtypes = self._routine_dtypes()
        self._items: dict[tuple[bool, ...], Facts | None] = {}

    def named(self, args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
        """The arguments of a call, by the names of their parameters."""
        return dict(zip(self.parameters, args, strict=False), **kwargs)

    def _routine_dtypes(self) -> frozenset[torch.dtype]:
        """With operands of only these, no test is needed but that for NaN and inf."""
        is_special = self.converts or self.scatters_sums or self.may_view or self.name == "arange"
        # A list of tensors could hold the target.
        is_special |= bool(self.written) and not self.is_pointwise
        is_special |= self.leaves_versions_to_steps or self.solves
        if self.kind is not Kind.ORDINARY or is_special or self.written - {"self"}:
            return frozenset()
        dtypes = {torch.float32, torch.float64, torch.bool}
        if not self.updates:
            dtypes.add(torch.bfloat16)
        if not self.is_pointwise:
            dtypes |= {torch.float16, torch.int64}
        return frozenset(dtypes)

    def of_item(self, args: list[Any]) -> Facts | None:
        """The op that this `_foreach_` op applies to each tensor, if one takes `args` in order."""
        key = tuple(isinstance(arg, torch.Tensor) for arg in args)
        if key not in self._items:
            name = self.name.removeprefix("_foreach_")
            packet = getattr(torch.ops.aten, "linalg_vector_norm" if name == "norm" else name, None)
            overloads = [getattr(packet, it) for it in packet.overloads()] if packet else []
            fitting = (overload for overload in overloads if _takes(overload, key))
            self._items[key] = next(map(facts_of, fitting), None)
        return self._items[key]


def run(facts: Facts, args: Any, kwargs: Any) -> Any:
    """Runs an op as it would have run without a mode, which turns off the keys above it."""
    keys, guard = torch._C.DispatchKey, torch._C._SetExcludeDispatchKeyGuard
    if facts.leaves_versions_to_steps:
        with guard(keys.ADInplaceOrView, False):
            return facts.run(*args, **kwargs)
    if any(isinstance(it, torch.Tensor) and it.is_complex() for it in (*args, *kwargs.values())):
        # A kernel may make lazy conjugates of its own.
        with guard(keys.Conjugate, False), guard(keys.Negative, False):
            return facts.run(*args, **kwargs)
    return facts.run(*args, **kwargs)


def _has_kernel(overload: Overload, key: str) -> bool:
    name = overload.name()
    return bool(
        torch._C._dispatch_has_kernel(name)
        and torch._C._dispatch_has_kernel_for_dispatch_key(name, key)
    )


def _takes(overload: Overload, are_tensors: tuple[bool, ...]) -> bool:
    arguments = overload._schema.arguments
    takes_tensors = tuple(isinstance(it.type, torch.TensorType) for it in arguments)
    return takes_tensors[: len(are_tensors)] == are_tensors and all(
        it.has_default_value() for it in arguments[len(are_tensors) :]
    )


# By identity, since an overload's own hash is computed in Python.
KNOWN: dict[int, Facts] = {}


def facts_of(overload: Overload) -> Facts:
    facts = KNOWN.get(id(overload))
    if facts is None:
        facts = KNOWN[id(overload)] = Facts(overload)
    return facts

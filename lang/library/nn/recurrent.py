"""Recurrent layers and their cells."""

import math
import warnings
from typing import Any

import torch

from .linear import _Weighted

_GATES = {"RNN_TANH": 1, "RNN_RELU": 1, "GRU": 3, "LSTM": 4}


class _Recurrent(_Weighted):
    input_size: int
    hidden_size: int

    def reset_parameters(self) -> None:
        bound = 1.0 / math.sqrt(self.hidden_size) if self.hidden_size > 0 else 0
        for parameter in self.parameters():
            torch.nn.init.uniform_(parameter, -bound, bound)

    def _described(self, **usual: Any) -> str:
        return ", ".join([str(self.input_size), str(self.hidden_size), *self._unusual(**usual)])


class RNNBase(_Recurrent):
    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        """A stack of recurrent layers."""
        super().__init__()
        self.mode, self.input_size, self.hidden_size = mode, input_size, hidden_size
        self.num_layers, self.bias, self.batch_first = num_layers, bias, batch_first
        self.dropout, self.bidirectional, self.proj_size = float(dropout), bidirectional, proj_size
        self._check(dropout)
        rows, width = _GATES[mode] * hidden_size, proj_size or hidden_size
        suffixes = ["", "_reverse"] if bidirectional else [""]
        self._all_weights: list[list[str]] = []
        for level in range(num_layers):
            inputs = width * len(suffixes) if level else input_size
            shapes: dict[str, Any] = {"weight_ih": (rows, inputs), "weight_hh": (rows, width)}
            shapes |= {"bias_ih": rows, "bias_hh": rows} if bias else {}
            shapes |= {"weight_hr": (proj_size, hidden_size)} if proj_size else {}
            for suffix in suffixes:
                self._all_weights.append([f"{name}_l{level}{suffix}" for name in shapes])
                for name, shape in zip(self._all_weights[-1], shapes.values(), strict=True):
                    self._add_parameter(name, shape, device=device, dtype=dtype)
        self.reset_parameters()

    def _check(self, dropout: Any) -> None:
        if type(dropout) not in (int, float) or not 0 <= dropout <= 1:
            raise ValueError(f"dropout is a probability, not {dropout!r}")
        if dropout > 0 and self.num_layers == 1:
            warnings.warn("dropout acts between layers, and there is only one", stacklevel=2)
        kinds = {"bias": bool, "batch_first": bool, "input_size": int, "hidden_size": int}
        for name, kind in kinds.items():
            if not isinstance(getattr(self, name), kind):
                raise TypeError(f"`{name}` must be of the type {kind.__name__}")
        if min(self.input_size, self.hidden_size, self.num_layers) <= 0:
            raise ValueError("input_size, hidden_size and num_layers must be positive")
        if not 0 <= self.proj_size < self.hidden_size:
            raise ValueError("proj_size must be from 0 up to hidden_size")
        if self.mode not in _GATES:
            raise ValueError(f"the mode is one of {list(_GATES)}")

    @property
    def all_weights(self) -> list[list[Any]]:
        return [[getattr(self, name) for name in names] for names in self._all_weights]

    @property
    def _flat_weights(self) -> list[Any]:
        return [weight for layer in self.all_weights for weight in layer]

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A state from before there were projections has no proj_size."""
        vars(self).update({"proj_size": 0} | state)

    def flatten_parameters(self) -> None:
        """Only cuDNN wants the weights in one storage."""

    def _initial_states(self, input: torch.Tensor, samples: int, given: Any) -> list[Any]:
        widths = [self.proj_size or self.hidden_size] + [self.hidden_size] * (self.mode == "LSTM")
        shapes = [(len(self._all_weights), samples, width) for width in widths]
        if input.dtype != self._flat_weights[0].dtype and not (
            input.device.type in ("cpu", "cuda") and torch.is_autocast_enabled(input.device.type)
        ):
            raise ValueError(f"the input is {input.dtype}, and the weights are not")
        if input.size(-1) != self.input_size:
            raise RuntimeError(f"expected {self.input_size} features, not {input.size(-1)}")
        if given is None:
            return [input.new_zeros(shape) for shape in shapes]
        if [tuple(state.shape) for state in given] != shapes:
            raise RuntimeError(f"`hx` must have the shape {' and '.join(map(str, shapes))}")
        return given

    def _run(self, sequence: list[Any], states: list[Any], *layout: bool) -> Any:
        options = (self.bias, self.num_layers, self.dropout, self.training, self.bidirectional)
        hx = states if self.mode == "LSTM" else states[0]
        return getattr(torch, self.mode.lower())(
            *sequence, hx, self._flat_weights, *options, *layout
        )

    def _run_padded(self, input: torch.Tensor, states: Any) -> Any:
        if input.dim() not in (2, 3):
            raise ValueError(f"the input must have 2 or 3 dims, not {input.dim()}")
        if any(state.dim() != input.dim() for state in states or []):
            raise RuntimeError(f"`hx` must have {input.dim()} dims, as the input has")
        dim = 0 if self.batch_first else 1
        if input.dim() == 3:
            states = self._initial_states(input, input.size(dim), states)
            return self._run([input], states, self.batch_first)
        states = states and [state.unsqueeze(1) for state in states]
        output, *states = self._run_padded(input.unsqueeze(dim), states)
        return output.squeeze(dim), *[state.squeeze(1) for state in states]

    def _run_packed(self, input: Any, given: Any) -> Any:
        data, sizes, order, inverse = input
        states = self._initial_states(data, int(sizes[0]), given)
        if given and order is not None:
            states = [state.index_select(1, order) for state in states]
        output, *states = self._run([data, sizes], states)
        if inverse is not None:
            states = [state.index_select(1, inverse) for state in states]
        return torch.nn.utils.rnn.PackedSequence(output, sizes, order, inverse), *states

    def forward(self, input: Any, hx: Any = None) -> Any:
        is_lstm = self.mode == "LSTM"
        given = None if hx is None else [hx[0], hx[1]] if is_lstm else [hx]
        run = self._run_packed if hasattr(input, "batch_sizes") else self._run_padded
        output, *states = run(input, given)
        return output, tuple(states) if is_lstm else states[0]

    def extra_repr(self) -> str:
        return self._described(
            proj_size=0, num_layers=1, bias=True, batch_first=False, dropout=0, bidirectional=False
        )


def _refuse_projection(options: dict[str, Any]) -> None:
    if "proj_size" in options:
        raise ValueError("only an LSTM takes proj_size")


class RNN(RNNBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        *args: Any,
        **options: Any,
    ) -> None:
        """Layers whose state is nonlinearity(linear(input) + linear(state))."""
        _refuse_projection(options)
        if nonlinearity not in ("tanh", "relu"):
            raise ValueError(f"the nonlinearity is 'tanh' or 'relu', not {nonlinearity!r}")
        mode = f"RNN_{nonlinearity.upper()}"
        super().__init__(mode, input_size, hidden_size, num_layers, *args, **options)
        self.nonlinearity = nonlinearity


class GRU(RNNBase):
    def __init__(self, *args: Any, **options: Any) -> None:
        """Layers of gated recurrent units."""
        _refuse_projection(options)
        super().__init__("GRU", *args, **options)


class LSTM(RNNBase):
    def __init__(self, *args: Any, **options: Any) -> None:
        """Layers with a long short-term memory."""
        super().__init__("LSTM", *args, **options)


class RNNCellBase(_Recurrent):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool,
        num_chunks: int,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        """One step of a recurrent layer."""
        super().__init__()
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias
        rows = num_chunks * hidden_size
        for name, width in [("weight_ih", input_size), ("weight_hh", hidden_size)]:
            self._add_parameter(name, (rows, width), device=device, dtype=dtype)
        for name in ["bias_ih", "bias_hh"]:
            self._add_parameter(name, rows, bias, device=device, dtype=dtype)
        self.reset_parameters()

    def _step(self, cell: Any, input: torch.Tensor, states: Any) -> Any:
        """The states are a list. A state that is None starts as zeros."""
        if any(x is not None and x.dim() not in (1, 2) for x in [input, *states]):
            raise ValueError("the input and the state must have 1 or 2 dims")
        if input.dim() == 1:
            batched = [None if state is None else state.unsqueeze(0) for state in states]
            return [state.squeeze(0) for state in self._step(cell, input.unsqueeze(0), batched)]
        shape = (len(input), self.hidden_size)
        states = [input.new_zeros(shape) if state is None else state for state in states]
        weights = [getattr(self, name) for name in ["weight_ih", "weight_hh", "bias_ih", "bias_hh"]]
        return (
            cell(input, states, *weights) if len(states) > 1 else [cell(input, *states, *weights)]
        )

    def extra_repr(self) -> str:
        return self._described(bias=True)


class RNNCell(RNNCellBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        """One step of an RNN."""
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        self.nonlinearity = nonlinearity

    def forward(self, input: torch.Tensor, hx: Any = None) -> torch.Tensor:
        if self.nonlinearity not in ("tanh", "relu"):
            raise RuntimeError(f"the nonlinearity is 'tanh' or 'relu', not {self.nonlinearity!r}")
        return self._step(getattr(torch, f"rnn_{self.nonlinearity}_cell"), input, [hx])[0]

    def extra_repr(self) -> str:
        return self._described(bias=True, nonlinearity="tanh")


class GRUCell(RNNCellBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        """One step of a GRU."""
        super().__init__(input_size, hidden_size, bias, 3, device, dtype)

    def forward(self, input: torch.Tensor, hx: Any = None) -> torch.Tensor:
        return self._step(torch.gru_cell, input, [hx])[0]


class LSTMCell(RNNCellBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        """One step of an LSTM."""
        super().__init__(input_size, hidden_size, bias, 4, device, dtype)

    def forward(self, input: torch.Tensor, hx: Any = None) -> Any:
        return tuple(self._step(torch.lstm_cell, input, [None, None] if hx is None else list(hx)))

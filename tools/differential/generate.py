"""Draws programs. Each statement is tried in PyTorch at once, so that most are valid."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from .program import Accuracy, Program, Statement, backward, literal, new_scope

FLOATS = [torch.float32] * 4 + [torch.float64, torch.float16, torch.bfloat16] * 2
OTHER_DTYPES = [torch.int64, torch.int32, torch.int8, torch.uint8, torch.bool, torch.complex64]
SHAPES = [(), (1,), (4,), (19,), (2, 3), (3, 3), (1, 4), (4, 1), (2, 2, 3), (1, 2, 3, 2), (0, 3)]
NUMBERS = ["0", "1", "2", "3", "(-1)", "(-2)", "0.5", "(-1.5)", "0.1", "2.0", "True"]
EXTREME_NUMBERS = ["inf", "(-inf)", "nan", "(-0.0)", "1e30", "1e-30", "70000", "300", "1e300"]
MAX_ELEMENTS = 100


@dataclass(frozen=True)
class Operation:
    template: str
    accuracy: Accuracy
    is_in_place: bool


def read_operations() -> tuple[list[list[Operation]], list[int]]:
    """The sections of operations.txt, and their weights."""
    sections: list[list[Operation]] = []
    weights = []
    for line in Path(__file__).with_name("operations.txt").read_text().splitlines():
        if line.startswith("["):
            _, weight, accuracy, *form = line.strip("[]").split()
            sections.append([])
            weights.append(int(weight))
        elif line and not line.startswith("#"):
            sections[-1].append(Operation(line, Accuracy(accuracy), form == ["in_place"]))
    return sections, weights


SECTIONS, WEIGHTS = read_operations()


def extremes_of(dtype: torch.dtype) -> list[float]:
    if dtype.is_floating_point or dtype.is_complex:
        info = torch.finfo(dtype)
        large = [info.max, -info.max, info.max**0.5 * 2, 100.0, -100.0, 2049.0]
        small = [0.0, -0.0, info.tiny, info.tiny / 4, info.eps / 2]
        return [math.inf, -math.inf, math.nan] * 2 + large + small
    return [torch.iinfo(dtype).min, torch.iinfo(dtype).max, 0]


class Variable:
    """Formats as its name, and has the attributes of its tensor."""

    def __init__(self, name: str, tensor: torch.Tensor) -> None:
        self.name, self.tensor = name, tensor

    def __format__(self, _: str) -> str:
        return self.name

    def __getattr__(self, attribute: str) -> Any:  # noqa: ANN401
        return getattr(self.tensor, attribute)


class Generator:
    def __init__(self, seed: str) -> None:
        self.rng = random.Random(seed)
        self.program: Program = []
        self.scope = new_scope()
        self.variables: list[Variable] = []
        self.extreme_share = self.rng.choice([0, 0, 0.1, 0.3])
        self.uses_autograd = self.rng.random() < 0.5
        self.autocast = None
        if self.rng.random() < 0.15:
            self.autocast = f"torch.autocast('cpu', torch.{self.rng.choice(['bfloat16', 'half'])})"

    def generate(self) -> Program:
        self.new_tensor(self.rng.choice(SHAPES), self.rng.choice(FLOATS * 2 + OTHER_DTYPES))
        remaining = self.rng.randint(3, 7)
        for _ in range(50):
            length = len(self.program)
            try:
                self.add_operation()
            # PyTorch refuses a call with many classes of exception.
            except Exception:  # noqa: BLE001
                # A few programs end with a statement that PyTorch refuses.
                if self.rng.random() < 0.03:
                    return self.program
                self.truncate(length)
                continue
            remaining -= 1
            if remaining == 0:
                break
        computed = {statement.target for statement in self.program if not statement.is_literal}
        roots = [it for it in self.variables if it.requires_grad and it.name in computed]
        if roots:
            self.program.append(backward(roots[-1].name))
        return self.program

    def add_operation(self) -> None:
        operation = self.rng.choice(self.rng.choices(SECTIONS, WEIGHTS)[0])
        code = eval(f'f"""{operation.template}"""', {}, Operands(self))  # type: ignore[arg-type]
        mode = self.autocast
        if self.uses_autograd and self.rng.random() < (0.3 if operation.is_in_place else 0.03):
            mode = "torch.no_grad()"
        target = None if operation.is_in_place else self.next_name()
        self.run(Statement(code, target, mode, operation.accuracy))

    def next_name(self) -> str:
        return f"t{len(self.program)}"

    def run(self, statement: Statement) -> None:
        self.program.append(statement)
        exec(str(statement), self.scope)  # noqa: S102
        if statement.target:
            tensor: torch.Tensor = self.scope[statement.target]
            if tensor.numel() <= MAX_ELEMENTS:
                self.variables.append(Variable(statement.target, tensor))

    def truncate(self, length: int) -> None:
        dropped = {statement.target for statement in self.program[length:]}
        self.variables = [variable for variable in self.variables if variable.name not in dropped]
        del self.program[length:]

    def element(self, dtype: torch.dtype) -> float:
        if dtype == torch.bool:
            return self.rng.random() < 0.5
        if self.rng.random() < self.extreme_share:
            return self.rng.choice(extremes_of(dtype))
        if dtype.is_floating_point or dtype.is_complex:
            # Whole numbers bring ties, zeros and kinks.
            return round(self.rng.uniform(-3, 3), self.rng.choice([0, 3, 3]))
        return self.rng.randint(-5 if dtype.is_signed else 0, 5)

    def new_tensor(self, shape: tuple[int, ...], dtype: torch.dtype) -> Variable:
        count = math.prod(shape) * (2 if dtype.is_complex else 1)
        code = literal([self.element(dtype) for _ in range(count)], str(dtype), list(shape))
        if len(shape) > 1 and self.rng.random() < 0.25:
            code += ".transpose(0, -1).contiguous().transpose(0, -1).detach()"
        if self.uses_autograd and dtype.is_floating_point and self.rng.random() < 0.7:
            code += ".requires_grad_()"
        self.run(Statement(code, self.next_name()))
        return self.variables[-1]


class Operands:
    """The names that a template can use. All but `x` and `d` are drawn anew at each use."""

    def __init__(self, generator: Generator) -> None:
        self.generator, self.rng = generator, generator.rng
        variables = generator.variables
        self.x = variables[-1] if self.rng.random() < 0.6 else self.rng.choice(variables)

    def __getitem__(self, name: str) -> object:
        return getattr(self, name)

    def one(self, *choices: object) -> object:
        return self.rng.choice(choices)

    def new(self, *shape: int) -> Variable:
        """A new tensor, which mostly has the dtype of `x`."""
        is_mixed = self.rng.random() < 0.25
        dtype = self.rng.choice(FLOATS + OTHER_DTYPES) if is_mixed else self.x.dtype
        return self.generator.new_tensor(shape, dtype)

    def indices(self, size: int, *shape: int) -> str:
        numbers: list[float] = [self.rng.randrange(size) for _ in range(math.prod(shape))]
        return literal(numbers, "torch.int64", list(shape))

    def old_or_new(self, fits: Callable[[Variable], bool], shape: tuple[int, ...]) -> Variable:
        fitting = [variable for variable in self.generator.variables if fits(variable)]
        return self.rng.choice(fitting) if self.rng.random() < 0.4 else self.new(*shape)

    @property
    def same(self) -> Variable:
        """A tensor with the shape of `x`."""
        return self.old_or_new(lambda variable: variable.shape == self.x.shape, self.x.shape)

    @property
    def y(self) -> Variable:
        """A tensor that broadcasts to the shape of `x`."""
        shapes = [self.x.shape, self.x.shape, self.x.shape[-1:], ()]
        return self.old_or_new(lambda variable: variable.shape in shapes, self.rng.choice(shapes))

    @property
    def number(self) -> str:
        is_extreme = self.rng.random() < self.generator.extreme_share
        return self.rng.choice(EXTREME_NUMBERS if is_extreme else NUMBERS)

    @property
    def operand(self) -> Variable | str:
        return self.y if self.rng.random() < 0.5 else self.number

    @property
    def mask(self) -> str:
        flags: list[float] = [self.rng.random() < 0.5 for _ in range(self.x.numel())]
        return literal(flags, "torch.bool", list(self.x.shape))

    @property
    def dim(self) -> int:
        rank = max(self.x.dim(), 1)
        return self.rng.randrange(-rank, rank)

    @cached_property
    def d(self) -> int:
        return self.dim

    @property
    def permutation(self) -> list[int]:
        return self.rng.sample(range(self.x.dim()), self.x.dim())

    @property
    def new_shape(self) -> tuple[int, ...]:
        return self.rng.choice([(-1,), (2, -1), (-1, 3), (1, -1, 2), (1, 1, 2, -1)])

    @property
    def slices(self) -> str:
        choices = [":", ":", "1:", ":-1", "::2", "0", "-1", "None", "..."]
        return ", ".join(self.rng.choices(choices, k=self.rng.randint(1, max(self.x.dim(), 1))))

    @property
    def small(self) -> int:
        return self.rng.randint(-1, 2)

    @property
    def flag(self) -> bool:
        return self.rng.random() < 0.5

    @property
    def dtype(self) -> torch.dtype:
        return self.rng.choice(FLOATS + OTHER_DTYPES)

    @property
    def reduction(self) -> str:
        return repr(self.rng.choice(["none", "mean", "sum"]))

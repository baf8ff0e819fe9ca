"""`np.random`: the numbers of NumPy's legacy generator."""

import math
from typing import Any

import _tsr

from .conversion import _shape
from .creation import arange, array, asarray


def _words(count: int) -> list[int]:
    if "numpy.random" not in _tsr.state:
        random.seed(0)
    words, _tsr.state["numpy.random"] = _tsr.words(_tsr.state["numpy.random"], count)
    return words


def _up_to(greatest: int) -> int:
    """Draws as many bits as `greatest` has, until they give no more than it."""
    mask = (1 << greatest.bit_length()) - 1
    while greatest > 0:
        words = _words(1 if greatest < 2**32 else 2)
        drawn = (words[0] if len(words) == 1 else words[0] << 32 | words[1]) & mask
        if drawn <= greatest:
            return drawn
    return 0


def _uniform(count: int) -> list[float]:
    words = _words(2 * count)
    pairs = zip(words[::2], words[1::2], strict=True)
    return [((high >> 5) * 2**26 + (low >> 6)) / 2**53 for high, low in pairs]


def _normal(count: int) -> list[float]:
    """By Marsaglia's polar method, which makes two at a time."""
    drawn = _tsr.state.pop("numpy.spare", [])
    while len(drawn) < count:
        x, y = (2.0 * value - 1.0 for value in _uniform(2))
        if 0 < (squared := x * x + y * y) < 1:
            factor = math.sqrt(-2.0 * math.log(squared) / squared)
            drawn += [factor * y, factor * x]
    _tsr.state["numpy.spare"] = drawn[count:]
    return drawn[:count]


def _drawn(draw: Any, size: Any, kind: type = float) -> Any:
    if size is None:
        return draw(1)[0]
    sizes = _shape((size,))
    return array(draw(math.prod(sizes)), kind).reshape(sizes)


class _Random:
    """Gives the numbers of NumPy's legacy generator for the same seed."""

    def seed(self, seed: int = 0) -> None:
        _tsr.state["numpy.random"], _tsr.state["numpy.spare"] = _tsr.twister(seed), []

    def random(self, size: Any = None) -> Any:
        return _drawn(_uniform, size)

    def rand(self, *sizes: int) -> Any:
        return self.random(sizes or None)

    def randn(self, *sizes: int) -> Any:
        return _drawn(_normal, sizes or None)

    def uniform(self, low: float = 0.0, high: float = 1.0, size: Any = None) -> Any:
        return low + (high - low) * self.random(size)

    def normal(self, loc: float = 0.0, scale: float = 1.0, size: Any = None) -> Any:
        return loc + scale * _drawn(_normal, size)

    def standard_normal(self, size: Any = None) -> Any:
        return _drawn(_normal, size)

    def randint(self, low: int, high: int | None = None, size: Any = None, dtype: Any = int) -> Any:
        least, end = (0, low) if high is None else (low, high)
        if type(least) is not int or type(end) is not int or asarray(0, dtype).dtype != "int64":
            _tsr.unsupported("numpy.random.randint, other than of int64 between two integers")
        if least >= end:
            raise ValueError("low must be less than high")
        return _drawn(lambda n: [least + _up_to(end - least - 1) for _ in range(n)], size, int)

    def permutation(self, x: Any) -> Any:
        items = arange(x) if isinstance(x, int) else asarray(x)
        order = list(range(len(items)))
        for last in reversed(order[1:]):
            other = _up_to(last)
            order[last], order[other] = order[other], order[last]
        return items[order]

    random_sample = random


random = _Random()

"""`.npy` and `.npz` files."""

from typing import Any

import _tsr
import torch
import tsr

from .arrays import ndarray
from .conversion import _tensor_of


def _array_from_file(item: Any) -> Any:
    if not isinstance(item, torch.Tensor):
        _tsr.unsupported("numpy.load of anything but arrays of numbers")
    return ndarray._of(item)


class _Archive:
    """What `load` gives for a `.npz` file. Each use of a name reads a new array."""

    def __init__(self, tensors: dict[str, Any]) -> None:
        self._tensors, self.files = tensors, list(tensors)

    def __getitem__(self, key: str) -> Any:
        return _array_from_file(self._tensors[key.removesuffix(".npy")]).__copy__()

    def __iter__(self) -> Any:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)

    def keys(self) -> Any:
        return self._tensors.keys()

    def items(self) -> Any:
        return {name: self[name] for name in self.files}.items()

    def close(self) -> None:
        """The file is not kept open."""

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def __repr__(self) -> str:
        return _tsr.unsupported("printing what numpy.load gives for an archive; `.files` lists it")


def load(file: str, *, allow_pickle: bool = False) -> Any:
    if not file.endswith((".npy", ".npz")):
        _tsr.unsupported("numpy.load of a file whose name does not end in .npy or .npz")
    loaded = _tsr.load(file, "cpu")
    return _Archive(loaded) if isinstance(loaded, dict) else _array_from_file(loaded)


def save(file: str, arr: Any, allow_pickle: bool = True) -> None:
    tsr.save(_tensor_of(arr), file.removesuffix(".npy") + ".npy")


def savez(file: str, *args: Any, **kwds: Any) -> None:
    arrays = kwds | {f"arr_{nth}": array for nth, array in enumerate(args)}
    tensors = {name: _tensor_of(array) for name, array in arrays.items()}
    tsr.save(tensors, file.removesuffix(".npz") + ".npz")

"""Hold tsr's files to real PyTorch, NumPy and safetensors, in both directions.

`record` writes the samples in tests/files, and in tests/files/pairs those that `tsr diff` must tell
apart. `check TSR` has that program load each sample and save it again in each format, and compares
what comes back.
"""

import argparse
import collections
import enum
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np
import safetensors.torch
import torch
import torch.distributed.checkpoint

SAMPLES = Path(__file__).resolve().parent.parent / "tests" / "files"
NUMPY = "bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 float32 float64 complex64"
SAFETENSORS = NUMPY + " bfloat16 float8_e4m3fn float8_e5m2"
ALL = SAFETENSORS + " complex128"


def of_each(dtypes: str) -> dict[str, torch.Tensor]:
    values = torch.tensor([[0, 1, 2], [3, 4, 96]])
    return {name: values.to(getattr(torch, name)) for name in dtypes.split()}


def checkpoint() -> dict[str, Any]:
    base = torch.arange(24.0)
    weight = torch.nn.Parameter(torch.ones(2))
    return {
        "base": base,
        "views": [base.view(2, 3, 4).permute(2, 0, 1), (base[5::3], base[7].expand(2, 2))],
        "model": collections.OrderedDict(weight=weight, tied=weight),
        "leaf": torch.zeros(0, 3, requires_grad=True),
        "conjugate": torch.tensor([1 + 2j]).conj(),
        "plain": [None, True, -(2**40), 2**63, 0.5, "é", torch.float16, torch.Size([2, 3])],
    }


class Command:
    def __reduce__(self) -> tuple[Any, ...]:
        return sys.exit, (42,)


class Tagged(torch.Tensor):  # type: ignore[misc]
    pass


class Mode(enum.Enum):
    FAST = 0
    EXACT = 1


class Settings(dict[str, int]):
    """It has both entries and attributes."""

    seed: int


def noted(value: object, **attributes: object) -> object:
    vars(value).update(attributes)
    return value


def variant(n: int) -> dict[str, Any]:
    """Each entry differs in one respect between `n` = 0 and 1."""
    x, ones = torch.tensor([1.0, 2.0 + 2 * n]), torch.ones(2)
    inner: list[Any] = []
    outer = [inner]
    inner.append([inner, outer][n])
    return {
        "array": x.numpy(),
        "fortran_array": np.asfortranarray([[1, 2 + n], [3, 4]], dtype=">i2"),
        "array_dtype": np.zeros(2, dtype=["i4", "u4"][n]),
        "array_of_texts": np.array(["a", "bc"[n]]),
        "array_of_objects": np.array([None, n], dtype=object),
        "numpy_scalar": np.float32(0.5 + n),
        "quantized": torch.quantize_per_tensor(x, 0.5, 0, torch.qint8),
        "quantized_scale": torch.quantize_per_tensor(
            ones * (1 + n), 0.5 * (1 + n), 0, torch.qint32
        ),
        "sparse": x.to_sparse(),
        "meta": torch.empty(1 + n, device="meta"),
        "rare_float8": x.to(torch.float8_e4m3fnuz),
        "subclass": x.as_subclass(Tagged),
        "subclass_class": [ones, ones.as_subclass(Tagged)][n],
        "subclass_attribute": noted(ones.as_subclass(Tagged), tag=n),
        "tensor_attribute": noted(torch.ones(2), tag=n),
        "parameter_attribute": noted(torch.nn.Parameter(ones), tag=n),
        "frozen": torch.nn.Parameter(ones, requires_grad=bool(n)),
        "storage": torch.tensor([n], dtype=torch.uint8).untyped_storage(),
        "namespace": argparse.Namespace(lr=0.1 + n),
        "entries_and_attributes": noted(Settings(a=1), seed=n),
        "factory": collections.defaultdict([int, list][n], a=1),
        "module": torch.nn.Dropout(0.1 + n / 2),
        "module_version": noted(collections.OrderedDict(a=1), _metadata={"": {"version": n}}),
        "enum": Mode(n),
        "enum_key": {Mode(n): 1},
        "dtype_key": {[torch.float16, None][n]: 1},
        "key_type": {[0, "0"][n]: 1},
        "class_or_instance": [argparse.Namespace, argparse.Namespace()][n],
        "bytes": bytes([200 + n]),
        "bytearray": bytearray([n]),
        "set": {1, 2 + n},
        "long_int": 2**100 + n,
        "huge_int": 2**200 + n,
        "surrogate": chr(0xD800 + n),
        "long_text": "x" * 99 + str(n),
        "number_type": [1, 1.0][n],
        "container": [(1, 2), [1, 2]][n],
        "empty_container": [{}, []][n],
        "cycle": outer,
    }


def record_pair(folder: Path, side: str, n: int) -> None:
    def path(name: str) -> Path:
        return folder / name.replace(".", f"_{side}.")

    same, x = torch.ones(2), torch.tensor([1.0, 2.0 + 2 * n])
    torch.save(variant(n), path("objects.pt"))
    torch.save(variant(n), path("protocol5.pt"), pickle_protocol=5)
    with path("member.pt").open("wb") as stream:
        torch.save(same, stream)
    with zipfile.ZipFile(path("member.pt"), "a") as archive:
        archive.writestr("archive/extra/notes", str(n))
    safetensors.torch.save_file({"x": x.to(torch.float8_e8m0fnu)}, path("e8m0.safetensors"))
    safetensors.torch.save_file({"x": same}, path("metadata.safetensors"), {"step": str(n)})
    np.savez(path("texts.npz"), x=np.array(["a", "bc"[n]]))
    np.savez(path("records.npz"), x=np.array([(1, n)], dtype="i4,i4"))
    savers: dict[str, Callable[[IO[bytes], torch.Tensor], None]] = {
        "several.npy": lambda file, x: np.save(file, x.numpy()),
        "several.npz": lambda file, x: np.savez(file, x=x.numpy()),
        "several.pt": lambda file, x: torch.save(x, file),
        "several.pth": lambda file, x: torch.save(x, file, _use_new_zipfile_serialization=False),
    }
    for name, save in savers.items():
        with path(name).open("wb") as file:
            for tensor in [same, x, same]:
                save(file, tensor)
    with tempfile.TemporaryDirectory() as shards:
        state = {"a": same, "b": x, "c": torch.ones(3)}
        torch.distributed.checkpoint.save(state, checkpoint_id=shards, no_dist=True)
        path("shard.distcp").write_bytes(Path(shards, "__0_0.distcp").read_bytes())


def record() -> None:
    (SAMPLES / "pairs").mkdir(exist_ok=True)
    for n, side in enumerate("ab"):
        record_pair(SAMPLES / "pairs", side, n)
    torch.save(checkpoint(), SAMPLES / "checkpoint.pt")
    torch.save(checkpoint(), SAMPLES / "legacy.pth", _use_new_zipfile_serialization=False)
    torch.save(of_each(ALL), SAMPLES / "dtypes.pt", pickle_protocol=5)
    foreign = {"args": argparse.Namespace(x=torch.ones(1)), "run": Command(), "y": torch.ones(2)}
    torch.save(foreign, SAMPLES / "objects.pt")
    safetensors.torch.save_file(of_each(SAFETENSORS), SAMPLES / "dtypes.safetensors")
    arrays = {name: x.numpy() for name, x in of_each(NUMPY + " complex128").items()}
    np.savez_compressed(SAMPLES / "dtypes.npz", **arrays)
    np.save(SAMPLES / "fortran.npy", np.asfortranarray(arrays["complex64"]).astype(">c8"))
    # No GPU takes part: PyTorch is told to label the storage as it would one of a GPU's.
    torch.serialization.register_package(0, lambda _: "cuda:1", lambda *_: None)
    torch.save(torch.arange(6.0).view(2, 3).t(), SAMPLES / "cuda.pt")


def same(ours: Any, theirs: Any, **options: bool) -> None:  # noqa: ANN401
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0, **options)


def check(tsr: str, folder: Path) -> None:
    def again(sample: str, extension: str) -> Path:
        copy = folder / f"{sample}.{extension}"
        code = f"tsr.save(tsr.load({str(SAMPLES / sample)!r}), {str(copy)!r})"
        subprocess.run([tsr, "-c", code], check=True)
        return copy

    for sample in ["checkpoint.pt", "legacy.pth"]:
        for mapped in [False, True]:
            ours, theirs = torch.load(again(sample, "pt"), mmap=mapped), checkpoint()
            assert ours.pop("plain") == theirs.pop("plain")
            same(ours, theirs, check_stride=True)
            views = [ours["views"][0], *ours["views"][1]]
            assert [view.storage_offset() for view in views] == [0, 5, 7]
            assert {view.untyped_storage().data_ptr() for view in views} == {
                ours["base"].data_ptr()
            }
            assert ours["model"]["weight"] is ours["model"]["tied"]
            assert (
                isinstance(ours["model"]["tied"], torch.nn.Parameter) and ours["leaf"].requires_grad
            )
    same(torch.load(again("dtypes.pt", "pt")), of_each(ALL))
    same(
        safetensors.torch.load_file(again("dtypes.safetensors", "safetensors")),
        of_each(SAFETENSORS),
    )
    arrays = np.load(again("dtypes.npz", "npz"))
    same({name: torch.from_numpy(arrays[name]) for name in arrays}, of_each(NUMPY + " complex128"))
    transposed = torch.from_numpy(np.load(again("cuda.pt", "npy")))
    same(transposed, torch.arange(6.0).view(2, 3).t(), check_stride=True)
    print("every round trip holds")


if __name__ == "__main__":
    if sys.argv[1:] == ["record"]:
        record()
    elif len(sys.argv) == 3 and sys.argv[1] == "check":
        with tempfile.TemporaryDirectory() as scratch:
            check(sys.argv[2], Path(scratch))
    else:
        sys.exit(__doc__)

"""Runs single ops in real PyTorch for tsr, which sends this source to it. It needs only torch.

protocol.rs defines the messages. A request carries the storages of its tensors, so a worker that
dies loses nothing. Only tensors whose storage cannot be seen are kept here.
"""

import contextlib
import ctypes
import json
import os
import platform
import signal
import struct
import sys
import time
import warnings
from typing import Any, BinaryIO

MAGIC = b"tsr\x00frame"
ERRORS = [
    "NotImplementedError",
    "_LinAlgError",
    "IndexError",
    "TypeError",
    "ValueError",
    "OverflowError",
    "AssertionError",
]
Json = Any


def read_frame(stream: BinaryIO) -> tuple[Json, list[bytes]] | None:
    if stream.read(len(MAGIC)) != MAGIC:
        return None
    (count,) = struct.unpack("<Q", stream.read(8))
    header, *blobs = [stream.read(*struct.unpack("<Q", stream.read(8))) for _ in range(count)]
    return json.loads(header), blobs


def write_frame(stream: BinaryIO, header: Json, blobs: list[bytes]) -> None:
    parts = [json.dumps(header).encode(), *blobs]
    stream.write(MAGIC + struct.pack("<Q", len(parts)))
    for part in parts:
        stream.write(struct.pack("<Q", len(part)))
        stream.write(part)
    stream.flush()


# Whatever a library prints must not land among the frames.
replies = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)
if sys.platform == "linux":
    PR_SET_PDEATHSIG = 1
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
write_frame(replies, "Started", [])

import torch

warnings.simplefilter("ignore")


class NotLeaf(torch.autograd.Function):
    """Gives a tensor a grad_fn, and leaves its elements and strides alone."""

    @staticmethod
    def forward(context: Any, tensor: torch.Tensor, _cause: torch.Tensor) -> torch.Tensor:
        context.mark_dirty(tensor)
        return tensor


class Unsupported(Exception):
    """A value that tsr has nothing for."""


# The tensors of devices without storage, by handle. A restarted worker must reuse no handle.
kept: dict[int, torch.Tensor] = {}
handles = iter(range(time.time_ns(), 2**63))


def is_opaque(device: torch.device) -> bool:
    return bool(device.type == "xla")


def bytes_of(storage: torch.UntypedStorage) -> bytes:
    flat = torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage).cpu()
    return bytes((ctypes.c_char * len(flat)).from_address(flat.data_ptr())) if len(flat) else b""


def storage_of(data: bytes, device: torch.device) -> torch.UntypedStorage:
    flat = torch.empty(len(data), dtype=torch.uint8)
    ctypes.memmove(flat.data_ptr(), data, len(data))
    return flat.to(device).untyped_storage()


def on_host(tensor: torch.Tensor) -> torch.Tensor:
    copy = torch.empty(tensor.shape, dtype=tensor.dtype)
    return copy.copy_(tensor.detach().cpu()) if copy.numel() else copy


def bits(number: float) -> int:
    return int.from_bytes(struct.pack("<d", number), "little")


def from_bits(pattern: int) -> float:
    return float(struct.unpack("<d", pattern.to_bytes(8, "little"))[0])


class Call:
    """The tensors and storages of one request, to which the reply adds its own."""

    def __init__(self, described: list[Json], blobs: list[bytes]) -> None:
        self.blobs = blobs
        self.storages: dict[int, torch.UntypedStorage] = {}
        self.tensors = [self.rebuild(tensor) for tensor in described]
        self.versions = [tensor._version for tensor in self.tensors]

    def rebuild(self, about: Json) -> torch.Tensor:
        device, dtype = torch.device(about["device"]), getattr(torch, about["dtype"])
        home = torch.device("cpu") if is_opaque(device) else device
        if about["storage"] not in self.storages:
            self.storages[about["storage"]] = storage_of(self.blobs[about["storage"]], home)
        tensor = torch.empty(0, dtype=dtype, device=home)
        tensor.set_(
            self.storages[about["storage"]], about["offset"], about["shape"], about["strides"]
        )
        if about["flipped"]:
            tensor = tensor.conj() if tensor.is_complex() else torch._neg_view(tensor)
        if is_opaque(device):
            known = kept.get(about["handle"])
            if known is None or (known.shape, known.dtype) != (tensor.shape, dtype):
                known = tensor.to(device)
            elif about["is_stale"]:
                known.copy_(tensor)
            # Autograd's flags belong to one request, so they go on another tensor.
            tensor = known if about["grad"] is None else known.detach()
        if about["grad"] == "":
            tensor.requires_grad_()
        elif about["grad"] is not None:
            NotLeaf.apply(tensor, torch.ones((), requires_grad=True))
        return tensor

    def decode(self, value: Json) -> Any:
        if isinstance(value, str):
            return {"None": None, "Ellipsis": ...}[value]
        ((tag, content),) = value.items()
        decoders = {
            "Float": from_bits,
            "Complex": lambda parts: complex(*map(from_bits, parts)),
            "Tensor": self.tensors.__getitem__,
            "Constant": lambda name: getattr(torch, name),
            "Device": torch.device,
            "Size": torch.Size,
            "List": lambda items: [self.decode(item) for item in items],
            "Tuple": lambda items: tuple(self.decode(item) for item in items),
            "Slice": lambda parts: slice(*map(self.decode, parts)),
        }
        return decoders[tag](content) if tag in decoders else content

    def encode(self, value: Any) -> Json:
        if value is None:
            return "None"
        for kind, tag in [(bool, "Bool"), (int, "Int"), (str, "Str"), (torch.Size, "Size")]:
            if isinstance(value, kind):
                return {tag: value}
        if isinstance(value, float):
            return {"Float": bits(value)}
        if isinstance(value, complex):
            return {"Complex": [bits(value.real), bits(value.imag)]}
        if isinstance(value, (torch.dtype, torch.memory_format)):
            return {"Constant": str(value).removeprefix("torch.")}
        if (
            isinstance(value, torch.Tensor)
            and value.layout == torch.strided
            and not value.is_quantized
        ):
            return {"Tensor": self.number_of(value)}
        if isinstance(value, tuple) and type(value).__module__ == "torch.return_types":
            members = vars(type(value)).items()
            names = [name for name, it in members if type(it).__name__ == "member_descriptor"]
            fields = [[name, self.encode(item)] for name, item in zip(names, value)]  # noqa: B905
            return {"Fields": [type(value).__name__, fields]}
        if isinstance(value, (list, tuple)):
            tag = "List" if isinstance(value, list) else "Tuple"
            return {tag: [self.encode(item) for item in value]}
        raise Unsupported(f"results of the type {getattr(value, 'layout', type(value).__name__)}")

    def number_of(self, tensor: torch.Tensor) -> int:
        for number, known in enumerate(self.tensors):
            if known is tensor:
                return number
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def describe(self, tensor: torch.Tensor) -> Json:
        seen, handle = tensor, None
        if is_opaque(tensor.device):
            seen = on_host(tensor)
            handle = next((key for key, it in kept.items() if it is tensor), None) or next(handles)
            kept[handle] = tensor.detach() if tensor.requires_grad else tensor
        storage = seen.untyped_storage()
        numbers = (number for number, it in self.storages.items() if it._cdata == storage._cdata)
        number = next(numbers, max([len(self.blobs) - 1, *self.storages]) + 1)
        self.storages[number] = storage
        node = "" if tensor.grad_fn is None else type(tensor.grad_fn).__name__
        return {
            "storage": number,
            "dtype": str(tensor.dtype).removeprefix("torch."),
            "shape": tensor.shape,
            "strides": seen.stride(),
            "offset": seen.storage_offset(),
            "device": str(tensor.device),
            "flipped": seen.is_conj() or seen.is_neg(),
            "grad": node if tensor.requires_grad else None,
            "is_view": tensor._base is not None,
            "handle": handle,
            "is_stale": False,
        }

    def reply(self, outcome: Json, aliases: list[int]) -> tuple[Json, list[bytes]]:
        """Sends each storage that is new or has changed, and the kept tensors among `aliases`."""
        tensors = [self.describe(tensor) for tensor in self.tensors]
        contents = {number: bytes_of(storage) for number, storage in self.storages.items()}
        # To autograd, a write counts even if it leaves the same bytes.
        written = [
            tensors[nth]["storage"]
            for nth, version in enumerate(self.versions)
            if self.tensors[nth]._version != version
        ]
        changed = [
            key
            for key, data in contents.items()
            if key in written or self.blobs[key : key + 1] != [data]
        ]
        blobs = [contents[number] for number in changed]
        blobs += [bytes_of(on_host(kept[handle]).untyped_storage()) for handle in aliases]
        ended = {"outcome": outcome, "tensors": tensors, "changed": changed, "aliases": aliases}
        return {"Ended": ended}, blobs


def look_up(path: str) -> Any:
    found = torch
    for name in path.split(".")[1:]:
        found = getattr(found, name)
    return found


def configure(request: Json) -> None:
    torch.set_default_dtype(getattr(torch, request["default_dtype"]))
    torch.set_grad_enabled(request["grad_enabled"])
    if request["deterministic"] != torch.are_deterministic_algorithms_enabled():
        torch.use_deterministic_algorithms(request["deterministic"])
    if request["deterministic"] and hasattr(torch.utils, "deterministic"):
        torch.utils.deterministic.fill_uninitialized_memory = request["fills"]
    if request["device"].startswith("cuda"):
        torch.backends.cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32 = request["tf32"]


def raised(error: Exception) -> Json:
    names = [kind.__name__ for kind in type(error).__mro__ if kind.__name__ in ERRORS]
    kind = "Unsupported" if isinstance(error, Unsupported) else [*names, "RuntimeError"][0]
    return {"Err": [kind, str(error).strip()]}


def tensors_in(value: Any) -> list[torch.Tensor]:
    if isinstance(value, slice):
        value = [value.start, value.stop, value.step]
    if isinstance(value, (list, tuple)):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, torch.Tensor) else []


def edge_of(tensor: torch.Tensor) -> Any:
    return torch.autograd.graph.get_gradient_edge(tensor) if tensor.requires_grad else None


def gradients(
    operands: list[torch.Tensor],
    edges: list[Any],
    outputs: list[torch.Tensor],
    grads: list[Any],
    changed: list[bool],
    is_freed: bool,
) -> list[Any]:
    """That of each operand. PyTorch refuses as it would have, after writes or an earlier pass."""
    pairs = zip(outputs, grads)  # noqa: B905
    roots, given = zip(*[(edge_of(it), grad) for it, grad in pairs if grad is not None])  # noqa: B905
    for tensor, is_changed in zip(operands + outputs, changed):  # noqa: B905
        if is_changed:
            torch.autograd.graph.increment_version(tensor)
    wanted = [edge for edge in edges if edge is not None]
    for _ in range(1 + is_freed):
        found = iter(torch.autograd.grad(roots, wanted, given, allow_unused=True))
    gradients = [None if edge is None else next(found) for edge in edges]
    # A gradient that is known to be zero may have no memory.
    return [
        torch.zeros_like(it) if it is not None and it._is_zerotensor() else it for it in gradients
    ]


def run(request: Json, blobs: list[bytes]) -> tuple[Json, list[bytes]]:
    for handle in request["dropped"]:
        kept.pop(handle, None)
    torch.set_grad_enabled(True)
    if any(name == "_backward" for name, _ in request["keywords"]):
        # A leaf could not be written in place.
        for tensor in request["tensors"]:
            tensor["grad"] = None if tensor["grad"] is None else "NotLeafBackward"
    call = Call(request["tensors"], blobs)
    configure(request)
    versions = {handle: tensor._version for handle, tensor in kept.items()}
    try:
        arguments = [call.decode(value) for value in request["positional"]]
        keywords = {name: call.decode(value) for name, value in request["keywords"]}
        backward = keywords.pop("_backward", None)
        operands = tensors_in([arguments, list(keywords.values())])
        edges = list(map(edge_of, operands)) if backward else []
        if request["path"] == "torch.Tensor.__setitem__":
            arguments[0][arguments[1]] = arguments[2]
            result = arguments[0]
        else:
            found = look_up(request["path"])
            function = found if callable(found) else found.__get__
            with contextlib.ExitStack() as modes:
                if not call.tensors and request["device"] != "cpu":
                    modes.enter_context(torch.device(request["device"]))
                if request["autocast"]:
                    kind = torch.device(request["device"]).type
                    modes.enter_context(torch.autocast(kind, getattr(torch, request["autocast"])))
                result = function(*arguments, **keywords)
        if backward:
            result = gradients(operands, edges, tensors_in(result), *backward)
        outcome = {"Ok": call.encode(result)}
    except Exception as error:
        outcome = raised(error)
    return call.reply(outcome, [key for key, old in versions.items() if kept[key]._version != old])


def works(device: str) -> bool:
    try:
        torch.ones(1, device=device).cpu()
    except Exception:
        return False
    return True


def run_and_check(request: Json, blobs: list[bytes]) -> tuple[Json, list[bytes]]:
    """After a device-side assert, every later op in this process would fail too."""
    try:
        reply, contents = run(request, blobs)
        outcome = reply["Ended"]["outcome"]
    except Exception as error:
        outcome = raised(error)
        reply, contents = {"Answer": outcome}, []
    devices = {request["device"], *(tensor["device"] for tensor in request["tensors"])}
    if "Err" in outcome and not all(map(works, devices)):
        return {"Broken": outcome["Err"]}, []
    return reply, contents


def hardware(name: str) -> str:
    device, version = torch.device(name), f"PyTorch {torch.__version__}"
    if device.type == "xla":
        import torch_xla

        version += f", torch_xla {torch_xla.__version__}"
        name = torch_xla.runtime.device_type()
    elif device.type == "cuda":
        name = torch.cuda.get_device_name(device)
    else:
        name = platform.machine() if device.type == "cpu" else "Apple GPU"
    torch.ones(1, device=device).cpu()
    return f"{version}, {name}"


def kind_of(path: str) -> str:
    """Only ops are lent to tsr. Anything else would change the worker, and not the session."""
    owner, _, name = path.rpartition(".")
    if path in ("torch.fft", "torch.special"):
        return "module"
    try:
        found = look_up(path)
    except AttributeError:
        return "missing"
    is_op = hasattr(torch.ops.aten, name) or owner not in ("torch", "torch.Tensor")
    return "op" if is_op and callable(found) and not isinstance(found, type) else "other"


def serve() -> None:
    while (frame := read_frame(sys.stdin.buffer)) is not None:
        ((verb, content),) = frame[0].items()
        try:
            if verb == "Run":
                write_frame(replies, *run_and_check(content, frame[1]))
            elif verb == "Threads":
                torch.set_num_threads(content)
                write_frame(replies, {"Answer": {"Ok": ""}}, [])
            else:
                answer = hardware(content) if verb == "Hardware" else kind_of(content)
                write_frame(replies, {"Answer": {"Ok": answer}}, [])
        except Exception as error:
            write_frame(replies, {"Answer": raised(error)}, [])
    os._exit(0)


serve()

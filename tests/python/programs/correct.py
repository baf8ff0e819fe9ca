"""Correct code that looks alarming, or that a dispatch mode tends to change. It prints its results."""

import copy
import ctypes
import io
import pickle
import warnings

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.checkpoint import checkpoint

CASES = []
case = CASES.append


@case
def memory_that_is_written_unseen():
    source = torch.arange(256.0)
    by_pointer, by_numpy = torch.empty(256), torch.empty(256, dtype=torch.uint8)
    ctypes.memmove(by_pointer.data_ptr(), source.data_ptr(), source.nbytes)
    by_numpy.numpy()[:] = np.arange(256)
    # These bytes are the pattern of fresh memory, in its own places.
    by_chance = torch.empty(9, dtype=torch.uint8)
    by_chance.numpy()[:] = [0xA7, 0, 0x5D, 0x2E, 0xA7, 0, 0, 0, 0]
    converted = torch.empty(4).double()
    converted.numpy()[:] = 2
    vast = torch.empty(1 << 25)
    vast.numpy()[:8] = [0, 1] * 4
    saved = io.BytesIO()
    torch.save(source, saved)
    saved.seek(0)
    copies = [torch.load(saved), pickle.loads(pickle.dumps(source)), copy.deepcopy(source)]
    tensors = [by_pointer, by_numpy, by_chance, converted, vast[:8], *copies]
    return [tensor.sum().item() for tensor in tensors]


@case
def partly_written_memory():
    cache = torch.empty(2, 16, 4)
    for position in range(3):
        cache[:, position] = torch.randn(2, 4)
    visible = torch.where(torch.arange(16)[:, None] < 3, cache, 0)
    product = torch.addmm(torch.empty(3, 3), cache[0, :3], cache[1, :3].T, beta=0)
    halves = torch.empty(6)
    torch.add(torch.ones(3), 1, out=halves[:3])
    halves[3:].normal_()
    grown = torch.add(halves, 1, out=torch.empty(0))
    return visible.sum().item(), product.sum().item(), grown.tolist(), torch.zeros_like(cache).max()


@case
def masked_infinities():
    allowed = torch.ones(4, 4).tril()
    x = torch.randn(1, 1, 4, 4, requires_grad=True)
    attended = F.scaled_dot_product_attention(x, x, x, attn_mask=allowed.log())
    weights = (x + allowed.log()).softmax(-1)
    (attended + weights).sum().backward()
    ratios = torch.tensor([1.0, 0.0]) / torch.tensor([1.0, 0.0])
    ratios.isfinite().all().item()
    return x.grad.sum().item(), ratios.nan_to_num().tolist(), (x.detach() - torch.inf).exp().sum()


@case
def derivatives_that_mask_their_own_steps():
    x = torch.zeros(3, requires_grad=True)
    (x.norm() + x.pow(torch.zeros(3)).sum() + x.std() + x.abs().sum()).backward()
    return x.grad


@case
def initializer_that_passes_through_infinity():
    weight = nn.Parameter(torch.empty(4096, dtype=torch.bfloat16))
    with torch.no_grad():
        weight.fill_(-1).erfinv_().clamp_(-2, 2)
    return weight.sum().item(), nn.init.trunc_normal_(weight, std=0.02).isfinite().all()


@case
def loss_scaling():
    model = nn.Sequential(nn.Linear(8, 8), nn.GELU(), nn.LayerNorm(8), nn.Linear(8, 1))
    optimizer = torch.optim.AdamW(model.parameters(), foreach=True)
    scaler = torch.amp.GradScaler("cpu", init_scale=2.0**20)
    for _ in range(8):
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.float16):
            loss = checkpoint(model, torch.randn(4, 8), use_reentrant=False).float().square().mean()
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
    return loss.item(), scaler.get_scale()


@case
def updates_that_are_no_stall():
    variance, total = torch.ones(8).bfloat16(), torch.ones(8).bfloat16()
    for _ in range(40):
        scale = (variance + 1e-5).rsqrt()
        total.add_(torch.zeros(8).bfloat16()).mul_(1)
    return scale, total


@case
def writes_that_only_seem_to_overlap():
    x = torch.arange(8.0)
    x[0::2] += x[1::2]
    x[:4] = x[4:]
    x.mul_(x)
    return x


@case
def other_kinds_of_tensors():
    x = torch.randn(4, 3)
    nested = torch.nested.nested_tensor([x, x[:2]], layout=torch.jagged)
    sparse = x.relu().to_sparse()
    sparse.mul_(2)
    meta = torch.empty(10**6, 10**6, device="meta").exp().sum(0)
    narrow = (x * 2).to(torch.float8_e4m3fn).float()
    return (nested * 2).values().sum(), (sparse @ x.T).sum(), meta.shape, narrow, x[:0].sum()


@case
def transforms_conjugates_and_fast_paths():
    x = torch.randn(5, 3)
    gradients = torch.vmap(torch.func.grad(lambda row: row.logsumexp(0)))(x)
    inverse = torch.linalg.pinv(torch.randn(5, 3, dtype=torch.complex64))
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
    with torch.no_grad():
        return (
            gradients.sum().item(),
            inverse.sum().item(),
            layer(torch.randn(2, 4, 8)).sum().item(),
        )


@case
def compilation_and_control_flow():
    x, graphs = torch.randn(3), []

    def backend(graph, _):
        graphs.append(graph)
        return graph.forward

    compiled = torch.compile(lambda t: t.sin() * 2, fullgraph=True, backend=backend)
    broken = torch.compile(lambda t: t.cos() * len(t.tolist()), backend="eager")
    chosen = torch.cond(x.sum() > 0, torch.cos, torch.sin, (x,))
    return compiled(x), compiled(x + 1), len(graphs), broken(x), chosen


@case
def traced_graphs_hold_no_op_of_tsrs():
    layer, x = nn.Linear(3, 2), torch.randn(3)
    exported = torch.export.export(layer, (x,)).module()
    return (
        make_fx(lambda t: t.exp() * torch.empty(3).fill_(2))(x).code,
        exported(x),
    )


@case
def foreach_ops_count_as_writes():
    weight = torch.ones(2, requires_grad=True)
    weight.grad = torch.ones(2)
    torch.optim.SGD([weight], 0.1, foreach=True).step()
    return weight._version


@case
def warnings_are_filtered_by_the_programs_module():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", module="__main__")
        torch.add(torch.ones(2), 1, out=torch.ones(1))  # tsr: allow resized-out
        warnings.filterwarnings("error", module="__main__")
        try:
            torch.add(torch.ones(2), 1, out=torch.ones(1))  # tsr: allow resized-out
        except UserWarning:
            return "raised"


@case
def lazy_modules():
    return nn.LazyLinear(3)(torch.randn(4, 2)).sum().item()


@case
def printing_unwritten_memory():
    return len(repr(torch.empty(1, dtype=torch.bool)).split())


@case
def data_loader_with_workers():
    data = torch.utils.data.TensorDataset(torch.arange(8.0))
    return [batch.sum().item() for (batch,) in torch.utils.data.DataLoader(data, 2, num_workers=2)]


if __name__ == "__main__":
    torch.manual_seed(0)
    for run in CASES:
        print(run.__name__, run())

"""Each `# finds KIND: WORDS, …` is a finding at that line, and there is no other."""

import concurrent.futures
import contextlib
import io
import multiprocessing
import warnings

import torch
import torch.nn.functional as F
from torch import nn

CASES = []
case = CASES.append


class Rotary(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("angles", torch.ones(4), persistent=False)

    def forward(self, x):
        return x * self.angles[None].cos()  # finds uninit-read: buffer 1.angles, to_empty, in 1 (


@case
def buffer_left_out_of_a_checkpoint():
    weights = nn.Sequential(nn.Linear(4, 4), Rotary()).state_dict()
    with torch.device("meta"):
        model = nn.Sequential(nn.Linear(4, 4), Rotary())
    model.to_empty(device="cpu").load_state_dict(weights)
    model(torch.ones(2, 4))


@case
def large_layer_that_is_converted_and_never_loaded():
    layer = nn.utils.skip_init(nn.Linear, 2048, 1024, bias=False).bfloat16()
    layer(torch.ones(1, 2048).bfloat16()).tolist()  # finds uninit-read: parameter weight, linear.py


@case
def short_read_through_numpy():
    samples = torch.empty(40, dtype=torch.uint8)
    io.BytesIO(bytes(range(24))).readinto(samples.numpy())
    samples[:24].sum().item()
    samples.max().item()  # finds uninit-read: 16 elements, [24] [25]


@case
def vast_cache_read_one_row_too_far():
    cache = torch.empty(1 << 20, 32)
    cache.index_copy_(0, torch.tensor([0, 1]), torch.ones(2, 32))
    cache[torch.tensor([1, 0])].sum().item()
    cache[torch.tensor([1, 2])].sum().item()  # finds uninit-read: 32 elements


@case
def garbage_as_an_index():
    with contextlib.suppress(IndexError):
        torch.ones(3)[torch.empty(2, dtype=torch.long)]  # finds uninit-read: 2 elements


@case
def op_that_the_engine_lacks():
    signal = torch.ones(2).resize_(4)
    rounded = torch.fake_quantize_per_tensor_affine(signal, 1.0, 0, 0, 9)  # finds uninit-read: grew
    rounded.tolist()


@case
def solve_without_a_right_digit():
    places = torch.arange(12.0)
    hilbert = 1 / (places[:, None] + places + 1)
    torch.linalg.solve(hilbert + torch.eye(12), places)
    torch.linalg.solve(hilbert, places)  # finds precision: loses all its digits, condition number


@case
def unwritten_under_inference_mode():
    with torch.inference_mode():
        rows = torch.empty(3, 2).t().reshape(6)
        F.linear(rows, torch.ones(1, 6)).item()  # finds uninit-read: linear reads 6


def in_thread():
    return torch.empty(3).sum().item()  # finds uninit-read: 3 elements


def in_forked_child():
    torch.empty(4).sum().item()  # finds uninit-read: 4 elements


def in_spawned_child():
    torch.empty(5).sum()  # finds uninit-read: 5 elements


@case
def threads_and_children():
    with concurrent.futures.ThreadPoolExecutor() as pool:
        pool.submit(in_thread).result()
    for method, work in [("fork", in_forked_child)] * 2 + [("spawn", in_spawned_child)]:
        child = multiprocessing.get_context(method).Process(target=work)
        child.start()
        child.join()


@case
def overlapping_writes():
    x = torch.arange(12.0).view(3, 4)
    x[:, :3] -= x[:, :1]  # finds overlap: overwrites `other`
    rows = torch.ones(4).expand(2, 4)
    with warnings.catch_warnings(action="ignore"):
        rows.masked_fill_(torch.eye(2, 4).bool(), 0)  # finds overlap: did not select


@case
def resized_out():
    sheet = torch.zeros(3, 3)
    with warnings.catch_warnings(action="ignore"):
        torch.cumsum(torch.ones(3), 0, out=sheet[:2, 0])  # finds resized-out: (2,) to (3,)


@case
def overflow_is_one_finding_however_far_it_goes():
    model = nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4), nn.Linear(4, 4)).half()
    nn.init.constant_(model[0].weight, 300)
    for _ in range(3):
        out = model(torch.full((1, 4), 300.0).half())  # finds nonfinite: in 0 (Linear), 65504
        out.sum().item()


@case
def reported_infinity_gives_no_second_finding():
    huge = torch.tensor([1000.0]).exp()  # finds nonfinite: exp makes inf
    huge.item()
    (torch.cat([huge, huge]) * 0).tolist()


@case
def overflow_beside_a_mask():
    scores = torch.tensor([-torch.inf, 3e38])
    (scores * 2).tolist()  # finds nonfinite: [1]


@case
def asking_whether_it_is_finite_hides_nothing():
    loss = torch.zeros(2) / 0  # finds nonfinite: div makes NaN
    loss.isfinite().all().item()


@case
def in_place_on_a_large_tensor():
    torch.full((1 << 15,), -1.0).sqrt_().mean().item()  # finds nonfinite: sqrt_ makes NaN


@case
def epsilon_of_a_foreach_optimizer():
    model = nn.ModuleDict({"words": nn.Embedding(4, 2)}).half()
    optimizer = torch.optim.Adam(model.parameters(), foreach=True)
    model["words"](torch.tensor([0])).sum().backward()
    optimizer.step()  # finds nonfinite: parameter words.weight, 1e-08 is zero in float16


@case
def slope_of_a_root_at_zero():
    x = torch.zeros(2, requires_grad=True)
    lengths = x.square().sqrt()  # finds nonfinite: backward pass, SqrtBackward0
    lengths.sum().backward()


@case
def branch_that_where_discards():
    x = torch.tensor([-1.0, 1.0], requires_grad=True)
    roots = x.sqrt()  # finds nonfinite: sqrt makes NaN, backward pass
    torch.where(x > 0, roots, 0).sum().backward()


@case
def overflow_in_eight_bits():
    torch.tensor([1e6]).to(torch.float8_e5m2).float().item()  # finds nonfinite: to makes inf


@case
def saved_to_a_file():
    torch.save(torch.zeros(1).log(), io.BytesIO())  # finds nonfinite: saved to a file


@case
def printed():
    repr(torch.zeros(1).reciprocal())  # finds nonfinite: is printed


@case
def averages_that_stand_still():
    weights, average = torch.full((8,), 2.0).bfloat16(), torch.ones(8).bfloat16()
    large = torch.ones(300, 300).bfloat16()
    for _ in range(20):
        average = average + 0.001 * (weights - average)  # finds precision: 16 times
        large.mul_(0.9999)  # finds precision: 16 times


@case
def tally_that_stalls():
    tally, bins = torch.tensor([2.0**24, 0]), torch.zeros(600).long()
    tally.scatter_add_(0, bins, torch.ones(600))  # finds precision: stalls in float32


@case
def lossy_casts():
    torch.tensor([300.0]).to(torch.uint8).item()  # finds lossy-cast: to converts 1 element
    torch.tensor([-1.0]).to(torch.uint16).tolist()  # finds lossy-cast: uint16 cannot hold
    torch.tensor([1 << 40]).int().item()  # finds lossy-cast: wraps around
    torch.arange(300, dtype=torch.bfloat16).tolist()  # finds lossy-cast: 256 and 257
    (torch.arange(300) * torch.ones(300).bfloat16()).tolist()  # finds lossy-cast: 256 and 257
    torch.tensor([3], dtype=torch.uint8).gt(-6).item()  # finds lossy-cast: wraps -6 to 250


@case
def allowed_by_a_comment():
    torch.zeros(1).log().item()  # tsr: allow nonfinite


if __name__ == "__main__":
    for run in CASES:
        run()

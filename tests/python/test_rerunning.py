"""`--audit`, `--devices`, and handing findings on by `--export` and `-i`."""

import json
import sys

import pytest
from conftest import ROOT, TSR

FAULTY_KERNELS = """
import torch

def drops_the_update(target, left, right, value=1):
    target.contiguous().add_(left * right * value)
    return target

def is_one_percent_off(x):
    return 1.01 * (x.exp() - (-x).exp()) / 2

library = torch.library.Library("aten", "IMPL")
library.impl("addcmul_", drops_the_update, "CPU")
library.impl("sinh", is_one_percent_off, "CPU")

@torch.library.custom_op("example::double", mutates_args=())
def double(x: torch.Tensor) -> torch.Tensor:
    return x.as_strided((x.numel(),), (1,)).view(x.shape) * 2

@torch.library.custom_op("example::noise", mutates_args=())
def noise(x: torch.Tensor) -> torch.Tensor:
    return torch.rand(x.shape)

torch.manual_seed(0)
layer = torch.nn.Linear(6, 4)
layer.weight.data = torch.randn(6, 4).T
layer(torch.randn(8, 6)).sum().backward()
torch.optim.Adam(layer.parameters(), foreach=False).step()
x = torch.randn(30, 40)
double(x), noise(x.T)
double(x.T)
x.sinh()
print(torch.rand(1).item())
"""


def line_of(text, code):
    return next(nth for nth, line in enumerate(code.lstrip("\n").splitlines(), 1) if text in line)


def test_the_audit_finds_faulty_kernels_and_exports_them(runner):
    done = runner.watched(FAULTY_KERNELS, "--audit", "--export", "cases", "--format", "json")
    report = json.loads(done.stdout)
    found = {it["line"]: it for it in report["findings"]}
    step, custom, wrong = (
        line_of(it, FAULTY_KERNELS) for it in ["step()", "double(x.T)", "x.sinh"]
    )
    assert sorted(found) == [step, custom, wrong], report["stderr"]
    assert found[step]["story"]["gradient of"] == "weight"
    assert found[custom]["message"] == "double gives another result on contiguous copies"
    assert found[wrong]["message"] == "sinh gives another result in float64, by tsr's engine"
    assert report["stdout"] == runner.run(sys.executable, "program.py").stdout

    assert report["stderr"].count(".py: it shows the fault") == 3, report["stderr"]
    for script in (runner.folder / "cases").iterdir():
        assert len(script.read_text().splitlines()) < 15


def test_the_audit_is_silent_on_correct_code(runner):
    done = runner.run(
        TSR, "python", "--audit", "--deny", "all", ROOT / "tests/python/programs/correct.py"
    )
    assert done.returncode == 0, done.stderr


def test_devices_report_what_would_raise_or_differ_and_count_what_is_unknown(runner):
    code = """
    import torch
    totals = torch.ones(5000, 2).half().cumsum(0)
    wide = totals.double()
    wide.mean()
    torch.nn.Conv2d(8, 8, 3)(torch.randn(2, 8, 8, 8)).softmax(1).sum().backward()
    torch.fake_quantize_per_tensor_affine(torch.ones(4), 1.0, 0, 0, 9)
    """
    report = json.loads(runner.watched(code, "--devices", "cuda,mps", "--format", "json").stdout)
    cuda, mps = report["findings"]
    assert (cuda["kind"], cuda["line"], mps["line"]) == ("device", 2, 3)
    assert cuda["story"]["cuda"].startswith("2048.0 at") and "float64" in mps["story"]["mps"]
    assert "fake_quantize" in report["stderr"].splitlines()[-1]

    done = runner.watched(code, "--devices", "torch:cuda")
    assert (done.returncode, "takes models" in done.stderr) == (2, True)


FINDINGS = """
import torch
cache = torch.empty(64, 8)
cache[:60] = 1
(torch.ones(64) @ cache).tolist()
keys = torch.randn(2, 10, 4, 64)
keys[:, 1:, :, 32:] = keys[:, :-1, :, 32:]
torch.linspace(0, 12, 1000).half().exp().tolist()
torch.arange(4096).bfloat16().tolist()
"""


def test_each_export_is_short_and_fails_as_a_test_and_in_python(runner):
    done = runner.watched(FINDINGS, "--export", "cases")
    assert done.stderr.count("it shows the fault") == 8, done.stderr
    scripts = {it.name: it.read_text() for it in (runner.folder / "cases").iterdir()}
    assert all(len(text.splitlines()) < 15 and len(text) < 900 for text in scripts.values()), (
        scripts
    )
    assert runner.run(TSR, "test", "cases").stdout.endswith("\n4 failed on cpu (native)\n")


@pytest.mark.parametrize(
    ("code", "typed", "shown"),
    [
        (
            "x = torch.empty(3, 2); x[0] = 1; x.t().sum().item()",
            "print(input, input.stride())",
            "tensor([[1.,  ?,  ?],\n        [1.,  ?,  ?]]) (1, 2)",
        ),
        (
            "x = torch.ones(3, 4); x[:, :3] -= x[:, :1]",
            "other.fill_(7); print(input[0].tolist())",
            "[7.0, 1.0, 1.0]",
        ),
    ],
)
def test_the_prompt_gets_the_operands_with_their_strides_marks_and_aliasing(
    runner, code, typed, shown
):
    done = runner.watched(f"import torch\n{code}\nprint('went on')", "-i", input=f"{typed}\n")
    assert done.stdout.endswith(f"{shown}\nwent on\n"), done.stdout + done.stderr

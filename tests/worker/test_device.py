import re
import sys

import pytest
from conftest import ROOT


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.tsr")), ids=lambda it: it.stem)
def test_the_investigations_agree_unless_they_read_garbage(tsr, example):
    if example.stem == "half_precision_nan":
        # Its matrix products differ by rounding, and its end asks for tsr's own derivative.
        code, output = tsr(
            "--device", "torch:cpu", "-c", example.read_text().split("# tsr names")[0]
        )
        assert code == 0 and "SqrtBackward0 makes -inf" in output, output
        return
    code, output = tsr("run", "--devices", "cpu,torch:cpu", example)
    if example.stem == "resize_tails":
        assert code == 3 and "no verdict: the code reads uninitialized elements" in output, output
        return
    assert code == 0, output
    assert re.search(r"torch:cpu \(measured, PyTorch 2\.16[^)]*\) agree on \d+ ops", output)


def test_the_samples_go_through_the_worker(tsr):
    tsr.folder = ROOT
    code, output = tsr("test", "--device", "torch:cpu[findings=False]", "tests/ops")
    assert (code, output) == (0, "17 passed on torch:cpu[findings=False] (measured)")


BACKWARD = """
x = torch.tensor([[1.0, 2.0], [3.0, 4.0]], requires_grad=True)
y = x * 2
y[0].mul_(3)
y.t()[1].sinh_()
loss = y.sum()
loss.backward()
print(x.grad)
"""


def test_backward_goes_through_views_and_writes_and_frees_its_graph(tsr):
    # The slopes are 6 and 6 cosh 12, then 2 and 2 cosh 8.
    code, output = tsr("--device", "torch:cpu", "-c", BACKWARD + "loss.backward()")
    assert "tensor([[6.0000e+00, 4.8826e+05], [2.0000e+00, 2.9810e+03]])" in output
    assert code == 1 and "an earlier backward pass" in output, output


def test_a_faulty_backward_kernel_is_a_difference(tsr, tmp_path):
    (tmp_path / "faulty.py").write_text(
        "import sys, torch\n"
        "library = torch.library.Library('aten', 'IMPL')\n"
        "library.impl('threshold_backward', lambda grad, *_: grad + 0, 'CPU')\n"
        "exec(sys.argv[sys.argv.index('-c') + 1])\n"
    )
    (tmp_path / "tsr.toml").write_text(
        f"[workers.faulty]\ncommand = '{sys.executable} {tmp_path}/faulty.py'\n"
    )
    script = "x = torch.zeros(3, requires_grad=True); x.relu().sum().backward(); x.grad"
    assert tsr("--devices", "cpu,torch:cpu", "-c", script)[0] == 0
    code, output = tsr("--config", "tsr.toml", "--devices", "cpu,faulty:cpu", "-c", script)
    assert code == 1 and "1.0 instead of 0.0" in output, output


def test_the_manual(tsr):
    blocks = re.findall(
        r"```python pytorch\n(.*?)```", (ROOT / "docs/pytorch.md").read_text(), re.DOTALL
    )
    assert blocks
    for block in blocks:
        code, output = tsr("-c", block)
        assert code == 0, output


def test_named_workers_and_a_shell_on_the_way(tsr, tmp_path):
    # ssh joins its arguments with spaces, for a shell on the other side.
    (tmp_path / "like-ssh").write_text('#!/bin/sh\necho Welcome\nexec sh -c "$*"\n')
    (tmp_path / "like-ssh").chmod(0o755)
    (tmp_path / "tsr.toml").write_text(
        f"[workers.near]\npython = '{sys.executable}'\n"
        f"[workers.far]\ncommand = '{tmp_path}/like-ssh {sys.executable}'\n"
    )
    script = ["--devices", "near:cpu,far:cpu", "-c", "torch.ones(2) + 1"]
    code, output = tsr("--config", "tsr.toml", *script)
    assert code == 0 and "far:cpu (measured" in output, output

    code, output = tsr(*script)
    assert code == 4 and "there is no worker `near`" in output


def test_nothing_is_imported_from_the_working_folder(tsr, tmp_path):
    for name in ["torch", "json", "ctypes"]:
        (tmp_path / f"{name}.py").write_text("open('ran', 'w')")
    assert tsr("--device", "torch:cpu", "-c", "print(torch.ones(1))") == (0, "tensor([1.])")
    assert not (tmp_path / "ran").exists()


def test_fallback_is_offered_labelled_and_carries_marks(tsr):
    script = (
        "grown = torch.ones(1).resize_(2)\n"
        "print(torch.ones(2).dequantize(), torch.fake_quantize_per_tensor_affine(grown, 1.0, 0, 0, 9))"
    )
    code, output = tsr("-c", script)
    assert code == 3 and "--fallback" in output

    code, output = tsr("--fallback", "-c", script)
    assert code == 0 and "torch.Tensor.dequantize was computed by PyTorch" in output
    assert output.endswith("tensor([1., 1.]) tensor([?, ?])"), output
    assert tsr("--fallback", "-c", "torch.set_flush_denormal(True)")[0] == 3

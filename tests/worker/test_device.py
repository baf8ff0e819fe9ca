import re
import sys

import pytest
from conftest import ROOT


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.tsr")), ids=lambda it: it.stem)
def test_the_investigations_agree_unless_they_need_gradients_or_garbage(tsr, example):
    code, output = tsr("run", "--devices", "cpu,torch:cpu", example)
    if ".backward()" in example.read_text():
        assert code == 3 and "gradients on the devices of real PyTorch" in output, output
        return
    if example.stem == "resize_tails":
        assert code == 3 and "no verdict: the code reads uninitialized elements" in output, output
        return
    assert code == 0, output
    assert re.search(r"torch:cpu \(measured, PyTorch 2\.16[^)]*\) agree on \d+ ops", output)


def test_the_samples_without_a_backward_pass_go_through_the_worker(tsr, tmp_path):
    # A sample's expectation is on the lines that follow it, indented or as comments.
    backward_sample = re.compile(r"^\S.*autograd\.grad\(.*\n(?:(?: |#>).*\n)*", re.MULTILINE)
    copies = tmp_path / "tests/ops"
    copies.mkdir(parents=True)
    for path in (ROOT / "tests/ops").iterdir():
        if path.suffix in (".tsr", ".py") and path.name != "saving.tsr":
            (copies / path.name).write_text(backward_sample.sub("", path.read_text()))
    code, output = tsr("test", "--device", "torch:cpu[findings=False]", copies)
    assert (code, output) == (0, "6 passed on torch:cpu[findings=False] (measured)")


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
    script = "print(torch.ones(2).i0(), torch.fft.fft(torch.ones(1).resize_(2)))"
    code, output = tsr("-c", script)
    assert code == 3 and "--fallback" in output

    code, output = tsr("--fallback", "-c", script)
    assert code == 0 and "torch.Tensor.i0 was computed by PyTorch" in output
    assert output.endswith("tensor([1.2661, 1.2661]) tensor([ ?, ?])"), output
    assert tsr("--fallback", "-c", "torch.set_flush_denormal(True)")[0] == 3

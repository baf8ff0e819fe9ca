"""The package `tsr`, its pytest plugin and its IPython extension."""

import json
import sys

from jupyter_client.manager import KernelManager


def test_watch_covers_its_block_and_the_children_of_that(runner):
    code = """
    import os, subprocess, sys, pytest, torch, tsr
    torch.zeros(1).log().item()
    with pytest.raises(RuntimeError, match="only what was watched"):
        tsr.findings()
    with tsr.watch():
        x = torch.zeros(1).reciprocal()
        (finding,) = tsr.findings()
    assert (finding.kind, finding.line, finding.story["operands"]) == ("nonfinite", 6, "0.0")
    torch.zeros(1).log().item()
    assert len(tsr.findings()) == 1
    assert "tolist" not in vars(torch.Tensor) and "TSR_WATCH" not in os.environ

    with pytest.raises(tsr.DeniedFinding), tsr.watch(deny=["uninit-read"]):
        subprocess.run([sys.executable, "-c", "import torch; torch.empty(1).item()"])
    with tsr.watch(deny="all", allow="program.py"):
        torch.empty(1).item()
    with pytest.raises(ValueError, match="no finding `nan`"), tsr.watch(deny="nan"):
        pass
    with pytest.raises(RuntimeError, match="no finding `nan`"), tsr.watch(allow="nan:x"):
        pass
    """
    done = runner.python(runner.write(code))
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("warning[") == 2


def test_questions_about_real_tensors(runner):
    code = """
    import pytest, torch, tsr
    x = torch.arange(4.).resize_(2, 3)
    assert tsr.uninitialized(x.t() + 1).tolist() == [[False, False], [False, True], [False, True]]
    assert tsr.uninitialized(x.softmax(1)).tolist() == [[False] * 3, [True] * 3]
    assert tsr.uninitialized(torch.fft.fft(x)).tolist() == [[False] * 3, [True] * 3]
    pointwise = torch.ops.aten.logit_backward(x, torch.full((2, 3), 0.5))
    assert tsr.uninitialized(pointwise).tolist() == [[False] * 3, [False, True, True]]
    assert tsr.uninitialized(torch.fake_quantize_per_tensor_affine(x, 1.0, 0, 0, 9)).all()
    tsr.assert_same(x, torch.arange(6.).view(2, 3))
    tsr.assert_same(torch.ones(2), torch.ones(2) + 1e-3, atol=1e-2)
    with pytest.raises(AssertionError, match="1 of 2"):
        tsr.assert_same(torch.tensor([1, 2]), torch.tensor([1, 3]))
    with pytest.raises(AssertionError):
        tsr.assert_same(torch.tensor([1j]).conj(), torch.tensor([1j]))
    with pytest.raises(TypeError, match="not list"):
        tsr.why([1])

    image = torch.ones(2, 3, 4, 4).to(memory_format=torch.channels_last)
    assert tsr.memory_format(image[:, :2]) is torch.channels_last
    assert tsr.memory_format(image.contiguous()) is torch.contiguous_format

    why = str(tsr.why((torch.arange(6).view(2, 3).t() * 0.5).cumsum(0)))
    assert "1. arange at program.py:22 creates" in why and "a Python float is a higher kind" in why
    grid = torch.zeros(2, 3)
    grid.t()[2] += 1
    assert "last written by: add_ at program.py:25" in str(tsr.why(grid[1, 2])), tsr.why(grid[1, 2])
    """
    done = runner.watched(code)
    assert done.returncode == 0, done.stderr


def test_a_trace_names_the_layer_that_loses_channels_last_and_changes_nothing(runner):
    code = """
    import torch, tsr
    from torch import nn

    class Shuffle(nn.Module):
        def forward(self, x):
            return x.contiguous()

    layers = [nn.ReLU() for _ in range(80)]
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), *layers, Shuffle(), *layers, nn.Dropout())
    image = torch.randn(2, 3, 8, 8).to(memory_format=torch.channels_last)
    state = torch.get_rng_state()

    whole = " ".join(str(tsr.trace(lambda: model(image))).split())
    assert "channels_last is lost: by clone in 82 (Shuffle) at program.py:6" in whole, whole
    assert "copy; channels_last → contiguous; in 82 (Shuffle)" in whole
    assert "copies `weight`, 432 B" in whole
    assert "relu" in whole and "relu" not in str(tsr.trace(lambda: model(image), only="copies"))
    assert "relu" not in str(tsr.trace(lambda: model(image), only="BatchNorm"))
    assert model[1].num_batches_tracked == 0 and not model[1].running_mean.any()
    assert torch.equal(state, torch.get_rng_state())
    """
    done = runner.python(runner.write(code))
    assert (done.returncode, done.stderr) == (0, "")


TESTS = """
import torch

def test_sound():
    assert torch.ones(2).sum() == 2

def test_unwritten():
    assert torch.empty(2).sum().shape == ()
"""


def test_pytest_lists_findings_and_fails_the_tests_with_denied_ones(runner):
    pytest = ["-m", "pytest", "-p", "_tsr.plugin", runner.write(TESTS, "test_it.py")]
    assert "uninit-read" not in runner.python(*pytest).stdout

    done = runner.python(*pytest, "--tsr")
    assert done.returncode == 0, done.stdout
    assert "test_it.py::test_unwritten\ntest_it.py:7:12: warning[uninit-read]" in done.stdout
    assert "tsr: 1 finding in" in done.stdout

    done = runner.python(*pytest, "--tsr-deny", "all")
    assert (done.returncode, "1 failed, 1 passed" in done.stdout) == (1, True)


def test_the_extension_in_a_real_kernel(runner, monkeypatch):
    spec = {
        "argv": [sys.executable, "-m", "ipykernel", "-f", "{connection_file}"],
        "display_name": "",
        "language": "python",
    }
    runner.write(json.dumps(spec), "kernels/own/kernel.json")
    monkeypatch.setenv("JUPYTER_PATH", str(runner.folder))
    kernel = KernelManager(kernel_name="own", transport="ipc", ip=str(runner.folder / "ipc"))
    kernel.start_kernel(env={**runner.environment, **runner.installed})
    client = kernel.client()
    client.start_channels()

    def shown(code):
        outputs = []
        client.execute_interactive(
            code, output_hook=lambda it: outputs.append(it["content"]), timeout=120
        )
        data = [it["data"] for it in outputs if "data" in it]
        texts = [it.get("text") or it.get("evalue") or "" for it in outputs]
        return {"stream": "".join(texts), **(data[0] if data else {})}

    try:
        client.wait_for_ready(120)
        assert shown("import torch\n%load_ext tsr") == {"stream": ""}
        assert (
            "In[2]:1:5: warning[nonfinite]: log" in shown("x = torch.zeros(2, 3).log()")["stream"]
        )
        picture = shown("y = torch.arange(4.).resize_(2, 3); y")
        assert "never written" in picture["text/html"] and picture["text/plain"].startswith(
            "tensor("
        )
        assert "permuted" in shown("%layout y.t()")["text/plain"]
        assert "2. log at In[2]:1 computes from 1" in shown("%why x")["text/plain"]
        assert "clone" in shown("%trace --only copies x.t().contiguous()")["text/html"]
        assert "3 of 6" in shown("%diff torch.eye(2, 3), torch.eye(2, 3).cumsum(1)")["text/plain"]
        assert "two tensors" in shown("%diff x")["stream"]
        assert "1 finding" in shown("%unload_ext tsr")["stream"]
        assert "text/html" not in shown("x")
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)

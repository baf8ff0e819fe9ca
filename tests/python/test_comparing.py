"""`tsr.compare` and `tsr.sweep` on real models, and `tsr diff` of recorded runs."""

import pytest
from conftest import ROOT, TSR

TRAINING = ROOT / "tests/python/programs/training.py"
# PyTorch 2.6 recorded it from that program.
RECORDED = ROOT / "tests/formats/program-v1.rec"


def test_a_comparison_names_the_origin_and_leaves_the_model_as_it_was(runner):
    code = """
    import copy, pytest, torch, tsr
    from torch import nn

    class Centre(nn.Module):
        def forward(self, x):
            return (x + 100) - 100

    torch.manual_seed(0)
    # PyTorch's backward kernel misreads a weight with gaps.
    norm = nn.BatchNorm1d(8, affine=False)
    model = nn.Sequential(nn.Linear(8, 8), norm, Centre(), nn.Dropout(), nn.Linear(8, 8))
    wide = nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 8))
    x, before, state = torch.randn(16, 8), copy.deepcopy(model.state_dict()), torch.get_rng_state()
    step = lambda: model(x).square().mean().backward()

    c = tsr.compare(lambda: model(x), "cpu", "cpu[dtype=bfloat16]")
    assert c.agree is False and c[0].origin is None and c[1].value.dtype is torch.bfloat16
    assert (c[1].origin.op, c[1].origin.module, c[1].origin.line) == ("sub", "2", 6), c
    assert "origin: sub in 2 (Centre)" in str(c) and 'class="origin"' in c._repr_html_()
    assert tsr.compare(step, "cpu", "cpu").agree is True
    assert tsr.compare(step, "cpu", "cpu[dtype=float64]").agree is False
    assert tsr.compare(step, "cpu", "cpu[dtype=float64]", atol=1e-3).agree is True

    nn.init.constant_(wide[2].weight, 6e4)
    c = tsr.compare(lambda: wide(x).softmax(1), "cpu", "cpu[autocast=float16]")
    assert c["cpu[autocast=float16]"].origin.module == "2" and "NaN or inf" in str(c), c

    assert tsr.compare(lambda: x.view(3), "cpu", "cpu").agree is None
    assert tsr.compare(lambda: object(), "cpu", "cpu").agree is None
    assert tsr.compare(lambda: print(x.sum().dtype), "cpu", "cpu[dtype=float16]").agree is False
    with pytest.raises(TypeError, match="use its `.agree`"):
        bool(c)
    with pytest.raises(ValueError, match="--devices mps"):
        tsr.compare(step, "cpu", "mps")

    assert tsr.sweep(step).agree is True
    ignores_strides = lambda: x.as_strided((128,), (1,))
    assert tsr.sweep(ignores_strides).cells == {
        "channels_last": "same", "permuted": "differs", "gapped": "differs", "offset": "same"
    }

    for beside in [lambda: x.stride(0), lambda: float(x.stride(0)), lambda: print(x.stride(0))]:
        assert tsr.sweep(lambda: (x + 1, beside())).cells["permuted"] == "differs"
    assert tsr.sweep(lambda: x.sum(0).sum().item()).agree is True

    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert all(it.grad is None for it in model.parameters()) and x.is_contiguous()
    assert torch.equal(state, torch.get_rng_state()) and torch.get_default_dtype() is torch.float32
    """
    done = runner.python(runner.write(code))
    assert done.returncode == 0, done.stderr


def diff(runner, *arguments):
    assert runner.run(TSR, "python", "--record", "run.rec", TRAINING, *arguments).returncode == 0
    done = runner.run(TSR, "diff", RECORDED, "run.rec")
    return done.returncode, " ".join(done.stdout.split())


def test_runs_of_one_program_differ_only_by_rounding(runner):
    runner.environment["ATEN_CPU_CAPABILITY"] = "default"
    code, report = diff(runner)
    assert (code, "only rounding differs" in report) == (0, True), report

    lines = (runner.folder / "run.rec").read_text().splitlines(keepends=True)
    runner.write("".join(lines[:-1])[:-20], "killed.rec")
    done = runner.run(TSR, "diff", "run.rec", "killed.rec")
    assert (done.returncode, "cut short" in done.stdout) == (3, True)


@pytest.mark.parametrize(
    ("change", "first"),
    [
        ("activation", "addmm in 1.layers.1.linear2"),
        ("order", "relu in 1.layers.0"),
        ("rate", "addcdiv_ at"),
    ],
)
def test_a_planted_change_is_the_first_difference(runner, change, first):
    code, report = diff(runner, change)
    assert (code, f"first difference: {first}" in report) == (1, True), report


def test_a_last_op_of_one_run_alone_leaves_no_verdict(runner):
    code, report = diff(runner, "ending")
    assert (code, "only one run has clamp_" in report) == (3, True), report


def test_a_recording_replaces_no_other_file(runner):
    done = runner.run(TSR, "python", "--record", runner.write("kept = True"), TRAINING)
    assert (done.returncode, (runner.folder / "program.py").read_text()) == (2, "kept = True")

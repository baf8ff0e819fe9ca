"""How outputs look in JupyterLab: their width, their contrast, and what is left without styles."""

import re
from pathlib import Path

import nbformat
import pytest
from conftest import Kernel
from lab import running_lab
from nbformat.v4 import new_code_cell, new_notebook, output_from_msg
from playwright.sync_api import expect

ROOT = Path(__file__).resolve().parents[2]
WIDTH = 650
CELLS = {
    "devices": "%compare cpu,cuda,mps,xla torch.randn(4, 4).half().sum(0)",
    "matrix": "torch.randn(16, 16)",
    "large": "x = torch.arange(4096.).view(64, 64); x[5, 6] = math.nan; x[9, 9] = -math.inf; x",
    "diff": "%diff torch.arange(4096.).view(64, 64), x",
    "equal": "%compare cpu,cuda,mps torch.ones(64, 64) + 1",
    "narrow": "1 + torch.arange(400.) / 2**23",
    "tuple": "torch.randn(3, 4).sort()",
    "list": "list(range(200))",
    "vector": "torch.randn(30, dtype=torch.complex128) * 1e-9",
    "long": "v = torch.randn(100_000); v[30_000], v[60_000] = math.nan, math.inf; v",
    "images": "torch.randn(2, 3, 8, 8)",
    "layout": "%layout torch.arange(40.).resize_(6, 8).t()[1:]",
    "storage": "%layout torch.zeros(30, 30).t()",
    "trace": "%trace F.layer_norm(torch.ones(2, 3, 4, 5).mT.half() * torch.ones(4), (4,)) / 0",
    "accumulators": "%acc",
    "sweep": "%sweep cuda torch.ones(3000, 2).cumsum(0)[-1]",
    "drift": "%compare cpu,cpu[dtype=bfloat16] "
    "nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 2))(torch.randn(3, 4))",
    "raises": "%compare cpu,mps torch.ones(2).double()",
    "display": "display(torch.eye(2))",
}
DIAGNOSTICS = "print(torch.empty(2).sum().item() > 0); torch.ones(2).summ()"
OVERFLOW = f"""root => {{
    root.style.width = "{WIDTH}px";
    return root.scrollWidth - root.clientWidth;
}}"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with running_lab(tmp_path_factory.mktemp("lab")) as started:
        yield started


@pytest.fixture(scope="module")
def notebook():
    kernel, cells = Kernel(), []
    try:
        for code in CELLS.values():
            messages = kernel.run(code).messages
            (shown,) = [it for it in messages if "data" in it["content"]]
            cells.append(new_code_cell(code, outputs=[output_from_msg(shown)]))
        messages = kernel.run(DIAGNOSTICS).messages
        outputs = [output_from_msg(it) for it in messages if it["msg_type"] in ("stream", "error")]
        cells.append(new_code_cell(DIAGNOSTICS, outputs=outputs))
    finally:
        kernel.stop()
    kernelspec = {"name": "tsr", "display_name": "tsr"}
    return new_notebook(cells=cells, metadata={"kernelspec": kernelspec})


def shown(lab):
    outputs = lab.page.locator(".tsr")
    expect(outputs).to_have_count(len(CELLS))
    expect(outputs.last).to_be_visible()
    return dict(zip(CELLS, outputs.all(), strict=True))


@pytest.fixture(scope="class")
def trusted(lab, notebook):
    lab.open(notebook, trusted=True)
    outputs = shown(lab)
    assert outputs["matrix"].locator("style").count() == 1
    return outputs


@pytest.fixture(scope="class")
def untrusted(lab, notebook):
    lab.open(nbformat.from_dict({**notebook, "metadata": {**notebook.metadata, "by": "another"}}))
    outputs = shown(lab)
    assert outputs["matrix"].locator("style").count() == 0
    return outputs


def overflowing(outputs):
    return {name: extra for name, it in outputs.items() if (extra := it.evaluate(OVERFLOW)) > 0}


class TestTrusted:
    def test_everything_fits(self, trusted):
        assert overflowing(trusted) == {}
        assert trusted["matrix"].locator("td[title]").count() == 256

    @pytest.mark.parametrize("theme", ["Dark", "Light"])
    def test_all_text_has_contrast(self, lab, trusted, theme):
        lab.set_theme(theme)
        script = Path(__file__).with_name("contrast.js").read_text()
        diagnostics = lab.page.locator(".jp-OutputArea").last
        expect(diagnostics).to_contain_text(re.compile("uninit-read.*AttributeError", re.DOTALL))
        outputs = {**trusted, "diagnostics": diagnostics}
        faint = {name: it.evaluate(script)[:3] for name, it in outputs.items()}
        assert {name: texts for name, texts in faint.items() if texts} == {}

    def test_special_values_keep_their_symbols(self, trusted):
        for name in ["large", "diff"]:
            assert trusted[name].locator("td.nf").all_inner_texts() == ["N", "-∞"]
        assert trusted["diff"].locator("td.nf.ne").count() == 2

    def test_a_narrow_range_has_its_digits(self, trusted):
        assert re.search(r"min 1\s+max 1.000048", trusted["narrow"].inner_text())

    def test_tuples_and_display_have_pictures(self, trusted):
        assert trusted["tuple"].locator("td[title]").count() == 24
        assert trusted["display"].locator("td[title]").count() == 4

    def test_equal_columns_are_drawn_once(self, trusted):
        assert trusted["equal"].inner_text().startswith("the columns agree")
        assert trusted["equal"].locator(".compact").count() == 1


class TestUntrusted:
    def test_everything_fits(self, untrusted):
        assert overflowing(untrusted) == {}

    def test_numbers_stay_apart(self, untrusted):
        assert re.search(r"std \d+; 1 zero; 1 NaN; 1 -inf", untrusted["large"].inner_text())
        assert re.search(r"^9\s*: 9\.0$", untrusted["layout"].inner_text(), re.MULTILINE)

    def test_a_large_tensor_shows_numbers(self, untrusted):
        cells = [it.strip() for it in untrusted["large"].locator("td:visible").all_inner_texts()]
        assert {"nan", "-inf", "4.0950e+03"} <= set(cells) and len(cells) < 100
        assert "nan ≠" in untrusted["diff"].inner_text()


def test_jupyterlab_runs_and_draws_a_notebook(lab):
    lab.open(nbformat.read(ROOT / "examples/resize_tails.ipynb", as_version=4))
    page = lab.page
    expect(page.get_by_text("tsr | Idle")).to_be_visible()
    lab.execute("notebook:run-all-cells")

    expect(page.locator(".jp-OutputArea").last).to_contain_text("nothing to compare")
    first = page.locator(".tsr").first
    expect(first.locator("td[title]")).to_have_text(["0.", "1.", "2.", "3.", "?", "?"])
    hatching = first.locator("td.un").first.evaluate("e => getComputedStyle(e).backgroundImage")
    assert "repeating-linear-gradient" in hatching
    expect(page.locator(".tsr .sides td.ne").first).to_have_text("2. ≠")

"""What the pictures show."""

import json
import re
from xml.etree import ElementTree

import pytest


def page(kernel, code):
    return ElementTree.fromstring(kernel.run(code).data["text/html"])


def tiles(root, of_class=None):
    found = [cell for cell in root.iter("td") if "title" in cell.attrib]
    return [cell for cell in found if of_class is None or of_class in cell.get("class").split()]


def test_special_cells_are_marked_in_text_too(kernel):
    root = page(kernel, "torch.tensor([-2, 0, 1, math.nan, math.inf]).resize_(2, 3)")
    shown = [(cell.get("class"), cell.text.strip()) for cell in tiles(root)]
    assert shown[:3] == [("n6", "-2."), ("p0", "0."), ("p3", "1.")]
    assert shown[3:] == [("nf", "nan"), ("nf", "inf"), ("un", "?")]


def test_leading_dims_become_facets(kernel):
    root = page(kernel, "torch.zeros(2, 2, 3, 3)")
    assert [caption.text for caption in root.iter("caption")] == [
        "[0, 0]",
        "[0, 1]",
        "[1, 0]",
        "[1, 1]",
    ]


def test_the_layout_names_the_cell_of_each_element(kernel):
    root = page(kernel, "%layout torch.arange(6).view(2, 3).t()[1:]")
    assert [cell.text for cell in tiles(root)] == ["1", "4", "2", "5"]


def test_the_worst_cells_stay_in_view(kernel):
    kernel.run("a = torch.zeros(300, 400); b = a.clone(); b[7, 9] = 1; b[150, 222] = -5")
    root = page(kernel, "%diff a, b")
    assert "[150, 222] -5.0" in [cell.get("title") for cell in tiles(root, "ne")]
    assert re.search(r"\d+ of 120000 elements shown", "".join(root.itertext()))

    kernel.run("b[100, 100] = math.nan")
    root = page(kernel, "b")
    assert [cell.get("title") for cell in tiles(root, "nf")] == ["[100, 100] nan"]
    assert "min -5; max 1" in "".join(root.itertext()) and len(list(root.iter("i"))) == 40


@pytest.mark.parametrize(
    "code",
    [
        "torch.randn(100_000)",
        "torch.randn(300, 300, dtype=torch.float64) * 1e-200",
        "torch.randn(40, 40, 40).double() * (1e-99 + 1j)",
        "torch.empty(16, 3, 32, 32)",
        "torch.randn((2,) * 16)",
        "torch.ones(1).expand(10**5, 10**5, 10**5)",
        "%layout torch.zeros(9, 9, 30, 30).permute(3, 1, 0, 2)",
        "%compare cpu,cuda,rocm,mps,xla,tensorrt torch.randn(20, 30, 40).half().cumsum(0)",
    ],
)
def test_any_tensor_is_drawn_in_under_200_kb(kernel, code):
    data = kernel.run(code).data
    assert len(json.dumps(data)) < 200_000
    assert "elements shown" in data["text/html"] and "<script" not in data["text/html"]


def test_other_long_results_are_cut(kernel):
    data = kernel.run("['<\\x01' * 9] * 50_000").data
    assert len(json.dumps(data)) < 200_000 and "characters left out" in data["text/html"]


def test_users_text_stays_text(kernel):
    text = "<b>$x$ &amp;</b>"
    for code in [repr(text), f"%compare cpu,cuda print({text!r}) or torch.ones(1)"]:
        root = page(kernel, code)
        assert text in "".join(root.itertext()) and not list(root.iter("b"))

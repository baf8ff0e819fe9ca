"""The investigations, under nbclient."""

import runpy
from pathlib import Path

import nbclient
import nbformat
import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.tsr")), ids=lambda path: path.stem)
def test_each_investigation_is_a_notebook_that_runs(script):
    stored = script.with_suffix(".ipynb").read_text()
    make = runpy.run_path(str(ROOT / "tools/make_notebooks.py"))["notebook"]
    assert stored == make(script.read_text()), "run tools/make_notebooks.py"

    notebook = nbformat.reads(stored, as_version=4)
    nbformat.validate(nbclient.execute(notebook, timeout=60))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("text/html" in output.get("data", {}) for output in outputs)

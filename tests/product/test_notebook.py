"""The example notebook, run in a real kernel."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "examples" / "trials_to_figures.ipynb"


def test_the_notebook_goes_from_trials_to_a_verdict_and_writes_nothing_here(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [each.get("data", {}) for cell in notebook.cells for each in cell.get("outputs", ())]
    pages = [each["text/html"] for each in shown if "text/html" in each]
    assert any("Threshold in contrast" in page for page in pages)
    assert sum("image/png" in each for each in shown) == 1
    assert "The human data helped" in pages[-1]
    assert "simulated observers, not people" in pages[-1]
    assert list(tmp_path.iterdir()) == []

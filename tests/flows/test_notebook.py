"""The example notebook runs in a real kernel, and shows what it says it does."""

import nbformat
from nbclient import NotebookClient
from product import PROJECT


def test_the_example_notebook_shows_the_verdict_the_leaderboard_and_a_chart(workspace, tmp_path, monkeypatch):
    for name in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    notebook = nbformat.read(PROJECT / "examples" / "penguins.ipynb", as_version=4)
    NotebookClient(notebook, timeout=300).execute()
    result, board, chart, predictions, reasons, importances = (
        cell.outputs[-1].data for cell in notebook.cells if cell.cell_type == "code"
    )
    assert "The winner is" in result["text/html"] and "<td>baseline</td>" in result["text/html"]
    assert "cv_mean" in board["text/plain"] and "cart" in board["text/plain"]
    assert "vega" in chart["text/html"] and "bill_length_mm" in chart["text/html"]
    assert "reason_2" in predictions["text/html"] and "base" in reasons["text/html"]
    assert importances["text/plain"].startswith("bill_length_mm")

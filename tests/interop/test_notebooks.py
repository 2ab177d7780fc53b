"""The notebooks, and an interrupt, in a real Jupyter kernel."""

from pathlib import Path

import pytest

nbformat = pytest.importorskip("nbformat")
nbclient = pytest.importorskip("nbclient")

ROOT = Path(__file__).parents[2]


def execute(notebook, **settings):
    return nbclient.NotebookClient(notebook, resources={"metadata": {"path": ROOT}}, **settings).execute()


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebook(path):
    notebook = nbformat.read(path, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "notebooks are stored without outputs"
    outputs = [output for cell in execute(notebook, timeout=300).cells for output in cell.get("outputs", ())]
    assert not [output.text for output in outputs if "HostFallbackWarning" in output.get("text", "")]
    assert {"text/html", "image/png"} <= {kind for output in outputs for kind in output.get("data", ())}


def test_an_interrupted_cell_leaves_the_library_usable():
    sources = [
        "import clarray_ext as cx; x = cx.zeros(1 << 20, 'i4'); x += 1; x.wait(); x += 1; x.wait();",
        "while True: x += 1",
        "assert x.min() == x.max() > 2 and (x - x + 1).sum() == x.size",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
    endless = notebook.cells[1]
    endless.metadata.tags = ["raises-exception"]
    execute(notebook, interrupt_on_timeout=True, timeout_func=lambda cell: 1 if cell is endless else 300)
    assert endless.outputs[0].ename == "KeyboardInterrupt"

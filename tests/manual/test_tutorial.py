"""The tutorial is followed as it is written, and prints what it shows."""

import re
import shlex
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient
from sweep.harness import Shell

DOCS = Path(__file__).parents[2] / "docs"
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", (DOCS / "tutorial.md").read_text("utf-8"), re.M | re.S)

pytestmark = pytest.mark.slow


def errors(printed):
    """By method, from a table in the terminal."""
    return {method: float(mean) for method, mean in re.findall(r"^(\w+) +([\d.]+) \+- ", printed, re.M)}


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """The folder, and each block of output on the page beside what was really printed."""
    shell, outputs, printed = Shell(tmp_path_factory.mktemp("tutorial")), [], ""
    for language, block in BLOCKS:
        if language == "sh":
            printed = "".join(shell(shlex.split(line), tiny=False).out for line in block.splitlines())
        elif language == "python":
            (shell.folder / "script.py").write_text(block)
            outputs.append((re.search(r"  # (.*)", block)[1], shell("script.py", tiny=False).out))
        elif language == "text":
            outputs.append((block, printed))
    yield shell.folder, outputs
    shell.close()


def test_the_page_shows_what_is_printed(followed):
    folder, (first, verdict, widened, winner) = followed
    for shown, printed in (first, widened):
        assert len(errors(shown)) == 4 and errors(printed) == pytest.approx(errors(shown), rel=0.15)
        assert "~" not in printed.partition("Mean +-")[0]
    shown, printed = verdict
    assert shown.splitlines()[0] in printed and "edge of its grid: dae" in printed
    (shape, _, error), (found_shape, _, found_error) = (text.strip().rpartition(" ") for text in winner)
    assert found_shape == shape and float(found_error) == pytest.approx(float(error), rel=0.25)
    assert pd.read_csv(folder / "codes.csv").shape == (5, 10) and (folder / "model.pt2").exists()


def test_the_notebook_takes_the_same_path(followed):
    folder, outputs = followed
    records = {*folder.glob("multirun_outputs/tutorial/records/*")}
    notebook = nbformat.read(DOCS / "tutorial.ipynb", as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}}).execute()
    shown = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in shown) == 2
    assert shown[-1]["text"] == outputs[-1][1]
    assert {*folder.glob("multirun_outputs/tutorial/records/*")} == records, "It asks for the same trials."

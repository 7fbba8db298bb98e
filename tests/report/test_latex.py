import re
import shutil
import subprocess

import numpy as np
import pytest
from report.synthetic import runs, stored

import aebench
from aebench.report.tables.typesetting import latex_text

NAMES = [
    "<b>a_b & 50%</b>",
    "=1+1",
    r"[x] $\nope{ ~^#|*$",
    "données",
    "DistalPhalanxOutlineCorrect",
    "W" * 70,
]
needs_tex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs TeX and Poppler"
)


def made_up(sets, methods):
    rng, records = np.random.default_rng(0), []
    for data in [*NAMES, *(f"Set{i}" for i in range(sets))][:sets]:
        level = 10 ** rng.uniform(-6, 0)
        for method in ["own", *(f"method_{j}" for j in range(1, methods))]:
            settings = {"model.lam": 1e-5, "model.kind": "salt_pepper"}
            errors = level * rng.lognormal(rng.normal(0, 0.3), 0.05, 3)
            records += runs(method, errors, data=f"file/{data}", settings=settings, tuning=list(settings))
    return records


def test_symbols_become_maths():
    assert latex_text("β-AE ×10⁻⁶ -3% a-1") == r"$\beta$-AE $\times$10$^{-6}$ $-$3\% a-1"


@needs_tex
@pytest.mark.usefixtures("no_drawing")
@pytest.mark.parametrize(("sets", "methods"), [(4, 17), (40, 6)])
def test_every_table_fits_one_column_and_two(tmp_path, sets, methods):
    folder = aebench.make_report(stored(tmp_path, made_up(sets, methods)), names={"own": "β-AE"}).parent
    code = (folder / "table.tex").read_text(encoding="utf-8")
    assert not re.search(r"\de-\d|makebox|resizebox|scalebox|[lr]lap", code)
    for file in (folder / "tables").iterdir():
        assert rf"\label{{tab:{file.stem}}}" in file.read_text(encoding="utf-8")
    for options in "10pt", "12pt", "twocolumn":
        head = rf"\documentclass[{options}]{{article}}\usepackage{{booktabs}}"
        (folder / "paper.tex").write_text(head + r"\begin{document}Text.\input{table}\end{document}")
        subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=folder, check=True, capture_output=True)
        log = (folder / "paper.log").read_text(errors="replace")
        assert not re.findall("Overfull.*|Float too large.*", log)
    text = subprocess.check_output(["pdftotext", folder / "paper.pdf", "-"], text=True)
    assert re.search(r"<b>a.b & 50%</b>", text)  # the default font draws an underscore as a rule
    assert "=1+1" in text

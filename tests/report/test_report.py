import csv
import gzip
import re
import shutil
import subprocess
from dataclasses import replace
from html import escape
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from report.synthetic import GRIDS, record, runs, stored, study

from aebench.report.cli import main
from aebench.report.figures.style import LOOKS, colour
from aebench.report.tables.markdown import markdown_text
from aebench.report.tables.terminal import terminal_table
from aebench.results.packing import pack
from aebench.results.records import Study, read_studies
from aebench.results.selection import select

NAMES = ["<b>a_b & 50%</b>", "=1+1", r"[x] $\nope{ ~^#|*$"]
pytestmark = pytest.mark.usefixtures("no_drawing")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    assert main([stored(folder, study(data=["ucr/CBF", "a", "b", *NAMES]))]) == 0
    return folder / "report"


def test_the_page_stands_alone_and_opens_on_the_verdict(report):
    page = (report / "index.html").read_text(encoding="utf-8")
    assert re.findall(r'<section id="(\w+)"', page) == [
        *("verdict", "results", "warnings", "figures", "published", "details", "reproduce")
    ]
    assert all(
        link.startswith(("#", "data:image/png")) for link in re.findall(r'(?:src|href)="([^"]*)', page)
    )
    assert "lie2 has the best mean rank of 4 methods over 6 data sets" in page
    assert "aebench -m model=ae,dae" in page
    assert "<b>" not in page
    assert all(escape(name) in page for name in NAMES)


def test_every_figure_comes_at_both_widths_as_png_and_pdf(report):
    stems = [
        "overview",
        "ranks",
        "curves-1",
        "budget",
        "grid-1",
        "by-model.lam",
        "by-model.noise",
        "time",
    ]
    files = {file.name: file.read_bytes() for file in (report / "figures").iterdir()}
    assert len(files) == 4 * len(stems)
    for stem, (ending, inches) in product(stems, [("", 6.3), ("-column", 3.15)]):
        assert files[f"reconstruction-{stem}{ending}.png"][1:4] == b"PNG"
        box = re.search(rb"MediaBox \[ 0 0 (\S+) (\S+)", files[f"reconstruction-{stem}{ending}.pdf"])
        assert float(box[1]) == pytest.approx(72 * inches)


def test_markdown_and_csv_keep_names_as_text(report):
    html = MarkdownIt().enable("table").render((report / "table.md").read_text(encoding="utf-8"))
    assert all(f">{escape(name)}</td>" in html for name in NAMES)
    with (report / "table.csv").open(newline="", encoding="utf-8") as file:
        lines = list(csv.DictReader(file))
    assert {NAMES[0], "'=1+1"} < {line["data"] for line in lines}
    assert {line["method"] for line in lines if line["bold"] == "True"} == {"lie2"}


@given(st.text("ab_*`[]()<>&#|~\\! ", min_size=1))
def test_any_text_survives_markdown(text):
    rendered = MarkdownIt().enable("strikethrough").renderInline(markdown_text(text))
    assert rendered == escape(" ".join(text.split()))


def test_methods_differ_in_look_and_a_new_one_keeps_its_colour():
    inks = [ink for method, (ink, _) in LOOKS.items() if method not in ("majority", "svm")]
    assert len(set(inks)) == len(inks)
    assert colour("mine") == "#8C510A"


def test_a_study_of_failures_and_zeros_still_gets_a_report(tmp_path, capsys):
    records = [record(status="failed", dataset={}), record("dae", status="diverged")]
    records += runs("svm", [0, 0, 0], task="classification") + runs("ae", [0, 0, 0], task="classification")
    records += runs("pca", [0, 0, 0], data="exact")
    assert main([stored(tmp_path, records)]) == 0
    assert capsys.readouterr().out.splitlines()[-1] == str(tmp_path / "report" / "index.html")
    assert re.search(r"\| +failed ", (tmp_path / "report" / "table.md").read_text(encoding="utf-8"))


def test_the_oracle_is_labelled_everywhere(tmp_path, capsys):
    curves = {"val_error": [1, 0.2, 0.3], "test_error": [1, 0.2, 0.1]}
    old = tmp_path / "report" / "figures" / "reconstruction-grid-1.png"
    old.parent.mkdir(parents=True)
    old.touch()
    (kept := old.with_name("reconstruction-sketch.png")).touch()
    assert main([stored(tmp_path, runs("ae", [0.2] * 3, curves=curves)), "--select", "test"]) == 0
    assert "Oracle" in capsys.readouterr().out
    for name in "index.html", "table.md", "table.tex", "table.csv":
        assert "oracle" in (tmp_path / "report" / name).read_text(encoding="utf-8")
    assert "-50.0% on ucr/CBF" in (tmp_path / "report" / "index.html").read_text(encoding="utf-8")
    assert (old.exists(), kept.exists()) == (False, True)


@pytest.mark.parametrize(("error", "status"), [(0.101, 0), (0.15, 1)])
def test_against_sets_the_exit_status(tmp_path, capsys, error, status):
    baseline = stored(tmp_path / "old", runs("ae", [0.1] * 3))
    assert main([stored(tmp_path / "new", runs("ae", [error] * 3)), "--against", baseline]) == status
    assert ("WORSE" in capsys.readouterr().out) == bool(status)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere"], "No trial records in nowhere"),
        (["ae", "--select", "test"], "track_test=true"),
        (["ae", "--against", "dae"], "no result for any"),
        (["ae", "dae", "--focus", "dea"], "Did you mean 'dae'?"),
        (["ae", "--data", "CBG"], "Did you mean 'CBF'?"),
        (["ae", "--methods", "ae,pca"], "Unknown method 'pca'"),
        (["ae", "--names", "dae=Denoising"], "Unknown method or data set 'dae'"),
        (["ae", "--metric", "knn"], "Choose from: mse"),
        (["ae", "--out", "file/report"], "file"),
    ],
)
def test_mistakes_get_a_short_message(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    for method in "ae", "dae":
        stored(method, [record(method)])
    assert main(arguments) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    "damage",
    [
        lambda packed: packed[: len(packed) // 2],
        lambda packed: packed[:20] + bytes(20) + packed[40:],
        lambda packed: b"version https://git-lfs.github.com/spec/v1",
        lambda packed: gzip.compress(b"[" * 100_000),
        lambda packed: gzip.compress(gzip.decompress(packed).replace(b":0.1,", b':"low",')),
    ],
)
@pytest.mark.parametrize("arguments", [["bad"], ["good", "--against", "bad"]])
def test_damaged_input_never_passes_for_a_regression(tmp_path, monkeypatch, capsys, damage, arguments):
    monkeypatch.chdir(tmp_path)
    for name in "good", "bad":
        Study(name).pack(runs("ae", [0.1] * 3))
    file = tmp_path / "bad" / "records.jsonl.gz"
    file.write_bytes(damage(file.read_bytes()))
    assert main(arguments) == 2
    assert re.search("damaged|No trial records", capsys.readouterr().err.splitlines()[-1])


def test_grave_warnings_travel_with_every_table(tmp_path, capsys):
    narrow = {"dataset": {"digest": "d0", "features": 6}}
    records = runs("ae", [0.99] * 3, **narrow) + [record("dae", seed=seed, **narrow) for seed in (3, 4, 5)]
    assert main([stored(tmp_path, records)]) == 0
    files = ("index.html", "table.md", "table.tex", "table.csv")
    texts = [(tmp_path / "report" / name).read_text(encoding="utf-8") for name in files]
    for text in [terminal_table(select(records)), capsys.readouterr().out, *texts]:
        assert all(words in text for words in ("not comparable", "collapsed", "Nothing is compressed"))
    assert ["collapsed" in line["warnings"] for line in csv.DictReader(texts[-1].splitlines())] == [
        True,
        False,
    ]


def test_a_pack_has_the_same_results_and_no_local_path(tmp_path):
    records = study(
        data=["a"],
        grids={"dae": GRIDS["dae"]},
        config={
            "data": {"root": "/home/me/data", "path": "/home/me/my x.csv", "name": "a/b"},
        },
        command="aebench -m 'seed=range(3)' output_dir=/home/me/o --config-dir /home/me/c -cd=me "
        "'data.path=/home/me/my x.csv' ++data.root=../me hydra/launcher=joblib",
    )
    traceback = 'File "/home/me/venv/torch/x.py", line 1\nOSError: C:\\Users\\me\\y.py'
    failed = replace(record(status="failed"), error=traceback)
    assert main([stored(tmp_path / "a", [failed]), "--pack", str(tmp_path / "pack")]) == 0
    pack(records, tmp_path / "pack")
    assert not re.search(rb"\bme\b", gzip.decompress((tmp_path / "pack" / "records.jsonl.gz").read_bytes()))
    packed = read_studies([tmp_path / "pack"])
    assert [row.errors for row in select(packed)] == [row.errors for row in select([*records, failed])]
    assert packed[0].command == "aebench -m 'seed=range(3)' 'data.path=my x.csv' hydra/launcher=joblib"
    assert packed[0].config.data.name == "a/b"
    kept = {(r.settings["model.noise"], *sorted(r.curves)) for r in packed if r.method == "dae"}
    assert kept == {(0.03, "test_error"), (0.1, "test_error", "train_loss", "val_error"), (0.3, "test_error")}
    assert len((tmp_path / "pack" / "summary.csv").read_text().splitlines()) == 4


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_click_on_a_heading_sorts_its_table(tmp_path):
    errors = {"a": 0.3, "b": 0.02, "c": 0.1}
    records = [
        record(m, e * (1 + i), data=data) for m, i in (("ae", 0), ("dae", 1)) for data, e in errors.items()
    ]
    assert main([stored(tmp_path, records)]) == 0
    page = tmp_path / "report" / "index.html"
    clicks = """<script>
        const table = document.querySelector("#results table"), seen = [];
        for (let i = 0; i < 3; i++) {
          table.querySelectorAll("thead button")[1].click();
          seen.push([...table.tBodies[0].rows].map((row) => row.cells[0].textContent.trim()[0]).join(""));
        }
        document.title = seen.join(" ");
    </script>"""
    page.write_text(page.read_text(encoding="utf-8") + clicks, encoding="utf-8")
    flags = "headless no-sandbox disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom"
    command = [
        "chromium",
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    assert "<title>bcaM acbM abcM</title>" in subprocess.check_output(
        [*command, page.as_uri()], encoding="utf-8", timeout=120
    )

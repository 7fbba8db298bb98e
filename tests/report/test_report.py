import csv
import gzip
import re
import shutil
import subprocess
from html import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from report.synthetic import GRIDS, record, runs, study

from aebench.report import sensitivity
from aebench.report.cli import main
from aebench.report.findings import by_task
from aebench.report.learning import learning_curves
from aebench.report.markup import markdown_text
from aebench.report.style import LOOKS, colour
from aebench.report.tables import terminal_table
from aebench.results.packing import pack
from aebench.results.records import Study, read_studies
from aebench.results.selection import select

NAMES = ["<b>a_b & 50%</b>", "=1+1", r"[x] $\nope{ ~^#|*$"]


def stored(folder, records):
    for r in records:
        Study(folder).write(r)
    return str(folder)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    assert main([stored(folder, study(data=["ucr/CBF", "a", "b", *NAMES]))]) == 0
    return folder / "report"


def test_the_page_stands_alone_and_opens_on_the_verdict(report):
    page = (report / "index.html").read_text(encoding="utf-8")
    assert re.findall(r'<section id="(\w+)"', page) == [
        *("verdict", "results", "warnings", "figures", "details", "reproduce")
    ]
    assert all(
        link.startswith(("#", "data:image/png")) for link in re.findall(r'(?:src|href)="([^"]*)', page)
    )
    assert "lie2 has the best mean rank of 4 methods over 6 data sets" in page
    assert "DAE 0.5266" in page
    assert "aebench -m model=ae,dae" in page
    assert "<b>" not in page
    assert all(escape(name) in page for name in NAMES)


def test_every_figure_comes_as_png_and_pdf(report):
    stems = ["overview", "ranks", "curves-1", "grid-1", "by-model.lam", "by-model.noise"]
    starts = {file.name: file.read_bytes()[1:4] for file in (report / "figures").iterdir()}
    assert starts == {
        f"reconstruction-{s}.{kind}": kind.upper().encode() for s in stems for kind in ("png", "pdf")
    }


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


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs TeX and Poppler"
)
def test_the_latex_compiles(report, tmp_path):
    shutil.copy(report / "table.tex", tmp_path)
    source = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
    (tmp_path / "paper.tex").write_text(source)
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, check=True, capture_output=True)
    text = subprocess.check_output(["pdftotext", tmp_path / "paper.pdf", "-"], text=True)
    assert re.search(r"<b>a.b & 50%</b>", text)  # the default font draws an underscore as a rule
    assert "=1+1" in text


def test_figures_show_the_recorded_numbers():
    records = study(data=["a"], seeds=1)
    (findings,) = by_task(select(records))
    lie2 = {(r.settings["model.lam"], r.settings["model.noise"]): r for r in records if r.method == "lie2"}

    def drawn(plot):
        return next(
            line for line in plot.figure.axes[0].lines if line.get_color() == colour("lie2")
        ).get_ydata()

    assert drawn(*learning_curves(findings)) == pytest.approx(lie2[1, 0.1].curves["test_error"])
    by_lam, _ = sensitivity.key_plots(findings)
    assert list(drawn(by_lam)) == pytest.approx([lie2[lam, 0.1].test_error for lam in (0.1, 1, 10)])
    (heat,) = sensitivity.heat_maps(findings)
    cells = {text.get_position(): float(text.get_text()) for text in heat.figure.axes[0].texts}
    assert cells[2.5, 0.5] == round(100 * (lie2[10, 0.03].val_error / lie2[1, 0.1].val_error - 1))


def test_a_variant_key_is_plotted_in_numeric_order():
    records = [record("ae", 1 / h, settings={"net.latent": h}) for h in (2, 10, 100)]
    (plot,) = sensitivity.key_plots(*by_task(select(records)))
    (ax,) = plot.figure.axes
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["2", "10", "100"]
    assert list(ax.lines[0].get_ydata()) == [0.5, 0.1, 0.01]


def test_many_panels_are_averaged_over_data_sets(monkeypatch):
    monkeypatch.setattr(sensitivity, "MOST_PANELS", 1)
    (findings,) = by_task(select(study(seeds=1)))
    plots = [*sensitivity.heat_maps(findings), *sensitivity.key_plots(findings)]
    assert [len(plot.figure.axes) for plot in plots] == [1, 1, 1]


def test_methods_differ_in_look_and_a_new_one_keeps_its_colour():
    looks = [look for method, look in LOOKS.items() if method not in ("majority", "svm")]
    assert len({ink for ink, _ in looks}) == len(looks)
    assert colour("mine") == "#CC3311"


def test_a_study_of_failures_and_zeros_still_gets_a_report(tmp_path, capsys):
    records = [record(status="failed", dataset={}), record("dae", status="diverged")]
    records += runs("svm", [0, 0, 0], task="classification") + runs("ae", [0, 0, 0], task="classification")
    records += runs("pca", [0, 0, 0], data="exact")
    assert main([stored(tmp_path, records)]) == 0
    assert capsys.readouterr().out.splitlines()[-1] == str(tmp_path / "report" / "index.html")
    assert re.search(
        r"\| +failed \(published", (tmp_path / "report" / "table.md").read_text(encoding="utf-8")
    )


def test_the_oracle_is_labelled_everywhere(tmp_path, capsys):
    curves = {"val_error": [1, 0.2, 0.3], "test_error": [1, 0.2, 0.1]}
    old = tmp_path / "report" / "figures" / "reconstruction-grid-1.png"
    old.parent.mkdir(parents=True)
    old.touch()
    assert main([stored(tmp_path, runs("ae", [0.2] * 3, curves=curves)), "--select", "test"]) == 0
    assert "Oracle" in capsys.readouterr().out
    for name in "index.html", "table.md", "table.tex", "table.csv":
        assert "oracle" in (tmp_path / "report" / name).read_text(encoding="utf-8")
    assert "-50.0% on ucr/CBF" in (tmp_path / "report" / "index.html").read_text(encoding="utf-8")
    assert not old.exists()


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
            "output_dir": "me",
        },
        command="aebench -m 'seed=range(3)' output_dir=/home/me/o --config-dir /home/me/c -cd=me "
        "'data.path=/home/me/my x.csv' ++data.root=../me hydra/launcher=joblib",
    )
    failed = record(status="failed")
    failed.error = 'File "/home/me/venv/torch/x.py", line 1\nOSError: C:\\Users\\me\\y.py'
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

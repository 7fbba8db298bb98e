"""Files that could leak a label or be misread in silence, their harmless look-alikes, and the limits."""

import gzip
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

from aebench.datamodules.files import file, text
from aebench.datamodules.schema import Dialect
from aebench.datamodules.splits import split
from aebench.datamodules.tables import leaks, table_formats
from aebench.errors import UserError

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(80, 3)).round(2)
Y = np.repeat(["ill", "well"], 40)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
NAMED = FRAME.set_axis([f"s{i}" for i in range(80)]).rename_axis("who")


@pytest.fixture
def read(tmp_path):
    def save_and_read(content, filename="t.csv", **options):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        if isinstance(content, dict):
            np.savez(tmp_path / (filename := "t.npz"), **content)
        else:
            (tmp_path / filename).write_bytes(content if isinstance(content, bytes) else content.encode())
        return file.read(path=str(tmp_path / filename), **options)

    return save_and_read


def assert_x(data, x=X):
    np.testing.assert_array_equal(data.x, np.float32(x))


COUNTERS = {
    "from 0": np.arange(80),
    "falling": np.arange(9000, 8920, -1),
    "in tens": np.arange(80) * 10,
    "shuffled": RANDOM.permutation(80),
    "with rows filtered out": np.sort(RANDOM.choice(120, 80, replace=False)),
    "a block for each class": np.r_[1001:1041, 2001:2041],
    "with one slip": np.r_[1:41, 40:80],
}


@pytest.mark.parametrize("form", COUNTERS)
def test_a_counter_is_known_by_its_values(read, form):
    frame = FRAME.assign(weight=COUNTERS[form])
    assert_x(read(frame))
    assert_x(read(frame.to_csv(index=False, header=False)))
    assert "row numbers or ids: weight" in read(frame).describe()
    assert_x(read(frame, keep=["weight"]), frame)


def test_a_grid_is_not_a_set_of_counters(read):
    assert_x(read({"x": np.arange(60).reshape(20, 3)}), np.arange(60).reshape(20, 3))


@pytest.mark.parametrize("rows", [12, 30, 100, 1000])
def test_sorted_measurements_are_not_counters(rows):
    random = np.random.default_rng(rows)
    columns = [np.sort(random.normal(0, spread, rows).round()) for spread in np.geomspace(1, 1e6, 500)]
    assert sum(leaks.is_counter(column, "age") for column in columns) <= 1


def test_a_column_in_the_order_of_the_rows_is_kept_with_a_note(read):
    frame = FRAME.assign(income=np.sort(RANDOM.choice(10**6, 80, replace=False)))
    assert_x(read(frame), frame)
    assert "in the order of the rows" in read(frame).describe()


@pytest.mark.parametrize("subjects", [np.arange(80) // 5, [f"mouse {i // 5}" for i in range(80)]])
def test_repeated_subjects_get_a_note(read, subjects):
    frame = FRAME.assign(animal=subjects, y=Y)
    for table, options in [(frame, {}), (frame.sample(frac=1, random_state=0), {"drop": "animal"})]:
        assert (
            "animal may be one subject's. If so, set data.group"
            in read(table, label="y", **options).describe()
        )
    assert "If so" not in read(frame, label="y", group="animal").describe()
    assert "If so" not in read(frame.assign(animal=np.arange(80) % 7), label="y").describe()


@pytest.mark.parametrize("axis", ["900,905,910", "4000.5,3998.6,3996.7", "2019,2020,2021", "1,2,3"])
def test_an_axis_is_a_header(read, axis):
    data = read(f"probe,{axis}\n" + NAMED.to_csv(header=False))
    assert_x(data)
    assert "Line 1 of t.csv is taken as the header" in data.describe()


def test_a_row_that_merely_rises_is_data(read):
    data = read("-0.5,0.1,1.3\n" + FRAME.to_csv(index=False, header=False))
    assert len(data.x) == 81 and "No header is taken" in data.describe()


def line(name, values):
    return ",".join([name, *map(str, np.round(values, 2))]) + "\n"


@pytest.mark.parametrize(
    "content",
    [
        NAMED.to_csv() + "Sum,1,2,3\nMean,4,5,6\nStd. dev.,1,1,1\nMax,7,8,9\n",
        NAMED.to_csv() + line("Gesamt", X.sum(0)) + line("Mittel", X.mean(0)),
        NAMED.to_csv() + line("", X.sum(0)),
        "who,a,b,c\n" + line("Total", X.sum(0)) + NAMED.to_csv(header=False),
        NAMED[:30].to_csv()
        + line("North total", X[:30].sum(0))
        + NAMED[30:].to_csv(header=False)
        + line("South total", X[30:].sum(0))
        + line("Grand total", X.sum(0)),
        FRAME.to_csv(index=False) + line("", X.sum(0))[1:],
        FRAME.assign(who=NAMED.index).to_csv(index=False) + "1,2,3,Total (all)\n4,5,6,Mean\n",
    ],
    ids=["named", "German", "unnamed", "on top", "subtotals", "bare", "named last"],
)
def test_totals_are_not_rows(read, content):
    assert_x(read(content))


def test_rows_that_only_sound_like_totals_are_kept(read):
    assert_x(read(NAMED.rename(index={"s79": "Max", "s9": "Total"}).to_csv()))
    assert len(read(FRAME.assign(op=["partial", "total"] * 40)[["op", "a", "b"]]).x) == 80


@pytest.mark.parametrize(
    "content",
    [
        FRAME.to_csv(index=False, header=False, sep=" ", decimal=","),
        "".join(f'{a}   {b}  {c}\t"car no {i}"\n' for i, (a, b, c) in enumerate(X)),
        "".join(f"{a}, {b}, {c}, at {i} {i}\n" for i, (a, b, c) in enumerate(X)),
        "".join(f"{a};{b};{c};{i} {i}\n" for i, (a, b, c) in enumerate(X)),
    ],
    ids=["decimal commas", "spaces, then a tab", "commas and spaces", "a cell of two numbers"],
)
def test_the_separator_leaves_numbers_whole(read, content):
    assert_x(read(content))


def test_every_merge_is_noted_and_can_be_turned_off(read):
    frame = FRAME.assign(y=["4.1", "4.10", "04.1", "7"] * 20)
    assert "04.1 as 4.1, 4.10 as 4.1" in read(frame, label="y").describe()
    assert read(frame, label="y", merge=False).classes == ("04.1", "4.1", "4.10", "7")
    assert len(read(frame, categorical="y", merge=False).columns) == 7
    series = "@classLabel true 1 1.0\n@data\n1,2:1\n3,4:1.0\n"
    assert "1.0 as 1" in read(series, "t.ts").describe()
    assert read(series, "t.ts", merge=False).classes == ("1", "1.0")


def test_a_missing_category_is_one_missing_cell(read):
    assert "not scored: 1, in soil" in read(FRAME.assign(soil=["?", *(list("pqrs") * 20)[1:]])).describe()


def test_large_values_keep_their_differences(read):
    assert read(FRAME).x.dtype == read(FRAME * 1e9).x.dtype == np.float32
    np.testing.assert_allclose(read(FRAME + 1e9).x - 1e9, X, atol=1e-6)
    np.testing.assert_allclose(read({"x": X[:, None] + 1e9}).x - 1e9, X, atol=1e-6)
    assert (read("@data\n1000000000.5,1000000001\n", "t.ts").x - 1e9).tolist() == [[0.5, 1]]


def test_a_test_file_needs_only_the_columns_that_are_used(read, tmp_path):
    for header in (True, False):
        FRAME[:5].to_csv(tmp_path / "new.csv", index=False, header=header)
        data = read(FRAME.assign(y=Y, n=range(80)), drop=["y"], test_path=str(tmp_path / "new.csv"))
        assert_x(data, [*X, *X[:5]])


@pytest.mark.parametrize(("filename", "zero_based"), [("t.libsvm", True), ("a9a", False)])
def test_libsvm(read, tmp_path, filename, zero_based):
    x = X * (X > -0.5)
    dump_svmlight_file(x, np.arange(80) % 2, str(tmp_path / "all"), zero_based=zero_based)
    (tmp_path / "new").write_text(f"1 {1 - zero_based}:7 {2 - zero_based}:8\n")
    data = read((tmp_path / "all").read_text(), filename, test_path=str(tmp_path / "new"))
    assert_x(data, [*x, [7, 8, 0]])
    assert data.y.tolist() == [0, 1] * 40 + [1]


ARFF = """% from Weka
@RELATION r
@ATTRIBUTE 'leaf size' REAL
@ATTRIBUTE plot {1,2,3}
@ATTRIBUTE kind {Föhre,'red oak'}
@DATA
1.5,1,Föhre
?,2,'red oak'
2.5,3,Föhre
"""


def test_arff(read):
    data = read(ARFF + "{1 2}\n", "t.arff", label="kind")
    assert_x(data, [[1.5, 1, 0, 0], [np.nan, 0, 1, 0], [2.5, 0, 0, 1], [0, 0, 1, 0]])
    assert (data.classes, data.columns[0]) == (("Föhre", "red oak"), "leaf size")


def test_tsf(read):
    content = "# demand\n@attribute series_name string\n@missing true\n@data\nT1:1,?,3\nT2:4,5\n"
    data = read(gzip.compress(content.encode()), "t.tsf.gz")
    assert_x(data, [[1, np.nan, 3], [4, 5, np.nan]])


@pytest.mark.parametrize(
    ("content", "filename", "name"),
    [
        ('{"a": 1, "b": 2}\n{"a": 3, "b": 4}\n', "t.txt", "JSON"),
        ("<?xml version='1.0'?>\n<a>1 2</a>\n", "t.dat", "XML"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 5\n", "t.mtx", "Matrix Market"),
        (">one\nACGT\n>two\nACGA\n", "t.fa", "FASTA"),
        (ARFF, "t.csv", "ARFF"),
        (ARFF.replace("REAL", "relational"), "t.arff", "relational attributes"),
        (ARFF + "1,2\n", "t.arff", "not valid ARFF"),
        (ARFF + "1,2,Föhre,7\n", "t.arff", "not valid ARFF"),
        ("1,2 1:3 2:4\n", "t.svm", "LIBSVM"),
        ("", "t.npy.gz", "only text is read gzipped"),
        ("@data\n1,2\n", "t.tsf", r"\.tsf"),
        (b"\0\1\2 3\n\0\1 4\n", "t.bin", "not UTF-8 text"),
        ("", "t.feather", r"\.feather is not read"),
    ],
)
def test_what_is_not_read_is_refused_by_name(read, content, filename, name):
    with pytest.raises(UserError, match=name):
        read(content, filename)


@pytest.mark.parametrize("names", ["x_{}|y_{}", "{}_images|{}_labels", "{}X|{}Y"])
def test_an_archive_keeps_its_three_parts(read, names):
    arrays = {"spare": np.ones(3)}
    for part, rows in {"train": slice(50), "valid": slice(50, 60), "test": slice(60, 80)}.items():
        x, y = names.format(part, part).split("|")
        arrays |= {x: X[rows], y: np.eye(2)[np.arange(80) % 2][rows]}
    data = read(arrays)
    assert_x(data)
    assert data.y.tolist() == [0, 1] * 40 and "not used: spare" in data.describe()
    parts = split(data, seed=0)
    assert (parts.val.tolist(), parts.test.tolist()) == (list(range(50, 60)), list(range(60, 80)))


def test_arrays_of_images(read):
    pixels = RANDOM.integers(256, size=(12, 3, 5, 6), dtype=np.uint8)
    for stored in (pixels, pixels.transpose(0, 2, 3, 1), pixels / 255):
        data = read({"x": stored})
        assert (data.kind, data.shape) == ("image", (3, 5, 6))
        np.testing.assert_allclose(data.x * 255, pixels.reshape(12, -1), atol=1e-4)
    assert read({"x": pixels[:, 0]}, kind="image").shape == (1, 5, 6)


def test_limits_count_unpacked_bytes_before_they_are_held(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_BYTES", 20_000_000)
    monkeypatch.setattr(text, "MAX_LINE", 1_000_000)
    (tmp_path / "long.csv.gz").write_bytes(gzip.compress(b"1" * 19_000_000, 1))
    (tmp_path / "many.ts.gz").write_bytes(gzip.compress(b"1,2\n" * 6_000_000, 1))
    np.savez_compressed(tmp_path / "zeros.npz", x=np.zeros((3000, 1000)))
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", b" " * 21_000_000)
    pd.DataFrame({"a": pd.Categorical(["x" * 10_000] * 3000)}).to_parquet(tmp_path / "words.parquet")
    for path in tmp_path.iterdir():
        tracemalloc.start()
        with pytest.raises(UserError, match="which is the limit"):
            file.read(path=str(path))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 10_000_000, path


def test_a_sparse_file_is_measured_before_it_is_made_dense(read):
    with pytest.raises(UserError, match="100,000,000 cells"):
        read("1 1:1 2000000000:1\n0 1:2 2:1\n", "t.libsvm")


@pytest.mark.parametrize("mark", [-999, 9999, -99.9, -200])
def test_a_mark_of_a_missing_value_that_was_not_declared_gets_a_warning(read, mark):
    marked = FRAME.assign(b=FRAME.b.mask(FRAME.index % 9 == 0, mark))
    assert f"Warning: {mark} is taken as a value" in read(marked).describe()
    assert "Warning" not in read(marked, missing=[mark]).describe()
    assert "Warning" not in read(FRAME.assign(b=np.linspace(mark, 0.5, 80))).describe()


def test_infinity_can_be_declared_missing(read):
    data = read(FRAME.assign(b=[np.inf, -np.inf, *X[2:, 1]]), missing=["inf"])
    assert np.argwhere(np.isnan(data.x)).tolist() == [[0, 1], [1, 1]]


@pytest.mark.parametrize("title", ["Plant report,,\n,,\n", "sep=,\n"])
def test_a_title_is_found_above_a_log_that_is_mostly_blank(tmp_path, title):
    rows = [f"2024-01-01 00:{i:02}," + (f"{i % 7}.5,{i % 3}.5" if i < 15 else ",") for i in range(40)]
    (path := tmp_path / "log.csv").write_text(title + "\n".join(["time,flow,heat", *rows]))
    (table,) = table_formats.read(path, Dialect(header=True, known_width=3)).values()
    assert table.names == ["time", "flow", "heat"] and len(table.lines) == 40

import gzip
import io
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from aebench.datamodules import catalog
from aebench.datamodules.files import file
from aebench.datamodules.tables import numerals
from aebench.errors import UserError

nan = np.nan
CLEAN = """\
size,cost,city,smoker,class
1.5,1200.25,Köln,yes,sick
-2.25,30,Oslo,no,well
,4.5,Rome,no,well
4,5,Oslo,yes,sick
5,6,Köln,no,well
6,7,Oslo,no,sick
"""
X = [
    [1.5, 1200.25, 1, 0, 0, 1],
    [-2.25, 30, 0, 1, 0, 0],
    [nan, 4.5, 0, 0, 1, 0],
    [4, 5, 0, 1, 0, 1],
    [5, 6, 1, 0, 0, 0],
    [6, 7, 0, 1, 0, 0],
]
LINES = CLEAN.splitlines()
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def each_line(change):
    return "\n".join(change(i, line) for i, line in enumerate(LINES))


SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": EUROPEAN,
    "grouped digits": EUROPEAN.replace("1200", "1.200"),
    "currency": CLEAN.replace("1200.25", '"$1,200.25"').replace("-2.25", "−2.25"),
    "tabs": CLEAN.replace(",", "\t"),
    "runs of spaces": CLEAN.replace("\n,", "\nNA,").replace(",", "   "),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,,\n"),
    "titles": "Ward 3, spring\nExported:,2024-01-05,,,\n\n" + CLEAN,
    "comment, total and footnote": CLEAN.replace("\n4,", "\n# late\n4,") + "Total,1252.75,,,\nSource: us\n",
    "units": CLEAN.replace("class\n", "class\ncm,EUR,,,\n"),
    "dashes for units": CLEAN.replace("class\n", "class\n-,-,,,\n"),
    "repeated header": CLEAN.replace("\n4,", f"\n{LINES[0]}\n4,"),
    "quotes and spaces": each_line(lambda i, line: '"' + line.replace(",", '" , "') + '"'),
    "margins": each_line(lambda i, line: f",{line},,"),
    "separator after data rows": each_line(lambda i, line: line + "," * bool(i)),
    "pandas index": each_line(lambda i, line: f"{i or ''},{line}"),
    "R row names": each_line(lambda i, line: f"r{i},{line}" if i else line),
    "ids and free text": each_line(
        lambda i, line: f'{i},{line},"a,\n{i}"' if i else f"PatientID,{line},note"
    ),
    "spellings": CLEAN.replace("class", " CLASS").replace("7,Oslo,no,sick", "7,OSLO,No,Sick."),
    "decomposed accent": CLEAN.replace("6,Köln", "6,Ko\u0308ln"),
    "spreadsheet error": CLEAN.replace("\n,", "\n#DIV/0!,"),
    "row with no label": CLEAN + "1,2,Oslo,no,\n",
}


@pytest.fixture
def read(tmp_path):
    def save_and_read(content, filename="t.csv", test=None, **options):
        (tmp_path / filename).write_bytes(content if isinstance(content, bytes) else content.encode())
        if test is not None:
            (tmp_path / "test.csv").write_bytes(test.encode())
            options["test_path"] = str(tmp_path / "test.csv")
        return file.read(path=str(tmp_path / filename), **{"label": "class"} | options)

    return save_and_read


def assert_clean(data):
    np.testing.assert_array_equal(data.x, X)
    assert (data.y.tolist(), data.classes) == ([0, 1, 1, 0, 1, 0], ("sick", "well"))


def saved(save, *args, **options):
    buffer = io.BytesIO()
    save(buffer, *args, **options)
    return buffer.getvalue()


@pytest.mark.parametrize("form", SAME)
def test_files_as_people_save_them(read, form):
    assert_clean(read(SAME[form]))


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN.encode("cp1252"), {"charset": "cp1252"}),
        (CLEAN.encode("utf-16"), {"charset": "utf-16"}),
        (gzip.compress(CLEAN.encode()), {"filename": "T.CSV.GZ"}),
        (CLEAN.replace(",", ":"), {"separator": ":"}),
        ("a,b,c,d,e\n" + CLEAN, {"skip_rows": 1}),
        (CLEAN.replace("\n,", "\n-999.0,"), {"missing": -999}),
        (CLEAN.replace("\n,", "\nLost,"), {"missing": ["lost"]}),
        (CLEAN.split("\n", 1)[1], {"label": -1}),
        (each_line(lambda i, line: f"{line},{i or 'extra'}"), {"drop": "extra"}),
    ],
)
def test_options_settle_what_cannot_be_guessed(read, content, options):
    assert_clean(read(content, **options))


def test_what_was_read_is_reported(read):
    data = read(SAME["ids and free text"])
    assert data.columns == ("size", "cost", "city=Köln", "city=Oslo", "city=Rome", "smoker=yes")
    for fact in (
        "file/t: 6 rows, 6 features, 2 classes",
        "ids: PatientID",
        "): note",
        "1, in size",
        "sick (3)",
    ):
        assert fact in data.describe()


def test_excel_and_parquet(read):
    frame = pd.read_csv(io.StringIO(CLEAN)).set_axis([9, 3, 1, 2, 7, 5])
    assert_clean(read(saved(frame.to_parquet), "t.parquet"))
    assert_clean(read(saved(frame.to_excel, startrow=2, startcol=1), "t.xlsx"))
    book = io.BytesIO()
    with pd.ExcelWriter(book, engine="openpyxl") as writer:
        frame[::-1].to_excel(writer, sheet_name="old")
        frame.to_excel(writer, sheet_name="2024")
    with pytest.raises(UserError, match=r"old, 2024.*data\.sheet"):
        read(book.getvalue(), "t.xlsx")
    assert_clean(read(book.getvalue(), "t.xlsx", sheet=2024))


def test_a_test_file_is_matched_by_name_and_adds_no_features(read):
    data = read(CLEAN, test="Class;smoker;city;cost;size\nwell;no;Bern;2,5;1\nsick;yes;Rome;3;2\n")
    np.testing.assert_array_equal(data.x, [*X, [1, 2.5, nan, nan, nan, 0], [2, 3, 0, 0, 1, 1]])
    assert (data.test_start, data.y[6:].tolist()) == (6, [1, 0])


def test_groups_come_from_a_column_or_from_repeats(read):
    assert read(CLEAN, group="city").groups.tolist() == [0, 1, 2, 1, 0, 1]
    assert read(CLEAN + LINES[2]).groups.tolist() == [0, 1, 2, 3, 4, 5, 1]
    assert read(CLEAN + LINES[2], grouped=False).groups is None
    assert "left where they are: 6" in read(CLEAN, test=CLEAN).describe()


def test_codes_and_case_on_request(read):
    data = read("code,class\n10,a\n20,A\n30,a\n", categorical=["code"], match_case=True)
    assert (data.x.tolist(), data.classes) == (np.eye(3).tolist(), ("A", "a"))


@pytest.mark.parametrize(
    ("content", "label", "rows"),
    [
        ("0,1,2\n5,6,7\n8,9,1\n", None, 2),
        ("3,1,2\n5,6,7\n8,9,1\n", None, 3),
        ("400,402,class\n5,6,a\n8,9,a\n", "class", 2),
    ],
)
def test_numeric_headings(read, content, label, rows):
    assert len(read(content, label=label).x) == rows


@pytest.mark.parametrize(("decimal", "value"), [("point", 1234), ("comma", 1.234)])
def test_an_ambiguous_number_needs_the_option(read, decimal, value):
    content = "a;class\n1,234;x\n5;y\n"
    with pytest.raises(UserError, match=r"1,234 could have .* data\.decimal"):
        read(content)
    assert read(content, decimal=decimal).x[0, 0] == np.float32(value)


@given(st.floats(-1e9, 1e9), st.sampled_from([",.", ".,", " ,", "'."]))
def test_formatted_numbers_read_back(value, marks):
    cell = f"{value:,.2f}".translate(str.maketrans(",.", marks))
    mark = numerals.decimal_mark("t", [[cell]], point_is_usual=False)
    assert numerals.parse([cell], mark)[0][0] == float(f"{value:.2f}")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN.replace("30", "3O"), {}, "line 3: '3O' in column 'cost' is not a number"),
        (CLEAN.replace("30", "inf"), {}, "line 3: 'inf' in column 'cost' is too large"),
        (CLEAN[:-9], {}, "line 7: 3 cells where most rows have 5"),
        (CLEAN.replace("no,well", 'no,"well', 1), {}, "line 3: a quote is not closed"),
        (EUROPEAN.replace("4,5", "4.5"), {}, "two decimal marks"),
        ("a;class\n1.234;x\n5;y\n", {}, "data.decimal"),
        ("1,2,x\n3,4,5\n6,7,8\n", {"label": 0}, "data.header"),
        (CLEAN.encode("cp1252"), {}, "data.charset"),
        (CLEAN, {"charset": "klingon"}, "data.charset"),
        (CLEAN, {"label": "clas"}, "Did you mean 'class'"),
        (CLEAN, {"label": 5}, "numbered 0 to 4"),
        (CLEAN, {"header": 0}, "data.skip_rows"),
        (CLEAN, {"kind": "series"}, "'city' is text"),
        (CLEAN, {"test": "size,class\n1,sick\n"}, "cost, city, smoker"),
        (CLEAN.replace("cost", "class"), {}, "Columns 1, 4 are all"),
        ("a,class\n" + "".join(f"1,{i}.5\n" for i in range(60)), {}, "not a class"),
        ("class\na\nb\n", {}, "no feature columns"),
        (LINES[0], {}, "no rows"),
        ("\n", {}, "empty"),
        (CLEAN, {"filename": "t.xls"}, "Save it as"),
        (CLEAN, {"filename": "t.xlsx"}, "not an .xlsx"),
        (CLEAN, {"filename": "t.parquet"}, "not a Parquet"),
        (CLEAN, {"filename": "t.npy"}, "not a NumPy"),
        (saved(np.save, np.array([[{}]])), {"filename": "t.npy"}, "Python objects"),
        (saved(np.save, np.ones(3)), {"filename": "t.npy"}, r"shape \(3,\)"),
        (saved(np.savez, a=np.eye(2), b=np.eye(2)), {"filename": "t.npz"}, "Name the features x"),
        (saved(np.savez, x=np.eye(2), y=[1]), {"filename": "t.npz", "label": "y"}, "one label a row"),
    ],
    ids=lambda value: "" if isinstance(value, bytes | dict) else value[:20],
)
def test_mistakes_are_named(read, content, options, message):
    with pytest.raises(UserError, match=message):
        read(content, **options)


def test_arrays(read):
    x = np.arange(24.0).reshape(4, 2, 3)
    flat = read(saved(np.save, np.c_[x[:, 0], [1, 0, 0, 1]]), "t.npy", label=-1)
    assert (flat.kind, flat.x.tolist(), flat.y.tolist()) == ("table", x[:, 0].tolist(), [1, 0, 0, 1])
    content = saved(np.savez, X_train=x[:3], y_train=[b"a", b"b", b"a"], X_test=x[3:], y_test=["b"])
    data = read(content, "t.npz", label=None)
    assert (data.kind, data.shape, data.test_start, data.y.tolist()) == ("series", (2, 3), 3, [0, 1, 0, 1])
    assert data.x.tolist() == x.reshape(4, 6).tolist()


def test_series_from_ts_or_from_columns(read):
    ts = read("@classLabel true a b\n@data\n1,?,3:a\n4,5,6:b\n", "t.ts", gaps="interpolate")
    wide = read("t0,t1,t2,class\n1,,3,a\n4,5,6,b\n", kind="series", gaps="interpolate")
    assert ts.x.tolist() == [[1, 2, 3], [4, 5, 6]] and wide.digest == ts.digest


def test_the_config_reads_a_file_anew_once_it_changes(tmp_path):
    path = tmp_path / "data.csv"
    config = yaml.safe_load(files("aebench.conf").joinpath("data/file.yaml").read_text())
    with pytest.raises(UserError, match=r"needs data\.path"):
        catalog.load(config)
    config |= {"path": str(path), "label": "class", "name": 7}
    path.write_text(CLEAN, encoding="utf-8")
    assert_clean(catalog.load(config))
    path.write_text(CLEAN + LINES[1], encoding="utf-8")
    assert catalog.load(config).describe().startswith("file/7: 7 rows")
    with pytest.raises(UserError, match=r"Did you mean data\.csv"):
        catalog.load(config | {"path": str(tmp_path / "date.csv")})

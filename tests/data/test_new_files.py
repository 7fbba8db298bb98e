"""A later file or a data frame gives the features that the same rows gave in training."""

import io

import numpy as np
import pandas as pd
import pytest

from aebench.datamodules.files import file
from aebench.datamodules.schema import Schema
from aebench.errors import UserError
from aebench.inference import reading

TRAIN = """\
no;size;city;smoker;class
1;1,5;Köln;yes;sick
2;-999;Oslo;no;well
3;2,25;Rome;no;well
4;?;oslo;yes;sick
5;5;Köln;NA;well
6;6;Oslo;no;sick
"""


@pytest.fixture
def save(tmp_path):
    def write(content, name="new.csv"):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return str(tmp_path / name)

    return write


@pytest.fixture
def data(save):
    return file.read(path=save(TRAIN, "train.csv"), label="class", missing=[-999])


def stored(data):
    return Schema.model_validate_json(data.schema.model_dump_json())


def features(frame, names, schema=None):
    return reading.read(frame, reading.schema_for(frame, names, schema)).x


def test_the_training_file_and_its_frame_read_alike(data, save):
    rows = reading.read(save(TRAIN), stored(data))
    np.testing.assert_array_equal(rows.x, data.x)
    assert rows.labels.tolist() == [data.classes[label] for label in data.y]
    frame = pd.read_csv(save(TRAIN), sep=";")
    np.testing.assert_array_equal(features(frame, data.columns, stored(data)), data.x)
    np.testing.assert_array_equal(features(frame.replace("-999", "?"), data.columns), data.x)
    coded = pd.DataFrame(data.x, columns=data.columns)
    np.testing.assert_array_equal(features(coded, data.columns, stored(data)), data.x)


def test_a_few_rows_decide_nothing_anew(data, save):
    rows = reading.read(save("Smoker;city;size;by\nno;ROME;1,234;me\n?;Bern;;me\n"), stored(data))
    np.testing.assert_array_equal(rows.x, np.float32([[1.234, 0, 0, 1, 0], [np.nan] * 5]))
    assert rows.labels is None and rows.places == (2, 1, 0)
    assert [gaps.tolist() for gaps in rows.gaps] == [[1], [], [1]]
    assert rows.unseen["city"].tolist() == [None, "Bern"]
    assert "not used: by" in " ".join(rows.notes) and "missing: city=Bern" in " ".join(rows.notes)


def test_rows_with_few_cells_or_none_are_rows(data, save):
    header = "size;city;smoker\n"
    rows = reading.read(
        save(f"{header};;\n1;Oslo;no\n\n{header}2;Rome;no\n3;Rome;no\n;;\n;Oslo;\n;;\n"), stored(data)
    )
    assert rows.table.lines.tolist() == [2, 3, 6, 7, 8, 9, 10]
    assert np.isnan(rows.x).sum(1).tolist() == [5, 0, 0, 0, 5, 2, 5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("size;town;smoker\n1;Oslo;no\n", "each of: city. It has: size, town"),
        ("size;city;smoker\nbig;Oslo;no\n", "line 2: 'big' in column 'size'"),
    ],
)
def test_another_file_is_refused(data, save, content, message):
    with pytest.raises(UserError, match=message):
        reading.read(save(content), stored(data))


def test_a_file_without_header_may_leave_out_its_label(save):
    data = file.read(path=save("a,1,2\nb,3,4\na,5,6\n"), label=0)
    assert reading.read(save("7,8\n"), stored(data)).x.tolist() == [[7, 8]]
    assert reading.read(save("c,7,8\n"), stored(data)).x.tolist() == [[7, 8]]
    assert features(pd.DataFrame({"p": [7], "q": [8]}), data.columns).tolist() == [[7, 8]]


def test_every_row_of_a_later_log_has_a_window(save):
    days = "".join(f"{day}/01/2024,{day**2 / 2}\n" for day in range(1, 29))
    data = file.read(path=save("day,flow\n" + days), time="day", window=3)
    rows = reading.read(
        save("day,flow\n02/02/2024,2\n01/02/2024,1\n03/02/2024,3\n01/03/2024,\n"), stored(data)
    )
    np.testing.assert_array_equal(rows.x[:], [[1, 2, 3], [np.nan] * 3])
    scores = rows.log.per_row(np.array([5.0, 7.0]), np.arange(2))
    assert rows.log.in_file_order(scores).tolist() == [5, 5, 5, 7]


def test_later_series_and_images(save, tmp_path):
    data = file.read(path=save("@data\n1,2,3\n4,5,6\n", "a.ts"), lengths="resample")
    assert reading.read(save("@data\n0,4\n0,1,2,3,4\n", "b.ts"), stored(data)).x.tolist() == [[0, 2, 4]] * 2
    np.save(tmp_path / "a.npy", np.arange(96, dtype=np.uint8).reshape(2, 4, 4, 3))
    data = file.read(path=str(tmp_path / "a.npy"))
    np.testing.assert_array_equal(reading.read(tmp_path / "a.npy", stored(data)).x, data.x)


@pytest.mark.parametrize(
    "extra", ["", "Source: us\n", "Total;Total;;;\n", TRAIN.splitlines(keepends=True)[0]]
)
def test_lines_in_memory_read_as_their_file_does(data, extra):
    np.testing.assert_array_equal(reading.read(io.StringIO(TRAIN + extra), stored(data)).x, data.x)


def test_units_are_skipped_and_headings_may_be_respelled(save):
    data = file.read(path=save("flow_rate,heat\n1,2\n3,4.5\n"))
    rows = reading.read(save("Heat,Flow Rate\nK,l/s\n6,5\n-,7\n"), stored(data))
    np.testing.assert_array_equal(rows.x, [[5, 6], [7, np.nan]])

import gzip

import numpy as np
import pytest

from aebench.datamodules.benchmarks import uci
from aebench.datamodules.splits import split
from aebench.errors import UserError

nan = np.nan


def read(root, name, content, **options):
    path = root / f"{uci.sources(name)[0].path}.gz"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content.encode()))
    return uci.read(name=name, root=str(root), **options)


def test_ids_are_dropped_and_gaps_stay_open(tmp_path):
    data = read(tmp_path, "breast-cancer-wisconsin", "10,5,1,1,1,2,?,3,1,1,4\n11,5,4,4,5,7,10,3,2,1,2\n")
    np.testing.assert_array_equal(data.x, [[5, 1, 1, 1, 2, nan, 3, 1, 1], [5, 4, 4, 5, 7, 10, 3, 2, 1]])
    assert (data.name, data.classes, data.y.tolist()) == ("uci/breast-cancer-wisconsin", ("2", "4"), [1, 0])
    assert "holds 2 rows; the published table has 699" in data.notes[0]


def test_doubled_tabs_are_one_separator(tmp_path):
    data = read(tmp_path, "seeds", "1\t2\t3\t4\t5\t6\t7\t1\n7\t6\t\t5\t4\t3\t2\t.5\t\t2")
    assert data.x.tolist() == [[1, 2, 3, 4, 5, 6, 7], [7, 6, 5, 4, 3, 2, 0.5]]


def test_votes_become_zero_one_or_missing(tmp_path):
    data = read(tmp_path, "vote", f"democrat{',y' * 16}\nrepublican{',n' * 16}\nrepublican{',?' * 16}\n")
    np.testing.assert_array_equal(data.x, np.repeat([[1], [0], [nan]], 16, axis=1))


def test_impossible_zeros_are_missing(tmp_path):
    data = read(tmp_path, "pima", "0,0,70,0,0,0.0,0.5,30,0\n1,90,0,20,80,25,0.5,40,1\n")
    np.testing.assert_array_equal(data.x[0], [0, nan, 70, nan, nan, nan, 0.5, 30])


def test_subjects_and_repeated_rows_are_joined_unless_turned_off(tmp_path):
    header = ",".join(["name", *"abcdefghijklmnop", "status", *"qrstuv"])
    rows = [("S01_1", 1), ("S01_2", 2), ("S02_1", 3), ("S03_1", 2), ("S03_2", 4)]
    content = "\r\n".join([header, *(f"phon_R01_{who}{f',{v}' * 16},1{',0' * 6}" for who, v in rows)])
    assert read(tmp_path, "parkinsons", content).groups.tolist() == [0, 0, 2, 0, 0]
    loose = read(tmp_path, "parkinsons", content, grouped=False)
    assert loose.groups is None and loose.shape == (22,)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,2,3,4,0\n1,2,3,5,1\n1,2", "line 3: 2 cells"),
        ("1,2,3,0\n1,2,4,1\n", "4 columns where banknote has 5"),
    ],
)
def test_a_cut_or_foreign_file_is_refused(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, "banknote", content)


def test_a_misspelt_name_gets_a_hint_and_an_absent_file_its_address(tmp_path):
    with pytest.raises(UserError, match="Did you mean 'sonar'"):
        uci.read(name="Sonnar")
    with pytest.raises(UserError, match=r"databases/00225/Indian%20Liver"):
        uci.read(name="ilpd", root=str(tmp_path))


PUBLISHED = {  # features, rows of each class, missing cells
    "australian": (14, [383, 307], 0),
    "banknote": (4, [762, 610], 0),
    "breast-cancer-wisconsin": (9, [458, 241], 16),
    "german": (24, [700, 300], 0),
    "heart": (13, [150, 120], 0),
    "ilpd": (10, [416, 167], 4),
    "ionosphere": (34, [126, 225], 0),
    "parkinsons": (22, [48, 147], 0),
    "pima": (8, [500, 268], 652),
    "seeds": (7, [70, 70, 70], 0),
    "sonar": (60, [111, 97], 0),
    "spambase": (57, [2788, 1813], 0),
    "vote": (16, [267, 168], 392),
    "wdbc": (30, [357, 212], 0),
    "wine": (13, [59, 71, 48], 0),
}


@pytest.mark.real_data
@pytest.mark.parametrize("name", uci.names())
def test_real_tables_have_their_published_counts_and_even_folds(real_data, name):
    data = uci.read(name=name, root=str(real_data))
    assert (data.x.shape[1], np.bincount(data.y).tolist(), np.isnan(data.x).sum()) == PUBLISHED[name]
    sizes = [len(split(data, seed=seed, folds=10, fold=k).train) for seed in range(3) for k in range(10)]
    assert np.ptp(sizes) <= (14 if name == "parkinsons" else 1)  # a person there has 6 or 7 rows

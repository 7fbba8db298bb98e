import gzip
import zipfile
from importlib.resources import files

import numpy as np
import pytest
import yaml

from aebench.datamodules import catalog
from aebench.datamodules.benchmarks import ucr
from aebench.errors import UserError

nan = np.nan
ROWS = [[0.5, -1, 2e-3], [1, 2, 3], [4, 5, 6]]
ARFF = "% note\n@RELATION r\n@attribute a numeric\n@attribute b numeric\n@attribute c numeric\n"
FORMATS = {
    ".tsv": "1\t0.5\t-1\t2e-3\n-1\t1\t2\t3\n1\t4\t5\t6\n",
    ".txt": "  1.0000000e+00   5.0e-01  -1.0  2e-3\n -1.0000000e+00  1 2 3\n  1.0000000e+00 4 5 6\n",
    "": "1,0.5,-1,2e-3\r\n-1,1,2,3\r\n\r\n1,4,5,6",
    ".csv": '\ufeff"1";"0.5";"-1";"2e-3";\n-1;1;2;3;\n1;4;5;6;\n;;;;\n',
    ".ts": "# note\n@equalLength true\n@classLabel true -1 1\n@data\n0.5,-1,2e-3:1\n1,2,3:-1\n4,5,6:1\n",
    ".arff": ARFF + "@attribute target {-1,1}\n@DATA\n0.5,-1,2e-3,1\n1,2,3,-1\n4,5,6,1\n",
}


def write(root, content, suffix=".tsv", name="Toy", test=None, folder="ucr"):
    (root / folder / name).mkdir(parents=True, exist_ok=True)
    for part, text in (("TRAIN", content), ("TEST", test or content)):
        data = gzip.compress(text.encode()) if suffix.endswith(".gz") else text.encode()
        (root / folder / name / f"{name}_{part}{suffix}").write_bytes(data)
    return str(root)


@pytest.mark.parametrize("packing", ["", ".gz"])
@pytest.mark.parametrize("suffix", FORMATS)
def test_every_format_gives_the_same_set(tmp_path, suffix, packing):
    data = ucr.read(name="Toy", root=write(tmp_path, FORMATS[suffix], suffix + packing))
    np.testing.assert_array_equal(data.x, np.float32(ROWS * 2))
    assert (data.name, data.shape, data.classes, data.test_start) == ("ucr/Toy", (1, 3), ("-1", "1"), 3)
    assert data.y.tolist() == [1, 0, 1] * 2
    assert data.notes == ("Classes with one training row, which is kept out of validation: -1.",)


@pytest.mark.parametrize(
    ("old", "new"), [("50words", "FiftyWords"), ("synthetic_control", "SyntheticControl"), ("yoga", "Yoga")]
)
def test_the_2015_archive_loads_under_either_name(tmp_path, old, new):
    root = write(tmp_path, FORMATS[""], "", name=old, folder="UCR_TS_Archive_2015")
    for name in (old, new):
        data = ucr.read(name=name, root=root)
        assert data.name == f"ucr/{new}" and "3 training and 3 test series; the 2018" in data.notes[-1]


def test_a_zip_is_read_in_place(tmp_path):
    path = tmp_path / ucr.sources("Beef")[0].path
    path.parent.mkdir()
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("Beef.txt", "A description.")
        archive.writestr("Beef_TRAIN.ts", FORMATS[".ts"])
        archive.writestr("Beef/Beef_TEST.arff", FORMATS[".arff"])
    np.testing.assert_array_equal(ucr.read(name="Beef", root=str(tmp_path)).x, np.float32(ROWS * 2))
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(UserError, match=r"Beef\.zip is cut"):
        ucr.read(name="Beef", root=str(tmp_path))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [[1, nan, 3, 4, 5], [0, 2, 4, nan, nan]]),
        ({"gaps": "interpolate"}, [[1, 2, 3, 4, 5], [0, 2, 4, nan, nan]]),
        ({"lengths": "resample"}, [[1, nan, 3, 4, 5], [0, 1, 2, 3, 4]]),
    ],
)
@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        (".tsv", "1\t1\tNaN\t3\t4\t5\n1\t0\t2\t4\tNaN\tNaN\n"),
        (".ts", "@classLabel true 1\n@data\n1,?,3,4,5:1\n0,2,4:1\n"),
    ],
)
def test_gaps_and_unequal_lengths_follow_the_recorded_rule(tmp_path, suffix, content, options, expected):
    data = ucr.read(name="Toy", root=write(tmp_path, content, suffix), **options)
    np.testing.assert_array_equal(data.x[:2], expected)
    assert data.notes[0].endswith(": 2.") and "from 3 to 5" in data.notes[1]


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        (".ts", "@classLabel true Up up\n@data\n1,2,3:4,5,6:Up\n0,0,0:1,1,1:up\n"),
        (
            ".arff",
            ARFF.replace("@attribute a", "@attribute all relational\n@attribute a")
            + "@end all\n@attribute y {Up,up}\n@data\n'1,2,3\\n4,5,6',Up\n'0,0,0\\n1,1,1',up\n",
        ),
    ],
)
def test_channels_lie_end_to_end_and_labels_keep_their_case(tmp_path, suffix, content):
    data = ucr.read(name="Toy", root=write(tmp_path, content, suffix))
    assert (data.shape, data.x[0].tolist(), data.classes) == ((2, 3), [1, 2, 3, 4, 5, 6], ("Up", "up"))


@pytest.mark.parametrize(
    ("suffix", "content", "line", "cause"),
    [
        (".tsv", FORMATS[".tsv"][:-3], 3, "2 values where 3"),
        (".tsv", FORMATS[".tsv"].replace("\t2\t", "\ttwo\t"), 2, "two"),
        (".tsv", FORMATS[".tsv"].replace("\t2\t", "\t1e99\t"), 2, "too large"),
        (".tsv", "1\t1\t2\n1\t1\t2\n", 1, "2 values, but"),
        (".ts", FORMATS[".ts"][:-4], 7, "label"),
        (".ts", FORMATS[".ts"].replace("1,2,3:-1", "1,2:-1"), 6, "2 values where 3"),
        (".ts", FORMATS[".ts"].replace(":-1", ":7"), 6, "'7'"),
        (".ts", FORMATS[".ts"].replace(":-1", ":1,2,3:-1"), 6, "2 channels"),
        (".arff", FORMATS[".arff"][:-3], 10, "2 values where 3"),
    ],
)
def test_a_faulty_file_is_named_with_its_line(tmp_path, suffix, content, line, cause):
    with pytest.raises(UserError, match=f"Toy_TEST{suffix}, line {line}: .*{cause}"):
        ucr.read(name="Toy", root=write(tmp_path, FORMATS[suffix], suffix, test=content))


def test_a_cut_gzip_and_an_absent_part_are_named(tmp_path):
    root = write(tmp_path, FORMATS[".tsv"], ".tsv.gz", name="Yoga")
    file = tmp_path / "ucr/Yoga/Yoga_TEST.tsv.gz"
    file.write_bytes(file.read_bytes()[:-12])
    with pytest.raises(UserError, match=r"Yoga_TEST.tsv.gz, line \d+: the file is cut"):
        ucr.read(name="Yoga", root=root)
    file.unlink()
    with pytest.raises(UserError, match="Yoga_TEST is missing"):
        ucr.read(name="Yoga", root=root)


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"name": "Gunpiont"}, "GunPoint"),
        ({"family": "ucrr"}, "ucr"),
        ({"gap": "mask"}, "gaps"),
        ({"lengths": "padded"}, "pad"),
    ],
)
def test_a_misspelling_gets_the_nearest_name(options, hint):
    with pytest.raises(UserError, match=f"Did you mean '{hint}'"):
        catalog.load({"family": "ucr", "name": "GunPoint"} | options)


def test_the_default_config_loads_once_and_matches_sktime():
    from sktime.datasets import load_gunpoint

    config = yaml.safe_load(files("aebench.conf").joinpath("data/ucr.yaml").read_text())
    data = catalog.load(config)
    assert catalog.load(config | {"batch_size": 4, "train_size": 9}) is data
    x, y = load_gunpoint(split="test", return_type="numpy3D")
    np.testing.assert_allclose(data.x[data.test_start :], x[:, 0], rtol=1e-6)
    assert [data.classes[i] for i in data.y[data.test_start :]] == list(y)


@pytest.mark.parametrize(
    ("name", "rows", "shape"), [("PLAID", 1074, (1, 1344)), ("BasicMotions", 80, (6, 100))]
)
def test_irregular_shipped_sets(name, rows, shape):
    data = ucr.read(name=name)
    assert (len(data.x), data.shape) == (rows, shape)


NEAREST_NEIGHBOUR = {
    **{"CBF": 0.1478, "ECG5000": 0.0751, "Earthquakes": 0.2878, "FaceFour": 0.2159, "FiftyWords": 0.3692},
    **{"Haptics": 0.6299, "InsectWingbeatSound": 0.4384, "ShapesAll": 0.2483, "SyntheticControl": 0.12},
    **{"Trace": 0.24, "Wine": 0.3889, "WordSynonyms": 0.3824},
}


@pytest.mark.real_data
@pytest.mark.parametrize(("name", "published"), NEAREST_NEIGHBOUR.items())
def test_nearest_neighbour_errors_equal_the_archive_s(real_data, name, published):
    from scipy.spatial.distance import cdist

    data = ucr.read(name=name, root=str(real_data))
    n = data.test_start
    predicted = data.y[cdist(data.x[n:], data.x[:n]).argmin(1)]
    assert np.mean(predicted != data.y[n:]) == pytest.approx(published, abs=5e-5)
    assert not any("2018 release" in note for note in data.notes)


@pytest.mark.real_data
@pytest.mark.parametrize("suffix", [".ts", ".txt", ".arff", ".tsv"])
def test_the_archive_s_own_formats_agree(real_data, tmp_path, suffix):
    content = gzip.decompress((real_data / f"ucr-formats/GunPoint/GunPoint_TRAIN{suffix}.gz").read_bytes())
    data, shipped = (
        ucr.read(name="Toy", root=write(tmp_path, content.decode(), suffix)),
        ucr.read(name="GunPoint"),
    )
    np.testing.assert_allclose(data.x[:50], shipped.x[:50], rtol=1e-6)
    assert data.y[:50].tolist() == shipped.y[:50].tolist()

import numpy as np
import pytest

from aebench.datamodules.benchmarks import splice
from aebench.errors import UserError


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode())
    return str(path)


def test_ambiguous_letters_take_the_mean_of_their_bases(tmp_path):
    path = write(tmp_path / "reads.fa", ">one\nACGTNSD\n")
    one_hot = splice.read(path=path)
    expected = [*np.eye(4), [0.25] * 4, [0, 0.5, 0.5, 0], [1 / 3, 0, 1 / 3, 1 / 3]]
    np.testing.assert_allclose(one_hot.x.reshape(one_hot.shape).T, expected, rtol=1e-6)
    scalar = splice.read(path=path, encoding="scalar")
    np.testing.assert_allclose(scalar.x[0], [0, 1 / 3, 2 / 3, 1, 1 / 2, 1 / 2, 5 / 9], rtol=1e-6)
    assert (scalar.name, scalar.shape, scalar.y) == ("splice/reads", (1, 7), None)
    assert scalar.notes[0].endswith(": 3.")


def test_fasta_as_people_save_it(tmp_path):
    clean = write(tmp_path / "a.fa", ">1 label=yes\nACGT\n>2 label=no\nTTGA\n")
    messy = write(
        tmp_path / "b.fa", "\ufeff; note\r\n>1|Class=yes|x\r\nac\r\ngu \r\n\r\n>2 [label=no]\r\nTT GA"
    )
    assert splice.read(path=messy).digest == splice.read(path=clean).digest
    assert splice.read(path=messy).classes == ("no", "yes")


def test_folders_name_the_classes_and_repeats_are_grouped(tmp_path):
    for file, letters in {"train/exon.fa": "AA", "train/intron.fasta": "CC", "test/intron.fna": "GG"}.items():
        write(tmp_path / file, f">1\n{letters}\n>2\n{letters}\n")
    write(tmp_path / "train/._exon.fa", "\0")
    data = splice.read(name="genes", path=str(tmp_path / "train"), test_path=str(tmp_path / "test"))
    assert (data.name, data.classes, data.test_start) == ("splice/genes", ("exon", "intron"), 4)
    assert (data.y.tolist(), data.groups.tolist()) == ([0, 0, 1, 1, 1, 1], [0, 0, 2, 2, 4, 4])


@pytest.mark.parametrize("upstream_names", [False, True])
def test_genie_files_give_their_own_split(tmp_path, upstream_names):
    for source, letters in zip(splice.sources("donor"), "ACGT", strict=True):
        path = tmp_path / source.path
        write(path.with_name(source.url.split("/")[-1]) if upstream_names else path, f">x\n{letters}\n")
    data = splice.read(name="donor", root=str(tmp_path))
    assert (data.x.tolist(), data.test_start) == (np.eye(4).tolist(), 2)
    assert [data.classes[i] for i in data.y] == ["true", "false", "true", "false"]


def test_the_junction_table(tmp_path):
    write(tmp_path / "splice/uci/splice.data", "EI,    A-DONOR-1,     AT\nN,     B-NEG-2,       TA\n")
    data = splice.read(name="junction", root=str(tmp_path), encoding="scalar")
    assert (data.x.tolist(), data.classes, data.test_start) == ([[0, 1], [1, 0]], ("EI", "N"), None)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (">1\nACGT\n>2\nACGT\n>3\nAC", "line 5: 2 letters where most have 4"),
        (">1\nACGT\n>2\nAC-T\n", "line 4: '-' is not a DNA letter"),
        (">1 label=a\nACGT\n>2\nACGT\n", "line 3: this header has no label"),
        ("@read\nACGT\n+\nIIII\n", "line 1: FASTA"),
        (">1\n", "line 1: 0 letters"),
        ("\n", "no sequences"),
    ],
)
def test_faulty_fasta_is_refused_with_its_line(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        splice.read(path=write(tmp_path / "bad.fa", content))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "doner"}, "'donor'"),
        ({"encoding": "onehot"}, "'one_hot'"),
        ({"test_path": "a"}, "data.path"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(UserError, match=message):
        splice.read(**options)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "length", "counts", "test_start", "motif"),
    [
        ("acceptor", 90, [5553, 1324], 5788, {68: "A", 69: "G"}),
        ("donor", 15, [4922, 1324], 5256, {7: "G", 8: "T"}),
        ("junction", 60, [767, 768, 1655], None, {}),
    ],
)
def test_real_sets(real_data, name, length, counts, test_start, motif):
    data = splice.read(name=name, root=str(real_data))
    assert (data.shape, np.bincount(data.y).tolist(), data.test_start) == ((4, length), counts, test_start)
    letters = data.x.reshape(-1, 4, length)
    np.testing.assert_allclose(letters.sum(1), 1, rtol=1e-6)
    assert all(letters[:, "ACGT".index(base), place].all() for place, base in motif.items())

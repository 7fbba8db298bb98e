"""The photograph sets, on small files in their true formats, and a user's folder."""

import gzip
import hashlib
import io
import pickle
import shutil
import struct
import tarfile
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image

from aebench.datamodules.benchmarks import images, images_formats
from aebench.errors import UserError

RED, BLUE = (255, 0, 0), (0, 0, 255)


def tarred(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def picture(colour=RED, mode="RGB", kind="png"):
    buffer = io.BytesIO()
    Image.new(mode, (9, 6), colour).save(buffer, kind)
    return buffer.getvalue()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def write_zip(path, members):
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def own(path, **options):
    return images.read(name="cifar10", root=None, path=path, **{"size": 4} | options)


@pytest.fixture
def cifar():
    """(batch, row, label and pixels), and the batches' names in an order other than their own."""
    records = np.random.default_rng(0).integers(256, size=(6, 3, 3073), dtype=np.uint8)
    records[..., 0] %= 10
    return records, list(zip(images_formats.CIFAR_BATCHES, records, strict=True))[::-1]


def test_cifar_in_colour_and_grey(tmp_path, cifar):
    records, batches = cifar
    archive = tarred({f"cifar-10-batches-bin/{name}.bin": rows.tobytes() for name, rows in batches})
    write(tmp_path, {"cifar10/cifar-10-binary.tar.gz": archive})
    data = images.read(name="cifar10", root=tmp_path)
    assert (data.name, data.shape, data.test_start) == ("images/cifar10", (3, 32, 32), 15)
    np.testing.assert_allclose(data.x, records[..., 1:].reshape(18, -1) / 255, rtol=1e-6)
    np.testing.assert_array_equal(data.y, records[..., 0].ravel())

    grey = images.read(name="cifar10-grey", root=tmp_path)
    assert (grey.name, grey.shape) == ("images/cifar10-grey", (1, 32, 32))
    np.testing.assert_allclose(grey.x, [0.299, 0.587, 0.114] @ data.x.reshape(18, 3, -1), atol=0.002)
    assert images.read(name="cifar10", root=tmp_path, grey=True).digest == grey.digest

    write(tmp_path, {"cifar10/cifar-10-binary.tar.gz": archive[: len(archive) // 2]})
    with pytest.raises(UserError, match=r"Cannot read .*cifar-10-binary"):
        images.read(name="cifar10", root=tmp_path)


def test_cifar_pickles_are_opened_only_with_the_pinned_checksum(tmp_path, cifar, monkeypatch):
    records, batches = cifar
    pickles = {
        name: pickle.dumps({"data": rows[:, 1:], "labels": rows[:, 0].tolist()}) for name, rows in batches
    }
    archive = tarred({f"cifar-10-batches-py/{name}": content for name, content in pickles.items()})
    write(tmp_path, {"cifar-10-python.tar.gz": archive})
    with pytest.raises(UserError, match="not opened"):
        images.read(name="cifar10", root=tmp_path)
    monkeypatch.setattr(images_formats, "CIFAR_PICKLES_MD5", hashlib.md5(archive).hexdigest())
    data = images.read(name="cifar10", root=tmp_path)
    np.testing.assert_allclose(data.x, records[..., 1:].reshape(18, -1) / 255, rtol=1e-6)


def test_norb_has_a_channel_per_camera(tmp_path):
    pairs = np.random.default_rng(0).integers(256, size=(5, 2, 96, 96), dtype=np.uint8)
    labels = np.arange(5, dtype="<i4")
    dat = struct.pack("<6i", 0x1E3D4C55, 4, 5, 2, 96, 96) + pairs.tobytes()
    cat = struct.pack("<5i", 0x1E3D4C54, 1, 5, 1, 1) + labels.tobytes()
    files = {f"norb/{name}.gz": gzip.compress(dat if "-dat" in name else cat) for name in images.NORB_FILES}
    data = images.read(name="norb", root=write(tmp_path, files), size=96)
    assert (data.shape, data.test_start, data.classes[4]) == ((2, 96, 96), 5, "car")
    np.testing.assert_allclose(data.x[5:], pairs.reshape(5, -1) / 255, rtol=1e-6)
    np.testing.assert_array_equal(data.y[5:], labels)
    assert images.read(name="norb", root=tmp_path).shape == (2, 32, 32)

    write(tmp_path, {next(iter(files)): gzip.compress(dat[:-1])})
    with pytest.raises(UserError, match="ends early"):
        images.read(name="norb", root=tmp_path)


def test_a_sample_has_its_own_name_and_yields_to_the_whole_set(tmp_path):
    views = {
        f"coil-100/obj{number}__{angle}.png": picture((angle, 0, 0))
        for number in (2, 10)
        for angle in (0, 5, 10)
    }
    write_zip(tmp_path / "coil100/coil-100-sample.zip", views)
    assert images.read(name="coil100", root=tmp_path).name == "images/coil100-sample"
    write_zip(tmp_path / "coil100/coil-100.zip", views | {"coil-100/convertGroupppm2png.pl": "text"})
    data = images.read(name="coil100", root=tmp_path)
    assert (data.name, data.classes, data.test_start) == ("images/coil100", ("obj002", "obj010"), 4)
    assert np.round(data.x[:, 0] * 255).tolist() == [0, 10, 0, 10, 5, 5]


def test_caltech_is_read_from_the_archive_inside_its_zip(tmp_path):
    counts = {"ant": 31, "watch": 35, "BACKGROUND_Google": 3}
    jpeg = picture(90, "L", "jpeg")
    inner = tarred(
        {
            f"101_ObjectCategories/{name}/image_{i:04}.jpg": jpeg
            for name, n in counts.items()
            for i in range(n)
        }
    )
    members = {"caltech-101/101_ObjectCategories.tar.gz": inner, "caltech-101/Annotations.tar": "x"}
    write_zip(tmp_path / "caltech101/caltech-101.zip", members)
    data = images.read(name="caltech101", root=tmp_path)
    assert (data.classes, data.shape, data.test_start) == (("ant", "watch"), (3, 32, 32), 60)
    assert np.bincount(data.y[60:]).tolist() == [1, 5]


def test_a_folder_as_users_keep_it_equals_the_clean_one_and_its_archives(tmp_path):
    clean = own(write(tmp_path / "clean", {"cat/1.png": picture(), "é dog/1.png": picture(BLUE)}))
    assert (clean.name, clean.classes, clean.test_start) == ("images/clean", ("cat", "é dog"), None)
    np.testing.assert_array_equal(clean.x.reshape(2, 3, -1)[..., 0] * 255, [RED, BLUE])

    clutter = {
        "cat/Thumbs.db": b"x",
        "cat/._1.png": b"x",
        ".ipynb_checkpoints/1.png": b"x",
        "notes.txt": b"x",
    }
    files = {"cat/2019/A.BMP": picture(kind="bmp"), "é dog/1.png": picture((*BLUE, 255), "RGBA")}
    messy = write(tmp_path / "messy", files | clutter)
    assert own(messy).digest == clean.digest
    assert "Skipped 2 files" in own(messy).notes[1]
    for kind in ("zip", "gztar"):
        packed = own(shutil.make_archive(tmp_path / "pets", kind, tmp_path, "messy"))
        assert (packed.name, packed.digest) == ("images/pets", clean.digest)

    write(messy, {"cat/2019/B.png": picture()})
    assert len(own(messy).x) == 3


@pytest.mark.parametrize(
    ("content", "shade"),
    [
        (picture(51, "L"), 0.2),
        (picture(13107, "I;16"), 0.2),
        (picture(1, "1"), 1),
        (picture((0,) * 4, "RGBA"), 1),
    ],
    ids=["8-bit", "16-bit", "1-bit", "transparent"],
)
def test_grey_images_keep_their_shade_in_one_channel(tmp_path, content, shade):
    data = own(write(tmp_path, {"1.png": content}))
    assert (data.shape, data.y) == ((1, 4, 4), None)
    np.testing.assert_allclose(data.x, shade, rtol=1e-6)


def test_a_phone_photograph_is_turned_upright(tmp_path):
    pixels = np.arange(16, dtype=np.uint8).reshape(4, 4)
    exif = Image.Exif()
    exif[0x0112] = 6  # the viewer turns it clockwise
    Image.fromarray(np.rot90(pixels)).save(tmp_path / "1.png", exif=exif)
    np.testing.assert_allclose(own(tmp_path).x[0] * 255, pixels.ravel(), rtol=1e-6)


def test_own_splits_are_kept(tmp_path):
    parts = {"Test": 30, "train": 10, "val": 20}
    write(tmp_path, {f"{part}/{c}/1.png": picture(shade, "L") for part, shade in parts.items() for c in "ab"})
    data = own(tmp_path)
    assert (data.classes, data.test_start, data.val_size) == (("a", "b"), 4, 2)
    assert np.round(data.x[:, 0] * 255).tolist() == [10, 10, 20, 20, 30, 30]
    two = own(tmp_path / "train", test_path=tmp_path / "Test")
    assert (two.name, two.test_start, two.y.tolist()) == (data.name, 2, [0, 1, 0, 1])


def test_train_can_be_a_class(tmp_path):
    assert own(write(tmp_path, {"bus/1.png": picture(), "train/1.png": picture()})).classes == (
        "bus",
        "train",
    )


def test_a_folder_cannot_pass_for_a_published_set(tmp_path):
    assert own(write(tmp_path / "cifar10", {"1.png": picture()})).name == "images/cifar10-own"


@pytest.mark.parametrize(
    ("files", "options", "cause"),
    [
        ({}, {}, "there is no"),
        ({"a/1.txt": b"x"}, {}, "holds no images"),
        ({"a/1.png": picture(), "a/2.png": b"x"}, {}, r"2\.png: it is not an image"),
        ({"a/1.png": picture()[:-30]}, {}, r"Cannot read .*1\.png"),
        ({"a/1.png": picture(), "2.png": picture()}, {}, r"2\.png is in no class folder"),
        ({"train/a/1.png": picture(), "test/A/1.png": picture()}, {}, "class 'A'"),
        ({f"{top}/a/1.png": picture() for top in ("train", "val", "old")}, {}, "is in none"),
        ({"a/1.png": b"never decoded"}, {"size": 20000}, "limit of 4 GiB"),
        ({"a/1.png": picture()}, {"size": [4, 4]}, r"data\.size"),
    ],
)
def test_mistakes_name_their_cause(tmp_path, files, options, cause):
    with pytest.raises(UserError, match=cause):
        own(write(tmp_path / "photos", files), **options)


def test_test_images_inside_the_training_folder_are_refused(tmp_path):
    write(tmp_path, {"a/1.png": picture(), "held/a/1.png": picture()})
    with pytest.raises(UserError, match="overlap"):
        own(tmp_path, test_path=tmp_path / "held")


@pytest.mark.real_data
@pytest.mark.parametrize(("name", "train"), [("coil100", 36), ("caltech101", 30)])
def test_real_photographs(real_data, name, train):
    data = images.read(name=name, root=real_data)
    assert set(np.bincount(data.y[: data.test_start])) == {train}
    assert set(data.y[data.test_start :]) == set(range(len(data.classes)))
    assert data.shape == (3, 32, 32)
    assert 0.1 < data.x.mean() < 0.9


def test_copies_of_an_image_stay_in_one_part(tmp_path):
    shades = {f"{'ab'[i % 2]}/{i}-{copy}.png": picture(20 * i, "L") for i in range(6) for copy in range(2)}
    data = own(write(tmp_path / "photos", shades))
    assert data.groups.tolist() == [0, 0, 2, 2, 4, 4, 6, 6, 8, 8, 10, 10]
    assert own(tmp_path / "photos", grouped=False).groups is None


@pytest.mark.parametrize("kind", ["png", "tiff"])
def test_twelve_bit_grey_keeps_every_level(tmp_path, kind):
    levels = np.arange(4096, dtype=np.uint16).reshape(64, 64)
    (tmp_path / "scans").mkdir()
    Image.fromarray(levels).save(tmp_path / f"scans/a.{kind}")
    np.testing.assert_allclose(own(tmp_path / "scans", size=64).x[0] * 65535, levels.ravel(), atol=0.01)


def test_sixteen_bit_colour_keeps_every_level(tmp_path):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    levels = np.random.default_rng(0).integers(4096, size=(4, 4, 3)).astype(">u2")
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in levels))
    chunks = [b"IHDR" + struct.pack(">2I5B", 4, 4, 16, 2, 0, 0, 0), b"IDAT" + rows, b"IEND"]
    data = own(write(tmp_path / "scans", {"a.png": b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))}))
    np.testing.assert_allclose(data.x[0] * 65535, levels.transpose(2, 0, 1).ravel(), atol=0.01)

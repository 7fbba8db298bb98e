"""MNIST and the sets of Larochelle et al., original and regenerated."""

import gzip
import io
import struct
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, spatial, stats

from aebench.datamodules import fetch
from aebench.datamodules.benchmarks import drawing, mnist, shapes
from aebench.errors import UserError

seeds = st.integers(0, 2**32 - 1).map(np.random.RandomState)


def write_mnist(folder, train=60, test=30, suffix=".gz"):
    rng = np.random.default_rng(0)
    images = rng.integers(256, size=(train + test, 28, 28), dtype=np.uint8)
    labels = (np.arange(train + test) % 10).astype(np.uint8)
    folder.mkdir(parents=True, exist_ok=True)
    parts = (images[:train], labels[:train], images[train:], labels[train:])
    for name, array in zip(mnist.IDX_FILES, parts, strict=True):
        content = struct.pack(f">{array.ndim + 1}i", 2048 + array.ndim, *array.shape) + array.tobytes()
        (folder / (name + suffix)).write_bytes(gzip.compress(content, 0) if suffix else content)
    return images, labels


def write_amat(root, benchmark, rows, train=12):
    path = root / benchmark.source.path
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        # The original convex.zip has its test file in a folder.
        for member, part in (
            (benchmark.train_member, rows[:train]),
            (f"50k/{benchmark.test_member}", rows[train:]),
        ):
            text = io.StringIO()
            np.savetxt(text, part, fmt="%16.7e", newline="\r\n")
            archive.writestr(member, text.getvalue() + "\r\n")
    return path


def amat_rows(seed=0):
    return np.c_[np.random.default_rng(seed).random((20, 784)), np.arange(20) % 2]


def extents(images):
    """Height, width, top and left of what is lit in each image."""
    lit = np.asarray(images).reshape(-1, 28, 28) > 0
    rows, columns = lit.any(2), lit.any(1)
    return rows.sum(1), columns.sum(1), rows.argmax(1), columns.argmax(1)


@pytest.mark.parametrize(("folder", "suffix"), [("mnist", ".gz"), ("mnist", ""), ("MNIST/raw", "")])
def test_mnist_is_read_where_users_keep_it(tmp_path, folder, suffix):
    images, labels = write_mnist(tmp_path / folder, suffix=suffix)
    data = mnist.read(name="full", root=tmp_path)
    assert (data.name, data.shape, data.test_start, data.val_size) == ("mnist/full", (1, 28, 28), 60, 10)
    assert (data.x.dtype, data.y.dtype) == (np.float32, np.int64)
    np.testing.assert_allclose(data.x, images.reshape(90, -1) / 255, rtol=1e-6)
    np.testing.assert_array_equal(data.y, labels)


def test_a_digit_keeps_its_rows_in_their_parts(tmp_path):
    write_mnist(tmp_path / "mnist")
    full = mnist.read(name="full", root=tmp_path)
    data = mnist.read(name="full", root=tmp_path, digit=0, test_size=2)
    assert (data.name, data.test_start, data.val_size, data.y) == ("mnist/full-digit0", 6, 1, None)
    np.testing.assert_array_equal(data.x, full.x[:80:10])
    assert len({full.digest, data.digest, mnist.read(name="full", root=tmp_path, test_size=2).digest}) == 3


def test_a_cached_read_imports_no_torch(tmp_path):
    write_mnist(tmp_path / "mnist")
    digest = mnist.read(name="full", root=tmp_path).digest
    code = (
        "import sys; from aebench.datamodules.benchmarks import mnist;"
        "print(mnist.read(name='full', root=sys.argv[1]).digest, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).split() == [
        digest,
        "False",
    ]


@pytest.mark.parametrize("keep", [0, 6, 5000])
def test_a_cut_idx_file_is_named(tmp_path, keep):
    write_mnist(tmp_path / "mnist", suffix="")
    path = tmp_path / "mnist/t10k-images-idx3-ubyte"
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(UserError, match="t10k-images"):
        mnist.read(name="full", root=tmp_path)


@pytest.mark.parametrize(
    ("family", "name"), [(family, name) for family in (mnist, shapes) for name in family.BENCHMARKS]
)
def test_every_archive_is_read_upright(tmp_path, family, name):
    rows = amat_rows()
    write_amat(tmp_path, family.BENCHMARKS[name], rows)
    data = family.read(name=name, root=tmp_path)
    order = "F" if name in ("bg-rand", "bg-img") else "C"
    expected = [row[:-1].reshape(28, 28, order=order) for row in rows]
    np.testing.assert_allclose(data.x.reshape(-1, 28, 28), expected, rtol=1e-6)
    np.testing.assert_array_equal(data.y, rows[:, -1])
    assert (data.test_start, data.val_size) == (12, 3 if name == "convex" else 2)
    assert "not the published archive" in data.notes[0]
    np.testing.assert_array_equal(family.read(name=name, root=tmp_path, test_size=3).x, data.x[:15])


def test_the_cache_follows_its_source_and_mends_itself(tmp_path, monkeypatch):
    monkeypatch.setenv("AEBENCH_CACHE", str(tmp_path / "cache"))
    write_amat(tmp_path, shapes.BENCHMARKS["rect"], amat_rows(0))
    first = shapes.read(name="rect", root=tmp_path)
    write_amat(tmp_path, shapes.BENCHMARKS["rect"], amat_rows(1)[:19])
    digest = shapes.read(name="rect", root=tmp_path).digest
    assert digest != first.digest
    np.testing.assert_allclose(first.x, amat_rows(0)[:, :-1], rtol=1e-6)  # a running job keeps its rows

    (array,) = fetch.cache_folder().rglob("x.npy")
    array.write_bytes(array.read_bytes()[:500])
    assert shapes.read(name="rect", root=tmp_path).digest == digest


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (amat_rows()[:, 1:], "785 numbers"),
        (amat_rows()[:, ::-1], "label from 0 to 1"),
        (amat_rows() * np.r_[[255] * 784, 1], "pixels from 0 to 1"),
        (amat_rows() * np.r_[np.nan, [1] * 784], "pixels from 0 to 1"),
    ],
)
def test_a_wrong_matrix_is_refused(tmp_path, rows, cause):
    write_amat(tmp_path, shapes.BENCHMARKS["rect"], rows)
    with pytest.raises(UserError, match=cause):
        shapes.read(name="rect", root=tmp_path)


def test_half_an_archive_is_named_and_kept(tmp_path):
    path = write_amat(tmp_path, shapes.BENCHMARKS["rect"], amat_rows())
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(UserError, match=r"Cannot read .*rectangles\.zip"):
        shapes.read(name="rect", root=tmp_path)
    assert path.stat().st_size == 9000


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"name": "rott"}, "Did you mean 'rot'"),
        ({"name": "rot"}, "data.generated=true"),
        ({"name": "full", "digit": 10}, "data.digit"),
        ({"name": "full", "test_size": 0}, "data.test_size"),
        ({"name": "full", "test_size": 0.2}, "data.test_size"),
        ({"name": "rot", "generated": "no"}, "data.generated must"),
    ],
)
def test_mistakes_name_the_option(tmp_path, options, cause):
    with pytest.raises(UserError, match=cause):
        mnist.read(root=tmp_path, **options)


def test_generated_rows_do_not_depend_on_how_many_are_made(tmp_path, monkeypatch):
    few = shapes.read(name="rect", root=None, generated=True, test_size=7)
    monkeypatch.setenv("AEBENCH_CACHE", str(tmp_path))
    more = shapes.read(name="rect", root=None, generated=True, test_size=250)
    assert (few.name, few.test_start, few.val_size, len(few.x)) == ("shapes/rect-generated", 1200, 200, 1207)
    np.testing.assert_array_equal(few.x, more.x[:1207])
    assert few.digest == "f42da441f329794d"  # the same on every machine, so that results can be pooled


def test_variations_alter_the_same_digits(tmp_path, monkeypatch):
    images, labels = write_mnist(tmp_path / "mnist", train=200, test=50)
    for name, benchmark in mnist.BENCHMARKS.items():
        monkeypatch.setitem(mnist.BENCHMARKS, name, replace(benchmark, train_rows=200, val_rows=40))
    sets = {
        name: mnist.read(name=name, root=tmp_path, generated=True, test_size=50) for name in mnist.BENCHMARKS
    }

    basic = sets.pop("basic")
    label_of = {image.tobytes(): label for image, label in zip(images, labels, strict=True)}
    # Popping fails if a digit is used twice, as it would be if it were in both parts.
    assert [label_of.pop(np.round(row * 255).astype(np.uint8).tobytes()) for row in basic.x] == list(basic.y)
    for name, data in sets.items():
        assert data.name == f"mnist/{name}-generated"
        np.testing.assert_array_equal(data.y, basic.y)
        assert 0 <= data.x.min() <= data.x.max() <= 1
        assert (data.x != basic.x).any(1).all()
        assert (data.x >= basic.x).all() == (not name.endswith("rot"))


@given(seeds, st.floats(0, 2 * np.pi))
def test_rotation_matches_scipy(random, angle):
    image = random.random((28, 28))
    expected = ndimage.rotate(image, np.degrees(angle), reshape=False, order=1, mode="grid-constant")
    turned = drawing.rotate(np.stack([np.ones_like(image), image]), np.array([1, angle]))
    np.testing.assert_allclose(turned[1], expected, atol=1e-9)


@given(seeds)
def test_outlines_follow_the_rule(random):
    images, tall = drawing.outlines(random, 20)
    for image, label, height, width, top, left in zip(images, tall, *extents(images), strict=True):
        expected = np.zeros((28, 28))
        expected[top : top + height, left : left + width] = 1
        expected[top + 1 : top + height - 1, left + 1 : left + width - 1] = 0
        np.testing.assert_array_equal(image, expected)
        assert abs(height - width) >= 3
        assert label == (height > width)


def test_textured_rectangles_follow_the_rule(monkeypatch):
    assert drawing.patches(np.random.RandomState(0), 50).std((1, 2)).min() >= 0.1
    shades = iter([1, 0])
    monkeypatch.setattr(drawing, "patches", lambda _, count: np.full((count, 28, 28), next(shades)))
    images, tall = drawing.textured_rectangles(np.random.RandomState(0), 2000)
    height, width, _, _ = extents(images)
    assert (min(height.min(), width.min()), abs(height - width).min()) == (10, 5)
    assert 0.25 <= images.mean((1, 2)).min() <= images.mean((1, 2)).max() <= 0.75
    np.testing.assert_array_equal(tall, height > width)


@given(seeds)
def test_convex_shapes_fill_their_hull_and_others_do_not(random):
    images, convex = drawing.convex_or_not(random, 10)
    for image, label in zip(images, convex, strict=True):
        faces = spatial.ConvexHull(np.argwhere(image)).equations
        in_hull = (np.argwhere(~image) @ faces[:, :2].T + faces[:, 2] < 1e-9).all(1)
        assert label == (not in_hull.any())
    areas = images.sum((1, 2))
    assert sorted(areas[convex]) == sorted(areas[~convex])
    assert areas.min() >= 19


@pytest.mark.real_data
def test_real_mnist(real_data):
    data = mnist.read(name="full", root=real_data)
    assert (data.x.shape, data.test_start, data.val_size) == ((70000, 784), 60000, 10000)
    assert data.x[:60000].mean() == pytest.approx(0.1307, abs=1e-4)
    assert list(data.y[:5]) == [5, 0, 4, 1, 9]


@pytest.mark.real_data
def test_generated_rectangles_are_distributed_like_the_real_ones(real_data):
    real, made = (
        shapes.read(name="rect", root=real_data, generated=g, test_size=8000) for g in (False, True)
    )
    assert np.bincount(real.y[:1200]).tolist() == [589, 611]
    height, width, _, _ = extents(real.x)
    np.testing.assert_array_equal(real.y, height > width)
    for theirs, ours in zip(extents(real.x), extents(made.x), strict=True):
        assert set(theirs) == set(ours)
        assert stats.ks_2samp(theirs, ours).pvalue > 0.01

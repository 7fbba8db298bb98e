"""`aebench-inspect` end to end, on tiny models trained in this process."""

import json
import shutil
import subprocess
import sys

import matplotlib.style
import numpy as np
import pytest
import torch
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from PIL import Image
from scipy.linalg import expm
from training.trials import CLASSIFY, clusters, plan, save, train

from aebench import UserError, geometry, load_model
from aebench.inspection import cli, run
from aebench.inspection.generators import path
from aebench.report.figures.style import COLUMN, PAGE, THEME
from aebench.results.records import Study

QUICK = ["--regions", "150", "--probes", "100"]
CONV = "net=conv net.channels=[2]"
TRIALS = {
    "lie2": ("series", "model=lie2 net.latent=2 trainer.max_epochs=30"),
    "orbit": ("series", "model=orbit net.latent=2 net.linear_path=true net.tied=true"),
    "curve": ("table", "model=lie1 net.latent=1"),
    "conv": ("images", f"model=orbit {CONV} net.output=sigmoid"),
    "smooth": ("table", "model=ddae_sep net.activation=tanh"),
    "sparse": ("table", "model=ksparse model.k=2"),
    "classifier": ("table", f"model=ddae_com {CLASSIFY} net.encoder=[12] folds=3 fold=1"),
    "mlp": ("table", "model=mlp task=classification folds=3 fold=1"),
    "pca": ("table", "model=pca"),
    "small": ("table", "model=ae net.encoder=[3]"),
    "large": ("table", "model=ae net.encoder=[24]"),
    "unkept": ("series", "model=ae net.latent=2"),
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inspect")
    x, y = clusters()
    x[3, 2] = np.nan
    rng = np.random.default_rng(0)
    bumps = np.exp(-20 * (np.linspace(0, 1, 20) - rng.random((len(y), 1))) ** 2) * rng.uniform(
        1, 2, (len(y), 1)
    )
    arrays = {"table": x, "series": bumps[:, None]}
    sources = {name: save(folder / f"{name}.npz", rows, y) for name, rows in arrays.items()}
    for i, bump in enumerate(bumps):
        (folder / "pictures" / str(y[i])).mkdir(parents=True, exist_ok=True)
        pixels = (120 * np.outer(bump[::3], bump[::-3] / 2 + 0.2)[..., None] * [0.8, 0.5, 0.2]).astype(
            np.uint8
        )
        Image.fromarray(pixels).save(folder / "pictures" / str(y[i]) / f"{i}.png")
    sources["images"] = f"data=images data.path='{folder / 'pictures'}' data.size=8"
    study = Study(folder / "study")
    study.trials, study.arrays = {}, arrays
    for name, (data, overrides) in TRIALS.items():
        ((record, weights),) = train(plan(sources[data], overrides))
        study.write(record)
        study.trials[name] = record
        if weights and name != "unkept":
            weights.save(study.weights_file(record.id))
    return study


@pytest.fixture
def inspect(study, tmp_path, monkeypatch):
    """Runs the command and reads its numbers. Figures are drawn small and not saved, which is far faster."""
    drawn = {}

    def draw(make, stem):
        for width in (COLUMN, PAGE):
            with matplotlib.style.context(THEME):
                figure = drawn[stem.name] = make(width)
                figure.set(dpi=20, layout_engine=None)
                if width == COLUMN:
                    FigureCanvasAgg(figure).draw()
            texts = [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]
            assert figure.get_figwidth() == width and not figure.get_suptitle()
            assert all(text.get_size() >= 7 and len(text.get_text()) < 60 for text in texts)

    def command(*words):
        monkeypatch.setattr(run, "store", draw)
        assert cli.main([str(study.path), *QUICK, *words, "--out", str(tmp_path)]) == 0
        return json.loads((tmp_path / "numbers.json").read_text(encoding="utf-8")), drawn

    return command


def skipped(numbers):
    return {name: numbers[name]["skipped"] for name in run.SECTIONS if "skipped" in numbers.get(name, {})}


def test_the_chosen_trial_gets_every_figure_and_numbers_that_its_model_confirms(study, capsys):
    assert cli.main([str(study.path), "--data", "file/series", "--method", "lie2", *QUICK]) == 0
    record = study.trials["lie2"]
    folder = study.path / "inspect" / f"file-series-lie2-{record.id[:8]}"
    assert capsys.readouterr().out.splitlines()[-1] == str(folder)
    for section in run.SECTIONS:
        assert np.array(Image.open(folder / f"{section}.png")).std() > 5
        assert (folder / f"{section}.pdf").read_bytes().startswith(b"%PDF")
        assert Image.open(folder / f"{section}-column.png").width == 200 * COLUMN

    numbers = json.loads((folder / "numbers.json").read_text(encoding="utf-8"))
    assert (numbers["format"], numbers["trial"]) == (1, record.id)
    assert numbers["reconstructions"]["error"]["mean"] == pytest.approx(record.test_error, rel=1e-6)
    trained, untrained = (numbers["biorthogonality"][name]["mean"] for name in ("trained", "untrained"))
    assert trained < 0.8 * untrained
    assert numbers["spectrum"]["jacobian_norm"]["trained"]["max"] < numbers["spectrum"]["layer_norm_bound"]
    balls = numbers["balls"]
    assert balls["samples"] == sorted(balls["samples"]) and balls["samples"][-1] <= record.dataset.train
    assert all(1 <= n <= most for n, most in zip(balls["regions_at_least"], balls["probes"], strict=True))
    for found in numbers["partition"].values():
        assert 1 < found["regions"] <= 150 and found["area_sum"] == pytest.approx(found["window_area"])
    code = numbers["partition"]["code"]
    assert (
        len(geometry.partition(load_model(study.path, record.id).decode, code["window"])) == code["regions"]
    )


@pytest.mark.parametrize(
    ("name", "reasons"),
    [
        ("orbit", {}),
        ("curve", {}),
        ("conv", {}),
        ("sparse", {"generators": "no generators"}),
        ("smooth", dict.fromkeys(["curvature", "balls", "partition", "surface"], "tanh is smooth")),
        ("classifier", {"biorthogonality": "12 units", "partition": "sigmoid is smooth"}),
    ],
)
def test_every_kind_of_model_is_drawn_or_told_why_not(study, inspect, capsys, name, reasons):
    numbers, drawn = inspect("--trial", study.trials[name].id[:10])
    left_out, said = skipped(numbers), capsys.readouterr().out
    assert set(drawn) == set(run.SECTIONS) - set(left_out) and bool(left_out) == bool(reasons)
    assert all(reason in left_out[section] and reason in said for section, reason in reasons.items())
    assert (numbers["hidden"]["saturation"] is not None) == (name in ("smooth", "classifier"))
    assert numbers["hidden"]["clean"]["bound"] != numbers["hidden"]["corrupted"]["bound"]
    if name == "sparse":
        assert "k-sparse" in numbers["partition"]["input"]["skipped"]
        assert numbers["spectrum"]["rank"]["max"] <= 2
    if name == "orbit":  # its linear path starts at PCA, which is bi-orthogonal
        assert numbers["biorthogonality"]["untrained"]["max"] < 1e-9


def test_a_slice_passes_through_the_rows_asked_for_and_a_crowded_window_shrinks(study, inspect):
    trial = study.trials["large"].id
    numbers, _ = inspect(
        "--trial", trial, "--only", "partition", "--through", "5", "3", "9", "--regions", "12"
    )
    found = numbers["partition"]["input"]
    assert found["through"] == [5, 3, 9] and found["zoom"] < 1 and 3 < found["regions"] <= 12
    numbers, _ = inspect("--trial", trial, "--only", "surface", "--through", "5", "5", "9")
    assert "one line" in skipped(numbers)["surface"]


@pytest.mark.parametrize("name", ["large", "lie2"])
def test_a_shrunken_window_still_shows_rows(study, inspect, name):
    numbers, drawn = inspect("--trial", study.trials[name].id, "--only", "partition", "--regions", "6")
    assert numbers["partition"]["input"]["zoom"] < 1
    for ax, found in zip(drawn["partition"].axes, numbers["partition"].values(), strict=False):
        dots, (low, high) = ax.collections[1].get_offsets(), np.transpose([ax.get_xlim(), ax.get_ylim()])
        assert ((dots >= low) & (dots <= high)).all(1).sum() == found["rows_shown"] > 0


def test_a_tables_rows_are_written_in_its_own_units(study, inspect):
    numbers, drawn = inspect("--trial", study.trials["small"].id, "--only", "reconstructions")
    words = [text.get_text().replace("−", "-") for text in drawn["reconstructions"].axes[0].texts]
    given = words[words.index("data") + 1 : words.index("rebuilt")]
    row = study.arrays["table"][numbers["reconstructions"]["shown"][0]]
    assert list(map(float, given)) == pytest.approx(row, rel=0.01)


def test_codes_are_drawn_by_class(study, inspect):
    trial = study.trials["lie2"].id
    numbers, drawn = inspect("--trial", trial, "--only", "codes")
    codes = load_model(study.path, trial).encode(study.arrays["series"]).detach().numpy()
    groups = drawn["codes"].axes[0].collections
    assert len(groups) == 2 and sum(len(group.get_offsets()) for group in groups) == numbers["codes"]["rows"]
    for label, group in enumerate(groups):
        gaps = np.linalg.norm(group.get_offsets()[:, None] - codes[clusters()[1] == label], axis=-1)
        assert gaps.min(1).max() < 1e-5


def test_compare_puts_variants_in_one_figure_and_leaves_references_out(inspect):
    numbers, drawn = inspect("--data", "file/table", "--method", "ae", "--compare")
    large, small = sorted(numbers["models"], key=lambda model: -model["settings"]["net.encoder"][0])
    assert "net.encoder=[24]" in large["name"] and "net.encoder=[3]" in small["name"]
    assert large["balls"]["regions_at_least"][-1] > 8 >= small["balls"]["regions_at_least"][-1]  # 2^3
    assert len(drawn["balls"].axes) == 2
    numbers, _ = inspect("--data", "file/table", "--compare", "--only", "biorthogonality")
    assert {model["method"] for model in numbers["models"]} == {
        "ae",
        "lie1",
        "ddae_sep",
        "ddae_com",
        "ksparse",
    }


def test_a_skipped_section_leaves_no_older_figure_behind(study, inspect, tmp_path):
    for name in ("balls.png", "notes.png"):
        (tmp_path / name).touch()
    inspect("--trial", study.trials["smooth"].id, "--only", "balls")
    assert {file.name for file in tmp_path.iterdir()} == {"numbers.json", "notes.png"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "Name the data: one of file/series"),
        ("--compare", "Name the data"),
        ("--data file/tabel", "Did you mean 'file/table'"),
        ("--data file/series --method lei2", "Did you mean 'lie2'"),
        ("--data file/table --method ae", "Name the variant"),
        ("--data file/table --method pca", "not a trained network"),
        ("--data file/table --method pca --compare", "No trained autoencoder"),
        ("--data file/table --method mlp", "no autoencoder to inspect"),
        ("--data file/series --method ae", "weights=all"),
        ("--data file/series --method lie2 --seed 7", "no finished trial"),
        ("--data file/series --method lie2 --only surfce", "Did you mean 'surface'"),
        ("--data file/series --method lie2 --through 0 1 62", "rows 0 to 61"),
        ("--trial zzz", "Unknown trial"),
        ("--trial a --seed 0", "leave out"),
        ("--probes 0", "--probes"),
    ],
)
def test_a_mistake_gets_a_message_and_writes_nothing(study, tmp_path, capsys, words, message):
    assert cli.main([str(study.path), *words.split(), "--out", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.rglob("*.*"))


def test_data_may_move_but_not_change(study, inspect, tmp_path, capsys):
    words = ["--trial", study.trials["small"].id, "--only", "filters", "--source"]
    moved = shutil.copy(study.path.parent / "table.npz", tmp_path / "moved.npz")
    assert inspect(*words, str(moved))[0]["filters"]["count"] == 3
    save(tmp_path / "other.npz", *clusters(seed=1))
    assert cli.main([str(study.path), *words, str(tmp_path / "other.npz")]) == 2
    assert "has changed" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["lie2", "orbit"])
def test_a_loaded_models_halves_have_affine_maps_in_the_datas_own_units(study, name):
    model, x = load_model(study.path, study.trials[name].id), torch.tensor(study.arrays["series"][:1])
    for half, rows in (model.encode, x), (model.decode, model.encode(x).detach()):
        (a,), (b,) = geometry.affine_map(half, rows)
        torch.testing.assert_close(a, torch.autograd.functional.jacobian(half, rows).reshape(a.shape))
        torch.testing.assert_close(a @ rows.flatten() + b, half(rows)[0])


@pytest.mark.parametrize(
    ("name", "message"),
    [("smooth", "piecewise-affine"), ("conv", "sigmoid"), ("classifier", "classifier"), ("lie2", "2 values")],
)
def test_a_loaded_model_with_no_such_map_says_why(study, name, message):
    with pytest.raises(UserError, match=message):
        geometry.affine_map(load_model(study.path, study.trials[name].id).decode, torch.zeros(1, 3))


@pytest.mark.parametrize("size", [1.0, 100.0, 0.0])
def test_a_path_is_the_matrix_exponential_and_stops_at_its_length(size):
    rng = np.random.default_rng(0)
    generator, x = size * rng.normal(size=(5, 5)), rng.normal(size=5)
    times, points = path(generator.dot, x, 1.5)
    np.testing.assert_allclose(points, expm(np.multiply.outer(times, generator)) @ x, atol=1e-4)
    assert times[len(times) // 2] == 0 and (np.diff(times) > 0).all()
    assert np.linalg.norm(np.diff(points, axis=0), axis=1).sum() == pytest.approx(3 * bool(size), rel=0.01)


def test_help_names_every_section_and_loads_neither_torch_nor_lightning():
    script = """
import sys
from aebench.inspection.cli import main
try:
    main(["--help"])
finally:
    assert not {"torch", "pytorch_lightning", "matplotlib"} & set(sys.modules)
"""
    said = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert all(section in said for section in run.SECTIONS)

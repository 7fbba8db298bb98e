"""aebench.run, with the user's own rows, data and metric."""

import os
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from training.trials import clusters

import aebench

SMALL = "net.latent=2 trainer.max_epochs=3 optimizer.lr=0.03 stack.workers=1 wandb.mode=disabled"
FILES = {
    "run_rows.py": "import numpy as np\nrows = lambda count: np.random.default_rng(0).random((count, 5))",
    "data/mine.yaml": "_target_: run_rows.rows\ncount: 40\nbatch_size: 8",
    "run_metric.py": "def closeness(x, rebuilt, power):\n    return -(abs(x - rebuilt) ** power).mean()",
    "metric/closeness.yaml": "_target_: run_metric.closeness\nhigher_is_better: true\npower: 1",
    "run_net.py": """
import torch
class Net(torch.nn.Module):
    def __init__(self, shape, latent, gain):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.tensor(gain))
        self.encoder = torch.nn.Sequential(torch.nn.Linear(*shape, latent), torch.nn.Tanh())
        self.decoder = torch.nn.Linear(latent, *shape)
""",
    "net/mine.yaml": "_target_: run_net.Net\nlatent: 2\ngain: 1.0",
    "metric/kappa.yaml": "_target_: sklearn.metrics.accuracy_score\nhigher_is_better: true\ntakes: classes",
}


@pytest.fixture
def run(tmp_path):
    for name, content in FILES.items():
        (tmp_path / "mine" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "mine" / name).write_text(content)
    places = {"output_dir": tmp_path / "study", "config_dir": tmp_path / "mine"}
    yield lambda overrides, **options: aebench.run(*f"{SMALL} {overrides}".split(), **places | options)
    for module in ("run_rows", "run_metric", "run_net", "run_far"):
        sys.modules.pop(module, None)


def test_it_returns_the_summary_and_leaves_the_process_as_it_was(run, tmp_path, capsys):
    x, y = clusters()
    before = list(sys.path), os.getcwd(), torch.get_num_threads()
    table = run("model=pca,dae search=quick seed=0,1", x=x, y=y)
    assert (list(sys.path), os.getcwd(), torch.get_num_threads()) == before
    assert "10/10 trials" in capsys.readouterr().err
    stored = pd.read_csv(tmp_path / "study/summary.csv")
    assert list(table) == list(stored) and table["mean"].tolist() == pytest.approx(stored["mean"].tolist())
    assert table[["method", "metric", "n"]].to_numpy().tolist() == [["dae", "mse", 2], ["pca", "mse", 2]]
    assert aebench.load_model(tmp_path / "study", method="dae").encode(x).shape == (62, 2)

    run("model=pca seed=0,1", x=torch.tensor(x), y=y)
    assert "2 done, 0 to train" in capsys.readouterr().err
    assert run("model=pca seed=0,1", x=x + 1, y=y).query("method == 'pca'").n.tolist() == [2, 2]


def test_a_frame_is_read_like_a_file(run, tmp_path):
    x, y = clusters()
    frame = (
        pd.DataFrame(x).add_prefix("c").assign(colour=np.array(["red", "blue", "grey"])[np.arange(62) % 3])
    )
    run("task=classification model=ae pretrain.epochs=1", x=frame, y=np.array(["no", "yes"])[y])
    model = aebench.load_model(tmp_path / "study")
    assert "colour=red" in model.columns and set(model.predict(frame)) <= set(model.classes) == {"no", "yes"}


def test_own_data_selected_by_an_own_metric_is_as_by_ours(run, tmp_path):
    theirs = run("data=mine data.count=50 model=pca,dae search=quick metric=closeness metrics=[mae]")
    ours = run("data=mine data.count=50 model=pca,dae search=quick metric=mae", output_dir=tmp_path / "ours")
    assert (-theirs["mean"]).tolist() == pytest.approx(ours["mean"].tolist(), rel=1e-5)
    assert theirs.setting.tolist() == ours.setting.tolist()
    assert (set(theirs.metric), set(theirs.data)) == ({"closeness"}, {"own/mine"})
    trials = aebench.load_study(tmp_path / "study")
    np.testing.assert_allclose(-trials.test_closeness, trials.test_mae, rtol=1e-5)


def test_a_librarys_function_is_a_metric_as_it_stands(run, tmp_path):
    x, y = clusters()
    table = run("task=classification model=logistic metric=kappa metrics=[error]", x=x, y=y)
    assert table["mean"].item() == pytest.approx(1 - aebench.load_study(tmp_path / "study").test_error.item())


def test_files_that_are_edited_between_calls_are_read_again(run, tmp_path, capsys):
    command = "data=mine model=pca metric=closeness"
    before = run(command)["mean"].item()
    file = tmp_path / "mine/run_metric.py"
    file.write_text(file.read_text().replace("return -", "return -100 * "))
    assert run(command)["mean"].item() == before and "has changed" in capsys.readouterr().err
    assert run(f"{command} retrain=true")["mean"].item() == pytest.approx(100 * before)
    file = tmp_path / "mine/run_rows.py"
    file.write_text(file.read_text().replace("(0)", "(123)"))
    assert len(run(command)) == 2


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def test_methods_on_other_versions_of_a_network_or_metric_are_told_apart(run, tmp_path, capsys):
    run("data=mine net=mine model=ae metric=closeness")
    edit(tmp_path / "mine/run_net.py", "Tanh", "Softplus")
    edit(tmp_path / "mine/run_metric.py", "return -", "return -0.001 * ")
    table = run("data=mine net=mine model=dae metric=closeness")
    assert table.variant.str.fullmatch(r"metric.code=\w+ net.code=\w+").all() and table.variant.nunique() == 2
    assert "not comparable" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("other", "name"), [("net.dropout=0.5",) * 2, ("net=mine", "net._target_=run_net.Net")]
)
def test_a_setting_that_only_one_method_has_is_named(run, other, name):
    run("data=mine model=pca,ae")
    ae, dae, pca = run(f"data=mine model=dae {other}").variant
    assert ae == pca == "" and name in dae


def test_a_namesake_in_another_folder_is_other_code(run, tmp_path):
    copy = shutil.copytree(tmp_path / "mine", tmp_path / "copy")
    edit(copy / "run_metric.py", "return -", "return -100 * ")
    for file in tmp_path.glob("*/*.py"):
        os.utime(file, (0, 0))
    command = "data=mine model=pca metric=closeness"
    first, second = run(command), run(command, config_dir=copy, output_dir=tmp_path / "other")
    assert second["mean"].item() == pytest.approx(100 * first["mean"].item())


def test_a_helper_on_a_path_that_the_code_adds_is_followed(run, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/run_far.py").write_text("FACTOR = 1")
    preamble = f"import sys\nsys.path.insert(0, {str(tmp_path / 'lib')!r})\nimport run_far\ndef "
    edit(tmp_path / "mine/run_metric.py", "def ", preamble)
    for _ in range(2):
        run("data=mine model=pca,mean metric=closeness")
    assert "changed" not in capsys.readouterr().err
    (tmp_path / "lib/run_far.py").write_text("FACTOR = 22")
    run("data=mine model=pca,mean metric=closeness")
    assert "changed" in capsys.readouterr().err


def test_another_class_of_ours_under_one_name_is_other_code(run, tmp_path):
    (tmp_path / "mine/model").mkdir()
    (tmp_path / "mine/model/mine.yaml").write_text("_target_: aebench.methods.isometric.Isometric\nlam: 10")
    before = run("data=mine model=mine")["mean"].item()
    edit(tmp_path / "mine/model/mine.yaml", "isometric.Isometric", "cae.Contractive")
    assert run("data=mine model=mine retrain=true weights=none")["mean"].item() != before
    assert not list(tmp_path.glob("study/weights/*"))


def test_a_metric_that_a_record_lacks_is_measured(run, tmp_path):
    run("data=mine model=pca,ae")
    run("data=mine model=pca,ae metrics=[nmse]")
    assert aebench.load_study(tmp_path / "study").test_nmse.notna().tolist() == [True, True]


@pytest.mark.parametrize(
    ("overrides", "options", "message"),
    [
        ("model=dea", {}, "Did you mean 'dae'"),
        ("-m", {}, "belong to the command"),
        ("data=uci", {"x": np.eye(5)}, "not both"),
        ("", {"y": [1, 2]}, "without x"),
        ("data=mine +data.rows=3", {}, "do not match run_rows.rows"),
    ],
)
def test_mistakes_raise(run, overrides, options, message):
    with pytest.raises(aebench.UserError, match=message):
        run(overrides, **options)

"""Command lines as people type them."""

import shutil
from datetime import date
from pathlib import Path

import pytest
import yaml
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hypothesis import given
from hypothesis import strategies as st

from aebench.errors import UserError
from aebench.sweep.overrides import Expander

EXPANDER = Expander(ConfigLoaderImpl(create_config_search_path("pkg://aebench.conf")), "config")
ROWS = Path(__file__).parents[1] / "release/user/train.csv"
QUICK = ["model=mean", "data=orbit", "wandb.mode=disabled"]


def values(override):
    (axis,) = EXPANDER.parse([override]).values()
    return axis.values


def write_experiment(folder, name, text):
    (folder / "experiment").mkdir(exist_ok=True)
    (folder / f"experiment/{name}.yaml").write_text(f"# @package _global_\n{text}", encoding="utf-8")


@pytest.mark.parametrize(
    "key", ["name", "output_dir", "data.name", "data.path", "wandb.project", "data.label"]
)
@pytest.mark.parametrize(
    "text",
    [
        *("1.10", "2026_01", "1e3", "1.0", "+5", "true", "NaN", "~/x.csv", "données/数据.csv", "run(2)"),
        *("train (1).csv", "[old] rows[2].csv", "Ann's & Bo's #1", "lr=0.1", "{draft}", r"C:\data\é.csv"),
    ],
)
def test_text_is_read_as_typed(key, text):
    assert values(f"{key}={text}") == [text]


@given(st.from_regex(r"[0-9é~(][0-9a-cé_.+ ~()\[\]=#&;!/-]{0,12}[0-9a-cé)]", fullmatch=True))
def test_any_name_is_read_as_typed(text):
    assert values(f"name={text}") == [text]


@pytest.mark.parametrize(
    ("override", "wanted"),
    [
        ("name=0", ["0"]),
        ("name=[draft]", ["[draft]"]),
        ("data.name=null", [None]),
        ("data.name=choice(a,b)", ["a", "b"]),
        ("data.path=é (1, 2).csv, ~/b.csv,'c, d.csv'", ["é (1, 2).csv", "~/b.csv", "c, d.csv"]),
        (r"data.path=a\ \(1\)\,b.csv", ["a (1),b.csv"]),
        ("data.path=${oc.env:HOME,x}/é.csv", ["${oc.env:HOME,x}/é.csv"]),
        ("data.label=-1,3,Outcome (30 days)", [-1, 3, "Outcome (30 days)"]),
        ("data.drop=[],[0,1.10,âge,'a, b',mass [kg]]", [[], [0, "1.10", "âge", "a, b", "mass [kg]"]]),
        ("reuse=[~/2026_01,1.10]", [["~/2026_01", "1.10"]]),
        ("data.missing=[-999.0,néant]", [[-999, "néant"]]),
        ("+data.folder=~/données", ["~/données"]),
        ("model.lam=1.10,1e-3,1_000", [1.1, 0.001, 1000]),
        ("model=glob(lie*)", ["lie1", "lie2"]),
    ],
)
def test_sweeps_lists_and_numbers_keep_their_meaning(override, wanted):
    assert values(override) == wanted


@pytest.mark.parametrize("override", ["seed=range(3", "net.encoder=[64,32", "dae", "é=1"])
def test_a_slip_is_not_taken_for_text(override):
    with pytest.raises(UserError, match="Cannot read the override"):
        values(override)


def test_awkward_paths_reach_the_files(aebench, tmp_path):
    (tmp_path / "mes données").mkdir()
    shutil.copy(ROWS, tmp_path / "mes données/train, final (1).csv")
    write_experiment(tmp_path / "mes données", "2026_01", "net: {latent: 2}")
    command = ["model=pca", "data=file", "data.path=~/mes données/train, final (1).csv", "data.label=kind"]
    command += ["experiment=2026_01", "--config-dir=~/mes données", "wandb.mode=disabled"]
    aebench(command, tiny=False, HOME=str(tmp_path))
    assert aebench.table(study="multirun_outputs/2026_01").data.tolist() == ["file/train, final (1)"]

    again = [*command, "reuse=[~/multirun_outputs/2026_01]", "output_dir=~/résultats [2]"]
    assert "1 done, 0 to train" in aebench(again, tiny=False, HOME=str(tmp_path)).err
    assert (tmp_path / "résultats [2]/summary.csv").exists()


@pytest.mark.parametrize(("name", "folder"), [("1.10", "1.10"), ("0", "0"), ("${now:%Y}", date.today().year)])
def test_the_name_is_the_studys_folder(aebench, tmp_path, name, folder):
    aebench([*QUICK, f"name={name}"], tiny=False)
    assert [study.name for study in tmp_path.glob("multirun_outputs/*")] == [str(folder)]


@pytest.mark.slow_after_first_case
def test_a_config_or_the_help_is_shown_for_a_sweeps_command(aebench):
    config = yaml.safe_load(aebench("-m model=dae name=1.10 output_dir=~/é --cfg job", tiny=False).out)
    assert (config["model"]["name"], config["name"], config["output_dir"]) == ("dae", "1.10", "~/é")
    assert "Config groups" in aebench("-m model=ae,dae model.noise=0.1,0.2 --help", tiny=False).out
    assert "--multirun" in aebench("model=ae,dae --hydra-help", tiny=False).out
    assert "model/dae" in aebench("-m model=dae --info defaults", tiny=False).out


@pytest.mark.slow_after_first_case
@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("-m model=ae,dae --cfg job", 2, "model is swept"),
        ("seed=range(3) --info", 2, "seed is swept"),
        ("model=nope --info", 1, "nope"),
        ("name=${nope} --cfg job --resolve", 1, "nope"),
        ("--resolve", 2, "goes with --cfg"),
        ("--experimental-rerun config.pickle", 2, "same command again"),
        ("hydra/sweeper=basic", 2, "sweeper cannot be replaced"),
        ("+hydra.sweeper.max_batch_size=2", 2, "sweeper cannot be replaced"),
        ("experiment=params", 2, "experiment's blocks"),
        ("experiment=inside", 2, "outside the blocks"),
        ("experiment=broken --cfg job", 1, "broken.yaml"),
        ("hydra/launcher=nope", 1, "hydra/launcher/nope"),
        ("hydra.launcher.n_jobs=2", 1, "n_jobs"),
        ("--config-name nope", 1, "nope"),
    ],
)
def test_what_cannot_be_done_gets_a_message(aebench, tmp_path, command, status, message):
    write_experiment(tmp_path, "params", "hydra: {sweeper: {params: {seed: '0,1'}}}")
    write_experiment(tmp_path, "inside", "blocks: [[model=ae, hydra/launcher=joblib]]")
    write_experiment(tmp_path, "broken", "seed: [")
    assert message in aebench(f"{command} --config-dir .", status, tiny=False).err
    assert not (tmp_path / "multirun_outputs").exists()


@pytest.mark.slow
def test_run_keys_in_the_wrong_place_are_named(aebench, tmp_path):
    write_experiment(
        tmp_path, "odd", "name: other\nblocks: [[output_dir=there, stack.workers=1, weights=all]]"
    )
    lines = aebench([*QUICK, "experiment=odd", "--config-dir=."], tiny=False).err.splitlines()
    idle = [line.split()[0] for line in lines if "has no effect" in line]
    assert idle == ["output_dir", "stack.workers", "name"]


@pytest.mark.slow
def test_settings_of_hydra_that_do_nothing_here_are_named(aebench, tmp_path):
    write_experiment(tmp_path, "moved", "hydra: {job: {chdir: true}}")
    run = aebench([*QUICK, "experiment=moved", "hydra.run.dir=~/là", "--config-dir=."], tiny=False)
    assert "hydra.run.dir has no effect. The study's folder is set by output_dir." in run.err
    assert "hydra.job.chdir has no effect" in run.err and "hydra.sweep" not in run.err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("typed", "launched"),
    [
        ([], True),
        (["hydra/launcher=joblib", "hydra.launcher.verbose=0"], True),
        (["hydra/launcher=basic"], False),
    ],
)
def test_an_experiment_chooses_the_launcher_unless_the_command_does(aebench, tmp_path, typed, launched):
    launcher = "defaults: [{override /hydra/launcher: joblib}]\nhydra: {launcher: {n_jobs: 1}}"
    write_experiment(tmp_path, "spread", launcher)
    command = [*QUICK, "experiment=spread", "output_dir=study", "hydra.sweep.dir=logs", "--config-dir=."]
    aebench([*command, *typed], tiny=False)
    assert aebench.table().status.tolist() == ["ok"]
    assert (tmp_path / "logs").exists() == launched

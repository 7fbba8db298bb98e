"""The commands, flags and config keys of both releases."""

import json
import re
from itertools import zip_longest
from pathlib import Path

import pandas as pd
import pytest
import yaml
from hydra import compose, initialize_config_module
from omegaconf import OmegaConf

HERE = Path(__file__).parent
EXPERIMENTS = """beyond_pca ddae_images ddae_images_cpu ddae_sensitivity ddae_sensitivity_cpu ddae_splice
    ddae_splice_cpu ddae_stronger_cpu ddae_uci ddae_uci_cpu demo group_ae group_ae_cpu group_ae_few_cpu
    group_ae_mnist group_ae_mnist_cpu orbit_checks_cpu orbit_longer_cpu orbits regions_cpu rifai_mnist
    rifai_mnist_cpu smoke anomaly ddae_rect ddae_tables group_ae_series imputation orbit_images skab
    rifai_mnist_long series_classification series_reconstruction series_reconstruction_short"""


def assert_holds(config, part, choice):
    for key, value in part.items():
        if isinstance(value, dict):
            assert_holds(config[key], value, choice)
        elif key == "tasks":  # a reference may come to serve more
            assert set(config[key]) >= set(value)
        else:
            assert config[key] == value, f"{key} of {choice}"


@pytest.mark.slow_after_first_case
@pytest.mark.parametrize("stored", ["stored", "format2/stored"])
def test_every_key_keeps_its_default(stored):
    defaults = yaml.safe_load((HERE / stored / "defaults.yaml").read_text())
    groups = [[key for key in defaults if key.startswith(group)] for group in ("model=", "data=", "net=")]
    others = [[key] for key in defaults if key.startswith(("task=", "preset="))]
    with initialize_config_module("aebench.conf", version_base="1.3"):
        for choices in [*zip_longest(*groups, fillvalue=""), *others]:
            config = OmegaConf.to_container(compose("config", " ".join(choices).split()))
            for choice in choices:
                assert_holds(config, defaults[choice], choice)


def test_the_command_prints_its_config(user):
    assert yaml.safe_load(user("model=dae", "--cfg", "job").out)["model"]["noise"] == 0.3


def test_the_experiments_and_launchers_are_still_there(user):
    assert set(EXPERIMENTS.split()) <= set(re.findall(r"\w+", user("--help").out))
    assert {"ray_local", "slurm_gpu"} <= set(re.findall(r"\w+", user("--hydra-help").out))


@pytest.mark.slow
def test_a_sweep_obeys_the_run_keys_and_leaves_its_files(user, tmp_path):
    sweep = "-m model=pca,ae,dae model.noise=0.1,0.3 seed=range(2) data=file data.path=train.csv net.latent=2"
    keys = """name=first weights=all max_trials=8 trainer.max_epochs=1 trainer.accelerator=cpu
        trainer.devices=1 stack.max_size=3 stack.workers=1 stack.checkpoint_seconds=5
        wandb.mode=disabled wandb.project=mine wandb.entity=team"""
    arguments = [*sweep.split(), *keys.split()]
    assert "8 to train in 4 stacks" in user(*arguments).err
    study = tmp_path / "multirun_outputs/first"
    trials = pd.read_csv(study / "results.csv", dtype={"trial": str})
    columns = """trial task data method variant seed fold status val_error test_error best_epoch epochs
        seconds chosen parent model.noise net.latent jacobian_norm mean_error"""
    assert set(columns.split()) <= set(trials)
    assert {file.stem for file in study.glob("weights/*.npz")} == set(trials.trial)
    written = json.loads((study / f"records/{trials.trial[0]}.json").read_bytes())
    assert json.loads(next(HERE.glob("stored/begun/records/*")).read_bytes()).keys() <= written.keys()

    again = user(*arguments, "output_dir=second", f"reuse=['{study}']", "weights=none")
    assert "8 done, 0 to train" in again.err
    assert (tmp_path / "second/summary.csv").read_text() == (study / "summary.csv").read_text()
    assert "max_trials" in user(*arguments, "max_trials=7", status=2).err


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("aebench-report", "out select against pack wandb workspace project entity"),
        ("aebench-report", "focus data methods names metric"),
        ("aebench-apply", "method data variant seed fold trial config-dir false-alarms out keep"),
        ("aebench-export", "method data variant seed fold trial config-dir false-alarms out code"),
        ("aebench-export", "unprojected"),
        ("aebench-inspect", "data method variant seed fold trial compare only through regions probes"),
        ("aebench-inspect", "source config-dir out"),
        ("aebench-data list", "root"),
        ("aebench-data fetch", "root"),
        ("aebench-data check", "root"),
    ],
)
def test_the_flags_are_still_there(command, name, flags):
    assert set(flags.split()) <= set(re.findall(r"--([\w-]+)", command(f"{name} --help")))


@pytest.mark.slow
def test_a_study_is_packed_compared_and_reported(command, tmp_path):
    command("aebench-report study --pack packed")
    assert {"records.jsonl.gz", "summary.csv"} <= {file.name for file in tmp_path.glob("packed/*")}
    command("aebench-report study packed --select val --against packed --out page")
    for name in ("index.html", "table.md", "table.tex", "table.csv"):
        assert "damped" in (tmp_path / "page" / name).read_text(encoding="utf-8")
    assert "track_test" in command("aebench-report study --select test", status=2)


def test_a_users_method_is_inspected(command, tmp_path):
    command(
        "aebench-inspect study --data file/train --method damped --seed 0 --only spectrum "
        "--source train.csv --config-dir . --out seen"
    )
    assert "singular_values" in json.loads((tmp_path / "seen/numbers.json").read_bytes())["spectrum"]


def test_data_sets_are_listed_fetched_and_checked(command):
    assert re.search(r"uci/sonar +missing", command("aebench-data list uci --root ."))
    assert "200 rows" in command("aebench-data fetch ucr/GunPoint --root .")
    assert "1 good" in command("aebench-data check ucr/GunPoint --root .")
    assert "uci/sonar" in command("aebench-data check uci/sonar --root .", status=1)

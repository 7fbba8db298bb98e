"""Which trials a command means, and which commands are refused."""

import re
import subprocess
import sys
from importlib.resources import files

import numpy as np
import pytest
import yaml
from hydra import compose, initialize_config_module
from hypothesis import given, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf
from sweep.smoke_data import write_all

from aebench.datamodules import catalog
from aebench.datamodules.dataset import Dataset
from aebench.errors import UserError
from aebench.runner.stacking import make_stacks
from aebench.spec.flat import flatten
from aebench.sweep.overrides import resolve
from aebench.sweep.plan import Planner
from aebench.sweep.resolution import run_options
from aebench.sweep.single import shipped_configs

EXPERIMENTS = sorted(file.name[:-5] for file in (files("aebench.conf") / "experiment").iterdir())


def points(command):
    expander = shipped_configs()
    typed = expander.parse(command.split())
    run = run_options(expander, typed)
    return expander.points(expander.blocks(typed, run.blocks), run.max_trials)


def plan(command):
    return Planner(shipped_configs(), 50_000).trials(
        points(command if "experiment" in command else f"data=orbit {command}")
    )


def ids(command):
    return {trial.id for trial in plan(command)}


@pytest.mark.parametrize(
    ("command", "trials"),
    [
        ("", 1),
        ("model=ae,dae model.noise=0.1", 2),
        ("model=ae,dae model.noise=0.1,0.3", 3),
        ("model=dae,cae model.lam=1", 2),
        ("model=lie1,lie2 model.lam=1", 2),
        ("model=pca,ae,dae,cae,cae_h search=quick seed=0,1,2", 3 * (1 + 1 + 4 + 4 + 4)),
        ("model=cae_h search=full", 7 * 4),
        ("model=cae_h search=full model.lam=1", 4),
        ("model=cae_h search=full model.lam=1,2 seed=range(5)", 2 * 4 * 5),
        ("model=cae model.lam=10,10.0,1e1", 1),
        ("model=mean,pca,ae optimizer.lr=0.1,0.01 net.latent=2,3", 1 + 2 + 4),
        ("data=ucr folds=5 seed=0,1", 10),
        ("data=ucr folds=5 fold=1,3", 2),
        ("net.encoder=[8],[8,4]", 2),
    ],
)
def test_trial_counts(command, trials):
    assert len(plan(command)) == trials


def test_an_override_pins_or_replaces_one_axis_of_the_grid():
    grid = yaml.safe_load((files("aebench.conf") / "model/cae_h.yaml").read_text())["grid"]["full"]
    trials = plan("model=cae_h search=full model.lam=3,5")
    found = {(trial.settings["model.lam"], trial.settings["model.noise"]) for trial in trials}
    assert found == {(lam, noise) for lam in (3, 5) for noise in grid["noise"]}
    assert trials[0].tuning == ("model.lam", "model.noise", "optimizer.lr")


@pytest.mark.parametrize(
    "same",
    [
        "model.lam=0.10",
        "net.decoder=[64,128]",
        "trainer.precision=32 trainer.accelerator=cpu",
        "stack.max_size=1 stack.workers=2 weights=all wandb.mode=disabled output_dir=x name=y",
        "track_test=true tune=[net.latent] data.root=elsewhere",
    ],
)
def test_what_leaves_a_result_alone_leaves_its_id_alone(same):
    assert ids(f"model=cae {same}") == ids("model=cae")


def test_what_affects_a_result_changes_its_id():
    changes = [
        *("", "seed=1", "model.lam=2", "net.latent=3", "net.tied=true", "optimizer.lr=0.1", "patience=3"),
        *("trainer.max_epochs=3", "trainer.precision=64", "data.batch_size=4", "data.features=8"),
        *("data.name=shift", "data.train_size=20", "data.scaling=global", "refit=true"),
    ]
    assert len(set().union(*(ids(f"model=cae {change}") for change in changes))) == len(changes)


def test_an_id_follows_the_content_of_the_data_and_not_its_place(tmp_path):
    rows = np.random.default_rng(0).normal(size=(30, 4))
    for folder, shift in (("a", 0), ("b", 0), ("c", 1)):
        (tmp_path / folder).mkdir()
        np.save(tmp_path / folder / "rows.npy", rows + shift)
    a, b, c = (ids(f"data=file data.path={tmp_path}/{folder}/rows.npy") for folder in "abc")
    assert a == b != c


@pytest.mark.slow
@settings(max_examples=8)
@given(
    model=st.sampled_from(["cae", "cae_h", "lie2", "ddae_com"]),
    groups=st.sets(st.sampled_from(["task=classification", "data=uci", "net=conv"])),
    values=st.lists(
        st.sampled_from(
            [
                *("model.lam=1e-3", "model.lam=${optimizer.lr}", "optimizer.lr=0.5", "optimizer={lr:2}"),
                *("net.encoder=[4,2]", "net.decoder=${net.encoder}", "patience=null", "net.tied=true"),
                *("data.name='a,b'", "+trainer.benchmark=true", "++net.latent=3"),
            ]
        ),
        max_size=5,
        unique_by=lambda override: override.lstrip("+").replace("optimizer.lr=", "optimizer=").split("=")[0],
    ),
)
def test_fast_composition_equals_hydras(model, groups, values):
    overrides = [f"model={model}", *sorted(groups), *values]
    with initialize_config_module("aebench.conf", version_base="1.3"):
        expected = flatten(OmegaConf.to_container(compose("config", overrides), resolve=True))
    (point,) = points(" ".join(overrides))
    assert resolve(point.config) == expected


@settings(max_examples=10)
@given(most=st.integers(1, 30), done=st.sets(st.integers(0, 23)))
def test_stacks_hold_each_pending_trial_once_and_survive_a_restart(most, done):
    trials = plan("model=dae,cae search=quick seed=0,1,2 net.encoder=[4]")
    before = make_stacks(trials, {trial.id for trial in trials}, most, 1 << 30, cuda=False)
    left = [stack for number, stack in enumerate(before) if number not in done]
    pending = [trial.id for stack in left for trial in stack.trials]
    after = make_stacks(trials, set(pending), most, 1 << 30, cuda=False)
    assert sorted(t.id for stack in before for t in stack.trials) == sorted(t.id for t in trials)
    assert max(len(stack.trials) for stack in before) <= most
    assert {stack.id for stack in after} == {stack.id for stack in left}


def test_folds_with_other_step_counts_are_not_stacked():
    trials = plan("data=ucr folds=3 data.batch_size=2,53")
    stacks = make_stacks(trials, {trial.id for trial in trials}, None, 1 << 30, cuda=False)
    steps = [{-(-t.dataset.train // t.settings["data.batch_size"]) for t in s.trials} for s in stacks]
    assert [len(counts) for counts in steps] == [1] * len(stacks)
    assert 2 < len(stacks) < len(trials)


@pytest.mark.slow
@pytest.mark.parametrize("experiment", EXPERIMENTS)
def test_every_experiment_plans(experiment, monkeypatch, tmp_path):
    """Each of its settings passes the checks and builds, on stand-ins for data that may be absent."""
    real = catalog.load

    def load(options, afresh=False):
        if options["family"] == "orbit":
            return real(options)
        if options["family"] == "tsbad":
            write_all(tmp_path)
            return real(options | {"name": "009", "root": str(tmp_path)})
        image = options["family"] in ("mnist", "shapes", "images")
        rows, shape = (12_050, (1, 12, 12)) if image else (400, (1, 144))
        x, y = np.zeros((rows, 144), np.float32), np.arange(rows) % 2
        return Dataset(options["family"], x, y, "image" if image else "series", shape, ("0", "1"), rows - 50)

    monkeypatch.setattr(catalog, "load", load)
    monkeypatch.setenv("AEBENCH_DATA", "nowhere")
    trials = plan(f"experiment={experiment} seed=0")
    one_each = {(t.task, t.data, t.method, str(t.config.net)): t.id for t in trials}
    stacks = make_stacks(trials, set(one_each.values()), None, 1 << 40, cuda=False)
    assert sum(len(stack.trials) for stack in stacks) == len(one_each) > 0


@pytest.mark.slow
def test_smoke_covers_every_method_and_data_family(monkeypatch):
    monkeypatch.setenv("AEBENCH_DATA", "nowhere")
    configs = [point.config for point in points("experiment=smoke")]
    assert {c["model.name"] for c in configs} == set(shipped_configs().loader.get_group_options("model"))
    assert {c["data.family"] for c in configs} == set(catalog.FAMILIES)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("model.lam=1", "Unknown key 'model.lam'"),
        ("data=urc", "Did you mean 'ucr'?"),
        ("experiment=dmeo", "Did you mean 'demo'?"),
        ("search=quik", "Did you mean 'quick'?"),
        ("tune=[net.latnet]", "Did you mean 'net.latent'?"),
        ("wandb.mode=ofline", "Did you mean 'offline'?"),
        ("wandb.mod=offline", "Did you mean 'wandb.mode'?"),
        ("seed=-1", "seed must be a whole number"),
        ("seed=range(0)", "must give from 1"),
        ("net.latent=0", "net.latent must be"),
        ("net.encoder=8", "a list of widths"),
        ("net.tied=yes", "true or false"),
        ("optimizer.lr=0", "above 0"),
        ("model=cae model.lam=nan", "finite number"),
        ("model=cae model.lam=big", "finite number"),
        ("folds=1", "at least 2"),
        ("fold=1", "folds"),
        ("data=ucr folds=3 fold=3", "fold"),
        ("tune=[seed]", "cannot be tuned"),
        ("+trainer.gradient_clip_val=1", "does not apply to a stack"),
        ("model=svm", "needs task=classification"),
        ("task=classification", "no classes"),
        ("output_dir=a,b", "cannot be swept"),
        ("blocks=[[model=ae]]", "belongs in an experiment"),
        ("~seed", "give a value"),
        ("optimizer.lr=${nothing}", "Cannot resolve"),
        ("model._target_=no.Such", "Cannot find the module"),
        ("model=ae,dae model.name=ae", "both named ae"),
        ("+net.unknown=1", "Unknown key 'net.unknown'"),
        ("+optimizer.lrr=1", "Did you mean 'optimizer.lr'?"),
        ("+stack.size=1", "Unknown key 'stack.size'"),
        ("task=classification +pretrain.steps=1", "Unknown key 'pretrain.steps'"),
        ("seed=range(100000) net.latent=range(1,100000)", "max_trials"),
    ],
)
def test_mistakes_are_named(command, message):
    with pytest.raises(UserError, match=re.escape(message)):
        plan(command)


@pytest.mark.slow_after_first_case
@pytest.mark.parametrize(
    ("command", "messages"),
    [
        ("-m model=ae,dea", ["Unknown model 'dea'", "Did you mean 'dae'?"]),
        ("-m model=ae,dae model.nosie=0.1", ["Did you mean 'model.noise'?"]),
        ("data=ucr data.name=GunPoint,GunPiont", ["Did you mean 'GunPoint'?"]),
        ("data=ucr data.name=GunPoint,Yoga,Wine", ["Yoga", "Wine", "AEBENCH_DATA"]),
        ("model=ae,dae model.corruption=gausian", ["Did you mean 'gaussian'?"]),
        ("model=ae,cae model.lam=1,-1", ["model.lam must be a number of at least 0, not -1"]),
        ("net.activation=rellu", ["Did you mean 'relu'?"]),
        ("seed=range(11) max_trials=10", ["the limit is 10", "max_trials=N"]),
        ("reuse=[nowhere]", ["No trial records in nowhere"]),
        ("output_dir=0.out", ["is a file"]),
    ],
)
def test_a_mistake_ends_the_command_before_anything_is_written(aebench, command, messages):
    run = aebench(command, status=2)
    assert all(message in run.err for message in messages), run.err
    assert not aebench.study.exists()


@pytest.mark.slow
def test_dense_generators_that_cannot_fit_are_refused(aebench):
    np.save(aebench.folder / "wide.npy", np.random.default_rng(0).normal(size=(6, 1, 200_000)).astype("f4"))
    run = aebench("model=lie2 model.generators=dense data=file data.path=wide.npy", status=2)
    assert re.search(r"needs [\d.]+ GiB.*model.generators=low_rank", run.err)


@pytest.mark.slow_after_first_case
@pytest.mark.parametrize("size", ["net.encoder=[300000,300000]", "net.latent=1000000000000"])
def test_a_network_that_cannot_fit_is_refused_before_it_is_made(aebench, size):
    assert re.search(r"needs [\d.]+ GiB.*a smaller net", aebench(f"{size} dry_run=true", status=2).err)


def test_dry_run_counts_and_trains_nothing(aebench):
    aebench("model=pca,dae seed=0,1")
    before = aebench.files()
    run = aebench("model=pca,dae search=quick seed=0,1 stack.max_size=4 dry_run=true")
    assert "10 trials: 4 done, 6 to train in 2 stacks." in run.err
    assert re.search(r"orbit/rotation +dae +8 +2 +2 ", run.out)
    assert re.search(r"Memory needed: about \d+ MiB for 1 worker", run.out)
    assert re.search(r"Time needed: about \d+ (s|min)\.", run.out)
    assert aebench.files() == before


def test_hydras_own_flags_work(aebench):
    config = yaml.safe_load(aebench("model=lie2 model.lam=3 --cfg job", tiny=False).out)
    assert config["model"]["lam"] == 3


def test_help_imports_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "aebench", "--help"], capture_output=True
    )
    imported = {line.split()[-1] for line in done.stderr.decode().splitlines()}
    assert "hydra" in imported
    assert not imported & {"torch", "numpy", "pandas", "wandb"}
    assert all(word in done.stdout.decode() for word in ("Examples", "lie2", "demo", "aebench-report"))

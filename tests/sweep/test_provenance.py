"""A result belongs to exactly the code and the data that made it."""

import json
import sys

import numpy as np
import pandas as pd
import pytest

from aebench.errors import UserError
from aebench.spec.versions import VERSIONS
from aebench.sweep.fingerprint import code_of
from aebench.sweep.naming import Source, distinct_name
from aebench.sweep.single import shipped_configs

METHOD = """
import os
from pathlib import Path

from aebench import CPAAutoencoder, PerMember
from helpers import strength


class A(CPAAutoencoder):
    power = 2

    def __init__(self, net, lam: PerMember):
        super().__init__(net)
        self.lam = self.per_member(lam, "lam")

    def prepare(self, rows):
        if edit := os.environ.get("EDIT"):  # as if the user saved a file while the sweep runs
            Path(edit).write_bytes(Path(edit + ".new").read_bytes())

    def penalty(self, x):
        return strength() * self.lam * self.net.encode(x).abs().pow(self.power).sum(-1)


class B(A):
    power = 4
"""
MINE = "model=mine data=file data.path=rows.csv net.encoder=[4] net.latent=2 trainer.max_epochs=3 "
MINE += "optimizer.lr=0.05 stack.workers=1 wandb.mode=disabled output_dir=study --config-dir own"


def save_rows(file, seed=0):
    file.parent.mkdir(exist_ok=True)
    pd.DataFrame(np.random.default_rng(seed).normal(size=(40, 4)), columns=list("abcd")).to_csv(
        file, index=False
    )


@pytest.fixture
def mine(aebench):
    (aebench.folder / "own/model").mkdir(parents=True)
    (aebench.folder / "own/mine.py").write_text(METHOD)
    (aebench.folder / "own/helpers.py").write_text("def strength():\n    return 1\n")
    (aebench.folder / "own/model/mine.yaml").write_text(
        "_target_: mine.A\nlam: 1\ngrid: {quick: {lam: [1, 2]}}"
    )
    save_rows(aebench.folder / "rows.csv")
    return lambda overrides="", **options: aebench(f"{overrides} {MINE}", tiny=False, **options)


def edit_helper(aebench):
    (aebench.folder / "own/helpers.py").write_text("def strength():\n    return 1000\n")


def test_an_edited_helper_makes_the_results_stale(aebench, mine):
    mine()
    before = aebench.table().test_error.item()
    edit_helper(aebench)
    assert "The code of mine has changed" in mine().err
    assert "1 to train" in mine("retrain=true").err
    assert aebench.table().test_error.item() != before


@pytest.mark.slow
@pytest.mark.parametrize("more", ["seed=0,1,2", "model.lam=1,5 retrain=true", "data.name=other"])
def test_versions_of_a_method_are_never_pooled(aebench, mine, more):
    mine("search=quick")
    edit_helper(aebench)
    mine(f"search=quick {more}")
    codes = {trial: record["fingerprint"] for trial, record in aebench.records().items()}
    results = aebench.table()
    assert len(set(codes.values())) == len(aebench.table("summary")) == 2
    assert results.variant.tolist() == [f"code={codes[trial]}" for trial in results.trial]


@pytest.mark.slow
def test_two_classes_of_one_file_are_two_trials(aebench, mine):
    mine("model._target_=mine.B")
    assert "2 trials: 1 done, 1 to train" in mine("model._target_=mine.A,mine.B").err
    summary = aebench.table("summary")
    assert (
        summary.variant.fillna("").tolist() == ["", "model.class=mine.B"] and summary["mean"].nunique() == 2
    )


@pytest.mark.slow
def test_data_that_is_saved_anew_during_a_sweep_is_not_trained_on(aebench, mine):
    save_rows(aebench.folder / "rows.csv.new", seed=1)
    run = mine("seed=0,1 stack.max_size=1", status=1, EDIT="rows.csv")
    assert "file/rows has changed since its trials were planned" in run.err
    assert aebench.table().status.tolist().count("ok") == 1
    assert "2 to train" in mine("seed=0,1").err
    assert sorted(aebench.table("summary").n) == [1, 2]


@pytest.mark.slow
def test_code_that_is_saved_anew_during_a_sweep_changes_nothing_in_it(aebench, mine):
    mine("seed=0,1 stack.max_size=1 name=x")
    wanted = aebench.records()
    for file in aebench.study.glob("records/*"):
        file.unlink()
    (aebench.folder / "own/helpers.py.new").write_text("def strength():\n    return 1000\n")
    mine("seed=0,1 stack.max_size=1", EDIT="own/helpers.py")
    aebench.assert_same_results(wanted)


@pytest.mark.slow
def test_files_of_one_name_are_told_apart_and_keep_their_names(aebench):
    for seed, site in enumerate(("site1", "site2", "site3")):
        save_rows(aebench.folder / site / "data.csv", seed)
    command = "model=pca data=file data.path="
    aebench(command + "site1/data.csv,site2/data.csv")
    assert "1 done, 0 to train" in aebench(command + "site2/data.csv").err
    aebench(command + "site3/data.csv")
    summary = aebench.table("summary")
    assert summary.data.tolist() == [f"file/data@site{n}" for n in (1, 2, 3)] and summary.variant.isna().all()


@pytest.mark.parametrize(
    ("planned", "stored", "name"),
    [
        ([("a", "1")], [], "d"),
        ([("a", "1"), ("b", "1")], [], "d"),  # a copy
        ([("b", "1")], [("d", "a", "1")], "d"),  # moved
        ([("a", "2")], [("d", "a", "1")], "d"),  # edited
        ([("b", "2")], [("d", "a", "1")], "d@b"),
        ([("a", "1"), ("b", "2")], [("d", "a", "1")], "d"),
        ([("a", "1"), ("b", "2")], [("d", "a", "1"), ("d", "b", "2")], "d@a"),
        ([("a/b", "1"), ("b/a", "2")], [], "d@1"),
    ],
)
def test_a_name_changes_only_to_tell_contents_apart(planned, stored, name):
    sources = [Source("d", (*place.split("/"), "d.csv"), digest) for place, digest in planned]
    earlier = {Source(old, (place, "d.csv"), digest) for old, place, digest in stored}
    assert distinct_name(sources[0], sources, earlier) == name


PACKAGE = {
    "pack/__init__.py": "SCALE = 1",
    "pack/method.py": "import numpy\nfrom . import near\nclass M:\n    def f(self):\n        import late",
    "pack/near.py": "from .deep.far import *\nimport importlib\nimportlib.import_module('named')",
    "pack/deep/far.py": "import loose as other",
    "late.py": "",
    "loose.py": "import pack.near",
    "named.py": "",
    "unused.py": "",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    for name, code in PACKAGE.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


@pytest.mark.parametrize("file", PACKAGE)
def test_every_module_that_is_imported_counts_but_no_comment(package, file):
    before = code_of("pack.method.M")
    (package / file).write_text(f'"""Words."""\n\n{PACKAGE[file]}  # more words\n')
    assert code_of("pack.method.M") == before
    (package / file).write_text(f"{PACKAGE[file]}\nRATE = 2\n")
    assert (code_of("pack.method.M") != before) == (file != "unused.py")
    assert "pack" not in sys.modules


def test_a_raised_version_reaches_the_method_and_what_builds_on_it(package, monkeypatch):
    (package / "child.py").write_text("from aebench.methods.dae import Denoising")
    targets = ["aebench.methods.dae.Denoising", "child.C", "aebench.methods.cae.Contractive", "late.L"]
    before = [code_of(target) for target in targets]
    monkeypatch.setitem(VERSIONS, "dae", 2)
    assert [code_of(t) != old for t, old in zip(targets, before, strict=True)] == [True, True, False, False]
    monkeypatch.setitem(VERSIONS, "base", 2)
    assert code_of("late.L") != before[-1]


def test_a_module_that_cannot_be_read_is_named(package):
    (package / "late.py").write_text("def")
    with pytest.raises(UserError, match=r"late\.py, line 1"):
        code_of("pack.method.M")


def test_each_of_our_methods_has_a_version():
    configs = shipped_configs()
    for name in configs.loader.get_group_options("model"):
        assert configs.compose({"model": name})["model._target_"].split(".")[-2] in VERSIONS, name


@pytest.mark.slow
def test_merged_studies_keep_both_versions_of_a_trial(aebench, mine):
    from aebench import load_study

    mine()
    (aebench.folder / "study").rename(aebench.folder / "old")
    edit_helper(aebench)
    mine()
    assert len(load_study(aebench.folder / "old", aebench.study, summary=True)) == 2
    assert json.loads(next(aebench.study.glob("records/*.json")).read_bytes())["format"] == 3

"""Stored studies open, and their experiments still plan the trials that they hold."""

import gzip
import json
import re
from pathlib import Path

import pandas as pd
import pytest
from release.formats import write_formats

from aebench import load_study

ROOT = Path(__file__).parents[2]
STORED = Path(__file__).with_name("stored")
REFERENCE = ROOT / "multirun_outputs/reference"
SHIPPED_DATA = ["demo", "orbits"]
DOWNLOADED_DATA = [
    *("regions_cpu", "rifai_mnist_cpu", "orbit_images", "series_classification", "series_reconstruction"),
    *("series_reconstruction_short", "group_ae_series", "rifai_mnist_long"),
    *("group_ae_cpu", "group_ae_few_cpu", "group_ae_mnist_cpu"),
    *("ddae_images_cpu", "ddae_rect", "ddae_splice_cpu", "ddae_stronger_cpu", "ddae_tables"),
]
STORED_PART = {"series_reconstruction": ["model=pca,ae,dae,orbit", "model.warps=learned"]}


def raw_records(study):
    lines = gzip.decompress((study / "records.jsonl.gz").read_bytes()).splitlines()
    lines += [file.read_bytes() for file in study.glob("records/*.json")]
    return {record["trial"]: record for record in map(json.loads, lines)}


def assert_nothing_to_train(user, study, **environment):
    part = STORED_PART.get(study.name, [])
    plan = user(f"experiment={study.name}", *part, f"reuse=['{study}']", "dry_run=true", **environment)
    stored = sum(record["parent"] is None for record in raw_records(study).values())
    noun = "trial" if stored == 1 else "trials"
    assert f"{stored:,} {noun}: {stored:,} done, 0 to train" in plan.err, plan.out
    assert not re.search(r"code of|edited", plan.err)


@pytest.mark.parametrize(
    "study",
    [*(REFERENCE / name for name in SHIPPED_DATA + DOWNLOADED_DATA), ROOT / "tests/api/format1/study"],
    ids=lambda study: study.name,
)
def test_a_stored_study_opens_whole_and_gives_its_summary(study):
    trials, records = load_study(study).set_index("trial"), raw_records(study)
    assert sorted(trials.index) == sorted(records)
    for field in ("task", "data", "method", "seed", "status", "val_error", "test_error"):
        assert trials[field].to_dict() == {trial: record[field] for trial, record in records.items()}

    wanted = pd.read_csv(study / "summary.csv", dtype={"variant": object, "setting": object})
    wanted = wanted.fillna({"variant": "", "setting": ""})
    found = load_study(study, summary=True)
    pd.testing.assert_frame_equal(found[wanted.columns], wanted, check_dtype=False, rtol=1e-12)


@pytest.mark.parametrize("name", SHIPPED_DATA)
def test_an_experiment_keeps_its_trial_ids(user, name):
    assert_nothing_to_train(user, REFERENCE / name)


@pytest.mark.real_data
@pytest.mark.parametrize("name", DOWNLOADED_DATA)
def test_an_experiment_on_real_data_keeps_its_trial_ids(user, name, real_data):
    assert_nothing_to_train(user, REFERENCE / name, AEBENCH_DATA=str(real_data))


@pytest.mark.parametrize("name", ["spread", "families"])
def test_every_setting_and_file_format_keeps_its_trial_ids(user, name, tmp_path):
    write_formats(tmp_path)
    assert_nothing_to_train(user, STORED / name)

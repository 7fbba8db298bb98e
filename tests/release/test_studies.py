"""Stored studies open, and their experiments still plan the trials that they hold."""

from pathlib import Path

import pytest
from release.formats import write_formats
from release.studies import assert_nothing_to_train, assert_opens_whole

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


@pytest.mark.slow_after_first_case
@pytest.mark.parametrize(
    "study",
    [*(REFERENCE / name for name in SHIPPED_DATA + DOWNLOADED_DATA), ROOT / "tests/api/format1/study"],
    ids=lambda study: study.name,
)
def test_a_stored_study_opens_whole_and_gives_its_summary(study):
    assert_opens_whole(study)


@pytest.mark.slow_after_first_case
@pytest.mark.parametrize("name", SHIPPED_DATA)
def test_an_experiment_keeps_its_trial_ids(user, name):
    assert_nothing_to_train(user, REFERENCE / name)


@pytest.mark.real_data
@pytest.mark.parametrize("name", DOWNLOADED_DATA)
def test_an_experiment_on_real_data_keeps_its_trial_ids(user, name, real_data):
    assert_nothing_to_train(user, REFERENCE / name, *STORED_PART.get(name, []), AEBENCH_DATA=str(real_data))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["spread", "families"])
def test_every_setting_and_file_format_keeps_its_trial_ids(user, name, tmp_path):
    write_formats(tmp_path)
    assert_nothing_to_train(user, STORED / name)

"""The public API must keep working, so any change to it has to show up here."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import aebench
from aebench.results.records import Study

REFERENCE = Path(__file__).parents[2] / "docs/reference"
PAGE = (REFERENCE / "python-api.md").read_text(encoding="utf-8")
STUDY = Path(__file__).parent / "format1/study"


def test_the_names_are_those_of_the_page():
    names = {"load_study", "load_model", "AutoencoderTransformer", "learn_generators", "UserError"}
    names |= {"CPAAutoencoder", "PerMember", "testing", "geometry", "run", "make_report", "load_split"}
    names |= {"Objective"}
    assert set(aebench.__all__) == set(re.findall(r"^\| `aebench\.(\w+)`", PAGE, re.M)) == names
    assert all(getattr(aebench, name) for name in names) and names <= set(dir(aebench))
    assert aebench.testing.__all__ == ["check_method"]
    assert aebench.geometry.__all__ == ["affine_map", "neighbour", "partition"]
    assert not hasattr(aebench, "load_trial")


@pytest.mark.parametrize(
    ("function", "parameters"),
    [
        (aebench.load_study, "study others summary metric"),
        (aebench.make_report, "study others out focus data methods names metric select"),
        (aebench.load_model, "study trial data method variant seed fold config_dir"),
        (aebench.run, "overrides x y methods networks output_dir config_dir"),
        (aebench.load_split, "study trial data method variant seed fold config_dir"),
        (aebench.learn_generators, "x count neighbours rounds"),
        (aebench.CPAAutoencoder, "net"),
        (
            aebench.AutoencoderTransformer,
            "method latent lam noise max_epochs overrides shape config_dir random_state",
        ),
        (
            aebench.testing.check_method,
            "method settings config_dir reference alternatives idle detached networks shape gpu plain",
        ),
    ],
)
def test_parameters_keep_their_names(function, parameters):
    assert list(inspect.signature(function).parameters) == parameters.split()


def test_the_page_explains_every_field_of_a_record():
    page = (REFERENCE / "formats.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (`.*?) \|", page.partition("## Records")[2].partition("## Weights")[0], re.M)
    record = next(iter(Study(STUDY).records().values()))
    fields = {*record.stored(), *vars(record)} - {"id"}
    assert set(re.findall(r"\w+", " ".join(rows))) == fields


def test_importing_and_loading_a_study_leave_torch_alone():
    script = """
import sys, aebench
assert not {"numpy", "hydra"} & set(sys.modules)
print(len(aebench.load_study(sys.argv[1])), aebench.UserError.__name__, "torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script, STUDY], text=True) == "14 UserError False\n"

"""`make install` with a Python that will not do, and the floors that `make floors` installs."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]

# It claims to be version 3.MINOR. Its venv module breaks off, as Debian's does without python3-venv.
PYTHON = f"""#!{sys.executable}
import os, pathlib, sys
if sys.argv[1] == "-c":
    sys.version_info = (3, int(os.environ["MINOR"]), 0)
    exec(sys.argv[2])
pathlib.Path(sys.argv[3], "bin").mkdir(parents=True)
pathlib.Path(sys.argv[3], "bin/python").touch()
sys.exit("ensurepip is not available")
"""


@pytest.fixture
def checkout(tmp_path):
    (folder := tmp_path / "my projects").mkdir()
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    (folder / "python").write_text(PYTHON)
    (folder / "python").chmod(0o755)
    return folder


def failed_install(folder, minor):
    environment = {"PATH": os.environ["PATH"], "MINOR": str(minor)}
    command = ["make", "install", "PYTHON=./python"]
    run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert run.returncode
    return run.stderr


@pytest.mark.parametrize(("minor", "cause"), [(14, "3.11 to 3.13"), (10, "3.11 to 3.13"), (13, "ensurepip")])
def test_a_python_that_will_not_do_leaves_no_venv(checkout, minor, cause):
    assert cause in failed_install(checkout, minor)
    assert not (checkout / ".venv").exists()


def test_a_venv_of_such_a_python_is_named_and_left_alone(checkout):
    (checkout / ".venv/bin").mkdir(parents=True)
    shutil.copy(checkout / "python", checkout / ".venv/bin")
    message = failed_install(checkout, 14)
    assert ".venv has another. Delete that folder." in message and message.startswith("aebench needs")
    assert (checkout / ".venv/bin/python").exists()


def test_every_dependency_has_a_floor_that_it_admits():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    printed = subprocess.check_output([sys.executable, ROOT / ".ci/floors.py"], text=True)
    floors = dict(line.split("==") for line in printed.split())
    for requirements in (project["dependencies"], *project["optional-dependencies"].values()):
        for requirement in map(Requirement, requirements):
            if requirement.name != "aebench" and not requirement.marker:
                assert floors[requirement.name] in requirement.specifier

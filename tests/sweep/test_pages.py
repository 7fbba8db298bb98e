"""docs/reference/sweeps.md says what the command does."""

import re
import shlex
from pathlib import Path

import pytest

from aebench.sweep.single import shipped_configs

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "reference/sweeps.md").read_text(encoding="utf-8")


@pytest.mark.slow
@pytest.mark.parametrize(("command", "trials"), re.findall(r"^aebench (.*?) +# (\d+ trials?)$", PAGE, re.M))
def test_a_command_plans_the_trials_stated(aebench, command, trials):
    experiment = aebench.folder / "mine" / "experiment" / "narrow.yaml"
    experiment.parent.mkdir(parents=True)
    experiment.write_text(re.search(r"```yaml\n(.*?)```", PAGE, re.S)[1])
    assert f"\n{trials}: 0 done" in aebench([*shlex.split(command), "dry_run=true"], tiny=False).err


def test_every_key_has_a_comment_in_its_file():
    groups = [
        {"net": "conv"},
        *({"task": task} for task in shipped_configs().loader.get_group_options("task")),
    ]
    keys = {
        key for choice in groups for key in shipped_configs().compose(choice) if not key.startswith("model.")
    }
    files = "\n".join(file.read_text(encoding="utf-8") for file in (ROOT / "conf").rglob("*.yaml"))
    commented = {*re.findall(r"^ *(\w+): .*# ", files, re.M), "task"}
    assert {key for key in keys if key.rpartition(".")[2] not in commented} == set()

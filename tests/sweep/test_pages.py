"""docs/sweeps.md says what the command does."""

import re
import shlex
from pathlib import Path

import pytest

from aebench.sweep.single import shipped_configs

PAGE = (Path(__file__).parents[2] / "docs" / "sweeps.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(("command", "trials"), re.findall(r"^aebench (.*?) +# (\d+ trials?)$", PAGE, re.M))
def test_a_command_plans_the_trials_stated(aebench, command, trials):
    experiment = aebench.folder / "mine" / "experiment" / "narrow.yaml"
    experiment.parent.mkdir(parents=True)
    experiment.write_text(re.search(r"```yaml\n(.*?)```", PAGE, re.S)[1])
    assert f"\n{trials}: 0 done" in aebench([*shlex.split(command), "dry_run=true"], tiny=False).err


def test_every_key_is_described():
    configs = [shipped_configs().compose(groups) for groups in ({"net": "conv"}, {"task": "classification"})]
    keys = {key for config in configs for key in config if not key.startswith(("model.", "data."))}
    assert {key for key in keys if f"`{key}`" not in PAGE} == set()

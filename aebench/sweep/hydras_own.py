"""Hydra's own settings, such as the launcher, whether they are typed or stand in an experiment."""

import re
from collections.abc import Sequence
from typing import Any

from omegaconf import DictConfig, OmegaConf

from aebench.errors import UserError
from aebench.spec.flat import Flat, flatten
from aebench.sweep.overrides import Expander, group_overrides

HYDRAS_OWN = re.compile(r"[+~]*hydra[./]")
OF_A_TRIAL = ("model", "data", "net", "task")
STUDY_FOLDER = "The study's folder is set by output_dir."
# Settings that work in other Hydra apps, and what to use in their place.
IDLE = {
    "hydra.run.dir": f"has no effect. {STUDY_FOLDER}",
    "hydra.sweep.dir": f"moves only a launcher's logs. {STUDY_FOLDER}",
    "hydra.sweep.subdir": f"moves only a launcher's logs. {STUDY_FOLDER}",
    "hydra.job.chdir": "has no effect. Trials run in the working folder.",
    "hydra.searchpath": "has no effect. Name your folder with --config-dir.",
}


def for_hydra(expander: Expander, overrides: Sequence[str]) -> tuple[list[str], list[str]]:
    """The overrides that Hydra needs to make its launcher, and a notice for each setting that is idle."""
    own = [expander.as_typed(override) for override in overrides if HYDRAS_OWN.match(override)]
    typed = {override.key_or_group: override.value() for override in expander.read(own)}
    axes = expander.parse([override for override in overrides if not HYDRAS_OWN.match(override)])
    files = {
        key: axis.values[0]
        for key, axis in axes.items()
        if axis.group and key not in OF_A_TRIAL and len(axis.values) == 1
    }
    changed, passed = set(typed), []
    if files:
        usual, config = expander.load({}), expander.load(files)
        before, after = _settings(usual), _settings(config)
        changed |= {key for key in after if key not in before or after[key] != before[key]}
        launcher = config.hydra.runtime.choices["hydra/launcher"]
        if typed.get("hydra/launcher", launcher) == launcher:  # or the command line's replaces it whole
            # It is named too, because a launcher composes each job from Hydra's own overrides alone.
            passed = [*group_overrides(files), f"hydra/launcher={launcher}"]

    if typed.get("hydra/sweeper", "stacks") != "stacks" or any(
        k.startswith("hydra.sweeper") for k in changed
    ):
        raise UserError(
            "Hydra's sweeper cannot be replaced or set, since it is what trains the trials in stacks. "
            "Sweep with commas, search=quick or an experiment's blocks."
        )
    return [*passed, *own], [f"{key} {advice}" for key, advice in IDLE.items() if key in changed]


def _settings(config: DictConfig) -> Flat:
    tree: Any = OmegaConf.to_container(config.hydra)
    return flatten(tree, "hydra.")

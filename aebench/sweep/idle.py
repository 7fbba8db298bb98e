"""Keys that an experiment sets where they have no effect."""

from aebench.spec.config import Config
from aebench.spec.flat import under
from aebench.spec.run import Run
from aebench.sweep.overrides import Axis, Expander
from aebench.sweep.resolution import RUN_KEYS


def idle_keys(expander: Expander, typed: dict[str, Axis], run: Run) -> list[str]:
    """A notice for each. Obeying them now would move studies that were begun without them."""
    in_blocks = {key for block in expander.blocks({}, run.blocks) for key in block}
    notices = [
        f"{key} has no effect in a block: it has one value for the whole command. Set it outside the blocks."
        for key in sorted(in_blocks)
        if under(key, RUN_KEYS) and key not in Config.names()
    ]
    experiment = typed["experiment"].values[0] if "experiment" in typed else None
    named_in_file = "name" not in typed and run.name not in (None, "default", experiment)
    if named_in_file and run.output_dir.parts == ("multirun_outputs", experiment):
        notices.append("name has no effect in an experiment's file. Type it, or set output_dir there.")
    return notices

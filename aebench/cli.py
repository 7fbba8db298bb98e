"""The `aebench` command."""

import multiprocessing
import re
import signal
import sys
from pathlib import Path

import hydra
from hydra._internal.utils import get_args_parser
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from omegaconf import DictConfig

from aebench.sweep.sweeper import StackSweeper
from hydra_plugins import aebench_sweeper

HYDRAS_OWN = re.compile(r"[+~]*hydra[./]")


def run_stack(config: DictConfig) -> None:
    """What a launcher's job does."""
    from aebench.sweep.worker import run_job

    # Hydra's local launchers would put every job on the first GPU. Their workers are numbered.
    worker = re.search(r"\d+$", multiprocessing.current_process().name)
    run_job(Path(config.job), slot=int(worker[0]) if worker else HydraConfig.get().job.num)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # until the sweep starts, Ctrl-C needs no traceback
    Plugins.instance().register(aebench_sweeper.StackSweeper)  # editable installs are not scanned
    parser = get_args_parser()
    arguments = sys.argv[1:]
    given = parser.parse_intermixed_args(arguments)
    flags = [argument for argument in arguments if argument not in given.overrides]
    overrides = given.overrides
    if not (given.help or given.hydra_help or given.cfg or given.info or given.shell_completion):
        # With or without -m, every run goes through the sweeper. These are set on the base class,
        # since Hydra's scan makes the plugin's own class anew.
        StackSweeper.command = arguments
        StackSweeper.overrides = [override for override in overrides if not HYDRAS_OWN.match(override)]
        overrides = [override for override in overrides if HYDRAS_OWN.match(override)]
        flags = [*(flag for flag in flags if flag not in ("--run", "-r")), "--multirun"]
    sys.argv = ["aebench", *overrides, *flags]
    hydra.main("pkg://aebench.conf", "config", version_base="1.3")(run_stack)()

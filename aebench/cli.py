"""The `aebench` command."""

import multiprocessing
import os
import re
import signal
import sys
import textwrap
from argparse import Namespace
from pathlib import Path

import hydra
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_automatic_config_search_path, get_args_parser
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from aebench.errors import UserError
from aebench.process import claim_process
from aebench.runner.sweeper import StackSweeper
from aebench.sweep.experiments import listing
from aebench.sweep.hydras_own import HYDRAS_OWN, for_hydra
from aebench.sweep.overrides import Expander
from hydra_plugins import aebench_sweeper

CONFIGS = "pkg://aebench.conf"


def run_stack(config: DictConfig) -> None:
    """What a launcher's job does."""
    from aebench.runner.worker import DeviceLost, run_job

    claim_process()
    # Hydra's local launchers would put every job on the first GPU. Their workers are numbered.
    worker = re.search(r"\d+$", multiprocessing.current_process().name)
    try:
        run_job(Path(config.job), slot=int(worker[0]) if worker else HydraConfig.get().job.num)
    except DeviceLost:  # or the launcher would give this process its next job
        os._exit(1)


def main() -> None:
    claim_process()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # until the sweep starts, Ctrl-C needs no traceback
    Plugins.instance().register(aebench_sweeper.StackSweeper)  # editable installs are not scanned
    app = hydra.main(CONFIGS, "config", version_base="1.3")(run_stack)
    debugging = os.environ.get("HYDRA_FULL_ERROR") == "1"
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that Hydra's errors reach us, unprinted
    try:
        sys.argv = ["aebench", *_hydras_arguments(sys.argv[1:])]
        app()
    except (UserError, HydraException, OmegaConfBaseException, YAMLError) as error:
        if debugging:
            raise
        cause = error.__cause__ if isinstance(error.__cause__, OmegaConfBaseException) else ""
        print(f"aebench: {error}\n{cause}".strip(), file=sys.stderr)
        sys.exit(2 if isinstance(error, UserError) else 1)


def _hydras_arguments(arguments: list[str]) -> list[str]:
    """What Hydra is to see of the command line. With or without -m, every run goes through the sweeper."""
    given = get_args_parser().parse_intermixed_args(arguments)
    if given.shell_completion:
        return [*given.overrides, "--shell-completion", *_places(given)]
    if given.help or given.hydra_help:
        _prepare_help(_expander(given))
        return ["--help" if given.help else "--hydra-help", *_places(given)]
    if given.experimental_rerun:
        raise UserError("--experimental-rerun is not needed: run the same command again to continue it.")
    if (given.resolve and not given.cfg) or (given.cfg and given.info):
        raise UserError("--resolve goes with --cfg, and --cfg does not go with --info.")

    expander = _expander(given)
    if given.cfg or given.info:
        return [*_one_config(expander, given.overrides), *_shown(given), *_places(given)]
    overrides, notices = for_hydra(expander, given.overrides)
    for notice in notices:
        print(notice, file=sys.stderr)
    # These are set on the base class, since Hydra's scan makes the plugin's own class anew.
    StackSweeper.command = arguments
    StackSweeper.overrides = [override for override in given.overrides if not HYDRAS_OWN.match(override)]
    return [*overrides, "--multirun", *_places(given)]


def _prepare_help(expander: Expander) -> None:
    """The help's template lists the user's own configs beside ours."""

    def options(group: str) -> str:
        return textwrap.fill(
            ", ".join(expander.loader.get_group_options(group)), 100, subsequent_indent=" " * 10
        )

    OmegaConf.register_new_resolver("options", options, replace=True)
    OmegaConf.register_new_resolver(
        "experiments", lambda: listing(expander.loader.get_group_options("experiment")), replace=True
    )


def _one_config(expander: Expander, typed: list[str]) -> list[str]:
    overrides = [expander.as_typed(override) for override in typed]
    for override in expander.read(overrides):
        if override.is_sweep_override():
            raise UserError(
                f"Only one config can be shown, and {override.key_or_group} is swept. "
                "Give it one value, or see the whole sweep with dry_run=true."
            )
    return overrides


def _shown(given: Namespace) -> list[str]:
    return _flags(cfg=given.cfg, info=given.info, package=given.package) + ["--resolve"] * given.resolve


def _places(given: Namespace) -> list[str]:
    folder = given.config_dir and os.path.expanduser(given.config_dir)
    return _flags(config_dir=folder, config_path=given.config_path, config_name=given.config_name)


def _flags(**values: str | None) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items() if value]


def _expander(given: Namespace) -> Expander:
    """It finds the configs that Hydra will find."""
    search = create_automatic_config_search_path(__file__, None, given.config_path or CONFIGS)
    if given.config_dir:
        folder = Path(given.config_dir).expanduser().absolute()
        if not folder.is_dir():
            raise UserError(f"--config-dir must be a folder, and {folder} is none.")
        search.prepend("command-line", f"file://{folder}", SearchPathQuery(provider="schema"))
    return Expander(ConfigLoaderImpl(search), given.config_name or "config")

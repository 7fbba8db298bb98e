"""The Hydra sweeper. Importing it is cheap, since Hydra imports every plugin even for --help."""

import errno
import shlex
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import ClassVar, NoReturn

from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

from aebench.errors import UserError
from aebench.process import on_path
from aebench.runner.signals import Stopped, stopping_on_signals


class StackSweeper(Sweeper):
    """Turns overrides into trials, and hands the launcher one job for each stack of them."""

    config: DictConfig
    # Hydra would apply these to the default config, which lacks the keys of other methods.
    # So the entry point keeps them from it, and leaves them here.
    overrides: ClassVar[Sequence[str]] = ()
    command: ClassVar[Sequence[str]] = ()

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.context, self.task_function, self.config = hydra_context, task_function, config

    def sweep(self, arguments: list[str]) -> None:
        try:
            with stopping_on_signals(), ExitStack() as self.scopes:
                status = self._sweep([*self.overrides, *arguments])
        except UserError as error:
            _quit(f"aebench: {error}", 2)
        except Stopped as stop:
            _quit("Stopped. Finished trials are kept; run the same command to continue.", 128 + stop.args[0])
        except OSError as error:
            remedy = "Free some space" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Mend that"
            _quit(f"aebench: {error}. Finished trials are kept. {remedy}, and run the same command again.", 1)
        if status:
            sys.exit(status)

    def _sweep(self, overrides: list[str]) -> int:
        from aebench.runner.command import Sweep
        from aebench.runner.launches import HydraLauncher
        from aebench.sweep.overrides import Expander
        from aebench.sweep.own_code import code_paths
        from aebench.sweep.resolution import run_options

        loader = self.context.config_loader
        folders = [Path(source.path) for source in loader.get_sources() if source.scheme() == "file"]
        places = code_paths(folders)
        self.scopes.enter_context(on_path(places))

        expander = Expander(loader, self.config.hydra.job.config_name)
        typed = expander.parse(overrides)
        run = run_options(expander, typed)
        basic = self.config.hydra.launcher._target_.endswith(".BasicLauncher")
        launcher = HydraLauncher(self.context, self.task_function, self.config, run.output_dir.absolute())
        sweep = Sweep(run, places, None if basic else launcher)
        return sweep.execute(expander, typed, shlex.join(["aebench", *self.command]))


def _quit(message: str, status: int) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)

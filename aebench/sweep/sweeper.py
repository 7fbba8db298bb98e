"""The Hydra sweeper. Importing it is cheap, since Hydra imports every plugin even for --help."""

import errno
import shlex
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, NoReturn

from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, read_write

from aebench.errors import UserError


class Stopped(BaseException):
    """Ctrl-C or SIGTERM. Unlike KeyboardInterrupt, Lightning lets it through."""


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
        previous = {number: signal.signal(number, _stop) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            status = self._sweep([*self.overrides, *arguments])
        except UserError as error:
            _quit(f"aebench: {error}", 2)
        except Stopped as stop:
            _quit("Stopped. Finished trials are kept; run the same command to continue.", 128 + stop.args[0])
        except OSError as error:
            remedy = "Free some space" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Mend that"
            _quit(f"aebench: {error}. Finished trials are kept. {remedy}, and run the same command again.", 1)
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)
        if status:
            sys.exit(status)

    def _sweep(self, overrides: list[str]) -> int:
        from aebench.sweep.command import Sweep, run_options
        from aebench.sweep.overrides import Expander
        from aebench.sweep.own_code import code_paths

        loader = self.context.config_loader
        folders = [Path(source.path) for source in loader.get_sources() if source.scheme() == "file"]
        places = code_paths(folders)
        sys.path.extend(places)

        expander = Expander(loader, self.config.hydra.job.config_name)
        typed = expander.parse(overrides)
        run = run_options(expander, typed)
        self.output_dir = run["output_dir"].absolute()
        basic = self.config.hydra.launcher._target_.endswith(".BasicLauncher")
        sweep = Sweep(run, places, None if basic else self._launch)
        return sweep.execute(expander, typed, shlex.join(["aebench", *self.command]))

    def _launch(self, files: list[Path]) -> None:
        with read_write(self.config):
            self.config.output_dir = str(self.output_dir)
        launcher = Plugins.instance().instantiate_launcher(self.context, self.task_function, self.config)
        jobs = [(f"+job={_quoted(file)}", f"output_dir={_quoted(self.output_dir)}") for file in files]
        for result in launcher.launch(jobs, initial_job_idx=0):
            _ = result.return_value  # raises what the job raised


def _quoted(path: Path) -> str:
    return QuotedString(str(path).replace("${", r"\${"), Quote.single).with_quotes()


def _stop(number: int, _: Any) -> NoReturn:
    raise Stopped(number)


def _quit(message: str, status: int) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)

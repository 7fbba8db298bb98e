"""The Hydra sweeper. Importing it is cheap, since Hydra imports every plugin even for --help."""

import errno
import shlex
import signal
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, ClassVar, NoReturn

from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from hydra.plugins.launcher import Launcher
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, read_write

from aebench.errors import UserError
from aebench.process import on_path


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
        try:
            with _stopping_on_signals(), ExitStack() as self.scopes:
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
        self.output_dir = run.output_dir.absolute()
        basic = self.config.hydra.launcher._target_.endswith(".BasicLauncher")
        sweep = Sweep(run, places, None if basic else self._launch)
        return sweep.execute(expander, typed, shlex.join(["aebench", *self.command]))

    def _launch(self, files: list[Path]) -> list[Exception | None]:
        with read_write(self.config):
            self.config.output_dir = str(self.output_dir)
        launcher = Plugins.instance().instantiate_launcher(self.context, self.task_function, self.config)
        jobs = [(f"+job={_quoted(file)}", f"output_dir={_quoted(self.output_dir)}") for file in files]
        return _launch_and_wait(launcher, jobs)


def _launch_and_wait(launcher: Launcher, overrides: Sequence[Sequence[str]]) -> list[Exception | None]:
    """What went wrong with each job, once all have ended."""
    try:
        return [_fault_in(result) for result in launcher.launch(overrides, initial_job_idx=0)]
    except Exception as error:
        # The rest of a submitit array runs on, and Hydra's `launch` has the only handles on its jobs.
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if frame.f_code.co_qualname == "BaseSubmititLauncher.launch" and "jobs" in frame.f_locals:
                return [_wait_for(job) for job in frame.f_locals["jobs"]]
        raise


def _fault_in(result: JobReturn) -> Exception | None:
    return None if result.status == JobStatus.COMPLETED else result._return_value


def _wait_for(job: Any) -> Exception | None:
    job.wait()
    if job.paths.result_pickle.exists() and job.exception() is None:
        return _fault_in(job.results()[0])
    return RuntimeError(f"job {job.job_id} ended as {job.state}. Its log is {job.paths.stderr}")


def _quoted(path: Path) -> str:
    return QuotedString(str(path).replace("${", r"\${"), Quote.single).with_quotes()


@contextmanager
def _stopping_on_signals() -> Iterator[None]:
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():  # no other may set a handler
            for number in (signal.SIGINT, signal.SIGTERM):
                restore.callback(signal.signal, number, signal.signal(number, _stop))
        yield


def _stop(number: int, _: Any) -> NoReturn:
    raise Stopped(number)


def _quit(message: str, status: int) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)

"""The real commands and users' scripts, in forks of one process that has already imported torch."""

import atexit
import importlib
import json
import multiprocessing
import os
import pkgutil
import runpy
import signal
import sys
import threading
import time
import tomllib
from contextlib import suppress
from itertools import count
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

POSIX = sys.platform != "win32"
CONTEXT = multiprocessing.get_context("forkserver" if POSIX else "spawn")
CONTEXT.set_forkserver_preload(["sweep.preload"])
OWN = Path(__file__).with_name("own")  # a user's --config-dir
ROUNDING = 1e-5  # of float32, after a few epochs
SCRIPTS = tomllib.loads((OWN.parents[2] / "pyproject.toml").read_text("utf-8"))["project"]["scripts"]
PATIENCE = 180  # seconds, only so that a hang ends

TINY = {
    "data": "orbit",
    "net.encoder": "[8]",
    "net.latent": "2",
    "trainer.max_epochs": "3",
    "trainer.accelerator": "cpu",
    "stack.workers": "1",
    "wandb.mode": "disabled",
    "output_dir": "study",
}


def _main(arguments, folder, environment, mock, streams):
    if POSIX:
        os.setsid()  # so that a test can signal the command and its workers, as a terminal does
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for number, file in enumerate(streams, 1):
        os.dup2(os.open(file, os.O_WRONLY), number)
    if mock:
        getattr(importlib.import_module("sweep.mocks"), mock)()
        paths = [OWN.with_name("startup"), OWN.parents[1], *filter(None, [os.environ.get("PYTHONPATH")])]
        os.environ.update(MOCK=mock, PYTHONPATH=os.pathsep.join(map(str, paths)))
    named = bool(arguments) and arguments[0] in SCRIPTS
    sys.argv = list(arguments) if named else ["aebench", *arguments]
    try:
        if arguments and arguments[0].endswith(".py"):  # a user's script
            runpy.run_path(arguments[0], run_name="__main__")
        else:
            sys.exit(pkgutil.resolve_name(SCRIPTS[sys.argv[0]])())
    finally:  # as Python does at its end, and multiprocessing does not
        threading._shutdown()
        atexit._run_exitfuncs()


def _assert_close(found, expected, tolerance):
    np.testing.assert_allclose(np.array(found, float), np.array(expected, float), rtol=tolerance)


class Run:
    """One command. Its status and output are there after `wait`."""

    def __init__(self, arguments, folder, environment, mock, number):
        self.streams = [folder / f"{number}.{name}" for name in ("out", "err")]
        for file in self.streams:
            file.touch()
        self.process = CONTEXT.Process(
            target=_main, args=(arguments, folder, environment, mock, self.streams)
        )
        with patch.dict(os.environ, PYTHONPATH=str(OWN.parents[1])):  # for the server to find its preload
            self.process.start()

    def until(self, condition):
        """Wait until the condition holds, while the command runs."""
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert self.process.is_alive() or condition(), self.wait().err
            assert time.monotonic() < deadline
            time.sleep(0.002)
        return self

    def signal(self, number, group=False):
        with suppress(ProcessLookupError):
            (os.killpg if group and POSIX else os.kill)(self.process.pid, number)
        return self

    def wait(self):
        self.process.join(PATIENCE)
        self.status = self.process.exitcode
        self.out, self.err = (file.read_text("utf-8", "replace") for file in self.streams)
        assert self.status is not None, self.err
        return self


class Shell:
    """A working folder to type commands in.

    A command is the arguments of `aebench`, a script's name, or any of our programs with its arguments.
    With `tiny`, the overrides that are not given come from TINY.
    """

    def __init__(self, folder):
        self.folder, self.study = folder, folder / "study"
        self.runs, self.numbers = [], count()

    def start(self, command, *, tiny=True, mock=None, **environment):
        arguments = command.split() if isinstance(command, str) else list(command)
        if tiny:
            given = {argument.partition("=")[0] for argument in arguments}
            defaults = [f"{key}={value}" for key, value in TINY.items() if key not in given]
            arguments = [*arguments, *defaults, "--config-dir", str(OWN)]
        self.runs.append(Run(arguments, self.folder, os.environ | environment, mock, next(self.numbers)))
        return self.runs[-1]

    def __call__(self, command, status=0, **options):
        run = self.start(command, **options).wait()
        assert run.status == status, run.err
        assert "Traceback" not in run.err, run.err
        return run

    def close(self):
        for run in self.runs:
            if run.process.is_alive():
                run.signal(signal.SIGKILL if POSIX else signal.SIGTERM, group=True).process.join()

    def table(self, name="results", study="study"):
        return pd.read_csv(self.folder / study / f"{name}.csv", dtype={"trial": str, "parent": str})

    def files(self, kind="records"):
        """By trial, what changes when its file is written again."""
        files = self.study.glob(f"{kind}/[!.]*")
        return {file.stem: (file.stat().st_ino, file.stat().st_mtime_ns) for file in files}

    def records(self, study="study"):
        return {f.stem: json.loads(f.read_bytes()) for f in (self.folder / study).glob("records/*.json")}

    def assert_same_results(self, expected, study="study", tolerance=1e-9):
        """Curves included. Only stacks of other sizes may round differently, and need `ROUNDING`."""
        found = self.records(study)
        assert found.keys() == expected.keys()
        for trial, record in found.items():
            for key in ("status", "best_epoch", "epochs"):
                assert record[key] == expected[trial][key], key
            for key in ("val_error", "test_error"):
                _assert_close(record[key], expected[trial][key], tolerance)
            for name, curve in expected[trial]["curves"].items():
                _assert_close(record["curves"][name], curve, 2e-5)  # stored with six digits
        assert sorted(self.table(study=study).trial) == sorted(expected)

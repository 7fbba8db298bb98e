"""Machines that the tests do not have. Each is put in place inside the command's own process."""

import errno
import os
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch


def full_disk():
    """After ROOM whole writes into the study's folder FULL, each further one breaks off half-way."""
    real = Path.open

    def open_(path, mode="r", *rest, **options):
        file = real(path, mode, *rest, **options)
        if "w" in mode and os.environ["FULL"] in path.parts:
            with open("writes", "a") as tally:
                tally.write(".")
            if os.path.getsize("writes") > int(os.environ["ROOM"]):
                with file:
                    file.write(b"{" if "b" in mode else "{")
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return file

    Path.open = open_


def little_memory():
    patch("aebench.runner.dispatch.free_memory", return_value=int(os.environ["FREE"])).start()


def forked_replacements():
    """A worker that replaces a killed one is spawned, which costs seconds of imports."""
    from aebench.runner.pool import Pool

    start = Pool._start
    Pool._start = lambda pool, slots, method: start(pool, slots, "fork")


def fragile_launcher():
    """It gives up at the method `moody`, the first FAILURES times."""
    from aebench.runner.sweeper import StackSweeper
    from aebench.runner.worker import run_job

    def launch(_, files):
        for file in files:
            with open("failures", "a") as tally:
                if '"moody"' in file.read_text() and tally.tell() < int(os.environ["FAILURES"]):
                    tally.write(".")
                    raise RuntimeError("a job died")
            run_job(file)

    StackSweeper._launch = launch


def three_gpus():
    """Each stack logs the device that it was given, and then trains on the CPU."""
    import torch

    from aebench.runner.pool import Pool
    from aebench.sweep import dispatch, worker
    from aebench.training.machine import gpus
    from aebench.training.stack import train_stack

    def seen(accelerator, devices):
        with patch("torch.cuda.device_count", return_value=3):
            return gpus(accelerator, devices)

    def train(trials, place):
        with open("devices", "a") as log:
            print(os.getpid(), place.device, len(trials), file=log)
        return train_stack(trials, replace(place, device=torch.device("cpu")))

    def forked(workers, threads, fork):
        assert not fork, "CUDA cannot be forked"
        return Pool(workers, threads, True)  # but only a fork has these mocks

    dispatch.gpus = worker.gpus = seen
    worker.train_stack, dispatch.Pool = train, forked
    dispatch.free_memory = lambda cuda: int(os.environ.get("FREE", 1 << 30)) if cuda else 1 << 40

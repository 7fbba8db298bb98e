"""Machines that the tests do not have. Each stands in for the system, and never for code of ours."""

import builtins
import errno
import io
import json
import os
from pathlib import Path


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


def container():
    """A host of 64 cores, whose control groups are the files under the folder ROOT."""

    def moved(function):
        def call(path, *rest, **options):
            if str(path).startswith(("/sys/fs/cgroup", "/proc/self/cgroup")):
                path = os.environ["ROOT"] + str(path)
            return function(path, *rest, **options)

        return call

    builtins.open = io.open = moved(io.open)
    os.stat = moved(os.stat)
    os.cpu_count = lambda: 64
    os.sched_getaffinity = lambda process: set(range(64))


def gpus():
    """The CARDS of `cuda.Cards`, in a host with AVX-512 and no AMX."""
    import torch
    from sweep.cuda import Cards

    torch.backends.cpu.get_cpu_capability = lambda: "AVX512"
    torch.cpu.get_capabilities = lambda: {"amx_tile": False}
    Cards(json.loads(os.environ["CARDS"]), "OLD_DRIVER" in os.environ, "EXCLUSIVE" in os.environ).install()


def quick_file_system():
    """submitit waits 15 seconds for the result of a dead job, in case it is only late."""
    import submitit

    submitit.Job._results_timeout_s = 0


def windows_files():
    """A file cannot be replaced while it is being read. Progress always is, and others at first."""
    real, tried = os.replace, set()

    def replace(source, target):
        if str(target).endswith(".progress") or source not in tried:
            tried.add(source)
            raise PermissionError(errno.EACCES, "Access is denied")
        real(source, target)

    os.replace = replace

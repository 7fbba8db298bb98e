"""One progress bar for a whole sweep, wherever its jobs run."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from tqdm import tqdm

from aebench.sweep.job import progress_file
from aebench.sweep.stacking import Stack

POLL_SECONDS = 0.3
FORMAT = "{percentage:3.0f}%|{bar}| {desc} [{elapsed} elapsed, {remaining} left]"


@contextmanager
def watching(jobs: dict[Path, Stack], on_finish: Callable[[Stack, int, int], None]) -> Iterator[None]:
    """While the block runs, follow the jobs' progress files and call `on_finish(stack, done, total)`."""
    total = sum(len(stack.trials) for stack in jobs.values())
    waiting = {progress_file(file).name: stack for file, stack in jobs.items()}
    folder = next(iter(jobs)).parent
    ended = threading.Event()
    bar = tqdm(
        total=int(sum(stack.cost for stack in jobs.values())),
        desc=f"0/{total} trials",
        bar_format=FORMAT,
        smoothing=0,
        miniters=0,
        mininterval=POLL_SECONDS if sys.stderr.isatty() else 30,  # a log file gets few lines
        maxinterval=60,
    )

    def follow() -> None:
        done, spent, last = 0, 0.0, False
        while not last:
            last = ended.wait(POLL_SECONDS)
            underway = 0.0
            for name in waiting.keys() & os.listdir(folder):
                share, stack = float((folder / name).read_text()), waiting[name]
                if share < 1:
                    underway += share * stack.cost
                    continue
                done, spent = done + len(stack.trials), spent + stack.cost
                del waiting[name]
                on_finish(stack, done, total)
            bar.set_description_str(f"{done}/{total} trials", refresh=False)
            bar.update(min(int(spent + underway) if waiting else bar.total, bar.total) - bar.n)

    with bar, ThreadPoolExecutor(1) as thread:
        following = thread.submit(follow)
        try:
            yield
        finally:
            ended.set()
        following.result()

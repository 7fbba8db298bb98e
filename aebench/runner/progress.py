"""One progress bar for a whole sweep."""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from tqdm import tqdm

from aebench.runner.job import read_progress
from aebench.runner.stacking import Stack

POLL_SECONDS = 0.3
FORMAT = "{percentage:3.0f}%|{bar}| {desc} [{elapsed} elapsed, {remaining} left]"


@contextmanager
def polling(poll: Callable[[], None]) -> Iterator[None]:
    """While the block runs, another thread calls `poll` again and again, and once more at the end."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(POLL_SECONDS):
            poll()
        poll()

    with ThreadPoolExecutor(1) as thread:
        repeating = thread.submit(repeat)
        try:
            yield
        finally:
            ended.set()
        repeating.result()


@contextmanager
def progress_bar(jobs: dict[Path, Stack], resumed: dict[Path, float], finished: int) -> Iterator[None]:
    """`finished` trials and the `resumed` shares were done before, and do not count towards the speed."""
    total = finished + sum(len(stack.trials) for stack in jobs.values())
    shares = dict.fromkeys(jobs, 0.0)

    def spent() -> int:
        return int(sum(max(shares[file], resumed[file]) * stack.cost for file, stack in jobs.items()))

    bar = tqdm(
        total=int(sum(stack.cost for stack in jobs.values())),
        initial=spent(),
        desc=f"{finished}/{total} trials",
        bar_format=FORMAT,
        smoothing=0,
        miniters=0,
        mininterval=POLL_SECONDS if sys.stderr.isatty() else 30,  # a log file gets few lines
        maxinterval=60,
    )

    def draw() -> None:
        shares.update(read_progress([file for file, share in shares.items() if share < 1]))
        done = finished + sum(len(stack.trials) for file, stack in jobs.items() if shares[file] == 1)
        bar.set_description_str(f"{done}/{total} trials", refresh=False)
        bar.update(spent() - bar.n)

    with bar, polling(draw):
        yield

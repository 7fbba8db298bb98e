"""One progress bar for a whole sweep. Jobs report to it through files, so they may run anywhere."""

import os
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from tqdm import tqdm

from aebench.runner.job import progress_file
from aebench.runner.stacking import Stack

POLL_SECONDS = 0.3
FORMAT = "{percentage:3.0f}%|{bar}| {desc} [{elapsed} elapsed, {remaining} left]"


def report_progress(file: Path, share: float) -> None:
    with suppress(FileNotFoundError):  # a job on a cluster outlives a sweep that is stopped
        draft = file.with_suffix(f".{uuid4().hex}")
        draft.write_text(str(share))
        draft.replace(progress_file(file))


def read_progress(files: Collection[Path]) -> dict[Path, float]:
    """The share that is done of each job that has begun."""
    present = {name for folder in {file.parent for file in files} for name in os.listdir(folder)}
    shares = {}
    for file in files:
        if progress_file(file).name in present:
            with suppress(FileNotFoundError):  # the job is being launched again
                shares[file] = float(progress_file(file).read_text())
    return shares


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

"""Jobs under one of Hydra's launchers. Each gives up at the first job that dies, and the others must not."""

from collections import Counter, deque
from collections.abc import Callable
from pathlib import Path

from aebench.runner.job import progress_file
from aebench.runner.progress import read_progress

ATTEMPTS = 2  # for each stack

# Runs job files to their end, and gives the fault of each. It raises if it cannot tell which was at fault.
Launch = Callable[[list[Path]], list[Exception | None]]


def launch_with_retries(launch: Launch, files: list[Path], give_up: Callable[[Path, str], None]) -> None:
    """Launch again each job that dies, and call `give_up(file, reason)` once it has had its attempts."""
    deaths: Counter[Path] = Counter()
    batches = deque([files])
    while batches:
        batch, suspects = batches.popleft(), []
        try:
            faults = dict(zip(batch, launch(batch), strict=True))
        except Exception as error:
            shares = read_progress(batch)
            # joblib ends all its workers when one dies. Each job that was running is then tried alone.
            suspects = [file for file, share in shares.items() if share < 1]
            faults = dict.fromkeys(suspects if shares else batch, error)
        if disk_fault := next((fault for fault in faults.values() if isinstance(fault, OSError)), None):
            raise disk_fault
        shares, again = read_progress(batch), []
        for file in batch:
            if shares.get(file) == 1 or (file in faults and faults[file] is None):
                continue
            progress_file(file).unlink(missing_ok=True)
            deaths[file] += file in faults
            if deaths[file] < ATTEMPTS:
                again.append(file)
            else:
                give_up(file, f"Its job failed twice: {type(faults[file]).__name__}: {faults[file]}")
        together = [file for file in again if file not in suspects]
        batches += [together] if together else []
        batches += [[file] for file in again if file in suspects]

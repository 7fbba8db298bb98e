"""A whole command, from start-up to its table, in this checkout and in an earlier one."""

import os
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from aebench.errors import UserError

ROOT = Path(__file__).parents[1]
SWEEP = "model=dae,cae,ddae_com,orbit search=quick seed=0,1,2 data.name=GunPoint,Trace,SyntheticControl"
TARGET = 2.5


def compare(against: str) -> tuple[float, float, float]:
    """The seconds there and here, and the largest relative difference between the two tables' errors."""
    with TemporaryDirectory() as scratch:
        earlier = Path(against).resolve() if Path(against).is_dir() else _export(against, Path(scratch))
        (before, old), (now, new) = _run(earlier), _run(ROOT)
    return before, now, float((new / old - 1).abs().max(skipna=False))


def _export(revision: str, folder: Path) -> Path:
    archive = subprocess.run(["git", "-C", ROOT, "archive", revision], capture_output=True)
    if archive.returncode:
        raise UserError(f"--against {revision} is neither a folder nor a revision of this repository.")
    subprocess.run(["tar", "-xC", folder], input=archive.stdout, check=True)
    return folder


def _run(checkout: Path) -> tuple[float, pd.Series]:
    def sweep(*overrides: str) -> None:
        fixed = ["stack.workers=1", "trainer.accelerator=cpu", "wandb.mode=disabled"]
        command = [sys.executable, "-m", "aebench", *SWEEP.split(), *fixed, *overrides]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise UserError(f"The sweep failed in {checkout}:\n{done.stderr}")

    with TemporaryDirectory() as folder:
        environment = os.environ | {"PYTHONPATH": str(checkout)}
        sweep("dry_run=true")  # compiles the modules, and reads the data
        began = _children_seconds()
        sweep("output_dir=study")
        seconds = _children_seconds() - began
        return seconds, pd.read_csv(f"{folder}/study/summary.csv").set_index(["data", "method"])["mean"]


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime

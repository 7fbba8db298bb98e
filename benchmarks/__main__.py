"""python -m benchmarks: print the tables of docs/results/performance.md."""

import argparse
import sys
from importlib.util import find_spec
from typing import Any

import torch
from tabulate import tabulate
from tqdm import tqdm

from aebench.errors import UserError
from benchmarks import command, floor
from benchmarks.timing import Entrant, Timing, apart, keep_to_one_core, measure
from benchmarks.works import LENGTHS, WORKS

NAMES = {"plain": "Lightning", "in_pythae": "Pythae", "ensemble": "vmap", "in_jax": "JAX", "eager": "eager"}
NAMES["stacked"] = "aebench"
LIBRARIES = {"in_pythae": "pythae", "in_jax": "jax"}  # of the bench extra; these run on the CPU only
GRIDS = ("small", "medium", "large")
GPU_TARGET, GPU_SCALE = 200, 8  # for the grids; a GPU is filled only by larger sweeps
ONE_STACK = 0.2  # of the large grid, on which a CPU times the slower batched contenders
RELEASE = "30f7f71"


def show(title: str, header: list[str], rows: list[list[Any]]) -> None:
    print(f"\n{title}\n\n{tabulate(rows, header, 'github', floatfmt=',.0f')}", flush=True)


def contend(key: str, device: torch.device) -> dict[str, Timing]:
    work, cuda, entrants = WORKS[key], device.type == "cuda", {}
    for name in NAMES:
        absent = name in LIBRARIES and (cuda or not find_spec(LIBRARIES[name]))
        if name == "stacked" or (name in work.targets and not absent):
            scale = GPU_SCALE if cuda and key in GRIDS else 1.0
            if key == "large" and name != "stacked" and not cuda:
                scale = ONE_STACK
            entrants[name] = Entrant(name, work, device, scale)
    return dict(zip(entrants, measure(*entrants.values()), strict=True))


def compare(keys: list[str], device: torch.device) -> None:
    rate, speeds, checks, ratios = apart(floor.rate, device), [], [], []
    for key in tqdm(keys):
        work, found = WORKS[key], contend(key, device)
        timings, ours = [found.get(name) for name in NAMES], found.pop("stacked")
        title = [work.name, ours.trials]
        speeds.append([*title, *(t and t.step for t in timings), 1e6 * apart(floor.operations, work) / rate])
        checks.append([*title, *(t and f"{t.memory:.0f} MiB, {t.error:.3f}" for t in timings)])
        targets = work.targets if device.type == "cpu" else {"plain": GPU_TARGET * (key in GRIDS)}
        cells = {name: _ratio(t.step / ours.step, targets.get(name, 0)) for name, t in found.items()}
        ratios.append([*title, *(cells.get(name) for name in NAMES if name != "stacked")])
    header = ["Work", "Trials", *NAMES.values()]
    show("Microseconds a trial and step", [*header, f"Products at {rate / 1e9:.0f} GFLOP/s"], speeds)
    show("How many times as fast aebench is (and is meant to be)", header[:-1], ratios)
    show("Peak memory, and test error on the same trials", header, checks)


def _ratio(found: float, target: float) -> str:
    verdict = f" ({target:g}x{'' if found >= target else ', missed'})" if target else ""
    return f"{found:.{2 if found < 10 else 1}f}x{verdict}"


def whole_command(against: str) -> None:
    before, now, difference = command.compare(against)
    row = [before, now, _ratio(before / now, command.TARGET), f"{difference:.2%}"]
    show(f"aebench {command.SWEEP}", ["Seconds before", "Now", "Ratio", "Largest change of an error"], [row])


def scaling(device: torch.device) -> None:
    rows = []
    for name, works in LENGTHS.items():
        plain, group = measure(*(Entrant("stacked", work, device) for work in works))
        features = works[0].trials()[0].dataset.features
        rows.append([name, features, plain.step, group.step, f"{group.step / plain.step:.1f}x", group.memory])
    show("lie2 with low-rank generators", ["Data", "d", "ae", "lie2", "Ratio", "MiB for 12 trials"], rows)
    timings = measure(*(Entrant("stacked", WORKS["medium"], device, scale) for scale in (1, 5)))
    show("Larger sweeps", ["Trials", "Microseconds", "MiB"], [[t.trials, t.step, t.memory] for t in timings])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    everything = [*WORKS, "command", "scaling"]
    parser.add_argument("--only", nargs="+", choices=everything, default=everything, help="time just these")
    parser.add_argument(
        "--against", default=RELEASE, help="the revision or folder to time a whole command in"
    )
    options = parser.parse_args()
    cuda = options.device == "cuda"
    if cuda and not torch.cuda.device_count():
        sys.exit("CUDA finds no GPU.")
    keep_to_one_core()
    device = torch.device("cuda", 0) if cuda else torch.device("cpu")
    try:
        if works := [key for key in options.only if key in WORKS]:
            compare(works, device)
        if "scaling" in options.only and not cuda:
            scaling(device)
        if "command" in options.only and not cuda:
            whole_command(options.against)
    except UserError as error:
        sys.exit(f"benchmarks: {error}")


if __name__ == "__main__":
    main()

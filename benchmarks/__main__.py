"""python -m benchmarks: print the tables of docs/performance.md."""

import argparse
import math
import os
import sys
from importlib.util import find_spec
from typing import Any

import torch
from tabulate import tabulate
from tqdm import tqdm

from aebench.errors import UserError
from benchmarks import floor
from benchmarks.breakdown import breakdown
from benchmarks.timing import Timing, apart, measure
from benchmarks.works import LENGTHS, WORKS

NAMES = {"plain": "Lightning", "in_pythae": "Pythae", "ensemble": "vmap", "stacked": "aebench"}
GPU_TARGET, GPU_SCALE = 200, 8  # a GPU is filled only by larger sweeps
Timings = dict[str, dict[str, Timing]]


def show(title: str, header: list[str], rows: list[list[Any]]) -> None:
    print(f"\n{title}\n\n{tabulate(rows, header, 'github', floatfmt=',.0f')}", flush=True)


def compare(works: list[str], device: torch.device) -> Timings:
    cuda = device.type == "cuda"
    contenders = [name for name in NAMES if name != "in_pythae" or (find_spec("pythae") and not cuda)]
    found: Timings = {key: {} for key in works}
    for key, contender in tqdm([(key, contender) for key in works for contender in contenders]):
        scale = GPU_SCALE if cuda and key != "alone" else 1
        found[key][contender] = apart(measure, contender, WORKS[key], device, scale)
    names, speeds, checks = [NAMES[contender] for contender in contenders], [], []
    for key, timings in found.items():
        work, ours = WORKS[key], timings["stacked"]
        target = GPU_TARGET if cuda and key != "alone" else work.target
        ratios = [f"{timings[other].step / ours.step:.1f}x" for other in ("plain", "ensemble")]
        steps = [timing.step for timing in timings.values()]
        speeds.append([work.name, ours.trials, *steps, ratios[0], f"{target:g}x", ratios[1]])
        checks.append([work.name, *(f"{t.memory:.0f} MiB, {t.error:.3f}" for t in timings.values())])
    header = ["Work", "Trials", *names, "Against Lightning", "Target", "Against vmap"]
    show("Microseconds a trial and step", header, speeds)
    show("Peak memory, and test error on the same trials", ["Work", *names], checks)
    return found


def explain(found: Timings, device: torch.device) -> None:
    rate, bandwidth = apart(floor.rates, device)
    rows = []
    for key, timings in found.items():
        work, step = WORKS[key], timings["stacked"].step
        operations, moved = floor.demand(work.trials()[0])
        products, memory = 1e6 * operations / rate, 1e6 * moved / bandwidth
        rows.append([work.name, products, memory, step, f"{step / (products + memory):.1f}x"])
    title = f"The floor, at {rate / 1e9:.0f} GFLOP/s and {bandwidth / 1e9:.0f} GB/s"
    show(title, ["Work", "Products", "Memory", "aebench", "Above the floor"], rows)
    if device.type == "cpu":
        rows = []
        for key, timings in found.items():
            size, *parts = apart(breakdown, WORKS[key])
            rows.append([WORKS[key].name, size, *parts, timings["stacked"].step - math.fsum(parts)])
        show("The profile", ["Work", "Stack", "Products", "Adam", "Rest of the step", "Outside it"], rows)


def scaling(device: torch.device) -> None:
    rows = []
    for name, works in LENGTHS.items():
        plain, group = (apart(measure, "stacked", work, device) for work in works)
        features = works[0].trials()[0].dataset.features
        rows.append([name, features, plain.step, group.step, f"{group.step / plain.step:.1f}x", group.memory])
    show("lie2 with low-rank generators", ["Data", "d", "ae", "lie2", "Ratio", "MiB for 12 trials"], rows)
    timings = [apart(measure, "stacked", WORKS["medium"], device, scale) for scale in (1, 3, 10)]
    show("Larger sweeps", ["Trials", "Microseconds", "MiB"], [[t.trials, t.step, t.memory] for t in timings])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", nargs="+", choices=list(WORKS), help="time just these works")
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.device_count():
        sys.exit("CUDA finds no GPU.")
    os.environ |= {"OMP_NUM_THREADS": "1", "KINETO_LOG_LEVEL": "6"}
    device = torch.device("cuda", 0) if options.device == "cuda" else torch.device("cpu")
    try:
        explain(compare(options.only or list(WORKS), device), device)
        if not options.only and device.type == "cpu":
            scaling(device)
    except UserError as error:
        sys.exit(f"benchmarks: {error}")


if __name__ == "__main__":
    main()

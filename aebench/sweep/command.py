"""A whole `aebench` command: plan, train what is missing, and show the table."""

import os
import sys
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from tabulate import tabulate

from aebench.errors import UserError
from aebench.report.dashboard import Dashboard
from aebench.report.tables import terminal_table
from aebench.report.wording import count
from aebench.results.frames import write_csvs
from aebench.results.records import Record, Study
from aebench.results.selection import select
from aebench.sweep import rules
from aebench.sweep.book import Book
from aebench.sweep.config import RUN_KEYS, Flat, as_list, canonical, flatten, under
from aebench.sweep.outcomes import failure_place
from aebench.sweep.overrides import Axis, Expander, resolve
from aebench.sweep.plan import Planner, refits
from aebench.sweep.workdir import tidy

if TYPE_CHECKING:
    from aebench.sweep.dispatch import Dispatcher
    from aebench.sweep.stacking import Stack

MOST_REASONS = 10


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run_options(expander: Expander, typed: dict[str, Axis]) -> Flat:
    """The keys that have one value for the whole command, with `output_dir` filled in."""
    for key, axis in typed.items():
        if len(axis.values) > 1 and (key == "experiment" or under(key, RUN_KEYS)):
            raise UserError(f"{key} cannot be swept: it has one value for the whole command.")
    first = {key: axis.values[0] for key, axis in typed.items()}
    base = expander.compose({key: value for key, value in first.items() if typed[key].group})
    values = flatten({key: value for key, value in first.items() if not typed[key].group})
    config = resolve(
        base | {key: value for key, value in values.items() if key in base or under(key, RUN_KEYS)}
    )
    run = {key: canonical(value) for key, value in config.items() if under(key, RUN_KEYS)}
    rules.check(run, base)
    if "blocks" in typed:
        raise UserError("blocks belongs in an experiment's file.")
    name = (first.get("name") and run["name"]) or first.get("experiment") or run["name"] or "default"
    run["output_dir"] = Path(str(run["output_dir"] or f"multirun_outputs/{name}")).expanduser()
    if run["output_dir"].exists() and not run["output_dir"].is_dir():
        raise UserError(f"output_dir must be a folder, and {run['output_dir']} is a file.")
    run["reuse"] = [os.path.expanduser(str(path)) for path in as_list(run["reuse"])]
    return run


class Sweep:
    def __init__(self, run: Flat, code_paths: list[str], launch: Callable[[list[Path]], None] | None) -> None:
        self.run, self.code_paths, self.launch = run, code_paths, launch
        self.study = Study(run["output_dir"].absolute())
        self._dispatcher: Dispatcher | None = None

    def execute(self, expander: Expander, typed: dict[str, Axis], command: str) -> int:
        """The exit status."""
        run = self.run
        planner = Planner(run["max_trials"], command)
        trials = planner.trials(expander.points(expander.blocks(typed, run["blocks"]), run["max_trials"]))
        say("\n".join(planner.descriptions.values()))
        dashboard = Dashboard(
            self.study.path, mode=run["wandb.mode"], project=run["wandb.project"], entity=run["wandb.entity"]
        )
        self.book = Book(self.study, dashboard, run["reuse"], run["retrain"])
        stacks = self._plan(trials, "trial")
        if changed := ", ".join(sorted(self.book.changed)):
            say(
                f"The code of {changed} has changed since it was trained. Add retrain=true to train it again."
            )
        if run["dry_run"]:
            print(self._preview(trials, stacks))
            return 0
        try:
            with ExitStack() as cleanup:
                self._train(stacks, cleanup)
                if again := refits(trials, self.book.records.values()):
                    self._train(self._plan(again, "refit"), cleanup)
            self.book.log()
        finally:
            self.book.records.clear()  # read afresh, since another sweep may have added some
            if records := list(self.study.records().values()):
                write_csvs(self.study.path, records)
        self.book.prune(records)
        tidy(self.study)
        print(terminal_table(select(records)), flush=True)
        dashboard.finish(records)
        return self._conclude(records)

    @property
    def dispatcher(self) -> "Dispatcher":
        """Made on first use: it imports Lightning, which a finished sweep has no need of."""
        from aebench.sweep.dispatch import Dispatcher

        self._dispatcher = self._dispatcher or Dispatcher(self.book, self.run, self.code_paths, self.launch)
        return self._dispatcher

    def _plan(self, trials: list[Record], noun: str) -> list["Stack"]:
        book = self.book
        book.add(trials)
        waiting = sum(trial.trial in book.pending for trial in trials)
        stacks = self.dispatcher.stacks(trials) if waiting else []
        left = f"{waiting:,} to train in {count(len(stacks), 'stack')}"
        say(f"{count(len(trials), noun)}: {len(trials) - waiting:,} done, {left}.")
        return stacks

    def _train(self, stacks: list["Stack"], cleanup: ExitStack) -> None:
        self.book.save()
        if stacks:
            self.dispatcher.train(stacks, cleanup)

    def _preview(self, trials: list[Record], stacks: list["Stack"]) -> str:
        lines, stacks_of = [], defaultdict(list)
        for stack in stacks:
            stacks_of[stack.trials[0].data, stack.trials[0].method].append(stack)
        for (data, method), planned in Counter((trial.data, trial.method) for trial in trials).items():
            own = stacks_of[data, method]
            memory = max((stack.memory for stack in own), default=0)
            lines.append(
                [data, method, planned, planned - sum(len(s.trials) for s in own), len(own), memory / 2**20]
            )
        table = tabulate(lines, ["data", "method", "trials", "done", "stacks", "MiB a stack"], floatfmt=".1f")
        if not stacks:
            return table
        workers, largest = self.dispatcher.workers(stacks), max(stack.memory for stack in stacks) / 2**20
        if self.launch:
            return f"{table}\nMemory needed: about {largest:.0f} MiB a job, besides Python's own."
        needed = f"about {workers * largest:.0f} MiB for {count(workers, 'worker')}"
        return f"{table}\nMemory needed: {needed}, besides Python's own."

    def _conclude(self, records: list[Record]) -> int:
        book = self.book
        if diverged := sum(r.status == "diverged" and r.trial in book.planned for r in records):
            say(f"{count(diverged, 'trial')} diverged. Selection leaves such trials out.")
        reasons: set[tuple[str, str]] = set()
        for trial in sorted(book.pending):
            place = failure_place(self.study, trial)
            if failure := place.read(trial):
                lines = (failure.error or "").strip().splitlines() or [""]
                reason = lines[-1] if lines[0].startswith("Traceback") else lines[0]
                if (key := (failure.method, reason)) not in reasons and len(reasons) < MOST_REASONS:
                    reasons.add(key)
                    say(f"{failure.method} on {failure.data} failed: {reason}")
                    say(f"  See {place.record_file(trial)}")
        if book.pending:
            say(f"{count(len(book.pending), 'trial')} failed. Run the same command to try again.")
        say(f"Results are in {self.run['output_dir']}; aebench-report makes the report from that folder.")
        return int(bool(book.pending))

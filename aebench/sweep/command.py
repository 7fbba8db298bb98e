"""A whole `aebench` command: plan, train what is missing, and show the table."""

import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from tabulate import tabulate

from aebench.errors import UserError
from aebench.report.dashboard import Dashboard
from aebench.report.tables import terminal_table
from aebench.results.frames import write_csvs
from aebench.results.records import Record, Study
from aebench.results.selection import select
from aebench.sweep import rules
from aebench.sweep.book import Book
from aebench.sweep.config import RUN_KEYS, Flat, canonical, flatten, under
from aebench.sweep.overrides import Axis, Expander, resolve
from aebench.sweep.plan import Planner, refits

if TYPE_CHECKING:
    from aebench.sweep.dispatch import Dispatcher
    from aebench.sweep.stacking import Stack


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
    name = first.get("name") or first.get("experiment") or run["name"]
    run["output_dir"] = Path(str(run["output_dir"] or f"multirun_outputs/{name}")).expanduser()
    run["reuse"] = [
        str(path) for path in (run["reuse"] if isinstance(run["reuse"], list) else [run["reuse"]])
    ]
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
        planned_at = time.time()
        self.book = Book(self.study, dashboard, run["reuse"], run["retrain"])
        stacks = self._plan(trials, "trials")
        if run["dry_run"]:
            print(self._preview(trials, stacks))
            return 0
        try:
            with ExitStack() as cleanup:
                self._train(stacks, planned_at, cleanup)
                if again := refits(trials, self.book.records.values()):
                    self._train(self._plan(again, "refits"), planned_at, cleanup)
        finally:
            if records := list(self.study.records().values()):  # another sweep may have added some
                write_csvs(self.study.path, records)
        self.book.prune(records)
        print(terminal_table(select(records)), flush=True)
        self.book.log(self.book.planned.values())
        dashboard.finish(records)
        return self._conclude()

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
        say(
            f"{len(trials)} {noun}: {len(trials) - waiting} done, {waiting} to train in {len(stacks)} stacks."
        )
        if book.changed:
            methods = ", ".join(sorted(book.changed))
            say(
                f"The code of {methods} has changed since it was trained. Add retrain=true to train it again."
            )
            book.changed.clear()
        return stacks

    def _train(self, stacks: list["Stack"], planned_at: float, cleanup: ExitStack) -> None:
        self.book.save()
        if stacks:
            self.dispatcher.train(stacks, planned_at, cleanup)

    def _preview(self, trials: list[Record], stacks: list["Stack"]) -> str:
        lines = []
        for (data, method), count in Counter((trial.data, trial.method) for trial in trials).items():
            own = [
                stack for stack in stacks if (stack.trials[0].data, stack.trials[0].method) == (data, method)
            ]
            memory = max((stack.memory for stack in own), default=0)
            lines.append(
                [data, method, count, count - sum(len(s.trials) for s in own), len(own), memory / 2**20]
            )
        table = tabulate(lines, ["data", "method", "trials", "done", "stacks", "MiB a stack"], floatfmt=".1f")
        if not stacks:
            return table
        workers, largest = self.dispatcher.workers(stacks), max(stack.memory for stack in stacks) / 2**20
        return f"{table}\nMemory needed: about {workers * largest:.0f} MiB for {workers} workers, besides Python's own."

    def _conclude(self) -> int:
        book = self.book
        own = [book.records[trial] for trial in book.planned if trial in book.records]
        if diverged := sum(record.status == "diverged" for record in own):
            say(f"{diverged} trials diverged, and were left out of the selection.")
        failed = [record for record in own if record.status == "failed"]
        for reason in dict.fromkeys((record.error or "").strip().splitlines()[-1] for record in failed):
            first = next(record for record in failed if reason in (record.error or ""))
            say(
                f"{first.method} on {first.data} failed: {reason}\n  See {self.study.record_file(first.trial)}"
            )
        if failed or book.pending:
            say(f"{len(failed) + len(book.pending)} trials failed. The same command tries them again.")
        say(f"Results are in {self.run['output_dir']}; aebench-report makes the report from that folder.")
        return int(bool(failed or book.pending))

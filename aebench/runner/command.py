"""A whole `aebench` command: plan, train what is missing, and show the table."""

import sys
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING
from uuid import uuid4

from tabulate import tabulate

from aebench.bookkeeping.outcomes import failure_place
from aebench.bookkeeping.state import StudyState
from aebench.report.dashboard.runs import Dashboard
from aebench.report.tables.terminal import terminal_table
from aebench.report.wording import count
from aebench.results.follow_ups import ensembles, refits
from aebench.results.frames import write_csvs
from aebench.results.records import Record, Study
from aebench.results.selection import EnsembleRow, row_type, select
from aebench.runner.live_log import LiveLog
from aebench.runner.workdir import tidy
from aebench.spec.run import Run
from aebench.spec.trial import Trial
from aebench.sweep.idle import idle_keys
from aebench.sweep.overrides import Axis, Expander
from aebench.sweep.plan import Planner

if TYPE_CHECKING:
    from aebench.runner.dispatch import Dispatcher
    from aebench.runner.launches import Launch
    from aebench.runner.stacking import Stack

MOST_REASONS = 10


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _spelled(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


class Sweep:
    def __init__(self, run: Run, code_paths: list[str], launch: "Launch | None") -> None:
        self.run, self.code_paths, self.launch = run, code_paths, launch
        self.began = time.monotonic()
        self.study = Study(run.output_dir.absolute())
        self.state = StudyState(self.study, run.reuse, bool(run.retrain))
        wandb = run.wandb
        dashboard = Dashboard(self.study.path, mode=wandb.mode, project=wandb.project, entity=wandb.entity)
        self.live = LiveLog(dashboard, self.state)

    def execute(self, expander: Expander, typed: dict[str, Axis], command: str) -> int:
        """The exit status."""
        run, state = self.run, self.state
        for notice in idle_keys(expander, typed, run):
            say(notice)
        planner = Planner(expander, run.max_trials, command, state.records.values())
        trials = planner.trials(expander.points(expander.blocks(typed, run.blocks), run.max_trials))
        if run.retrain == "all":
            attempt = uuid4().hex[:8]
            trials = [replace(trial, attempt=attempt) for trial in trials]
        say("\n".join(planner.descriptions.values()))
        stacks = self._plan(trials, "trial")
        if changed := ", ".join(sorted(state.changed)):
            say(
                f"The code of {changed} has changed since it was trained. Add retrain=true to train it again."
            )
        if run.dry_run:
            print(self._preview(trials, stacks))
            return 0
        try:
            with ExitStack() as cleanup:
                self._train(trials, stacks, cleanup)
                for noun, following in (("refit", refits), ("pool", ensembles)):
                    if again := following(trials, state.records.values()):
                        self._train(again, self._plan(again, noun), cleanup)
            self.live.log()
        finally:
            state.records.clear()  # read afresh, since another sweep may have added some
            if records := list(self.study.records().values()):
                write_csvs(self.study.path, records)
        state.prune(records)
        tidy(self.study)
        print(terminal_table(select(records)), flush=True)
        self.live.dashboard.finish(records)
        return self._conclude(records)

    @cached_property
    def dispatcher(self) -> "Dispatcher":
        """Made on first use: it imports Lightning, which a finished sweep has no need of."""
        from aebench.runner.dispatch import Dispatcher

        return Dispatcher(self.state, self.live, self.run, self.code_paths, self.launch)

    def _plan(self, trials: list[Trial], noun: str) -> list["Stack"]:
        self.state.add(trials)
        self.live.expect(trials)
        waiting = sum(trial.id in self.state.pending for trial in trials)
        stacks = self.dispatcher.stacks(trials) if waiting else []
        left = f"{waiting:,} to train in {count(len(stacks), 'stack')}"
        say(f"{count(len(trials), noun)}: {len(trials) - waiting:,} done, {left}.")
        return stacks

    def _train(self, trials: list[Trial], stacks: list["Stack"], cleanup: ExitStack) -> None:
        self.state.save()
        if stacks:
            self.dispatcher.train(stacks, cleanup, len(trials) - sum(len(stack.trials) for stack in stacks))

    def _preview(self, trials: list[Trial], stacks: list["Stack"]) -> str:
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
        from aebench.runner.engines import describe_engines

        table = "\n".join([table, *describe_engines(stacks, self.run.engine, bool(self.dispatcher.gpus))])
        workers, largest = self.dispatcher.workers(stacks), max(stack.memory for stack in stacks) / 2**20
        if self.launch:
            return f"{table}\nMemory needed: about {largest:.0f} MiB a job, besides Python's own."
        needed = f"about {workers * largest:.0f} MiB for {count(workers, 'worker')}"
        return f"{table}\nMemory needed: {needed}, besides Python's own.\n{self._wait(stacks)}"

    def _wait(self, stacks: list["Stack"]) -> str:
        starting = time.monotonic() - self.began  # the real run will read, import and plan as long
        try:
            seconds = starting + self.dispatcher.duration(stacks)
        except Exception as error:
            return f"Time needed: unknown, since a short try failed with {type(error).__name__}: {error}"
        configs = [stack.trials[0].config for stack in stacks]
        less = ", or less where trials stop early" * any(config.patience for config in configs)
        more = ", and then the refits" * any(config.refit for config in configs)
        more += ", and then any pooling" * (EnsembleRow in map(row_type, configs))
        return f"Time needed: about {_spelled(seconds)}{less}{more}."

    def _conclude(self, records: list[Record]) -> int:
        state = self.state
        if diverged := [r for r in records if r.status == "diverged" and r.id in state.planned]:
            cause = next((f" {record.error}" for record in diverged if record.error), "")
            say(f"{count(len(diverged), 'trial')} diverged. Selection leaves such trials out.{cause}")
        if changed := ", ".join(sorted(state.changed)):
            say(f"The table holds results of earlier code for {changed}.")
        reasons: set[tuple[str, str]] = set()
        for trial in sorted(state.pending):
            place = failure_place(self.study, trial)
            if failure := place.read(trial):
                lines = (failure.error or "").strip().splitlines() or [""]
                reason = lines[-1] if lines[0].startswith("Traceback") else lines[0]
                if (key := (failure.method, reason)) not in reasons and len(reasons) < MOST_REASONS:
                    reasons.add(key)
                    say(f"{failure.method} on {failure.data} failed: {reason}")
                    say(f"  See {place.record_file(trial)}")
        if state.pending:
            say(f"{count(len(state.pending), 'trial')} failed. Run the same command to try again.")
        say(f"Results are in {self.run.output_dir}; aebench-report makes the report from that folder.")
        return int(bool(state.pending))

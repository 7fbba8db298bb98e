"""A whole `aebench` command: plan, train what is missing, and show the table."""

import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING
from uuid import uuid4

from aebench.bookkeeping.outcomes import failure_place
from aebench.bookkeeping.state import StudyState
from aebench.report.dashboard.runs import Dashboard
from aebench.report.tables.terminal import terminal_table
from aebench.report.wording import count
from aebench.results.follow_ups import ensembles, refits
from aebench.results.frames import write_csvs
from aebench.results.records import Record, Study
from aebench.results.selection import select
from aebench.runner import preview
from aebench.runner.live_log import LiveLog
from aebench.runner.workdir import tidy
from aebench.spec.run import Run
from aebench.spec.trial import Trial
from aebench.sweep.idle import idle_keys
from aebench.sweep.overrides import Axis, Expander
from aebench.sweep.plan import Planner

if TYPE_CHECKING:
    from aebench.runner.dispatch import Dispatcher
    from aebench.runner.launches import HydraLauncher
    from aebench.runner.stacking import Stack

MOST_REASONS = 10


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class Sweep:
    def __init__(self, run: Run, code_paths: list[str], launcher: "HydraLauncher | None") -> None:
        self.run, self.code_paths, self.launcher = run, code_paths, launcher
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
            print(preview.plan_table(trials, stacks))
            for line in preview.needs(self.dispatcher, stacks, self.began) if stacks else ():
                print(line, flush=True)
            for line in preview.too_small([*trials, *state.records.values()]):
                print(line)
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

        return Dispatcher(self.state, self.live, self.run, self.code_paths, self.launcher)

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
        if self.run.report and records:
            from aebench.report.contents import Contents
            from aebench.report.page import write_report

            page = write_report(Contents([self.run.output_dir]))
            say(f"Results are in {self.run.output_dir}, and their report is {page}")
        else:
            say(f"Results are in {self.run.output_dir}; aebench-report makes the report from that folder.")
        return int(bool(state.pending))

"""Which engine a sweep's stacks will train on, and why."""

from collections import defaultdict
from collections.abc import Iterable

from aebench.engine.replay import choose
from aebench.runner.stacking import Stack, per_member_keys
from aebench.runner.train import begin, build_datamodule
from aebench.spec.flat import digest, under
from aebench.spec.trial import Trial
from aebench.training.assemble import is_baseline, method_class
from aebench.training.loop import Runtime


def describe_engines(stacks: Iterable[Stack], engine: str, cuda: bool) -> list[str]:
    """A line for each verdict. Stacks that differ only in their data or their grid are tried once."""
    tried: dict[str, Trial] = {}
    for trial in (stack.trials[0] for stack in stacks):
        if not is_baseline(trial.config) and not trial.members:
            loose = ("data", *per_member_keys(method_class(trial.config)))
            settings = {key: value for key, value in trial.settings.items() if not under(key, loose)}
            tried.setdefault(digest(trial.task, trial.method, settings), trial)
    methods: dict[str, set[str]] = defaultdict(set)
    for trial in tried.values():
        methods[_verdict(trial, engine, cuda)].add(trial.method)
    return [f"Engine for {', '.join(sorted(names))}: {verdict}." for verdict, names in methods.items()]


def _verdict(trial: Trial, engine: str, cuda: bool) -> str:
    training = begin([trial], build_datamodule([trial]), Runtime())
    method = training.start()
    method.use_optimizer([trial.config.optimizer.lr])
    method.attach_trainer(max(1, trial.config.trainer.length), len(training.loader))
    return choose(method, next(iter(training.loader)), engine, trial.config.trainer.lightning, cuda)[1]

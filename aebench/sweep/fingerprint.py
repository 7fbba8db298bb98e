"""Which code a result belongs to: ours by its version, and a user's by its sources."""

import importlib
import sys
from contextlib import suppress
from pkgutil import resolve_name

import psutil

from aebench.errors import UserError
from aebench.spec.config import Config, OwnNet
from aebench.spec.flat import digest
from aebench.spec.metric import Metric
from aebench.spec.trial import Trial
from aebench.spec.versions import version_of
from aebench.sweep.sources import follow, module_of
from aebench.tasks.base import BUILT_IN

PROTOCOL = " protocol.code=v"  # ends the fingerprint, where `Task.protocol_version` is above 1
_imported: dict[str, str] = {}  # by target: the code that this process runs


def code_of(target: str) -> str:
    """Comments, docstrings and layout do not count."""
    if target.startswith("aebench."):
        return f"v{version_of(module_of(target))}"
    sources = follow(target)
    # Only raised versions count, so that it is no change if one of our modules comes or goes.
    ours = [module for module in {*sources.ours, "base"} if module.count(".") in (0, 2)]
    versions = {module: version_of(module) for module in ours if version_of(module) > 1}
    return digest(target, sources.code, versions)[:12]


def fingerprint(config: Config, metric: Metric, codes: dict[str, str]) -> str:
    """Of the method, the network, the task and the metric that selects. `codes` keeps what has been read."""
    for target in _targets(config):
        if target not in codes:
            codes[target] = code_of(target)
    method, *others = (f"{key}{codes[target]}" for target, key in _targets(config).items())
    others += [f"metric.code={metric.code}"] * bool(metric.code)
    return " ".join([method, *others])


def metric_code(metric: Metric, code: str) -> str:
    """Of a user's metric, whose function has this code. Its arguments and direction count too."""
    return digest(code, metric.extras, metric.higher_is_better, metric.takes)[:12]


def import_planned(trial: Trial) -> None:
    """Make sure that the user's code in this process is that which the trial was planned with."""
    targets = [*_targets(trial.config), *(metric.target for metric in trial.scoring if metric.code)]

    def matches(codes: dict[str, str]) -> bool:
        metrics = (m.code == metric_code(m, codes[m.target]) for m in trial.scoring if m.code)
        planned = trial.fingerprint.partition(PROTOCOL)[0]
        return all(metrics) and fingerprint(trial.config, trial.metric, codes) == planned

    if _imported.keys() >= set(targets) and matches(_imported):
        return
    on_disk = {target: code_of(target) for target in targets}
    if not matches(on_disk):
        raise UserError(f"The code of {trial.method} has changed since its trials were planned.")
    for target in targets:
        forget_if_edited(target)
    for target in targets:
        with suppress(Exception):  # whoever builds it gives the message
            resolve_name(target)
    _imported.update(on_disk)


def forget_if_edited(target: str) -> None:
    """A notebook may have imported a module before its file was saved, or a namesake from another folder."""
    files, started = follow(target).files, psutil.Process().create_time() - 1
    loaded = {
        file: getattr(sys.modules[name], "__file__", "")
        for name, file in files.items()
        if name in sys.modules
    }
    if any(file.stat().st_mtime > started or str(file) != origin for file, origin in loaded.items()):
        for module in files:
            sys.modules.pop(module, None)
        _imported.clear()
    importlib.invalidate_caches()


def _targets(config: Config) -> dict[str, str]:
    """The code that a trial runs, with what precedes each one's version in a fingerprint."""
    targets = {str(config.model.target): ""}
    if isinstance(config.net, OwnNet):
        targets[config.net.target] = "net.code="
    if config.task not in BUILT_IN:
        targets[f"{config.task}.TASK"] = "task.code="
    return targets

"""Hydra's edge: from its flat, untyped keys to a `Run`, a `Config` and their metrics."""

import math
import os
from pathlib import Path

from aebench.datamodules import catalog
from aebench.errors import UserError, one_of
from aebench.metrics.catalog import METRICS
from aebench.spec.config import Config
from aebench.spec.fields import Role, Section, Whole
from aebench.spec.flat import Flat, as_list, canonical, flatten, text, under
from aebench.spec.metric import Metric
from aebench.spec.run import Run
from aebench.sweep.fingerprint import code_of, metric_code
from aebench.sweep.overrides import Axis, Expander, resolve
from aebench.sweep.search import Search
from aebench.tasks.base import task_named

RUN_KEYS = (*Run.names(), "stack", "wandb")
# These steer the planner, and are no part of a config.
PLANNING_KEYS = (
    *Search.names(),
    "preset",
    "tune",
    "ablate",
    "metrics",
    "seed",
    "fold",
    "model.grid",
    "model.uses",
    "model.tasks",
)


class Place(Section):
    """Where in a sweep a trial stands."""

    seed: Whole = 0
    fold: Whole | None = None


def run_options(expander: Expander, typed: dict[str, Axis]) -> Run:
    """With `output_dir` filled in."""
    for key, axis in typed.items():
        if len(axis.values) > 1 and (key == "experiment" or under(key, RUN_KEYS)):
            raise UserError(f"{key} cannot be swept: it has one value for the whole command.")
    if "blocks" in typed:
        raise UserError("blocks belongs in an experiment's file.")
    first = {key: axis.values[0] for key, axis in typed.items()}
    base = expander.compose({key: value for key, value in first.items() if typed[key].group})
    values = flatten({key: value for key, value in first.items() if not typed[key].group})
    config = resolve(
        base | {key: value for key, value in values.items() if key in base or under(key, RUN_KEYS)}
    )
    run = {key: canonical(value) for key, value in config.items() if under(key, RUN_KEYS)}
    name = (first.get("name") and run["name"]) or first.get("experiment") or run["name"] or "default"
    run["output_dir"] = Path(str(run["output_dir"] or f"multirun_outputs/{name}")).expanduser()
    if run["output_dir"].exists() and not run["output_dir"].is_dir():
        raise UserError(f"output_dir must be a folder, and {run['output_dir']} is a file.")
    return Run.parse(run | {"reuse": [os.path.expanduser(str(path)) for path in as_list(run["reuse"])]})


def typed_config(flat: Flat, defaults: Flat) -> Config:
    """`defaults` are the values before any override. A baseline keeps only the keys that it uses."""
    task, method = flat["task"], flat["model.name"]
    if task not in flat.get("model.tasks", [task]):
        raise UserError(f"model={method} needs task={' or '.join(flat['model.tasks'])}.")
    if "model._target_" not in flat:
        raise UserError(f"The config of model={method} needs a _target_, such as my_file.MyMethod.")
    # A user's network or data gets 1.0 as it was written.
    verbatim = tuple(group for group in ("net", "data") if f"{group}._target_" in flat)
    given = {
        key: value if under(key, verbatim) and key not in Config.names() else canonical(value)
        for key, value in flat.items()
        if key in Config.names() or not under(key, RUN_KEYS + PLANNING_KEYS)
    }
    if "net._target_" not in given and given.get("net.decoder", ()) is None:
        given["net.decoder"] = as_list(given.get("net.encoder", []))[::-1]
    if given["metric"] == task_named(task).metrics[0]:
        given["metric"] = None
    if given.get("folds") is not None:  # then no rows are halved, and the key must not enter an id
        given.pop("data.stratify", None)
    config = Config.parse({key: value for key, value in given.items() if not catalog.is_unused(key, given)})
    if config.net.project and not task_named(task).projects:
        raise UserError(f"net.project is for task=reconstruction, not task={task}.")
    _check_arguments(config, defaults)
    if "model.uses" not in flat:
        return config
    optional, uses = Config.names(Role.NETWORK), tuple(flat["model.uses"])
    if "trainer" in uses:  # whatever trains in epochs can keep its last one
        uses += ("last_epoch", "init_from", "init_data", "init_method")
    return Config.parse({k: v for k, v in config.flat().items() if under(k, uses) or not under(k, optional)})


def _check_arguments(config: Config, defaults: Flat) -> None:
    """Hold the keys that have no declared type to that of their default. A constructor checks the ranges."""
    for prefix, section in (
        ("", config),
        ("model.", config.model),
        ("net.", config.net),
        ("data.", config.data),
    ):
        for key, value in flatten(section.extras, prefix).items():
            default = defaults.get(key)
            if isinstance(default, bool) and not isinstance(value, bool):
                raise UserError(f"{key} must be true or false, not {text(value)}.")
            numeric = isinstance(value, float) or (type(default) in (int, float) and prefix in ("", "model."))
            if numeric and not (type(value) in (int, float) and math.isfinite(value)):
                raise UserError(f"{key} must be a finite number, not {text(value)}.")


def metrics_of(expander: Expander, task: str, names: tuple[str | None, ...]) -> tuple[Metric, ...]:
    """None stands for the task's own. A user's file may not take the name of one of ours."""
    ours, theirs = task_named(task).metrics, expander.loader.get_group_options("metric")
    found = []
    for name in dict.fromkeys(ours[0] if name is None else str(name) for name in names):
        if name in METRICS and name in theirs:
            raise UserError(f"metric/{name}.yaml has the name of a built-in metric. Give it another.")
        if name in METRICS and name not in ours:
            raise UserError(
                f"{name} is no metric of task={task}. Choose from: {', '.join([*ours, *theirs])}."
            )
        found.append(METRICS.get(one_of("metric", name, [*ours, *theirs])) or _own_metric(expander, name))
    return tuple(found)


def _own_metric(expander: Expander, name: str) -> Metric:
    flat = expander.compose({"metric": name})
    keys = {key.removeprefix("metric."): value for key, value in flat.items() if key.startswith("metric.")}
    if "_target_" not in keys:
        raise UserError(f"metric/{name}.yaml needs a _target_, such as my_file.my_metric.")
    metric = Metric.parse(keys | {"name": name})
    return metric.changed({"code": metric_code(metric, code_of(metric.target))})

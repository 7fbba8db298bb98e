"""Flat configs, and what each key is for."""

from collections.abc import Mapping
from functools import cache
from typing import Any

Flat = dict[str, Any]  # by dotted key

# One value for the whole command. None of them affects a result.
RUN_KEYS = (
    *("name", "output_dir", "blocks", "dry_run", "max_trials", "retrain", "reuse", "weights"),
    *("stack", "wandb", "trainer.accelerator", "trainer.devices"),
)
# These steer the planner, and are no part of a trial.
PLANNING_KEYS = ("search", "tune", "model.grid", "model.uses", "model.tasks")
# A trial needs these, but they are no setting: they are its coordinates, or say where its data lies.
OTHER_KEYS = (
    *("task", "seed", "fold", "track_test", "model.name", "model._target_"),
    *("data.family", "data.name", "data.root", "data.path", "data.test_path"),
)
# What a reference may do without. It names those that it needs in `model.uses`.
NETWORK_KEYS = ("net", "optimizer", "pretrain", "probe", "patience", "trainer", "data.batch_size")
LEARNING_RATES = ("optimizer.lr", "pretrain.lr")


@cache
def under(key: str, prefixes: tuple[str, ...]) -> bool:
    return any(key == prefix or key.startswith(prefix + ".") for prefix in prefixes)


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Flat:
    flat: Flat = {}
    for key, value in tree.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def nest(flat: Flat) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for key, value in flat.items():
        *parents, leaf = key.split(".")
        node = tree
        for parent in parents:
            node = node.setdefault(parent, {})
        node[leaf] = value
    return tree


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def canonical(value: Any) -> Any:
    """10.0 becomes 10, so that both spellings are one trial."""
    if isinstance(value, list):
        return [canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value

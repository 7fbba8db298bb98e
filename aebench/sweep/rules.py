"""The values that each key can take. A method's own ranges are checked by its constructor."""

import math
from collections.abc import Callable
from typing import Any

from aebench.datamodules.scaling import SCALINGS
from aebench.errors import UserError, at_least, one_of
from aebench.results.selection import text
from aebench.sweep.config import Flat

Rule = Callable[[str, Any], object]


def _must(wanted: str, test: Callable[[Any], bool]) -> Rule:
    def rule(key: str, value: Any) -> None:
        if not test(value):
            raise UserError(f"{key} must be {wanted}, not {text(value)}.")

    return rule


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def _is_counts(value: Any, least: int) -> bool:
    return isinstance(value, list) and all(type(item) is int and item >= least for item in value)


def _whole(least: int) -> Rule:
    return lambda key, value: at_least(key, value, least)


def _choice(*names: str) -> Rule:
    return lambda key, value: one_of(key, text(value), names)


def _or(special: Any, rule: Rule) -> Rule:
    return lambda key, value: value == special or rule(key, value)


FLAG = _must("true or false", lambda value: isinstance(value, bool))
NUMBER = _must("a finite number", _is_number)
POSITIVE = _must("a number above 0", lambda value: _is_number(value) and value > 0)
WIDTHS = _must("a list of widths, such as [128,64]", lambda value: _is_counts(value, 1))
OPTIMIZER = _choice("adam", "sgd")

RULES: dict[str, Rule] = {
    "search": _choice("none", "quick", "full"),
    "seed": _whole(0),
    "folds": _or(None, _whole(2)),
    "fold": _or(None, _whole(0)),
    "patience": _or(None, _whole(1)),
    "weights": _choice("chosen", "all", "none"),
    "blocks": _must(
        "a list of lists of overrides",
        lambda value: isinstance(value, list) and all(isinstance(block, list) for block in value),
    ),
    "max_trials": _whole(1),
    "stack.max_size": _or(None, _whole(1)),
    "stack.workers": _or("auto", _whole(1)),
    "stack.checkpoint_seconds": _must(
        "a number of at least 0", lambda value: _is_number(value) and value >= 0
    ),
    "wandb.mode": _choice("offline", "online", "disabled"),
    "data.batch_size": _whole(1),
    "data.scaling": _choice(*SCALINGS),
    "net.encoder": WIDTHS,
    "net.decoder": _or(None, WIDTHS),
    "net.channels": WIDTHS,
    "net.latent": _whole(1),
    "net.kernel": _whole(1),
    "optimizer.name": OPTIMIZER,
    "optimizer.lr": POSITIVE,
    "optimizer.momentum": _must("from 0 to below 1", lambda value: _is_number(value) and 0 <= value < 1),
    "optimizer.schedule": _choice("constant", "cosine"),
    "pretrain.optimizer": OPTIMIZER,
    "pretrain.lr": POSITIVE,
    "pretrain.epochs": _whole(0),
    "trainer.max_epochs": _whole(0),
    "trainer.accelerator": _choice("auto", "cpu", "gpu", "cuda"),
    "trainer.devices": _must(
        "auto, a count or a list of GPU numbers",
        lambda value: (
            value in ("auto", -1) or _is_counts([value], 1) or (_is_counts(value, 0) and value != [])
        ),
    ),
    "trainer.precision": _choice("32-true", "64-true"),
    "trainer.limit_train_batches": POSITIVE,
    "trainer.deterministic": _or("warn", FLAG),
    "trainer.benchmark": FLAG,
    "trainer.detect_anomaly": FLAG,
    "trainer.profiler": _choice("simple", "advanced", "pytorch"),
}


def check(config: Flat, defaults: Flat) -> None:
    """Hold each value to its rule or, where it has none, to the type of its default."""
    for key, value in config.items():
        default = defaults.get(key)
        if key in RULES:
            RULES[key](key, value)
        elif key.startswith("trainer."):
            allowed = ", ".join(
                name.removeprefix("trainer.") for name in RULES if name.startswith("trainer.")
            )
            raise UserError(f"{key} does not apply to a stack of independent trials. These do: {allowed}.")
        elif isinstance(default, bool):
            FLAG(key, value)
        elif (_is_number(default) and not key.startswith("data.")) or isinstance(value, float):
            NUMBER(key, value)

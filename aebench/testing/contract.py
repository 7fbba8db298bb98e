"""`check_method`: every check, on every network that a method accepts."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import torch

from aebench.errors import UserError, one_of
from aebench.methods.trainer import Unstackable
from aebench.sweep.single import single_trial
from aebench.testing import checks, device, replaying
from aebench.testing.fixture import Candidate
from aebench.training.assemble import method_class, per_member_names

SMALL = {"encoder": [7], "latent": 4}
NETWORKS: dict[str, dict[str, Any]] = {
    "mlp": {},
    "tied": {"tied": True},
    "linear_path": {"linear_path": True},
    "conv": {"channels": [2], "encoder": []},
    "sigmoid": {"encoder": [], "activation": "sigmoid", "code_activation": True, "output": "sigmoid"},
}


def check_method(
    method: str | type,
    settings: Mapping[str, Any] | None = None,
    *,
    config_dir: str | Path | None = None,
    reference: checks.Reference | None = None,
    alternatives: Mapping[str, Any] | None = None,
    idle: Collection[str] = (),
    detached: Collection[str] = (),
    networks: Mapping[str, Mapping[str, Any] | str] | None = None,
    shape: tuple[int, ...] = (1, 10),
    gpu: bool = True,
    plain: Mapping[str, Any] | Literal[False] | None = None,
) -> list[str]:
    """Raise an AssertionError that says how a method breaks the contract; else name the networks checked.

    Args:
        method: a subclass of `CPAAutoencoder`, or the name of a `model` config, ours or in `config_dir`.
        settings: the constructor's arguments, one value each. They override a config's.
        reference: `reference(method, x)` is the penalty in a plain, slow form, to be matched in value and
            gradient. It gets a stack of one member, and the same random draws.
        alternatives: another valid value for a setting. Those for numbers and flags are found without it.
        idle: settings that are not meant to change the gradient, given the others.
        detached: the starts of the names of parameters whose gradient the method stops on purpose.
        networks: by name, `net` settings or a `net` config, in place of the five usual ones. A network that
            the constructor refuses with a `UserError` is passed over.
        shape: of a row: (feature,), (channel, time) or (channel, height, width).
        gpu: whether a step must be fit for a GPU. This check needs no GPU.
        plain: settings with which the method is a plain autoencoder, or False if it has none. By default,
            a method with the setting `lam` is tried with all its PerMember settings at zero.
    """
    candidates, refusals = {}, []
    for name, net in (networks or NETWORKS).items():
        keys = {} if isinstance(net, str) else SMALL | dict(net)
        overrides = {f"net.{key}": value for key, value in keys.items()} or {"net": net}
        candidate = Candidate(single_trial(method, settings or {}, overrides, config_dir), shape)
        try:
            candidate.stack()
            candidates[name] = candidate
        except UserError as refusal:
            refusals.append(refusal)
    if not candidates:
        raise refusals[0]

    first = next(iter(candidates.values()))
    own = first.trial.config.model.extras
    for setting in [*idle, *(alternatives or {})]:
        one_of("setting", setting, own)
    others = {key: checks.other_value(first, key) for key in own if key not in idle} | dict(
        alternatives or {}
    )

    free = per_member_names(method_class(first.trial.config))
    varied = {key: value for key, value in others.items() if key in free and value is not None}

    for name, candidate in candidates.items():
        steps: dict[str, Callable[[Candidate], None] | None] = {
            "scored network": checks.scored,
            "shapes": checks.shapes,
            "stability": checks.stability,
            "randomness": checks.randomness,
            "gradient": partial(checks.gradient, detached=tuple(detached)),
            "reference": partial(checks.reference, plain=reference) if reference else None,
            "evaluation": checks.evaluation,
            "stacking": checks.stacking,
            "divergence": checks.divergence,
            "early stopping": checks.shedding,
            "saving": checks.saving,
            "replay": replaying.replay_equals_eager,
            "gpu": device.step_stays_on_device if gpu else None,
        }
        for title, check in steps.items():
            if check:
                with _explained(f"{candidate.trial.method} fails the {title} check on the {name} network"):
                    check(replace(candidate, others=varied))
    with _explained(f"{first.trial.method} fails the settings check"):
        for setting, value in others.items():
            checks.setting_matters(candidates.values(), setting, value)
    if plain is not False:
        with _explained(f"{first.trial.method} fails the zero weight check"):
            checks.zero_weight(first, plain)
    checks.sweeping(replace(first, others=varied))
    return list(candidates)


@contextmanager
def _explained(heading: str) -> Iterator[None]:
    try:
        with torch.enable_grad():
            yield
    except checks.Breach as breach:
        raise AssertionError(f"{heading}: {breach}") from breach.__cause__
    except Unstackable as reason:
        raise AssertionError(f"{heading}: {reason}. Reduce nothing over axis 0.") from None
    except UserError:
        raise
    except Exception as error:
        raise AssertionError(f"{heading}: it raised {type(error).__name__}: {error}") from error

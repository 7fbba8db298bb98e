"""The clauses of the contract. Each raises a `Breach` that gives the symptom and its usual cause."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor

from aebench.datamodules.loader import Loader
from aebench.errors import UserError
from aebench.inference.model import Network
from aebench.methods.base import CPAAutoencoder
from aebench.methods.trainer import Unstackable
from aebench.methods.untouched import require_trained
from aebench.nets.step import training_on
from aebench.nets.streams import Streams
from aebench.spec.trial import Trial
from aebench.testing.fixture import BATCH, EPOCHS, Candidate, Fixture, State
from aebench.training.assemble import (
    build_method,
    load_method,
    method_class,
    per_member_names,
    with_bottleneck,
)
from aebench.training.independence import require_independent
from aebench.training.session import start
from aebench.training.weights import Weights

Reference = Callable[[Any, Tensor], Tensor]
STEPS = (1e-6, 1e-7, 1e-8)  # of finite differences: a longer one may cross into another region


class Breach(Exception):
    pass


@contextmanager
def blaming(cause: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError, IndexError) as error:
        raise Breach(f"{cause} It raised {type(error).__name__}: {error}") from error


def scored(candidate: Candidate) -> None:
    one = candidate.stack()
    try:
        require_trained(one.method, one.batch)
    except UserError as refusal:
        raise Breach(str(refusal)) from None
    except Exception:  # the checks that follow name its cause
        pass


def shapes(candidate: Candidate) -> None:
    for dtype in (torch.float32, torch.float64):
        trio = candidate.trio(dtype=dtype)
        for name, tensor in trio.state().items():
            if tensor.shape[:1] != (3,):
                raise Breach(
                    f"{name} has the shape {tuple(tensor.shape)} in a stack of 3. A parameter needs a "
                    "leading member axis. Or keep it in an nn.Module, which is stacked for you."
                )
        with training_on(trio.batch.weight, trio.batch.y):
            penalty = trio.method.penalty(trio.batch.x)
        if penalty is not None and penalty.shape not in ((3,), (3, 1), (3, BATCH)):
            raise Breach(
                f"for 3 members and {BATCH} rows the penalty has the shape {tuple(penalty.shape)}, not "
                "(member, row) or (member,). A per-member setting is (member, 1), so reduce rows with "
                "keepdim=True."
            )
        for rows in trio.losses():
            if rows.shape != (3, BATCH) or rows.dtype != dtype:
                raise Breach(f"the loss is {rows.dtype} {tuple(rows.shape)}, not {dtype} (member, row).")
            if not rows.isfinite().all():
                raise Breach("the loss is not finite.")
            for name, found in trio.gradient(rows).items():
                if not found.isfinite().all():
                    raise Breach(
                        f"the gradient of {name} is not finite. Put a small constant under any root."
                    )


def stability(candidate: Candidate) -> None:
    """The other checks compare trained weights, which must therefore be sane."""
    if not all((tensor.abs() < 1e3).all() for tensor in _trained_net(candidate.stack()).values()):
        raise Breach("a few small steps of SGD blow the weights up. Check it with a weaker penalty.")


def randomness(candidate: Candidate) -> None:
    if name := _difference(candidate.stack().train(), candidate.stack().train()):
        raise Breach(f"{name} differs between two equal runs. Draw from self.random, and read no clock.")


def gradient(candidate: Candidate, detached: tuple[str, ...]) -> None:
    """Autograd against finite differences, along a random direction in each parameter."""
    one, directions = candidate.stack(), Streams([0], scope="directions")

    def value(name: str, step: Tensor) -> float:
        one.rewind(one.initial | {name: one.initial[name] + step})
        return sum(rows.mean().item() for rows in one.losses())

    for name, found in one.gradient(torch.stack(one.losses()).sum(0)).items():
        if name.startswith(detached):
            continue
        direction = directions.initial(name, found.shape[1:], 1.0).double()
        claimed = (found * direction).sum().item()
        for step in STEPS:
            ahead, behind = value(name, step * direction), value(name, -step * direction)
            measured = (ahead - behind) / (2 * step)
            if abs(measured - claimed) <= 1e-5 * abs(claimed) + 1e-13 * abs(ahead) / step:
                break
        else:
            raise Breach(
                f"along {name} the loss changes at the rate {measured:.6g}, but its gradient says "
                f"{claimed:.6g}. Look for .data, .detach() or no_grad; if that is meant, pass "
                f"detached=['{name}']."
            )


def reference(candidate: Candidate, plain: Reference) -> None:
    one, sides = candidate.stack(), []
    for function in (type(one.method).penalty, plain):
        one.rewind()
        with one.supervisor.watching(), training_on(one.batch.weight, one.batch.y) as step:
            step.passed.update(one.method.modules())
            rows = function(one.method, one.batch.x)
        if rows is None:
            raise Breach("there is no penalty to compare.")
        sides.append((rows.mean().item(), one.gradient(rows.reshape(1, -1))))
    (found, gradients), (wanted, wanted_gradients) = sides
    if not abs(found - wanted) <= 1e-6 * abs(wanted) + 1e-12:
        raise Breach(f"the mean penalty is {found:.6g}, but the reference gives {wanted:.6g}.")
    if name := _difference(gradients, wanted_gradients):
        raise Breach(f"the penalty has the reference's value, but not its gradient in {name}.")


def evaluation(candidate: Candidate) -> None:
    one = candidate.stack()
    one.method.eval()
    wanted = one.losses()
    one.rewind()
    advice = "Autograd is off there; take Jacobians from encoder_slope and decoder_slope."
    with blaming(f"the loss cannot be computed in inference mode. {advice}"), torch.inference_mode():
        found = one.losses()
    if not all(map(_close, found, wanted)):
        raise Breach(f"the loss is different in inference mode. {advice}")


def stacking(candidate: Candidate) -> None:
    """In stacks as long as the code and the batch, so that an axis that is taken for the members' shows."""
    members = [candidate.member(0), candidate.member(1), candidate.member(0, candidate.others)]
    members += [candidate.member(1, candidate.others), candidate.member(2)]
    alone = [candidate.stack(member).train() for member in members]
    for size in (3, 4, BATCH):
        together = candidate.stack(*members[:size]).train()
        for i in range(size):
            if name := _difference(_members(together, [i]), alone[i]):
                raise Breach(
                    f"member {i} of a stack of {size} ends with another {name} than the same trial alone. "
                    "Reduce nothing over axis 0, draw only from self.random, and give each member its own "
                    "value of a PerMember setting."
                )


def sweeping(candidate: Candidate) -> None:
    """What a sweep tries before it stacks a method's trials. Its results are right in any case."""
    trio = candidate.trio()

    def untrained(trials: list[Trial], rows: Loader) -> CPAAutoencoder:
        return start(build_method(trials, trio.block), rows)

    try:
        require_independent(trio.trials, untrained, trio.data.loader, EPOCHS, len(trio.data.loader))
    except Unstackable as reason:
        warnings.warn(f"A sweep will train its trials one at a time, because {reason}.", stacklevel=4)


def zero_weight(candidate: Candidate, plain: Mapping[str, Any] | None) -> None:
    """With the settings `plain`, or else with no weight, the method must train the network as `ae` does."""
    method, own = method_class(candidate.trial.config), candidate.trial.config.model.extras
    free = [name for name in per_member_names(method) & set(own) if _takes(candidate, name, 0)]
    if not plain and "lam" not in free:
        return
    changes = {f"model.{name}": value for name, value in (plain or dict.fromkeys(free, 0)).items()}
    idle = replace(candidate.trial, config=candidate.trial.config.changed(changes))

    def difference(*optimizer: Any) -> str | None:
        ours, base = candidate.stack(idle), candidate.stack(idle, plain=True)
        return _difference(_trained_net(ours, *optimizer), _trained_net(base, *optimizer), 1e-6)

    # Without a word from its author, only a method that adds nothing but a penalty is bound to be plain.
    parts = ("loss", "corrupt", "objectives", "bottleneck")
    beyond = any(getattr(method, part, None) is not getattr(CPAAutoencoder, part, None) for part in parts)
    bound = plain or not (beyond or candidate.stack().method.own_hooks())
    given = ", ".join(f"{key}={value}" for key, value in sorted(changes.items()))
    if name := difference("sgd", 0.0):
        if bound:
            raise Breach(
                f"with {given} it trains {name} otherwise than a plain autoencoder. Let the weight scale "
                "every term or, if this is meant, pass plain=False."
            )
    elif name := difference("adam"):
        raise Breach(
            f"with {given} it has a plain autoencoder's gradients, but Adam trains {name} otherwise. An "
            "objective that is zero still takes a step, so add the term to the network's own loss."
        )


def divergence(candidate: Candidate) -> None:
    trio = candidate.trio()
    for parameter in trio.method.net.parameters():
        parameter.data[1] = torch.nan
    with blaming("one member's NaN stops the whole stack. Use torch.linalg's _ex functions."):
        found = trio.train() | {"loss": trio.mean_loss()}
    sound = candidate.trio()
    wanted = sound.train() | {"loss": sound.mean_loss()}
    if name := _difference(_members(found, [0, 2]), _members(wanted, [0, 2])):
        raise Breach(f"one member's NaN reaches the {name} of the others. Reduce nothing over axis 0.")


def shedding(candidate: Candidate) -> None:
    trio, cause = candidate.trio(), "Keep per-member values in tensor attributes, not in lists or counts."
    wanted = [rows[1:] for rows in trio.losses()]
    trio.rewind()
    trio.keep([1, 2])
    with blaming(f"the loss fails once a stopped member has left the stack. {cause}"):
        found = trio.losses()
    if not all(map(_close, found, wanted)):
        raise Breach(f"the loss changes when a stopped member leaves the stack. {cause}")


def saving(candidate: Candidate) -> None:
    one = candidate.stack()
    tensors = {f"method.{name}": tensor for name, tensor in one.train().items()}
    (_, scaler), x = next(iter(one.data.splits.values())), one.batch.x
    with TemporaryDirectory() as folder:
        blocks, tensors = with_bottleneck([one.block], tensors, candidate.trial.config)
        Weights(one.trials[0].task, blocks, [], [], scaler, tensors).save(Path(folder, "weights.npz"))
        weights = Weights.load(Path(folder, "weights.npz"))
    with blaming("its saved weights do not load. Create every tensor attribute in the constructor."):
        loaded = load_method(candidate.trial, weights)
    one.method.eval().random.counts.clear()
    loaded.attach_trainer(EPOCHS, one.method.stack_trainer.num_training_batches)
    loaded.stack_trainer.counters |= one.method.stack_trainer.counters
    if not all(map(_close, one.losses(loaded), one.losses())):
        raise Breach("the loss changes after saving and loading. Keep what is learned in tensor attributes.")
    cause = "Leave the layers of `net` as they are: load_model builds it without the method."
    with blaming(f"the network does not load. {cause}"):
        rebuilt = Network(weights).net(x)
    if not _close(rebuilt, one.method.net(x)):
        raise Breach(f"the loaded network gives other outputs. {cause}")


def other_value(candidate: Candidate, setting: str) -> Any:
    """A second value that the constructor takes, or None if there is no telling."""
    value = candidate.trial.config.model.extras[setting]
    free = setting in per_member_names(method_class(candidate.trial.config))
    options: list[Any] = []
    if isinstance(value, bool):
        options = [not value]
    elif isinstance(value, int | float):
        whole = [value + 1, value - 1]
        options = [value / 2 or 0.25, *whole] if free or isinstance(value, float) else whole
    elif value is None and free:
        options = [0.25]
    return next((option for option in options if _takes(candidate, setting, option)), None)


def _takes(candidate: Candidate, setting: str, value: Any) -> bool:
    with suppress(UserError, ZeroDivisionError):
        return bool(candidate.stack(candidate.member(0, {setting: value})))
    return False


def setting_matters(candidates: Iterable[Candidate], setting: str, value: Any) -> None:
    if value is None:
        raise UserError(
            f"Give another valid value for model.{setting}: alternatives={{'{setting}': ...}}. "
            f"Or, if it does not affect training, pass idle=['{setting}']."
        )
    for candidate in candidates:
        usual, changed = candidate.stack(), candidate.stack(candidate.member(0, {setting: value}))
        if _difference(_trained_net(usual), _trained_net(changed), tolerance=1e-12):
            return
    usual_value = candidate.trial.config.model.extras[setting]
    raise Breach(
        f"model.{setting}={value} trains the network exactly as {usual_value} does. "
        f"Use the setting or, if it is not meant to act here, pass idle=['{setting}']."
    )


def _trained_net(one: Fixture, *optimizer: Any) -> State:
    one.train(*optimizer)
    return {name: parameter.detach() for name, parameter in one.method.net.named_parameters()}


def _members(state: State, members: list[int]) -> State:
    return {name: tensor[members] for name, tensor in state.items()}


def _close(found: Tensor, wanted: Tensor, tolerance: float = 1e-8) -> bool:
    return found.shape == wanted.shape and torch.allclose(found, wanted, rtol=tolerance, atol=tolerance / 100)


def _difference(found: State, wanted: State, tolerance: float = 1e-8) -> str | None:
    """The name of the first tensor that differs."""
    return next((name for name in wanted if not _close(found[name], wanted[name], tolerance)), None)

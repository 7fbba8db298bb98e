"""The clauses of the contract. Each raises a `Breach` that gives the symptom and its usual cause."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor

from aebench.errors import UserError
from aebench.inference.model import Network
from aebench.methods.untouched import require_trained
from aebench.nets.streams import Streams
from aebench.testing.specimen import BATCH, Specimen, State, Subject
from aebench.training.assemble import load_method, method_class, per_member_names, with_bottleneck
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


def scored(subject: Subject) -> None:
    one = subject.stack()
    try:
        require_trained(one.method, one.batch)
    except UserError as refusal:
        raise Breach(str(refusal)) from None
    except Exception:  # the checks that follow name its cause
        pass


def shapes(subject: Subject) -> None:
    for dtype in (torch.float32, torch.float64):
        trio = subject.trio(dtype=dtype)
        for name, tensor in trio.state().items():
            if tensor.shape[:1] != (3,):
                raise Breach(
                    f"{name} has the shape {tuple(tensor.shape)} in a stack of 3. Parameters and tensor "
                    "attributes need a leading member axis; register a shared constant with "
                    "register_buffer(..., persistent=False)."
                )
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


def stability(subject: Subject) -> None:
    """The other checks compare trained weights, which must therefore be sane."""
    if not all((tensor.abs() < 1e3).all() for tensor in _trained_net(subject.stack()).values()):
        raise Breach("a few small steps of SGD blow the weights up. Check it with a weaker penalty.")


def randomness(subject: Subject) -> None:
    if name := _difference(subject.stack().train(), subject.stack().train()):
        raise Breach(f"{name} differs between two equal runs. Draw only from self.random.")


def gradient(subject: Subject, detached: tuple[str, ...]) -> None:
    """Autograd against finite differences, along a random direction in each parameter."""
    one, directions = subject.stack(), Streams([0], scope="directions")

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


def reference(subject: Subject, plain: Reference) -> None:
    one, sides = subject.stack(), []
    for function in (type(one.method).penalty, plain):
        one.rewind()
        rows = function(one.method, one.batch.x)
        if rows is None:
            raise Breach("there is no penalty to compare.")
        sides.append((rows.mean().item(), one.gradient(rows.reshape(1, -1))))
    (found, gradients), (wanted, wanted_gradients) = sides
    if not abs(found - wanted) <= 1e-6 * abs(wanted) + 1e-12:
        raise Breach(f"the mean penalty is {found:.6g}, but the reference gives {wanted:.6g}.")
    if name := _difference(gradients, wanted_gradients):
        raise Breach(f"the penalty has the reference's value, but not its gradient in {name}.")


def evaluation(subject: Subject) -> None:
    one = subject.stack()
    one.method.eval()
    wanted = one.losses()
    one.rewind()
    advice = "Autograd is off there; take Jacobians from encoder_slope and decoder_slope."
    with blaming(f"the loss cannot be computed in inference mode. {advice}"), torch.inference_mode():
        found = one.losses()
    if not all(map(_close, found, wanted)):
        raise Breach(f"the loss is different in inference mode. {advice}")


def stacking(subject: Subject, others: Mapping[str, Any]) -> None:
    free = per_member_names(method_class(subject.trial.config))
    changes = {name: value for name, value in others.items() if name in free and value is not None}
    members = subject.member(0), subject.member(1), subject.member(0, changes)
    together = subject.stack(*members).train()
    for i, member in enumerate(members):
        if name := _difference(_members(together, [i]), subject.stack(member).train()):
            raise Breach(
                f"member {i} of a stack ends with another {name} than the same trial alone. Reduce nothing "
                "over axis 0, and give each member its own value of a PerMember setting."
            )


def divergence(subject: Subject) -> None:
    trio = subject.trio()
    for parameter in trio.method.net.parameters():
        parameter.data[1] = torch.nan
    with blaming("one member's NaN stops the whole stack. Use torch.linalg's _ex functions."):
        found = trio.train() | {"loss": trio.method.losses[-1]}
    sound = subject.trio()
    wanted = sound.train() | {"loss": sound.method.losses[-1]}
    if name := _difference(_members(found, [0, 2]), _members(wanted, [0, 2])):
        raise Breach(f"one member's NaN reaches the {name} of the others. Reduce nothing over axis 0.")


def shedding(subject: Subject) -> None:
    trio, cause = subject.trio(), "Keep per-member values in tensor attributes, not in lists or counts."
    wanted = [rows[1:] for rows in trio.losses()]
    trio.rewind()
    trio.keep([1, 2])
    with blaming(f"the loss fails once a stopped member has left the stack. {cause}"):
        found = trio.losses()
    if not all(map(_close, found, wanted)):
        raise Breach(f"the loss changes when a stopped member leaves the stack. {cause}")


def saving(subject: Subject) -> None:
    one = subject.stack()
    tensors = {f"method.{name}": tensor for name, tensor in one.train().items()}
    (_, scaler), x = next(iter(one.data.splits.values())), one.batch.x
    with TemporaryDirectory() as folder:
        blocks, tensors = with_bottleneck([one.block], tensors, subject.trial.config)
        Weights(one.trials[0].task, blocks, [], [], scaler, tensors).save(Path(folder, "weights.npz"))
        weights = Weights.load(Path(folder, "weights.npz"))
    with blaming("its saved weights do not load. Create every tensor attribute in the constructor."):
        loaded = load_method(subject.trial, weights)
    loaded.progress = one.method.progress
    one.method.eval().random.counts.clear()
    if not all(map(_close, [objective(one.batch) for objective in loaded.objectives()], one.losses())):
        raise Breach("the loss changes after saving and loading. Keep what is learned in tensor attributes.")
    cause = "Leave the layers of `net` as they are: load_model builds it without the method."
    with blaming(f"the network does not load. {cause}"):
        rebuilt = Network(weights).net(x)
    if not _close(rebuilt, one.method.net(x)):
        raise Breach(f"the loaded network gives other outputs. {cause}")


def other_value(subject: Subject, setting: str) -> Any:
    """A second value that the constructor takes, or None if there is no telling."""
    value = subject.trial.config.model.extras[setting]
    free = setting in per_member_names(method_class(subject.trial.config))
    candidates: list[Any] = []
    if isinstance(value, bool):
        candidates = [not value]
    elif isinstance(value, int | float):
        whole = [value + 1, value - 1]
        candidates = [value / 2 or 0.25, *whole] if free or isinstance(value, float) else whole
    elif value is None and free:
        candidates = [0.25]
    for candidate in candidates:
        with suppress(UserError):
            subject.stack(subject.member(0, {setting: candidate}))
            return candidate
    return None


def setting_matters(subjects: Iterable[Subject], setting: str, value: Any) -> None:
    if value is None:
        raise UserError(
            f"Give another valid value for model.{setting}: alternatives={{'{setting}': ...}}. "
            f"Or, if it does not affect training, pass idle=['{setting}']."
        )
    for subject in subjects:
        usual, changed = subject.stack(), subject.stack(subject.member(0, {setting: value}))
        if _difference(_trained_net(usual), _trained_net(changed), tolerance=1e-12):
            return
    raise Breach(
        f"model.{setting}={value} trains the network exactly as {subject.trial.config.model.extras[setting]} "
        f"does. Use the setting or, if it is not meant to act here, pass idle=['{setting}']."
    )


def _trained_net(one: Specimen) -> State:
    one.train()
    return {name: parameter.detach() for name, parameter in one.method.net.named_parameters()}


def _members(state: State, members: list[int]) -> State:
    return {name: tensor[members] for name, tensor in state.items()}


def _close(found: Tensor, wanted: Tensor, tolerance: float = 1e-8) -> bool:
    return found.shape == wanted.shape and torch.allclose(found, wanted, rtol=tolerance, atol=tolerance / 100)


def _difference(found: State, wanted: State, tolerance: float = 1e-8) -> str | None:
    """The name of the first tensor that differs."""
    return next((name for name in wanted if not _close(found[name], wanted[name], tolerance)), None)

"""Which parts of Lightning's interface a method may use. Every other part is refused by name."""

import dis
import inspect
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from types import CodeType

from pytorch_lightning import Callback, LightningModule

from aebench.errors import UserError

OURS = ("aebench.", "torch.", "pytorch_lightning.", "lightning_fabric.", "builtins.")

# The hooks that are called, as Lightning calls them.
AT_START = ("prepare_data", "setup", "configure_model", "on_fit_start", "on_train_start")
AT_END = ("on_train_end", "on_fit_end", "teardown")
EACH_EPOCH = ("on_train_epoch_start", "on_train_epoch_end")
EACH_BATCH = (
    *("on_before_batch_transfer", "on_after_batch_transfer"),
    *("on_train_batch_start", "training_step", "on_train_batch_end"),
)
EACH_GRADIENT = ("on_before_zero_grad", "on_before_backward", "on_after_backward", "on_before_optimizer_step")
CHECKPOINTS = ("on_save_checkpoint", "on_load_checkpoint")
HONOURED = {*AT_START, *AT_END, *EACH_EPOCH, *EACH_BATCH, *EACH_GRADIENT, *CHECKPOINTS, "configure_callbacks"}

# Lightning itself has dropped these, but many tutorials still have them.
OBSOLETE = ("on_epoch_start", "on_epoch_end", "on_batch_start", "on_batch_end", "training_step_end")
OBSOLETE_ENDS = ("training_epoch_end", "validation_epoch_end", "test_epoch_end")
HOOKS = {
    "backward",
    "optimizer_zero_grad",
    "transfer_batch_to_device",
    *OBSOLETE,
    *OBSOLETE_ENDS,
    *HONOURED,
} | {
    name
    for name in [*dir(LightningModule), *dir(Callback)]
    if name.startswith(("on_", "configure_")) or name.endswith(("_step", "_dataloader"))
} - {"on_gpu", "global_step"}
REFUSED_CALLS = {"optimizers", "lr_schedulers", "manual_backward", "clip_gradients", "all_gather"}
REFUSED_CALLS |= {"toggle_optimizer", "untoggle_optimizer", "toggled_optimizer"}

ADVICE = {
    ("clip",): "Set optimizer.clip, which clips each trial's gradient on its own.",
    ("optimizer", "scheduler", "backward"): (
        "The config's optimizer keys choose the optimizer and its schedule. For several losses, or a rate of "
        "a module's own, return Objectives from objectives()."
    ),
    (
        "dataloader",
        "datamodule",
        "device",
    ): "The config's data keys choose the rows. See them in prepare(rows).",
    ("val", "test", "predict", "sanity", "metrics"): (
        "aebench scores self.net itself, on rows that a method never sees. To act after each epoch's "
        "validation, use on_train_epoch_end."
    ),
    ("epoch_", "batch_"): "Use on_train_epoch_start or _end, or on_train_batch_start or _end.",
}


def refusal(what: str, name: str) -> UserError:
    advice = next((text for words, text in ADVICE.items() if any(word in name for word in words)), "")
    return UserError(f"{what}, which aebench does not support. {advice}".strip())


def is_ours(kind: type) -> bool:
    return f"{kind.__module__}.".startswith(OURS)


def overridden(owner: object) -> set[str]:
    """The hooks that a module or a callback has beyond the plain ones of our base and of Lightning."""
    bases = (base for base in type(owner).__mro__ if not base.__module__.startswith(_PLAIN))
    return {name for space in (owner, *bases) for name in HOOKS.intersection(vars(space))}


_PLAIN = ("aebench.methods.stacked", "pytorch_lightning.core", "pytorch_lightning.callbacks.callback")


def refuse_unsupported(owner: object, of_trainer: set[str]) -> None:
    """For a module or a callback. `of_trainer` names the attributes that its trainer has."""
    kind: type = type(owner)
    title = kind.__name__
    for name in sorted(overridden(owner) - HONOURED):
        raise refusal(f"{title} defines {name}", name)
    for function, used in attributes_used(kind).items():
        for holder, name in sorted(used):
            if (holder == "trainer" and name not in of_trainer) or (
                holder == "self" and name in REFUSED_CALLS
            ):
                raise refusal(f"{title}.{function} uses {holder}.{name}", name)
        names = {name for _, name in used}
        if function == "training_step" and function not in names:
            raise UserError(
                f"{title}.training_step never calls super().training_step, so nothing would be trained. "
                "Return each row's loss from loss(x) instead."
            )
        if function in AT_END and used & {("self", "log"), ("self", "log_dict")}:
            raise UserError(f"{title}.{function} logs after the last epoch. Log in on_train_epoch_end.")


def reads_gradients(owner: object) -> bool:
    """Whether the user's code looks at some tensor's `grad`."""
    kind: type = type(owner)
    used = (pair for pairs in attributes_used(kind).values() for pair in pairs)
    return any(name == "grad" and holder not in ("autograd", "func") for holder, name in used)


@cache
def attributes_used(kind: type) -> dict[str, set[tuple[str, str]]]:
    """For each function of a user's class, the `holder.name` that it mentions."""
    bases = [base for base in reversed(kind.__mro__) if not is_ours(base)]
    found: dict[str, set[tuple[str, str]]] = {}
    for name, value in (item for base in bases for item in vars(base).items()):
        if code := getattr(inspect.unwrap(getattr(value, "fget", value)), "__code__", None):
            found.setdefault(name, set()).update(
                (str(holder.argval), attribute.argval)
                for holder, attribute in pairwise(instructions(code))
                if attribute.opname.endswith(("_ATTR", "LOAD_METHOD"))
            )
    return found


def instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Those of inner functions too."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from instructions(constant)

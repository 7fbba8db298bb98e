"""Runs a user's method so that its results depend on its own trial alone. Our methods need none of this."""

import sys
import traceback
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from aebench.errors import UserError
from aebench.methods import hooks
from aebench.methods.draws import DRAWS, drawn_so_far, seeded_for
from aebench.methods.stacked import StackedModule
from aebench.methods.trainer import Unstackable
from aebench.methods.untouched import graph_of
from aebench.nets.chain import Chain
from aebench.nets.lending import LENT
from aebench.nets.step import STEP, noted

# Python decides for the whole stack at once, so it must not see any member's values.
READS = {Tensor.item, Tensor.tolist, Tensor.numpy, Tensor.__array__, Tensor.__bool__, Tensor.__float__}
READS |= {Tensor.__int__, Tensor.__index__, Tensor.equal, Tensor.allclose, torch.equal, torch.allclose}
SUMS = {Tensor.add, Tensor.add_, torch.add}
PASSED_THROUGH = ("torch.", "aebench.engine.tracing", __name__)


class Supervisor(TorchFunctionMode):
    """Sees the torch calls of a user's method, and raises `Unstackable` if its trials must train alone."""

    def __init__(
        self, module: StackedModule, tried: Collection[str] | None = None, strict: bool = True
    ) -> None:
        """`tried` names the hooks that were seen to compute each member's part on its own, if any were tried.

        Without `strict`, code that might depend on the stack is let pass.
        """
        super().__init__()
        self.module, self.tried, self.active = module, tried, module.written_by_user
        self.strict = strict and len(module.random.all_keys) > 1
        self.hooks = module.own_hooks() | {"training_step"}
        self.computing: set[str] = set()  # the hooks that have computed with tensors
        self._results = 0
        self._state = set(module.state_dict()) if self.active else set()

    def watching(self, *name: object) -> AbstractContextManager[None]:
        """Around the module's code. The global generators are seeded by the trial and by this `name`."""
        return self._watching(name) if self.active else nullcontext()

    @contextmanager
    def _watching(self, name: tuple[object, ...]) -> Iterator[None]:
        with seeded_for(self.module.random, *name):
            before = drawn_so_far(self.module.random)
            with self:
                yield
            if self.strict and drawn_so_far(self.module.random) != before:
                raise Unstackable("it draws from a global generator, and not from self.random")
        self._unsave_late_tensors()

    def call(self, hook: str, *arguments: Any, otherwise: Any = None) -> Any:
        """Gives `otherwise` if the module has no such hook."""
        if hook not in self.hooks:
            return otherwise
        results, found = self._results, self.module.call_hook(hook, *arguments)
        if self._results != results:
            self.computing.add(hook)
            if self.strict and self.tried is not None and hook not in self.tried:
                raise Unstackable(f"its {hook} computes something that it did not when it was tried")
        if self.active and hook in (*hooks.AT_START, *hooks.EACH_EPOCH):
            self.refuse_the_unreachable()
        return found

    def call_each(self, names: Sequence[str]) -> None:
        for hook in names:
            self.call(hook, *(["fit"] if hook in ("setup", "teardown") else []))
        if self.active:
            self.refuse_the_unreachable()

    def refuse_the_unreachable(self) -> None:
        """What training would pass over in silence."""
        title, known = type(self.module).__name__, set(self.module.optimizer.parameters)
        for name, parameter in self.module.named_parameters():
            if parameter.requires_grad and parameter not in known:
                raise UserError(f"{title} makes the parameter {name} in a hook. Make it in the constructor.")
            if getattr(parameter, "_post_accumulate_grad_hooks", None):
                raise UserError(
                    f"{title} uses register_post_accumulate_grad_hook. Use register_hook instead."
                )
        chains = [chain for chain in self.module.modules() if isinstance(chain, Chain)]
        if any(_has_hook(layer) for chain in chains for step in chain.layers for layer in step.modules()):
            raise UserError(
                f"{title} registers a hook on a layer of self.net, where it would never run. Register it on "
                "net.encoder or net.decoder. Each layer's input is in net.encoder.trace(x).inputs."
            )

    def _unsave_late_tensors(self) -> None:
        """A tensor that a step or a hook puts aside is no part of the weights."""
        for name, tensor in list(self.module.named_buffers(remove_duplicate=False)):
            if name not in self._state:
                path, _, attribute = name.rpartition(".")
                self.module.get_submodule(path).register_buffer(attribute, tensor, persistent=False)

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in DRAWS and _called_by_user():
            if (drawn := DRAWS[func](self.module.random, *args, **kwargs)) is not None:
                return drawn
        elif func in READS and self.strict and _called_by_user():
            raise Unstackable(f"it reads a tensor's values in Python ({func.__name__.strip('_')})")
        elif func in SUMS:
            _note_reconstruction(args)
        result = func(*args, **kwargs)
        self._results += isinstance(result, Tensor) or func is Tensor.__setitem__
        return result


def _called_by_user() -> bool:
    """A user's network runs for one member at a time, and has that member's draws already."""
    if LENT.get():
        return False
    callers = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe()))
    return not next(name for name in callers if not name.startswith(PASSED_THROUGH)).startswith("aebench.")


def _has_hook(layer: nn.Module) -> bool:
    return any(getattr(layer, f"_{kind}_hooks", None) for kind in ("forward", "forward_pre", "backward"))


def _note_reconstruction(terms: Sequence[Any]) -> None:
    """In a loss that never calls `net.loss`, it is the first term of a sum that uses the decoded rows."""
    step = STEP.get()
    if not step or step.reconstruction is not None or step.decoded is None or LENT.get():
        return
    for term in terms if all(map(torch.is_tensor, terms)) else ():
        if term.shape == step.weight.shape and step.decoded.grad_fn in graph_of(term):
            noted("reconstruction", term)

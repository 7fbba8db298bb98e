"""The CPA-aware base of every regularizer."""

import math
from collections.abc import Callable, Sequence
from functools import wraps
from inspect import isfunction
from typing import Annotated, Any

import torch
from torch import Tensor, nn

from aebench.cpa.jacobians import Jacobian, affine_map, jacobian
from aebench.cpa.regions import region_code
from aebench.cpa.unroll import with_regions
from aebench.datamodules.loader import Batch
from aebench.errors import UserError
from aebench.methods.hooks import refusal
from aebench.methods.objective import Loss
from aebench.methods.stacked import StackedModule
from aebench.methods.training_rows import TrainingRows
from aebench.nets import second
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.chain import mark_used
from aebench.nets.optimizer import MemberOptimizer
from aebench.nets.step import STEP
from aebench.nets.streams import Streams

PerMember = Annotated[Sequence[float], "one value a member"]
"""Annotates a setting that may differ within a stack. The constructor gets one value a member."""

RESERVED = ("assign", "place")  # training calls these, and a method might well want their names


class CPAAutoencoder(StackedModule):
    """A plain autoencoder. A method overrides `penalty`, `corrupt` or, for anything else, `loss`.

    Rows are (member, row, feature). Nothing may be reduced across members, and all randomness
    comes from `self.random`. What is scored is `net`, with `bottleneck` between its halves.
    """

    constructed = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if not cls.__module__.startswith("aebench.") and "mixes_rows" not in vars(cls):
            cls.mixes_rows = True  # nothing is known of a user's code
        inherited = [base.bottleneck for base in cls.__bases__ if issubclass(base, CPAAutoencoder)]
        if cls.bottleneck not in inherited:
            cls.bottleneck = _marking(cls.bottleneck)  # type: ignore[method-assign]

    @classmethod
    def has_bottleneck(cls) -> bool:
        return cls.bottleneck is not CPAAutoencoder.bottleneck

    def __init__(self, net: Autoencoder) -> None:
        super().__init__(net.streams)
        self.net = net
        for name in RESERVED:
            if getattr(type(self), name) is not getattr(CPAAutoencoder, name):
                raise _name_taken(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "bottleneck" and callable(value):
            raise UserError("Give self.bottleneck another name, and call it in `def bottleneck(self, code)`.")
        # Torch keeps modules and tensors apart, so a function of the same name would be found first.
        hidden = isinstance(value, nn.Module | Tensor) and isfunction(getattr(type(self), name, None))
        if hidden or name in RESERVED:
            raise _name_taken(self, name)
        if name == "optimizer" and not isinstance(value, MemberOptimizer):
            raise refusal(f"{type(self).__name__} sets self.optimizer", name)
        if isinstance(value, nn.Module) and self.constructed:
            second.require_stacked(name, value)
        # A tensor attribute follows the module to its device, and its members when some stop.
        if type(value) is Tensor and not isinstance(getattr(self, name, None), Tensor):
            vars(self).pop(name, None)  # such as a None that the constructor put there
            self.register_buffer(name, value)
        else:
            super().__setattr__(name, value)

    def per_member(self, values: PerMember, name: str = "setting", most: float = math.inf) -> Tensor:
        """A setting as a tensor (member, 1), checked to lie between 0 and `most`."""
        for value in values:
            if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= most:
                limit = f"from 0 to {most:g}" if most < math.inf else "of at least 0"
                raise UserError(f"model.{name} must be a number {limit}, not {value}.")
        return torch.tensor(values, dtype=torch.float64).unsqueeze(1)

    @property
    def labels(self) -> Tensor:
        """The class of each row of the training batch: (member, row). It is -1 where a row has none."""
        step = STEP.get()
        if step is None or step.labels is None:
            raise UserError(
                f"{type(self).__name__} reads self.labels, but has none to read. Labels exist only during a "
                "training step, on data that has classes (for a file, set data.label), and not in imputation."
            )
        return step.labels.long()

    def prepare(self, rows: TrainingRows) -> None:
        """Learn what the method needs from the training rows, with `rows.fit`, before training starts."""

    def corrupt(self, x: Tensor) -> Tensor:
        """What the encoder sees in place of x."""
        return x

    def bottleneck(self, code: Tensor) -> Tensor:
        """What the decoder gets in place of the code, in training and ever after: (member, row, code)."""
        return code

    def move(self, x: Tensor) -> Tensor:
        """Rows with the labels of x, which a classifier trains on under `model.moves_in_finetuning`."""
        return self.corrupt(x)

    def penalty(self, x: Tensor) -> Tensor | None:
        """What is added to the reconstruction loss: (member, row), or (member,) for the whole batch."""
        return None

    def loss(self, x: Tensor) -> Tensor:
        """The training loss of each row: (member, row)."""
        loss = self.net.loss(self.net.encode(self.corrupt(x)), x)
        penalty = self.penalty(x)
        return loss if penalty is None else loss + penalty.reshape(len(x), -1)

    def objectives(self) -> Sequence[Loss]:
        return (self._batch_loss,)

    def _batch_loss(self, batch: Batch) -> Tensor:
        return self.loss(batch.x)

    def draw_from(self, streams: Streams) -> None:
        """Take random numbers from the streams of the module that now runs this method."""
        self.random = streams
        second.draw_from(self, streams)

    def as_used(self) -> Autoencoder:
        """End this method's training, and give its network, whose encoder now applies the bottleneck.

        That encoder then holds the method, so that the bottleneck's state is moved and saved with it.
        """
        net = self.net
        if net.decoder.bottleneck:
            own = set(net.modules())
            for name, child in list(self.named_children()):
                if not own.isdisjoint(child.modules()):  # or the two would hold each other
                    delattr(self, name)
                    vars(self)[name] = child
            net.encoder.bottleneck, net.decoder.bottleneck = net.decoder.bottleneck, None
            net.encoder.method, self.progress = self, 1.0
        return net

    def trained_on(self) -> list[str]:
        """Which of "noise", "masking", "shift" and "warp" it trains on. The robustness figure marks those."""
        return []

    def act(self, x: Tensor) -> Tensor | None:
        """G_k x as (member, row, k, feature), for a method that learns generators of a group."""
        return None

    def encoder_jacobian(self, x: Tensor) -> Jacobian:
        return jacobian(self.net.encoder, x)

    def decoder_jacobian(self, code: Tensor) -> Jacobian:
        """Of the logits, where the output is a sigmoid."""
        return jacobian(self.net.decoder, code)

    encoder_slope, decoder_slope = encoder_jacobian, decoder_jacobian  # their names in version 0.1.0

    def affine_map(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """A (member, row, feature, feature) and b of decoder after encoder, on each row's region (Eq. 4)."""
        a_in, b_in = affine_map(self.net.encoder, x)
        a_out, b_out = affine_map(self.net.decoder, self.net.encoder.trace(x).output)
        return a_out @ a_in, (a_out @ b_in.unsqueeze(-1)).squeeze(-1) + b_out

    def region_code(self, x: Tensor) -> Tensor:
        """Equal for two rows exactly when they share a region of decoder after encoder."""
        encoder, decoder = (
            with_regions(half, "A region code") for half in (self.net.encoder, self.net.decoder)
        )
        return torch.cat(
            [region_code(encoder, x), region_code(decoder, self.net.encoder.trace(x).output)], -1
        )

    def between(self, codes: Tensor) -> Tensor:
        """A random point on the segment from each code to another of the batch, where no data need lie."""
        share = self.random.uniform("between", (codes.shape[1], 1))
        return torch.lerp(codes, codes.roll(1, 1), share)


def _name_taken(method: CPAAutoencoder, name: str) -> UserError:
    return UserError(
        f"{type(method).__name__} needs another name for self.{name}, since CPAAutoencoder has a function "
        "of that name."
    )


def _marking(bottleneck: Callable[..., Tensor]) -> Callable[..., Tensor]:
    @wraps(bottleneck)
    def marked(method: CPAAutoencoder, code: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        used = bottleneck(method, code, *args, **kwargs)
        if not isinstance(used, Tensor) or used.shape != code.shape:
            found = tuple(used.shape) if isinstance(used, Tensor) else f"a {type(used).__name__}"
            raise UserError(
                f"{type(method).__name__}.bottleneck must give one tensor of the code's shape, "
                f"{tuple(code.shape)}. It gives {found}."
            )
        return mark_used(used)

    return marked

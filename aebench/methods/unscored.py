"""Noticing a method that changes the code in its loss, where scoring does not see the change."""

import torch
from torch import Tensor

from aebench.datamodules.loader import Batch
from aebench.methods.base import CPAAutoencoder
from aebench.nets.step import steady, training_on


def unscored_change(method: CPAAutoencoder, batch: Batch) -> str | None:
    """A warning, if the decoder never trains on the encoder's own codes. This may spoil `method`.

    Noise on the code, as in a VAE, is meant for training alone. So the change counts only if it is the same
    every time, or if it gives different rows one code.
    """
    if method.has_bottleneck() or type(method).__module__.startswith("aebench."):
        return None
    state = {name: tensor.clone() for name, tensor in method.state_dict().items()}
    made, read = _codes(method, batch)
    if not len(made) or not len(read) or torch.cdist(read, made, p=torch.inf).min() == 0:
        return None
    method.load_state_dict(state)
    discrete = len(read.unique(dim=0)) < min(len(read), len(made.unique(dim=0)))
    if not discrete and not torch.equal(_codes(method, batch)[1], read):
        return None
    return (
        f"Warning: {type(method).__name__} changes the code before the decoder reads it, but only in its "
        "loss. It will be scored, chosen and saved without that change. If the change is part of the model, "
        "as a quantiser is, make it in `def bottleneck(self, code)`."
    )


def _codes(method: CPAAutoencoder, batch: Batch) -> tuple[Tensor, Tensor]:
    """The first member's codes in one step, as the encoder made them and as the decoder read them."""
    net, none = method.net, batch.x.new_zeros(0, method.net.latent)
    made, read = [none], [none]
    with (
        net.encoder.register_forward_hook(lambda _, rows, code: made.append(code[0].detach().clone())),
        net.decoder.register_forward_pre_hook(lambda _, code: read.append(code[0][0].detach().clone())),
        steady(method.train().net),
        training_on(batch.weight, batch.y),
    ):
        for objective in method.objectives():
            objective(batch)
    return torch.cat(made), torch.cat(read)

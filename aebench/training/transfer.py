"""Starting a network from the weights that `init_from` names."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from aebench.errors import UserError
from aebench.nets.autoencoder import Autoencoder
from aebench.spec.config import Block, Config
from aebench.training.weights import Weights

State = dict[str, Tensor]
NOT_TRANSFERRED = {"sparsity", "bottleneck", "origin", "stretch"}
ARCHITECTURE = ("_target_", "activation")  # equal shapes would hide a difference in these


@torch.no_grad()
def start_from_source(net: Autoencoder, block: Block, config: Config, needed: Sequence[str] = ()) -> None:
    """Give every member the source's weights. A half that does not fit stays fresh, unless it is `needed`."""
    if config.init_file is None:
        return
    if not Path(config.init_file).exists():
        raise UserError(f"The weights of init_from={config.init_from} are gone: {config.init_file}.")
    source = Weights.load(Path(config.init_file))
    for key in ARCHITECTURE:
        if (theirs := source.blocks[0].get(key)) != block.get(key):
            raise _refusal(config, f"its net.{key} is {theirs}, and this one's is {block.get(key)}")
    for half, stored in _halves(source).items():
        own = _of_network(getattr(net, half).state_dict(keep_vars=True))
        if problem := _mismatch(stored, own):
            if half in needed:
                raise _refusal(config, f"in the {half}, {problem}")
            continue
        for target, tensor in zip(own.values(), stored.values(), strict=True):
            target.copy_(tensor)


def _halves(source: Weights) -> dict[str, State]:
    """A fine-tuned encoder counts in place of the pre-trained one."""
    encoder = source.under("classifier.encoder.") or source.under("method.net.encoder.")
    return {"encoder": _of_network(encoder), "decoder": _of_network(source.under("method.net.decoder."))}


def _of_network(state: State) -> State:
    """Without what a method has put into the network, or what only describes the source's rows."""
    return {
        name: tensor for name, tensor in state.items() if not NOT_TRANSFERRED.intersection(name.split("."))
    }


def _mismatch(stored: State, own: dict[str, Tensor | nn.Parameter]) -> str | None:
    for theirs, (name, ours) in zip(stored.values(), own.items(), strict=False):
        if theirs.shape[1:] != ours.shape[1:]:
            return f"{name} has the shape {tuple(ours.shape[1:])} here and {tuple(theirs.shape[1:])} there"
    return f"there are {len(own)} tensors here and {len(stored)} there" if len(own) != len(stored) else None


def _refusal(config: Config, reason: str) -> UserError:
    return UserError(
        f"init_from={config.init_from} does not fit this network: {reason}. "
        "Give the same net keys as in that study, and rows of a shape that its network takes."
    )

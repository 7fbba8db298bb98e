"""Refusing a method that would be scored on weights that it never trains."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from aebench.datamodules.loader import Batch
from aebench.errors import UserError
from aebench.methods.base import CPAAutoencoder
from aebench.nets.step import training_on

HALVES = ("encoder", "decoder")
STAGES = (0.0, 0.5, 0.99)  # of `progress`


@torch.enable_grad()
def require_trained(method: CPAAutoencoder, batch: Batch, scored: Sequence[str] = HALVES) -> None:
    """`scored` names the halves of `method.net` that the task goes on to use. This may spoil `method`.

    A method may hold one half still on purpose, but not while it trains a module of its own in its place.
    """
    method.attach_trainer(len(STAGES), 1)
    learned = {name: p for name, p in method.named_parameters() if p.requires_grad}
    reached = _reached(method, batch, list(learned.values()))
    own = [name for name, p in learned.items() if not name.startswith("net.") and p in reached]
    halves = {name: list(getattr(method.net, name).parameters()) for name in scored}
    still = [name for name, weights in halves.items() if weights and reached.isdisjoint(weights)]
    if not still or (reached and not own):
        return
    if own:  # real steps, since a method may wait for some epoch, or set the weights in a hook
        before = {name: [p.detach().clone() for p in halves[name]] for name in still}
        _train_briefly(method, batch)
        still = [name for name in still if all(map(torch.equal, halves[name], before[name]))]
    if still:
        modules = ", ".join(dict.fromkeys(f"self.{name.partition('.')[0]}" for name in own))
        raise UserError(
            f"{type(method).__name__} trains {modules or 'nothing of self.net'}, and leaves the "
            f"{' and the '.join(still)} of self.net untouched. Only self.net is scored. To use a network of "
            "your own, name it as the _target_ of a net file, and the method gets it as `net`."
        )


def _reached(method: CPAAutoencoder, batch: Batch, parameters: list[Tensor]) -> set[Tensor]:
    """The parameters on which some objective depends."""
    with training_on(batch.weight, batch.y):
        loss = torch.stack([objective(batch).sum() for objective in method.train().objectives()]).sum()
    # The graph is walked and not differentiated: after a backward pass, this process could fork no workers.
    return set(parameters) & {node.variable for node in graph_of(loss) if hasattr(node, "variable")}


def graph_of(tensor: Tensor) -> set[Any]:
    """The nodes that a backward pass from `tensor` would visit."""
    nodes, waiting = set(), [tensor.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in nodes:
            nodes.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    return nodes


def _train_briefly(method: CPAAutoencoder, batch: Batch) -> None:
    method.use_optimizer([1e-3] * method.random.members)
    for epoch, progress in enumerate(STAGES):
        method.stack_trainer.counters.update(epoch=epoch, progress=progress)
        method.on_train_epoch_start()
        method.training_step(batch)
        method.on_train_epoch_end()

"""Building a trial before the sweep starts, to refuse bad settings early and to measure its size."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from aebench.datamodules import catalog
from aebench.datamodules.base import keeps_unit_interval
from aebench.datamodules.feed import Batch
from aebench.errors import UserError
from aebench.methods.base import CPAAutoencoder
from aebench.methods.references import Reference
from aebench.results.records import Record
from aebench.training.assemble import block_options, build_method, method_class
from aebench.training.baselines import build_reference


@dataclass(frozen=True)
class Footprint:
    """Of one trial."""

    working: int  # bytes that a step touches
    held: int  # bytes in all
    cost: float  # bytes touched over the whole trial, which stands in for its time


def check(trial: Record) -> list[CPAAutoencoder]:
    """Construct the trial's model, which raises UserError on a value that it cannot take."""
    config, info = trial.config, trial.dataset
    if issubclass(method_class(config), Reference):
        most = build_reference(config).most_rows
        if info["train"] + config["refit"] * info["val"] > most:
            raise UserError(f"model={trial.method} takes at most {most} training rows; set data.train_size.")
        return []
    bounded = keeps_unit_interval(info["kind"], config["data"]["scaling"])
    if config["net"]["output"] == "sigmoid" and not bounded:
        x = catalog.load(config["data"]).x
        if config["data"]["scaling"] != "none" or np.nanmin(x) < 0 or np.nanmax(x) > 1:
            raise UserError(
                f"net.output=sigmoid needs {trial.data} to lie in [0, 1]: set data.scaling=minmax."
            )
    blocks = block_options(config, tuple(info["shape"]), bounded)
    return [build_method([trial], block, index) for index, block in enumerate(blocks)]


def measure(trial: Record) -> Footprint:
    config, info = trial.config, trial.dataset
    methods = check(trial)
    if not methods:
        size = 8 * info["train"] * info["features"]
        return Footprint(size, size, 100.0 * size)
    rows = min(config["data"]["batch_size"], info["train"])
    weights = [sum(tensor.nbytes for tensor in method.state_dict().values()) for method in methods]
    # A step touches weights, gradients and two moments, and each saved activation and its gradient.
    working = [
        4 * size + 2 * _activations(method, rows) for size, method in zip(weights, methods, strict=True)
    ]
    epochs = config["trainer"]["max_epochs"] + config.get("pretrain", {}).get("epochs", 0)
    width = 2 if config["trainer"]["precision"] == "64-true" else 1
    cost = sum(working) * max(1, epochs) * info["train"] / rows
    return Footprint(width * max(working), width * (sum(working) + 2 * sum(weights)), cost)


def _activations(method: CPAAutoencoder, rows: int) -> int:
    """The bytes that one step saves for its backward pass."""
    saved: dict[int, int] = {}

    def note(tensor: Tensor) -> Tensor:
        saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    method.place(torch.device("cpu"), torch.float32)
    batch = Batch(torch.zeros(1, rows, method.net.features), None, torch.ones(1, rows))
    try:
        with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
            losses = [objective(batch) for objective in method.objectives()]  # alive, so no address is reused
        del losses
    except UserError:
        raise
    except Exception:  # the stack will fail in the same way, and keep the traceback
        return 0
    own = {parameter.untyped_storage().data_ptr() for parameter in method.parameters()}
    return sum(size for address, size in saved.items() if address not in own)

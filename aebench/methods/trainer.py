"""What a method finds as `self.trainer`."""

from typing import Any

from aebench.methods.hooks import refusal


class Unstackable(BaseException):
    """Says why a method's trials must train one at a time. It gets past the method's own `except` clauses."""


class StackTrainer:
    """Says where training stands, under the names of Lightning's Trainer. `training/loop.py` moves it on.

    A replayed step would hold a counter as a constant, so `read` notes which ones have been asked for.
    """

    is_global_zero, training = True, True
    validating = testing = predicting = evaluating = sanity_checking = False
    global_rank = local_rank = node_rank = 0
    world_size = num_devices = num_nodes = accumulate_grad_batches = 1
    logger = progress_bar_callback = None
    loggers = ()
    max_steps = -1  # a budget of steps is cut into epochs

    def __init__(self, max_epochs: int = 1, num_training_batches: int = 1) -> None:
        self.max_epochs, self.num_training_batches = max_epochs, num_training_batches
        self.should_stop = False
        self.counters: dict[str, Any] = {"epoch": 0, "progress": 0.0, "batch": 0, "steps": 0}
        self.read: set[str] = set()

    def begin_epoch(self, epoch: int) -> None:
        self.counters.update(epoch=epoch, progress=epoch / max(1, self.max_epochs), batch=0)

    def counter(self, name: str) -> Any:
        self.read.add(name)
        return self.counters[name]

    @property
    def current_epoch(self) -> int:
        return self.counter("epoch")

    @property
    def global_step(self) -> int:
        """The optimizer's steps so far: one for each objective of each batch."""
        return self.counter("steps")

    @property
    def is_last_batch(self) -> bool:
        return self.counter("batch") == self.num_training_batches - 1

    @property
    def estimated_stepping_batches(self) -> int:
        return self.max_epochs * self.num_training_batches

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        raise refusal(f"The method uses trainer.{name}", name)


class OptimizerOutOfReach:
    """What a hook gets for the optimizer, whose rates are the trials' settings."""

    def __getattr__(self, name: str) -> Any:
        raise refusal(f"A hook uses optimizer.{name}", "optimizer")

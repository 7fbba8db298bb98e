"""The two tasks: how a stack of trials is trained and scored."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from aebench.datamodules.base import StackDataModule
from aebench.datamodules.feed import Feed
from aebench.methods.base import CPAAutoencoder
from aebench.methods.stacked import StackedModule
from aebench.nets.autoencoder import principal_components
from aebench.nets.chain import Chain
from aebench.nets.streams import Streams
from aebench.results.records import Record
from aebench.training import metrics
from aebench.training.assemble import Config, block_options, build_method
from aebench.training.classifier import Classifier
from aebench.training.phase import Phase, Workplace
from aebench.training.scores import classification_score, reconstruction_score
from aebench.training.tracker import History, Score, Tracker

HANDLED_HERE = ("max_epochs", "accelerator", "devices", "precision")  # of the `trainer` settings
LARGEST = 1e6  # no sound layer's output comes near it


@dataclass
class Outcome:
    """A trained stack. Tensors have a leading member axis."""

    histories: list[History]
    test_error: Tensor
    metrics: dict[str, Tensor | None]
    blocks: list[Config]
    weights: dict[str, Tensor]  # "method.*", the first autoencoder with its method; and "classifier.*"


class Training:
    """Trains trials that differ only in seed, fold, learning rates and their method's per-member settings."""

    def __init__(self, trials: Sequence[Record], data: StackDataModule, place: Workplace) -> None:
        self.trials, self.data, self.place = trials, data, place
        self.config = trials[0].config
        double = self.config["trainer"]["precision"] == "64-true"
        self.feed = data.place(place.device, torch.float64 if double else torch.float32)
        self.blocks = block_options(self.config, data.dataset.shape, data.unit_interval)

    def run(self) -> Outcome:
        pretraining = self.config.get("pretrain", {}).get("epochs", 0) * len(self.blocks)
        self.place.epochs_before = 0
        self.place.epochs_planned = max(1, pretraining + self.config["trainer"]["max_epochs"])
        return self._classify() if self.config["task"] == "classification" else self._reconstruct()

    def _reconstruct(self) -> Outcome:
        method = self._start(0)
        start = metrics.biorthogonality(method.net, self.feed)
        score = partial(reconstruction_score, method.net, self.feed)
        histories = self._fit_to_best("train", method, score)
        found = metrics.geometry(method.net, self.feed) | metrics.known_orbit(method, self.feed)
        found["biorthogonality_start"] = start
        return Outcome(histories, score("test")[0], found, self.blocks, method.state_dict(prefix="method."))

    def _classify(self) -> Outcome:
        encoders: list[Chain] = []
        for index in range(len(self.blocks)):
            method = self._start(index)
            if pretrain := self.config.get("pretrain"):
                rates = [trial.config["pretrain"]["lr"] for trial in self.trials]
                method.use_optimizer(rates, pretrain["optimizer"], self.config["optimizer"]["momentum"])
                self._fit(f"pretrain-{index}", method, pretrain["epochs"], None)
            if index == 0:
                found = metrics.geometry(method.net, self.feed)
                weights = deepcopy(method.state_dict(prefix="method."))  # fine-tuning changes them in place
            encoders.append(method.net.encoder)
            self.feed.below = nn.Sequential(*encoders)
        self.feed.below = None

        random = Streams(self.data.members, scope="classifier")
        classifier = Classifier(encoders, len(self.data.dataset.classes), random, self.config["probe"])
        classifier.place(self.feed.device, self.feed.dtype)
        score = partial(classification_score, classifier, self.feed)
        histories = self._fit_to_best("finetune", classifier, score)
        weights |= classifier.state_dict(prefix="classifier.")
        return Outcome(histories, score("test")[0], found, self.blocks, weights)

    def _start(self, index: int) -> CPAAutoencoder:
        method = build_method(self.trials, self.blocks[index], index)
        return start(method, self.feed)

    def _fit_to_best(self, name: str, module: StackedModule, score: Score) -> list[History]:
        optimizer = self.config["optimizer"]
        rates = [trial.config["optimizer"]["lr"] for trial in self.trials]
        module.use_optimizer(rates, optimizer["name"], optimizer["momentum"])
        fixed = [trial.best_epoch or 0 for trial in self.trials] if self.trials[0].parent else None
        tracker = Tracker(score, len(self.trials), self.config["patience"], self.config["track_test"], fixed)
        self._fit(name, module, self.config["trainer"]["max_epochs"], tracker)
        return tracker.histories

    def _fit(self, name: str, module: StackedModule, epochs: int, tracker: Tracker | None) -> None:
        options = {key: value for key, value in self.config["trainer"].items() if key not in HANDLED_HERE}
        schedule = self.config["optimizer"]["schedule"]
        Phase(name, module, self.data, self.place, epochs, schedule, tracker).run(**options)


def start(method: CPAAutoencoder, feed: Feed) -> CPAAutoencoder:
    """Put a new method on the rows' device, and let it and its linear path see the training rows."""
    method.place(feed.device, feed.dtype)
    net, below = method.net, feed.below
    if below:  # a member that has diverged in a lower layer must not stop the others' solvers
        feed.below = lambda x: below(x).nan_to_num().clamp(-LARGEST, LARGEST)
    with torch.no_grad():
        if net.encoder.skip:
            net.start_linear_path(*feed.fit(lambda x, *_: principal_components(x, net.latent)))
        method.prepare(feed)
    feed.below = below
    method.eval()
    return method

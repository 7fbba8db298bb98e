"""One Pythae job a trial. Pythae has none of these methods, so its plain autoencoder is given the loss."""

import logging
import os
from contextlib import redirect_stderr
from tempfile import TemporaryDirectory
from typing import Any

import torch
from pythae.data.datasets import BaseDataset
from pythae.models import AE, AEConfig
from pythae.models.base.base_utils import ModelOutput
from pythae.trainers import BaseTrainer, BaseTrainerConfig

from aebench.spec.trial import Trial
from benchmarks.textbook import Textbook, setting
from benchmarks.works import parts


class Denoiser(AE):
    def __init__(self, trial: Trial) -> None:
        super().__init__(AEConfig(input_dim=(trial.dataset.features,)))
        self.encoder = self.decoder = None  # Pythae's own, which would only slow its optimizer
        self.net, self.value = Textbook(trial), setting(trial)

    def forward(self, inputs: Any, **_: Any) -> ModelOutput:
        return ModelOutput(loss=self.net(inputs["data"], self.value if self.training else None))


def train(trials: list[Trial], device: torch.device) -> list[float]:
    logging.disable(logging.WARNING)
    errors = []
    for trial in trials:
        rows, val, test = parts(trial)
        with TemporaryDirectory() as folder, open(os.devnull, "w") as sink, redirect_stderr(sink):
            config = BaseTrainerConfig(
                output_dir=folder,
                num_epochs=trial.settings["trainer.max_epochs"],
                learning_rate=trial.settings["optimizer.lr"],
                per_device_train_batch_size=trial.settings["data.batch_size"],
                per_device_eval_batch_size=len(val),
                no_cuda=device.type == "cpu",
            )
            sets = (BaseDataset(x, torch.zeros(len(x))) for x in (rows, val))
            trainer = BaseTrainer(Denoiser(trial), *sets, training_config=config)
            trainer.train()
        errors.append(float(trainer._best_model.net(test.to(device)).detach()))
    return errors

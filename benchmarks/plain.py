"""One Lightning job a trial, with its logger, checkpoints, summary and progress bar turned off."""

import logging
import math
import warnings
from copy import deepcopy
from typing import Any

import torch
from pytorch_lightning import LightningModule, Trainer
from torch import Tensor
from torch.nn.functional import softplus
from torch.utils.data import DataLoader, TensorDataset

from aebench.spec.trial import Trial
from benchmarks.textbook import Textbook, mlp, setting
from benchmarks.works import parts


class Job(LightningModule):
    def __init__(self, trial: Trial) -> None:
        super().__init__()
        self.net, self.value, self.rate = Textbook(trial), setting(trial), trial.settings["optimizer.lr"]
        self.least, self.best = math.inf, self.net.state_dict()

    def training_step(self, batch: list[Tensor], *_: Any) -> Tensor:
        loss = self.net(batch[0], self.value)
        self.log("train_loss", loss)
        return loss

    def validation_step(self, batch: list[Tensor], *_: Any) -> None:
        if (error := float(self.net(batch[0]))) < self.least:
            self.least, self.best = error, deepcopy(self.net.state_dict())

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self.rate)


class AdversarialJob(Job):
    """Two optimizers, as in Lightning's own example of a GAN."""

    def __init__(self, trial: Trial) -> None:
        super().__init__(trial)
        self.automatic_optimization = False
        width = trial.settings["model.width"]
        self.critic = mlp([trial.config.net.latent, width, width, 1])

    def training_step(self, batch: list[Tensor], *_: Any) -> Tensor:
        optimizers: Any = self.optimizers()
        code = self.net.encoder(batch[0])
        error = (self.net.decoder(code) - batch[0]).square().sum(-1).mean()
        self._descend(optimizers[0], loss := error + self.value * softplus(-self.critic(code)).mean())
        judged = softplus(self.critic(code.detach())) + softplus(-self.critic(torch.randn_like(code)))
        self._descend(optimizers[1], judged.mean())
        self.log("train_loss", loss)
        return loss.detach()

    def _descend(self, optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
        optimizer.zero_grad()
        self.manual_backward(loss)
        optimizer.step()

    def configure_optimizers(self) -> Any:
        return [torch.optim.Adam(player.parameters(), self.rate) for player in (self.net, self.critic)]


def train(trials: list[Trial], device: torch.device) -> list[float]:
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    errors = []
    for trial in trials:
        rows, val, test = parts(trial)
        job = AdversarialJob(trial) if trial.method == "aae" else Job(trial)
        trainer = Trainer(
            accelerator=device.type,
            devices=1,
            max_epochs=trial.settings["trainer.max_epochs"],
            num_sanity_val_steps=0,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        batches = DataLoader(TensorDataset(rows), trial.settings["data.batch_size"], shuffle=True)
        trainer.fit(job, batches, DataLoader(TensorDataset(val), len(val)))
        job.net.load_state_dict(job.best)
        errors.append(float(job.net.eval()(test).detach()))
    return errors

"""Small methods and networks, written in the ways that researchers write them."""

import itertools
import math
import os
import random
import tempfile
from pathlib import Path

import numpy as np
import torch
from pytorch_lightning import Callback
from torch import nn
from torch.nn import functional

from aebench import CPAAutoencoder, PerMember

SETTINGS = {"weight": 1.0}
CALLS = 0
WEIGHT_FILE = Path(tempfile.gettempdir(), f"aebench-weight-{os.getpid()}")


class L1(CPAAutoencoder):
    def __init__(self, net, lam: PerMember):
        super().__init__(net)
        self.lam = self.per_member(lam, "lam")
        self.build(lam)

    def build(self, lam):
        pass

    def weight(self):
        return 1

    def term(self, x):
        return self.net.encode(x).abs().sum(-1)

    def penalty(self, x):
        return self.weight() * self.lam * self.term(x)


# These are replayed, and their trials share a stack.


class SharedIdentity(L1):
    def build(self, lam):
        self.eye = torch.eye(self.net.latent)

    def term(self, x):
        return (self.encoder_slope(x).gram() - self.eye).square().sum((-2, -1))


class DecayByEpoch(L1):
    def weight(self):
        return 0.5**self.current_epoch * self.trainer.max_epochs


class LateStart(L1):
    def penalty(self, x):
        return super().penalty(x) if self.progress >= 0.5 else None


class AnnealedInHook(L1):
    level = 1.0

    def on_train_epoch_end(self):
        self.level *= 0.5

    def weight(self):
        return self.level


class GlobalSetInHook(L1):
    def on_train_epoch_start(self):
        SETTINGS["weight"] = 1 + self.current_epoch

    def weight(self):
        return SETTINGS["weight"]


class ReboundInHook(L1):
    def on_train_epoch_end(self):
        self.lam = 2 * self.lam


class Freezes(L1):
    def on_train_epoch_start(self):
        self.net.decoder.requires_grad_(self.current_epoch < 2)


class Thaws(L1):
    def build(self, lam):
        self.net.decoder.requires_grad_(False)

    def on_train_epoch_start(self):
        if self.current_epoch == 2:
            self.net.decoder.requires_grad_(True)


class GradientHook(L1):
    def on_train_epoch_start(self):
        if self.current_epoch == 2:
            for parameter in self.net.decoder.parameters():
                parameter.register_hook(lambda gradient: -gradient)


class UnitColumns(L1):
    def on_train_epoch_end(self):
        for matrix in self.net.matrices():
            matrix.data /= matrix.data.norm(dim=1, keepdim=True)


class RunningMean(L1):
    def build(self, lam):
        self.mean = torch.zeros(len(lam), 1, self.net.latent)

    def term(self, x):
        code = self.net.encode(x)
        self.mean.lerp_(code.detach().mean(1, keepdim=True), 0.1)
        return (code - self.mean).square().sum(-1)


class TorchNoise(L1):
    def corrupt(self, x):
        return functional.dropout(x, 0.2) + 0.3 * torch.randn_like(x)


class OwnError(L1):
    def loss(self, x):
        loss = self.penalty(x)
        loss += (self.net(x) - x).square().mean(-1)
        return loss


class Logs(L1):
    def penalty(self, x):
        self.log_dict({"size": self.term(x), "lam": self.lam[:, 0], "two": 2}, prog_bar=True)
        return super().penalty(x)

    def on_train_epoch_end(self):
        self.log("norm", self.net.matrices()[0].flatten(1).norm(dim=1))
        if self.current_epoch == 1:
            self.log("train_loss", 7.0)


class Annealing(Callback):
    def on_train_epoch_start(self, trainer, module):
        module.level = 1 - trainer.current_epoch / trainer.max_epochs


class WithCallback(AnnealedInHook):
    def configure_callbacks(self):
        return Annealing()


class ProjectionHead(L1):
    def build(self, lam):
        self.head = nn.Sequential(nn.Linear(self.net.latent, 4), nn.Tanh(), nn.Dropout(0.5))

    def term(self, x):
        return self.head(self.net.encode(x)).square().sum(-1)


class Environment(L1):
    def on_train_epoch_start(self):
        os.environ["AEBENCH_TEST_WEIGHT"] = str(1 + self.current_epoch)

    def weight(self):
        return float(os.environ.get("AEBENCH_TEST_WEIGHT", 1))


# These train eagerly, and their trials share a stack.


class WarmUpBySteps(L1):
    def weight(self):
        return min(1, self.global_step / 10)


class CountsCalls(L1):
    calls = 0

    def weight(self):
        self.calls += 1
        return self.calls > 8


class CountsGlobally(L1):
    def on_fit_start(self):
        global CALLS
        CALLS = 0

    def weight(self):
        global CALLS
        CALLS += 1
        return CALLS > 8


class CountsInClosure(L1):
    def build(self, lam):
        calls = 0

        def weight():
            nonlocal calls
            calls += 1
            return calls > 8

        self.weight = weight


class CountsInBuffer(L1):
    def build(self, lam):
        self.register_buffer("calls", torch.zeros(()))

    def weight(self):
        return self.calls.add_(1) > 8


class Schedule(L1):
    def build(self, lam):
        self.schedule = (step > 8 for step in itertools.count())

    def weight(self):
        return next(self.schedule)


class ReboundInStep(RunningMean):
    def term(self, x):
        code = self.net.encode(x)
        self.mean = 0.9 * self.mean + 0.1 * code.detach().mean(1, keepdim=True)
        return (code - self.mean).square().sum(-1)


class Stashes(L1):
    def corrupt(self, x):
        self.noisy = x + self.random.normal("noise", x.shape[1:])
        return self.noisy

    def term(self, x):
        return super().term(self.noisy)


class BatchHook(AnnealedInHook):
    def on_train_batch_start(self, batch, batch_idx):
        self.level = batch_idx % 2 + self.trainer.is_last_batch


class ClipsValues(L1):
    def on_after_backward(self):
        nn.utils.clip_grad_value_(self.parameters(), 0.01)


# The trials of these must train one at a time.


class SettingsInList(L1):
    def build(self, lam):
        self.lams = list(lam)

    def penalty(self, x):
        return torch.stack([lam * size for lam, size in zip(self.lams, self.term(x), strict=False)])


class FirstSetting(L1):
    def build(self, lam):
        self.first = lam[0]

    def penalty(self, x):
        return self.first * self.term(x)


class MeanOfAll(L1):
    def penalty(self, x):
        return super().penalty(x).mean()


class LateMixing(L1):
    def term(self, x):
        size = super().term(x)
        return size / size.detach().mean() if self.current_epoch == 3 else size


class RareHook(L1):
    def on_train_epoch_end(self):
        if self.current_epoch == 3:
            self.lam += self.lam.mean()


class LengthOfStack(L1):
    def penalty(self, x):
        return super().penalty(x) / len(x)


class Adapts(AnnealedInHook):
    def on_train_epoch_end(self):
        self.level = 5 if self.net.matrices()[0].mean() > 0 else 0


class LogsAMean(L1):
    def penalty(self, x):
        self.log("size", self.term(x).mean())
        return super().penalty(x)


class NumPyNoise(L1):
    def corrupt(self, x):
        return x + torch.from_numpy(np.random.normal(size=x.shape)).to(x)


class CoinToss(L1):
    def weight(self):
        return 20 * (random.random() < 0.2)


class Shuffles(L1):
    def term(self, x):
        code = self.net.encode(x)
        return (code - code[:, torch.randperm(x.shape[1])]).square().sum(-1)


class SharedParameter(L1):
    def build(self, lam):
        self.target = nn.Parameter(torch.tensor(1.0))

    def term(self, x):
        return (super().term(x) - self.target).square()


class ClipsNorm(L1):
    def on_before_optimizer_step(self, optimizer):
        nn.utils.clip_grad_norm_(self.parameters(), 0.1)


class WeightInFile(L1):
    def on_train_epoch_start(self):
        WEIGHT_FILE.write_text(str(3 * self.current_epoch))

    def on_fit_end(self):
        WEIGHT_FILE.unlink()

    def weight(self):
        return float(WEIGHT_FILE.read_text())


class Plain(nn.Module):
    def __init__(self, shape, latent):
        super().__init__()
        self.inner = nn.Linear(math.prod(shape), latent)
        self.decoder = nn.Linear(latent, math.prod(shape))

    def encoder(self, x):
        return self.inner(x).tanh()


class Normed(Plain):
    def __init__(self, shape, latent):
        super().__init__(shape, latent)
        self.inner = nn.Sequential(self.inner, nn.Tanh(), nn.BatchNorm1d(latent), nn.Dropout(0.2))


class NoisyInTraining(Plain):
    def encoder(self, x):
        return super().encoder(x + np.random.rand() if self.training else x)

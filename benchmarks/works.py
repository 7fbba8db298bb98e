"""The sweeps that are timed."""

from dataclasses import dataclass

import torch
from torch import Tensor

from aebench.spec.trial import Trial
from aebench.sweep.plan import Planner
from aebench.sweep.single import shipped_configs
from aebench.training.assemble import build_datamodule


@dataclass(frozen=True)
class Work:
    name: str
    overrides: str
    target: float  # times the speed of plain Lightning; 0 if there is none
    epochs: int = 30

    def trials(self, scale: int = 1) -> list[Trial]:
        """With `scale` times the seeds."""
        expander, most = shipped_configs(), 1_000_000
        axes = expander.parse([f"trainer.max_epochs={self.epochs}", *self.overrides.split()])
        seeds = len(axes["seed"].values) * scale
        axes |= expander.parse([f"seed=range({seeds})"])
        return Planner(expander, most).trials(expander.points([axes], most))


SHORT, LONG = "data.name=SyntheticControl", "data.name=ShapesAll"
NOISES = "model=dae model.noise=0.05,0.1,0.15,0.2,0.25,0.3,0.4,0.5,0.6,0.7,0.85,1"
LAMBDAS = "model.lam=0.001,0.002,0.005,0.01,0.02,0.05,0.1,0.2,0.5,1,2,5"
SMALL = f"{SHORT} net.encoder=[] net.latent=50 net.code_activation=true"
MEDIUM = f"{SHORT} net.encoder=[128,64] net.decoder=[128]"
LARGE = f"{LONG} net.encoder=[256,64] net.decoder=[256]"

WORKS = {
    "small": Work("dae, 60-50-60, 10 folds", f"{NOISES} {SMALL} folds=10 seed=0", 60),
    "medium": Work("dae, 60-128-64-10-128-60", f"{NOISES} {MEDIUM} seed=range(10)", 25),
    "large": Work("dae, 512-256-64-10-256-512", f"{NOISES} {LARGE} seed=range(10)", 7, epochs=10),
    **{
        method: Work(
            f"{method}, 60-128-64-10-128-60", f"model={method} {LAMBDAS} {MEDIUM} seed=range(10)", 20, 20
        )
        for method in ("cae", "cae_h", "lie2")
    },
    "alone": Work("dae, 60-128-64-10-128-60, one trial", f"model=dae {MEDIUM} seed=0", 1, epochs=125),
}

# The Group autoencoder's step against a plain one, at the default widths, as the series get longer.
LENGTHS = {
    name: [
        Work(method, f"model={method} data.name={name} seed=range(12)", 0, epochs)
        for method in ("ae", "lie2")
    ]
    for name, epochs in (("Trace", 40), ("ShapesAll", 7), ("Haptics", 25))
}


def parts(trial: Trial) -> tuple[Tensor, Tensor, Tensor]:
    """The trial's own training, validation and test rows, scaled."""
    feed = build_datamodule([trial]).place(torch.device("cpu"), torch.float32)
    train, val, test = (torch.cat([b.x[0] for b in feed.part(part)]) for part in ("train", "val", "test"))
    return train, val, test

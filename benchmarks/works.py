"""The sweeps that are timed."""

import math
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from aebench.runner.train import build_datamodule
from aebench.spec.trial import Trial
from aebench.sweep.overrides import Expander
from aebench.sweep.plan import Planner
from aebench.sweep.single import configs_in


@dataclass(frozen=True)
class Work:
    name: str
    overrides: str
    # By rival, how many times as fast aebench is to be; 0 where it is only shown.
    targets: dict[str, float] = field(hash=False)
    epochs: int = 30
    sample: int = 3  # of the first seed's trials, for a contender that trains one after another

    def trials(self, scale: float = 1) -> list[Trial]:
        """With `scale` times the seeds."""
        expander, most = _configs(), 1_000_000
        axes = expander.parse([f"trainer.max_epochs={self.epochs}", *self.overrides.split()])
        seeds = math.ceil(len(axes["seed"].values) * scale)
        axes |= expander.parse([f"seed=range({seeds})"])
        return Planner(expander, most).trials(expander.points([axes], most))


@cache
def _configs() -> Expander:
    return configs_in(Path(__file__).parent)


SHORT, MIDDLING, LONG = "data.name=SyntheticControl", "data.name=Adiac", "data.name=ShapesAll"
NOISES = "model=dae model.noise=0.05,0.1,0.15,0.2,0.25,0.3,0.4,0.5,0.6,0.7,0.85,1"
QUICK = "search=quick seed=0,1,2"
SMALL = f"{SHORT} net.encoder=[] net.latent=50 net.code_activation=true"
MEDIUM = f"{SHORT} net.encoder=[128,64] net.decoder=[128]"
LARGE = f"{LONG} net.encoder=[256,64] net.decoder=[256]"
DIGITS = "data=mnist data.train_size=2000 data.val_fraction=0.004 data.test_size=500"

GRID = {"in_pythae": 0, "ensemble": 0, "in_jax": 1, "eager": 0}
CONVOLUTIONS = {"plain": 0, "in_jax": 1, "eager": 2.5}

WORKS = {
    "quick": Work(
        "dae, 270-128-64-10-64-128-270",
        f"model=dae data.name=FiftyWords {QUICK}",
        {"plain": 0, "in_jax": 1, "eager": 3.5},
        epochs=125,
        sample=1,
    ),
    "small": Work("dae, 60-50-60, 10 folds", f"{NOISES} {SMALL} folds=10 seed=0", GRID | {"plain": 150}),
    "medium": Work("dae, 60-128-64-10-128-60", f"{NOISES} {MEDIUM} seed=range(10)", GRID | {"plain": 60}),
    "large": Work("dae, 512-256-64-10-256-512", f"{NOISES} {LARGE} seed=range(10)", GRID | {"plain": 12}, 10),
    "alone": Work(
        "dae, 60-128-64-10-128-60", f"model=dae {MEDIUM} seed=0", {"plain": 0, "in_jax": 0, "eager": 20}, 125
    ),
    **{
        method: Work(
            f"{method}, 60-128-64-10-128-60",
            f"model={method} {MEDIUM} {QUICK}",
            {"plain": 0, "eager": 2},
            20,
            1,
        )
        for method in ("cae", "cae_h", "lie2")
    },
    "aae": Work(
        "aae, 60-128-64-10-128-60, with its critic",
        f"model=aae {MEDIUM} {QUICK}",
        {"plain": 15, "eager": 0},
        epochs=125,
        sample=1,
    ),
    "own": Work(
        "dae, a user's residual network",
        f"model=dae net=residual {SHORT} {QUICK}",
        {"plain": 4, "eager": 0},
        sample=2,
    ),
    "series": Work(
        "dae, a user's strided network with batch norm",
        f"{NOISES} net=strided {MIDDLING} seed=0",
        CONVOLUTIONS,
        epochs=60,
        sample=1,
    ),
    "images": Work("dae, net=conv on MNIST", f"{NOISES} net=conv {DIGITS} seed=0", CONVOLUTIONS, 4, 1),
    "temporal": Work("dae, net=temporal", f"{NOISES} net=temporal {MIDDLING} seed=0", {"eager": 2.5}, 60),
}

# The Group autoencoder's step against a plain one, at the default widths, as the series get longer.
LENGTHS = {
    name: [
        Work(method, f"model={method} data.name={name} seed=range(12)", {}, epochs)
        for method in ("ae", "lie2")
    ]
    for name, epochs in (("Trace", 40), ("ShapesAll", 7), ("Haptics", 25))
}


def parts(trial: Trial) -> tuple[Tensor, Tensor, Tensor]:
    """The trial's own training, validation and test rows, scaled."""
    loader = build_datamodule([trial]).place(torch.device("cpu"), torch.float32)
    train, val, test = (torch.cat([b.x[0] for b in loader.part(part)]) for part in ("train", "val", "test"))
    return train, val, test

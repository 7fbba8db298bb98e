"""The keys that affect no result."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from aebench.spec.fields import Count, NotNegative, Section, Switch, Whole, must_be

Devices = Annotated[
    Literal["auto", -1] | Count | Annotated[list[Whole], Field(min_length=1)],
    must_be("auto, a count or a list of GPU numbers"),
]


class Hardware(Section):
    accelerator: Literal["auto", "cpu", "gpu", "cuda"] = "auto"
    devices: Devices = "auto"


class Stacking(Section):
    max_size: Count | None = None
    workers: Annotated[Literal["auto"] | Count, must_be("auto or a whole number of at least 1")] = "auto"
    checkpoint_seconds: NotNegative = 30.0


class Wandb(Section):
    mode: Literal["offline", "online", "disabled"] = "offline"
    project: str = "aebench"
    entity: str | None = None


class Run(Section):
    """Each has one value for the whole command."""

    output_dir: Path
    name: str | None = None
    blocks: Annotated[list[list[Any]], must_be("a list of lists of overrides")] = []  # noqa: RUF012
    dry_run: Switch = False
    report: Switch = False
    max_trials: Count = 50_000
    retrain: Annotated[Switch | Literal["all"], must_be("true, false or all")] = False
    reuse: tuple[str, ...] = ()
    weights: Literal["chosen", "all", "none"] = "chosen"
    engine: Literal["auto", "eager", "replay"] = "auto"
    trainer: Hardware = Hardware()
    stack: Stacking = Stacking()
    wandb: Wandb = Wandb()

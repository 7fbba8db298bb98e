"""All that a trial is trained by, except its seed and fold. The YAML files say what each key means."""

from functools import cached_property
from typing import Annotated, Any, Literal, get_args

from pydantic import ConfigDict, Discriminator, Field, Tag, model_validator

from aebench.spec.fields import (
    Count,
    Fraction,
    NotNegative,
    Positive,
    Role,
    Section,
    Several,
    Share,
    Switch,
    Whole,
    Widths,
    must_be,
)
from aebench.spec.flat import Flat, canonical, nest

ALWAYS, RUN_ONLY, NETWORK = Role.ALWAYS, Role.RUN_ONLY, Role.NETWORK
PROBLEM = Role.PROBLEM
Rate = Annotated[Positive, ALWAYS | Role.PER_MEMBER]
OptimizerName = Annotated[Literal["adam", "adamw", "sgd"], ALWAYS]
Labels = bool | int | float | str | tuple[bool | int | float | str, ...]
Check = Literal["range", "frozen", "no_data"]  # the reasons for an alarm on a log, besides its score
ROUNDS = 50  # a budget in steps is spent in this many equal epochs
Block = dict[str, Any]  # the arguments of `build_autoencoder`, which are stored with its weights
OPEN = ConfigDict(extra="allow")


class Method(Section):
    """Its extras are the arguments of its constructor."""

    model_config = OPEN
    name: Annotated[str, RUN_ONLY] = ""
    display_name: Annotated[str | None, RUN_ONLY] = None
    target: Annotated[str | type, RUN_ONLY, Field(alias="_target_")] = ""
    other_class: Annotated[str | None, Field(alias="class")] = None  # `target`, if an override has set it
    moves_in_finetuning: Switch = False


class Net(Section):
    encoder: Annotated[Widths, ALWAYS] = ()
    latent: Annotated[Count, ALWAYS] = 10
    decoder: Annotated[Widths | None, ALWAYS] = None
    channels: Annotated[Widths, ALWAYS] = ()
    kernel: Annotated[Count, ALWAYS] = 3
    activation: Annotated[str, ALWAYS] = "relu"
    code_activation: Annotated[Switch, ALWAYS] = False
    output: Annotated[Literal["linear", "sigmoid", "auto"], ALWAYS] = "linear"
    tied: Annotated[Switch, ALWAYS] = False
    linear_path: Annotated[Switch, ALWAYS] = False
    dropout: Share = 0.0
    project: Whole = 0
    # Only net=temporal has these.
    form: Literal["pyramid", "dilated"] | None = None
    dilations: Annotated[tuple[Count, ...], must_be("a list of steps, such as [1,2,4]")] = ()
    loss: Literal["squared", "absolute"] = "squared"
    head: Literal["ridge", "softmax"] = "ridge"


class OwnNet(Section):
    """A user's module. Its extras are the arguments of its constructor."""

    model_config = OPEN
    target: Annotated[str, Field(alias="_target_")]
    latent: Count
    project: Whole = 0


def _kind_of_net(net: Any) -> str:
    return "<own>" if isinstance(net, OwnNet) or (isinstance(net, dict) and "_target_" in net) else "<ours>"


AnyNet = Annotated[
    Annotated[Net, Tag("<ours>")] | Annotated[OwnNet, Tag("<own>")], Discriminator(_kind_of_net)
]


class Data(Section):
    """Its extras are the arguments of the family's reader."""

    model_config = OPEN
    family: Annotated[str, RUN_ONLY] = ""
    name: Annotated[str | None, RUN_ONLY] = None
    target: Annotated[str | None, RUN_ONLY, Field(alias="_target_")] = None
    root: Annotated[str | None, RUN_ONLY] = None
    path: Annotated[str | None, RUN_ONLY] = None
    test_path: Annotated[str | None, RUN_ONLY] = None
    batch_size: Annotated[Count, ALWAYS | NETWORK] = 32
    val_fraction: Annotated[Share | None, ALWAYS] = None
    train_size: Annotated[Several | None, ALWAYS | PROBLEM] = None
    scaling: Annotated[Literal["none", "global", "standard", "minmax", "auto"], ALWAYS] = "auto"
    normal: Annotated[Labels, must_be("a label, or a list of them"), PROBLEM] = 0
    stratify: Annotated[Switch, PROBLEM] = False
    test_all: Annotated[Switch, PROBLEM] = False
    hidden: Annotated[Fraction | None, PROBLEM] = None
    run: Annotated[Count, PROBLEM] = 1
    labels: Annotated[Count | None, PROBLEM] = None
    overlap: Annotated[Switch, PROBLEM] = True

    @cached_property
    def source(self) -> dict[str, Any]:
        """What the reader is given: its extras, and the keys that name and locate the data."""
        return {key: value for key, value in self.flat().items() if key in self.names(RUN_ONLY)} | self.extras


class Optimizer(Section):
    name: OptimizerName = "adam"
    lr: Rate = 0.001
    momentum: Annotated[Share, ALWAYS] = 0.9
    schedule: Annotated[Literal["constant", "cosine"], ALWAYS] = "constant"
    weight_decay: NotNegative = 0.01
    warmup: Annotated[Share, Role.PER_MEMBER] = 0.0
    clip: Annotated[Positive | None, Role.PER_MEMBER] = None


class Pretrain(Section):
    epochs: Annotated[Whole, ALWAYS] = 0
    optimizer: OptimizerName = "adam"
    lr: Rate = 0.01
    max_steps: Count | None = None

    @property
    def trains(self) -> bool:
        return bool(self.epochs or self.max_steps)

    @property
    def length(self) -> int:
        """In epochs, whether the budget is given in epochs or in steps."""
        return min(self.max_steps, ROUNDS) if self.max_steps else self.epochs


class Fill(Section):
    hide: Share = 0.0
    passes: Count | None = None
    borrow: Switch = False


class Trainer(Section):
    max_epochs: Annotated[Whole, ALWAYS] = 0
    max_steps: Count | None = None
    precision: Annotated[Literal["32-true", "64-true"], ALWAYS] = "32-true"
    # Lightning's own, which are handed on as they are.
    limit_train_batches: Positive | None = None
    deterministic: Annotated[Switch | Literal["warn"] | None, must_be("true, false or warn")] = None
    benchmark: Switch | None = None
    detect_anomaly: Switch | None = None
    profiler: Literal["simple", "advanced", "pytorch"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _fit_for_a_stack(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for key in given.keys() - cls.model_fields.keys():
            allowed = ", ".join(cls.model_fields)
            raise ValueError(
                f"trainer.{key} does not apply to a stack of independent trials. These do: {allowed}."
            )
        return (
            given | {"precision": f"{given['precision']}-true"}
            if given.get("precision") in (32, 64)
            else given
        )

    @property
    def length(self) -> int:
        """In epochs, whether the budget is given in epochs or in steps."""
        return min(self.max_steps, ROUNDS) if self.max_steps else self.max_epochs

    @property
    def lightning(self) -> Flat:
        ours = ("max_epochs", "max_steps", "precision")
        return {key: value for key, value in self.flat().items() if key not in ours and value is not None}


class Threshold(Section):
    false_alarms: Fraction = 0.01
    margin: Positive = 1.0
    checks: Annotated[tuple[Check, ...], must_be("a list of some of range, frozen and no_data")] = get_args(
        Check
    )


class Config(Section):
    """Its extras are keys that a user has added, for interpolations to refer to."""

    model_config = OPEN
    task: Annotated[str, RUN_ONLY]
    model: Method = Method()
    data: Data = Data()
    net: Annotated[AnyNet, NETWORK] = Net()
    optimizer: Annotated[Optimizer, NETWORK] = Optimizer()
    pretrain: Annotated[Pretrain, NETWORK] = Pretrain()
    fill: Annotated[Fill, NETWORK] = Fill()
    trainer: Annotated[Trainer, NETWORK] = Trainer()
    patience: Annotated[Count | None, ALWAYS | NETWORK] = None
    last_epoch: Annotated[Switch, NETWORK] = False
    probe: Annotated[Switch, ALWAYS | NETWORK] = False
    folds: Annotated[Several | None, ALWAYS | PROBLEM] = None
    refit: Annotated[Switch, ALWAYS] = False
    group_twins: Switch = False
    metric: str | None = None  # None for the task's own
    # None: validation rows choose the epoch and setting. So they do with "labels", which a row then names.
    selection: Annotated[Literal["pool", "labels"] | None, PROBLEM] = None
    threshold: Threshold = Threshold()
    init: Annotated[str | None, NETWORK] = None  # the planner's name for the weights in `init_file`
    init_file: Annotated[str | None, RUN_ONLY | NETWORK] = None
    init_from: Annotated[str | None, RUN_ONLY | NETWORK] = None
    init_data: Annotated[str | None, RUN_ONLY | NETWORK] = None
    init_method: Annotated[str | None, RUN_ONLY | NETWORK] = None
    robustness: Annotated[
        Switch | Literal["corruptions"], must_be("true, false or corruptions"), RUN_ONLY
    ] = False
    track_test: Annotated[Switch, RUN_ONLY] = False
    preview: Annotated[Switch, RUN_ONLY] = True
    weights: Annotated[Literal["chosen", "all", "none"], RUN_ONLY] = "chosen"

    @cached_property
    def settings(self) -> Flat:
        """What a trial's id is made of, besides its task, method, data, seed and fold."""
        return {key: canonical(value) for key, value, counts in self._entries("") if counts}

    def phases(self, autoencoders: int) -> list[int]:
        """The epochs of each autoencoder's pre-training, if there is any, and then of the main phase."""
        return [*[self.pretrain.length] * (autoencoders * self.pretrain.trains), self.trainer.length]

    @cached_property
    def tree(self) -> dict[str, Any]:
        return nest(self.flat())

"""A finished trial, loaded again."""

from pathlib import Path

from aebench.inference.model import Model
from aebench.inference.reading import file_schema
from aebench.results.choosing import find_model
from aebench.results.records import Record
from aebench.sweep.own_code import importable
from aebench.tasks.base import task_named
from aebench.training.weights import load_weights


def load_model(
    study: str | Path,
    trial: str | None = None,
    *,
    data: str | None = None,
    method: str | None = None,
    variant: str | None = None,
    seed: int | None = None,
    fold: int | None = None,
    config_dir: str | Path | None = None,
) -> Model:
    """Load a trained model of a study as an `nn.Module`.

    Args:
        study: The study's folder.
        trial: A trial's id, or the start of one. It takes the place of the next five arguments.
        data: The data set, if the study has several.
        method: By default, the method with the best score on validation rows. Among detectors, which have no
            such score, it is `dae`.
        variant: The settings that tell the method's rows of the table apart, such as `"net.latent=2"`.
        seed: By default, the first.
        fold: By default, the first.
        config_dir: The folder of your own code, if the model needs it.
    """
    record, _ = find_model(study, trial, data=data, method=method, variant=variant, seed=seed, fold=fold)
    with importable(None if config_dir is None else Path(config_dir).expanduser()):
        return load_trial(study, record)


def load_trial(study: str | Path, record: Record) -> Model:
    weights = load_weights(study, record)
    model = task_named(weights.task).load(weights)
    model.file_schema = file_schema(weights.schema, weights.columns, record)
    return model

"""A new file as a model's rows, also where its study stored no schema."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from aebench.datamodules.readers import later
from aebench.datamodules.schema import Dialect, Field, Schema
from aebench.errors import UserError
from aebench.spec.trial import Trial
from aebench.trained import Loaded, Model

LABEL_FIRST = ("ucr",)  # the families whose own files begin each row with its class


def read(file: Path, model: Loaded, trial: Trial) -> tuple[later.Rows, Schema]:
    schema = model.schema or _stand_in(list(model.columns), trial)
    rows = later.read(file, schema)
    if not model.schema and trial.dataset.kind == "image" and np.nanmax(rows.x) > 2 > model.fill.max():
        raise UserError(f"The model takes pixels from 0 to 1, and {file} has some of {np.nanmax(rows.x):g}.")
    gappy = np.isnan(rows.log.values if rows.log else rows.x).any(1).sum()
    if gappy and isinstance(model, Model) and not model.passes:
        note = f"Rows with missing cells, which count as the training mean: {gappy}."
        rows = replace(rows, notes=(*rows.notes, note))
    return rows, schema


def _stand_in(features: list[str], trial: Trial) -> Schema:
    """From the features' names, such as "age" and "city=Oslo", or else their number."""
    data, facts = trial.config.data, trial.dataset
    first = int(data.family in LABEL_FIRST)
    levels: dict[str, list[str]] = {}
    for name in features or [f"#{first + i}" for i in range(facts.features)]:
        title, coded, level = name.partition("=")
        levels.setdefault(title, []).extend([level] if coded else [])
    fields = [
        Field(place=first + i, levels=(None, *found) if len(found) == 1 else tuple(found) or None)
        for i, found in enumerate(levels.values())
    ]
    options = {key: value for key, value in data.extras.items() if value is not None}
    if "missing" in options:
        options["missing"] = tuple(map(str, np.atleast_1d(options["missing"])))
    return Schema(
        dialect=Dialect.model_validate(options),
        headed=not all(title.startswith("#") for title in levels),
        columns=("#0",) * first + tuple(levels),
        fields=tuple(fields),
        label=0 if first else None,
        series=facts.shape if facts.kind == "series" else None,
        **{key: options[key] for key in ("gaps", "lengths") if key in options},
    )

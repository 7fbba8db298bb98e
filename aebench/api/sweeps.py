"""A sweep from a script or a notebook."""

import hashlib
import io
import shlex
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aebench.datamodules.files import own
from aebench.errors import UserError
from aebench.files import replacing
from aebench.process import on_path
from aebench.results.frames import summary_frame
from aebench.results.selection import select
from aebench.runner.command import Sweep, say
from aebench.spec.flat import under
from aebench.sweep.overrides import Axis
from aebench.sweep.own_code import code_paths
from aebench.sweep.resolution import run_options
from aebench.sweep.single import configs_in

LABEL = "(y)"  # the column in which a data frame is stored with its labels


def run(
    *overrides: str,
    x: Any = None,
    y: Any = None,
    output_dir: str | Path | None = None,
    config_dir: str | Path | None = None,
) -> pd.DataFrame:
    """Run `aebench OVERRIDES` on this machine, and return the rows of `summary.csv`.

    Args:
        x, y: rows to use as the data, and their labels: all that a data file's `_target_` may give,
            or a data frame. They are copied into the study, where its workers read them.
        config_dir: the folder of your own methods, networks, data and metrics.
    """
    folder = None if config_dir is None else Path(config_dir).expanduser().absolute()
    expander = configs_in(folder)
    with on_path(places := code_paths([folder] if folder else [])):
        for override in overrides:
            if not isinstance(override, str) or override.lstrip("+").startswith(("-", "hydra.", "hydra/")):
                raise UserError(
                    f"{override!r} is no override that aebench.run takes. Give each key=value as an "
                    "argument of its own; launchers and flags belong to the command."
                )
        typed = expander.parse(overrides)
        if output_dir is not None:
            typed |= _axes({"output_dir": str(output_dir)})
        options = run_options(expander, typed)
        if x is not None:
            if any(under(key, ("data.path", "data.test_path")) or key == "data" for key in typed):
                raise UserError("Give the data either as x, or by data= and data.path; not both.")
            typed = {"data": Axis("data", ["file"], True, False)} | _stored(x, y, options.output_dir) | typed
        elif y is not None:
            raise UserError("y is given without x.")
        given = [*overrides, *(["--config-dir", str(folder)] if folder else [])]
        sweep = Sweep(options, places, None)
        sweep.execute(expander, typed, shlex.join(["aebench", *given]))
    return summary_frame(select(sweep.study.records().values()))


def _stored(x: Any, y: Any, study: Path) -> dict[str, Axis]:
    """Write the rows as files of `data=file`, and give the overrides that name those."""
    if isinstance(x, pd.DataFrame):
        if y is not None and len(y) != len(x):
            raise UserError(f"x has {len(x)} rows, but y has {len(y)}.")
        frame = x.rename(columns=str) if y is None else x.rename(columns=str).assign(**{LABEL: np.asarray(y)})
        suffix, content = ".parquet", frame.to_parquet(index=False)
    else:
        arrays: dict[str, Any] = {}
        buffer = io.BytesIO()
        notes: list[str] = []
        with own.seeded():
            parts = own.parts_of(x if y is None else (x, y), notes)
        for note in notes:
            say(note)
        for part, rows in parts.items():
            arrays[f"x_{part}"] = rows.x
            if (
                rows.y is not None and rows.y.shape != rows.x.shape
            ):  # not the rows again, as an autoencoder's target
                arrays[f"y_{part}"] = rows.y.astype(str) if rows.y.dtype == object else rows.y
        np.savez(buffer, **arrays)
        suffix, content = ".npz", buffer.getvalue()
    file = study.absolute() / "data" / f"{hashlib.sha256(content).hexdigest()[:16]}{suffix}"
    with replacing(file) as draft:
        draft.write_bytes(content)
    labelled = {"data.label": LABEL} if suffix == ".parquet" and y is not None else {}
    return _axes({"data.path": str(file), "data.name": "x"} | labelled)


def _axes(values: dict[str, Any]) -> dict[str, Axis]:
    return {key: Axis(key, [value.replace("${", r"\${")], False, False) for key, value in values.items()}

"""A sweep from a script or a notebook."""

import hashlib
import io
import shlex
from collections.abc import Sequence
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
from aebench.sweep.overrides import Axis, Expander
from aebench.sweep.own_code import code_paths
from aebench.sweep.resolution import run_options
from aebench.sweep.single import configs_in

LABEL = "(y)"  # the column in which a data frame is stored with its labels


def run(
    *overrides: str,
    x: Any = None,
    y: Any = None,
    methods: Sequence[type] = (),
    networks: Sequence[type] = (),
    output_dir: str | Path | None = None,
    config_dir: str | Path | None = None,
) -> pd.DataFrame:
    """Do what the command `aebench OVERRIDES` does, on this machine.

    Args:
        overrides: One `key=value` each, as on the command line.
        x: Rows to use as the data: an array, a data frame, a torch `Dataset` or a `LightningDataModule`.
            They are copied into the study, where its workers read them.
        y: The labels of those rows.
        methods: Subclasses of `CPAAutoencoder`, which may be defined in a notebook cell. Each is run under
            the name of its class, beside the methods that `model=` names.
        networks: Classes of your own networks, which are run beside those that `net=` names.
        output_dir: The study's folder.
        config_dir: The folder of your own methods, networks, data, metrics and tasks.

    Returns:
        The rows of `summary.csv`. A trial that fails raises nothing, and is counted in this table.
    """
    for override in overrides:
        if not isinstance(override, str) or override.lstrip("+").startswith(("-", "hydra.", "hydra/")):
            raise UserError(
                f"{override!r} is no override that aebench.run takes. Give each key=value as an "
                "argument of its own; launchers and flags belong to the command."
            )
    folders = [] if config_dir is None else [Path(config_dir).expanduser().absolute()]
    command = shlex.join(["aebench", *overrides, *(["--config-dir", str(folders[0])] if folders else [])])
    place = {} if output_dir is None else _axes({"output_dir": str(output_dir)})
    classes = {"model": methods, "net": networks}
    names: dict[str, list[str]] = {}
    if methods or networks:
        expander = configs_in(*folders)
        others = [override for override in overrides if override.partition("=")[0] not in classes]
        code = run_options(expander, expander.parse(others) | place).output_dir.absolute() / "code"
        names = {group: _saved(given, group, code, expander) for group, given in classes.items() if given}
        folders.append(code)

    expander = configs_in(*folders)
    with on_path(places := code_paths(folders)):
        typed = expander.parse(overrides) | place
        for group, saved in names.items():
            named = typed[group].values if group in typed else []
            typed[group] = Axis(group, list(dict.fromkeys([*named, *saved])), True, False)
        options = run_options(expander, typed)
        if x is not None:
            if any(under(key, ("data.path", "data.test_path")) or key == "data" for key in typed):
                raise UserError("Give the data either as x, or by data= and data.path; not both.")
            typed = {"data": Axis("data", ["file"], True, False)} | _stored(x, y, options.output_dir) | typed
        elif y is not None:
            raise UserError("y is given without x.")
        sweep = Sweep(options, places, None)
        sweep.execute(expander, typed, command)
    return summary_frame(select(sweep.study.records().values()))


def _saved(classes: Sequence[type], group: str, folder: Path, expander: Expander) -> list[str]:
    from aebench.api.classes import save_class

    names: list[str] = []
    for definition in [classes] if isinstance(classes, type) else classes:
        name = getattr(definition, "__name__", "")
        if name in (*names, *expander.loader.get_group_options(group)):
            raise UserError(f"There is already a {group} named {name}. Give the class another name.")
        names.append(save_class(definition, group, folder))
    return names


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

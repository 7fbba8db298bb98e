"""Files of codes: one row for each window of a log with a stride, and the way back from codes to rows."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch

from aebench.datamodules.schema import Dialect, Schema
from aebench.datamodules.tables import table_formats
from aebench.datamodules.tables.columns import Cells, find
from aebench.errors import UserError
from aebench.inference import tables
from aebench.inference.reading import NewRows
from aebench.inference.values import PossibleValues, as_cells

if TYPE_CHECKING:
    from aebench.tasks.reconstruction.model import Reconstructor

SPAN = ["first_row", "last_row", "start", "end"]  # of a window; rows are counted in time order, from 0


def by_window(model: "Reconstructor", rows: NewRows, keep: list[str]) -> Iterator[pd.DataFrame]:
    """A window's kept columns are those of its last row."""
    log = rows.log
    assert log
    file_row = np.full(len(log.values), -1)
    file_row[log.row_of[log.row_of >= 0]] = np.flatnonzero(log.row_of >= 0)
    kept = {
        name: pd.Series(tables.as_written(column)) for name, column in tables.kept(rows.table, keep).items()
    }
    for some in tables.chunks(len(log.starts), rows.x.shape[1]):
        numbers = np.arange(len(log.starts))[some]
        first, last = log.starts[some], log.stops[some] - 1
        span = (first, last) if log.times is None else (first, last, log.times[first], log.times[last])
        lead = {"machine": np.array(log.machines, object)[log.machine[first]]} if log.machines else {}
        lead |= dict(zip(SPAN, span, strict=False))
        for name, cells in kept.items():
            lead[f"file_{name}" if name in lead else name] = cells.reindex(file_row[last]).to_numpy()
        yield pd.concat([pd.DataFrame(lead), model.results_of(rows, numbers)], axis=1)


class Decoding:
    """The rows that a file of codes stands for, with the columns of the training file."""

    def __init__(self, model: "Reconstructor", file: Path) -> None:
        self.model, self.schema = model, model.file_schema
        self.table = table_formats.read(table_formats.usable(file), Dialect(header=True, known_width=1))[
            "train"
        ]
        titles, wanted = self.table.titles, [f"code_{i}" for i in range(model.net.latent)]
        if {title for title in titles if title.startswith("code_")} != set(wanted):
            raise UserError(
                f"--decode needs the columns code_0 to {wanted[-1]}, and {file} has others. "
                "aebench-apply writes them with --code."
            )
        self.cells = Cells(self.table, Dialect(), places := [titles.index(title) for title in wanted])
        self.codes = np.column_stack([self.cells.numbers(place) for place in places])
        self.possible = PossibleValues(self.schema, model.scale.dtype)
        self.machine = np.full(len(self.codes), model.machine or 0)
        if len(model.machines) > 1 and ("machine" in titles or model.machine is None):
            _, self.machine = self.cells.names([find(self.table, "group", "machine")], model.machines)
            if (unknown := self.machine >= len(model.machines)).any():
                raise self.cells.fault([titles.index("machine")], unknown, "is none of the model's machines.")

    def frames(self) -> Iterator[pd.DataFrame]:
        line = self.schema.timeline
        if line and SPAN[0] in self.table.titles:
            yield self._of_windows(line.window)
            return
        others = {
            t: c
            for t, c in zip(self.table.titles, self.table.columns, strict=True)
            if not t.startswith("code_")
        }
        steps = _steps_of_rows(self.codes, line.window) if line else None
        for some in tables.chunks(len(self.codes), len(self.model.scale)):
            x = self._rebuilt(some)
            if line and steps is not None:
                x = x.reshape(len(x), -1, line.window)[np.arange(len(x)), :, steps[some]]
            found = self._as_columns(x)
            kept = {f"file_{t}" if t in found else t: tables.as_written(c[some]) for t, c in others.items()}
            yield pd.concat([pd.DataFrame(kept), found], axis=1)

    def _of_windows(self, window: int) -> pd.DataFrame:
        """Each row takes the mean of its windows, and a time that is evenly spaced within them."""
        first, last = (self.cells.numbers(find(self.table, "", title)) for title in SPAN[:2])
        if (wrong := ~((first % 1 == 0) & (first <= last) & (last < first + window))).any():
            raise self.cells.fault(
                [find(self.table, "", SPAN[0])], wrong, "does not start one of the model's windows."
            )
        owner, step = np.nonzero(first[:, None] + np.arange(window) <= last[:, None])
        rows, one, place = np.unique(first[owner] + step, return_index=True, return_inverse=True)
        sums = np.zeros((len(rows), len(self.model.scale) // window))
        for some in tables.chunks(len(first), len(self.model.scale)):
            own = slice(*np.searchsorted(owner, [some.start, some.stop]))
            x = self._rebuilt(some).reshape(-1, sums.shape[1], window)
            np.add.at(sums, place[own], x[owner[own] - some.start, :, step[own]])
        found, owner, step = self._as_columns(sums / np.bincount(place)[:, None]), owner[one], step[one]
        line, titles = self.schema.timeline, self.schema.columns
        assert line
        if line.group:
            names = np.array(self.model.machines, object)[self.machine[owner]]
            found.insert(0, " ".join(titles[place] for place in line.group), names)
        if SPAN[2] in self.table.titles:
            start, end = (self._times(title)[owner] for title in SPAN[2:])
            share = step / (last - first)[owner].clip(1)
            when = pd.Series(start + (end - start) * share)
            when = when.dt.round("ms") if start.dtype.kind == "M" else when
            found.insert(0, " ".join(titles[place] for place in line.time), when)
        return found

    def _times(self, title: str) -> np.ndarray:
        from aebench.datamodules.logs import times

        line = self.schema.timeline
        assert line
        form = "number" if line.time_format == "number" else None
        return times.read(self.cells, line.changed(time=(find(self.table, "", title),), time_format=form))[0]

    @torch.no_grad()
    def _rebuilt(self, some: slice) -> np.ndarray:
        """NaN where a row has no code."""
        codes, machine = self.codes[some], self.machine[some]
        x = np.full((len(codes), len(self.model.scale)), np.nan)
        for number in np.unique(machine[machine >= 0]):
            model = self.model.for_machine(self.model.machines[number]) if self.model.machines else self.model
            if (own := (machine == number) & ~np.isnan(codes).any(1)).any():
                x[own] = model.decode(codes[own]).numpy()
        return x

    def _as_columns(self, x: np.ndarray) -> pd.DataFrame:
        found = torch.tensor(x).to(self.possible.low)
        x = self.possible(found, torch.full_like(found, torch.nan)).numpy()
        return _named(x, self.schema)


def _named(x: np.ndarray, schema: Schema) -> pd.DataFrame:
    black, white = schema.pixels or (0, 1)
    x = x * (white - black) + black
    if x.shape[1] != len(schema.features):
        return pd.DataFrame(x)
    columns = {}
    for field, own in zip(schema.fields, schema.slices, strict=True):
        cells = pd.Series(as_cells(field, x[:, own]))
        title = schema.columns[field.place] + "_increment" * bool(field.meter)
        columns[title] = cells.convert_dtypes(convert_floating=False) if field.limits.whole else cells
    return pd.DataFrame(columns)


def _steps_of_rows(codes: np.ndarray, window: int) -> np.ndarray:
    """A row is the last step of its code's window, but the first rows of a stretch share one code."""
    rows = np.arange(len(codes))
    opens = np.append(True, ~np.isclose(codes[1:], codes[:-1], rtol=1e-5, atol=1e-7).all(1))
    run = np.cumsum(opens) - 1
    return np.where(np.bincount(run)[run] > 1, (rows - rows[opens][run]).clip(max=window - 1), window - 1)

"""Trials and table rows as data frames, and the CSV files that every run leaves."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from aebench.files import replacing
from aebench.results.paired import mean_and_std
from aebench.results.records import Record
from aebench.results.selection import Row, label, select
from aebench.spec.flat import text

TRIAL_COLUMNS = (
    *("trial", "task", "data", "method", "variant", "seed", "fold", "status"),
    *("val_error", "test_error", "best_epoch", "epochs", "seconds", "chosen", "parent", "metric"),
)
SUMMARY_COLUMNS = (
    *("task", "data", "method", "variant", "mean", "std", "n", "failed", "diverged"),
    *("setting", "share", "settings_tried", "metric"),
)
CORRUPTED = "test_corrupted"  # among the metrics of a trial with robustness=true
SETTING_COLUMNS = ("task", "data", "method", "variant", "setting", "mean", "std", "n", "metric")


def results_frame(records: Iterable[Record]) -> pd.DataFrame:
    """One row per trial. `chosen` marks those whose test errors make up the summary's mean."""
    return trials_frame(select(records))


def trials_frame(rows: Iterable[Row]) -> pd.DataFrame:
    """`results_frame`, for records that are already grouped."""
    lines, settings, metrics = [], set[str](), set[str]()
    for row in rows:
        scored = {record.id for record in row.scored.values()}
        for r in sorted(row.records, key=_place):
            settings.update(r.settings)
            metrics.update(r.metrics)
            values = {key: text(v) if isinstance(v, list | dict) else v for key, v in r.settings.items()}
            if r.members:
                settings.add("members")
                values["members"] = len(r.members)
            own = {"trial": r.id, "variant": row.variant, "chosen": r.id in scored}
            basics = {key: own[key] if key in own else getattr(r, key) for key in TRIAL_COLUMNS}
            # Where the metric named `error` is recorded, val_error and test_error are its own.
            lines.append(values | basics | {"metric": r.metric.name} | r.metrics)
    columns = list(dict.fromkeys([*TRIAL_COLUMNS, *sorted(settings), *sorted(metrics)]))
    frame = pd.DataFrame(lines, columns=columns, dtype=object)
    # Nullable types where some trials lack a value, so that 10 is not written as 10.0.
    counts = {"fold", "best_epoch", "epochs", *settings} - {"metric"}
    measured = {"val_error", "test_error", "seconds", *metrics}
    incomplete = [key for key in counts if frame[key].isna().any()]
    return (
        frame.infer_objects()
        .astype(dict.fromkeys(measured, float))
        .assign(**frame[incomplete].convert_dtypes())
    )


def _place(record: Record) -> tuple[str, int, int, bool]:
    return label(record.settings), record.seed, record.fold or 0, bool(record.parent)


def searched(row: Row) -> list[str]:
    """The tuning axes on which more than one value was tried."""
    first = row.trials[0].settings if row.trials else {}
    return [key for key in row.tuning if any(r.settings.get(key) != first.get(key) for r in row.trials)]


def settings_tried(row: Row) -> int:
    """The row's search budget."""
    return len({row.setting(record) for record in row.trials})


def summary_frame(rows: Iterable[Row]) -> pd.DataFrame:
    """One row per task, data set, method and variant. `std` is the sample deviation over seeds and folds."""
    rows = list(rows)
    lines = [
        (
            *(row.task, row.data, row.method, row.variant, *mean_and_std(row), len(row.errors)),
            *(row.count("failed"), row.count("diverged"), *row.usual_setting(), settings_tried(row)),
            row.metric.name,
        )
        for row in rows
    ]
    frame = pd.DataFrame(lines, columns=SUMMARY_COLUMNS)
    if any(CORRUPTED in record.metrics for row in rows for record in row.scored.values()):
        scores = [
            pd.Series([r.metrics.get(CORRUPTED) for r in row.scored.values()], dtype=float) for row in rows
        ]
        frame[CORRUPTED] = [own.mean() for own in scores]
        frame[f"{CORRUPTED}_std"] = [own.std() for own in scores]
    return frame


def settings_frame(rows: Iterable[Row]) -> pd.DataFrame:
    """What each setting of a pool scores on its own."""
    lines = []
    for row in (row for row in rows if row.ensembles):
        for setting, alone in single_settings(row).items():
            own = (row.task, row.data, row.method, row.variant, setting)
            lines.append((*own, *mean_and_std(alone), len(alone.errors), row.metric.name))
    return pd.DataFrame(lines, columns=SETTING_COLUMNS)


def single_settings(row: Row) -> dict[str, Row]:
    """For each setting, the row as it would be with no other."""
    found: dict[str, Row] = {}
    for split, records in row.finished.items():
        for record in records:
            alone = found.setdefault(row.setting(record), replace(row, trials=[], chosen={}, ensembles=[]))
            alone.trials.append(record)
            alone.chosen[split] = record
    return found


def inert(cell: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe leads."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write `frame` atomically, with text that stays text in a spreadsheet."""
    words = frame.select_dtypes(exclude=["number", "bool"])
    safe = {key: pd.Series(map(inert, words[key]), index=frame.index, dtype=object) for key in words}
    with replacing(path) as draft:
        frame.assign(**safe).rename(columns=inert).to_csv(draft, index=False)


def write_csvs(directory: str | Path, records: Iterable[Record]) -> None:
    """Rebuild `results.csv` and `summary.csv`, and `settings.csv` if anything is pooled."""
    rows = select(records)
    write_csv(trials_frame(rows), Path(directory) / "results.csv")
    write_csv(summary_frame(rows), Path(directory) / "summary.csv")
    if any(row.ensembles for row in rows):
        write_csv(settings_frame(rows), Path(directory) / "settings.csv")

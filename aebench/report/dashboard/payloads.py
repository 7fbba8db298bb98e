"""What the W&B runs contain."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from aebench.results.curves import band, curve_names
from aebench.results.frames import summary_frame, trials_frame, write_csvs
from aebench.results.paired import mean_cost
from aebench.results.problems import problem
from aebench.results.records import Record
from aebench.results.selection import label, preference, select


def setting_name(record: Record) -> str:
    tuned = {key.removeprefix("model."): v for key, v in record.settings.items() if key in record.tuning}
    return f"{record.data} {record.method} {label(tuned)}".rstrip()


def setting_config(record: Record) -> dict[str, Any]:
    """Nested, because a workspace reads a dot in `model.lam` as a step down."""
    config: dict[str, Any] = {"task": record.task, "method": record.method}
    for key, value in (record.settings | {"data.name": record.data}).items():
        *groups, last = key.split(".")
        reduce(lambda level, group: level.setdefault(group, {}), groups, config)[last] = value
    return config


def best_settings(records: list[Record]) -> list[list[Record]]:
    """Each setting's trials, in the order of how often validation chose it, then of its mean place.

    A pool comes before its members.
    """
    settings, splits, places = defaultdict(list), defaultdict(list), defaultdict(list)
    for record in records:
        settings[label(record.settings)].append(record)
        if record.status == "ok" and not record.parent:
            splits[record.seed, record.fold].append(record)
    for rivals in splits.values():
        for place, record in enumerate(sorted(rivals, key=lambda r: (not r.members, preference(r)))):
            places[label(record.settings)].append(place)
    order = sorted(
        settings, key=lambda s: (-places[s].count(0), statistics.fmean(places[s] or [math.inf]), s)
    )
    return [settings[setting] for setting in order]


def history(records: list[Record]) -> Iterator[dict[str, float]]:
    """One row per epoch: each curve's mean, lowest and highest value over seeds and folds."""
    finished = [r for r in records if r.status == "ok" and not r.parent]
    columns = {
        f"curves/{name}{suffix}": values.tolist()
        for name in curve_names(finished)
        for suffix, values in zip(("", "_min", "_max"), band(finished, name), strict=True)
    }
    for epoch in range(max(map(len, columns.values()), default=0)):
        known = {key: values[epoch] for key, values in columns.items() if epoch < len(values)}
        yield {"epoch": epoch} | {key: value for key, value in known.items() if math.isfinite(value)}


def setting_summary(records: list[Record]) -> dict[str, float]:
    """Means over the finished seeds and folds, and the count of each status."""
    values: dict[str, list[float]] = {}
    for r in records:
        own = {"val_error": r.val_error, "test_error": r.test_error, "best_epoch": r.best_epoch}
        for key, value in ({"refit_test_error": r.test_error} if r.parent else r.metrics | own).items():
            if r.status == "ok" and value is not None:
                values.setdefault(key, []).append(value)
    summary = {key: statistics.fmean(seen) for key, seen in values.items()}
    errors = values.get("test_error", [])
    if len(errors) > 1:
        summary["test_error_std"] = statistics.stdev(errors)
    counts = {status: sum(r.status == status for r in records) for status in ("diverged", "failed")}
    return summary | counts | {"n": len(errors), "seconds": sum(r.seconds for r in records)}


def log_study(run: Any, records: list[Record]) -> None:
    """Fill the summary run with the two tables, the main figures and the CSV files."""
    import wandb

    from aebench.report.figures.drawing import headline_images

    rows = select(records)
    leaders = sorted(rows, key=lambda row: (problem(row), mean_cost(row) if row.errors else math.inf))
    frames = {
        "leaderboard": summary_frame(leaders),
        "trials": trials_frame(rows),
    }
    media: dict[str, Any] = {}
    for key, frame in frames.items():
        cells = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
        media[key] = wandb.Table(columns=list(frame.columns), data=cells, allow_mixed_types=True)
    with TemporaryDirectory() as folder:
        for png, title, caption, _ in headline_images(rows, Path(folder)):
            media[f"figures/{png.stem}"] = wandb.Image(str(png), caption=f"{title}. {caption}")
        run.log(media)
        write_csvs(folder, records)
        artifact = wandb.Artifact(f"results-{run.id}", type="results")
        for name in ("results.csv", "summary.csv"):
            artifact.add_file(str(Path(folder) / name))
        run.log_artifact(artifact)

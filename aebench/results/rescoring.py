"""A study's rows in terms of another metric that its trials recorded."""

from dataclasses import replace

from aebench.errors import one_of
from aebench.results.frames import CORRUPTED
from aebench.results.records import Record
from aebench.results.selection import Row, preference
from aebench.spec.metric import Metric


def recorded(rows: list[Row]) -> dict[str, Metric]:
    return {metric.name: metric for row in rows for r in row.chosen.values() for metric in r.scoring}


def rescore(rows: list[Row], name: str, *, choose: bool = True) -> list[Row]:
    """Leaves out the rows that lack the metric. Epochs stay as the sweep's own metric chose them.

    With `choose`, settings are chosen again on the metric's validation scores, unless they were refitted.
    """
    metrics = recorded(rows)
    metric = metrics[one_of("recorded metric", name, metrics)]
    found = []
    for row in rows:
        if row.metric.name == name:
            found.append(row)
        elif (rescored := _rescored(row, metric, choose)).errors:
            found.append(rescored)
    return found


def _rescored(row: Row, metric: Metric, choose: bool) -> Row:
    trials = {r.id: own for r in row.trials if (own := _in_terms_of(r, metric))}
    refits = {parent: own for parent, r in row.refits.items() if (own := _in_terms_of(r, metric))}
    ensembles = {r.id: own for r in row.ensembles if (own := _in_terms_of(r, metric))}
    if choose and not row.fixed.get("refit") and row.tuned:
        finished = sorted((r for r in trials.values() if r.status == "ok"), key=preference, reverse=True)
        best = {(r.seed, r.fold): r for r in finished}
        chosen = {split: best[split] for split in row.chosen if split in best}
    else:
        known = trials | ensembles
        chosen = {split: known[r.id] for split, r in row.chosen.items() if r.id in known}
    return replace(
        row,
        metric=metric,
        trials=list(trials.values()),
        chosen=chosen,
        refits=refits,
        ensembles=list(ensembles.values()),
    )


def _in_terms_of(record: Record, metric: Metric) -> Record | None:
    val, test = (record.metrics.get(f"{part}_{metric.name}") for part in ("val", "test"))
    if record.status == "ok" and (
        test is None or (val is None and record.val_error is not None and not record.parent)
    ):
        return None
    # Curves, scores on corrupted rows and the score of a constant prediction are in the old metric.
    others = {key: value for key, value in record.metrics.items() if key not in ("mean_error", CORRUPTED)}
    scoring = (metric, *(own for own in record.scoring if own.name != metric.name))
    return replace(
        record, scoring=scoring, val_error=val, test_error=test, curves={}, metrics=others, robustness={}
    )

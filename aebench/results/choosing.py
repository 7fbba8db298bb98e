"""Which trial is meant, when a user names only some of its data, method, variant, seed and fold."""

from pathlib import Path
from statistics import fmean

from aebench.errors import UserError, one_of, unknown
from aebench.results.problems import problem
from aebench.results.records import Record, Study, read_studies
from aebench.results.selection import Row, select

RECOMMENDED = "dae"  # where validation rows choose nothing


def find_model(
    study: str | Path,
    trial: str | None = None,
    *,
    data: str | None = None,
    method: str | None = None,
    variant: str | None = None,
    seed: int | None = None,
    fold: int | None = None,
    winner: bool = True,
    networks_only: bool = False,
    needs_weights: bool = True,
) -> tuple[Record, str]:
    """The trial with this id, or else the chosen one: of the first seed and fold, unless they are named.

    With `winner`, a method that is not named is chosen too, and the text says how.
    """
    records = read_studies([study])
    if trial is not None:
        matches = [record for record in records if record.id.startswith(trial)]
        if len(matches) != 1:
            raise unknown("trial", trial, [record.id for record in matches or records])
        return matches[0], ""
    rows = [
        row for row in select(records) if not networks_only or any(r.epochs is not None for r in row.trials)
    ]
    if not rows:
        raise UserError(f"{study} holds no trained network.")
    rows = _only(rows, "data", data)
    if method is not None or not winner:
        rows = _only(rows, "method", method)
    named = [row for row in rows if set((variant or "").split()) <= _words(row)]
    several_methods = len({row.method for row in named}) > 1
    if len(named) != 1 and not (several_methods and len(set(map(problem, named))) == 1):
        options = ", ".join(dict.fromkeys(f"'{row.variant or row.task}'" for row in rows))
        raise UserError(f"Name the {'method or ' * several_methods}variant: one of {options}.")
    found = [(row, record) for row in named if (record := _in_split(row, seed, fold))]
    if not found:
        who = "No method has a" if several_methods else f"{named[0].method} on {named[0].data} has no"
        raise UserError(f"{who} finished trial for that seed and fold.")
    return _winner(Study(study), found) if several_methods and needs_weights else (found[0][1], "")


def _words(row: Row) -> set[str]:
    """What a variant may be named by. Reports name a network by its file."""
    return {row.task, *row.variant.split(), f"net={row.records[0].network}"}


def _only(rows: list[Row], name: str, wanted: str | None) -> list[Row]:
    names = sorted({getattr(row, name) for row in rows})
    if wanted is None and len(names) > 1:
        raise UserError(f"Name the {name}: one of {', '.join(names)}.")
    return [row for row in rows if getattr(row, name) == one_of(name, wanted or names[0], names)]


def _in_split(row: Row, seed: int | None, fold: int | None) -> Record | None:
    return next((r for r in row.scored.values() if seed in (None, r.seed) and fold in (None, r.fold)), None)


def _winner(study: Study, found: list[tuple[Row, Record]]) -> tuple[Record, str]:
    """Of the methods that kept weights. No test figure enters."""
    kept = [(row, record) for row, record in found if study.weights_file(record.id).exists()]
    if not kept:
        raise UserError(
            f"None of {', '.join(row.method for row, _ in found)} kept weights. Networks and pca do, "
            "unless their sweep has weights=none."
        )
    if all(record.val_error is None for _, record in kept):
        row, record = min(kept, key=lambda pair: (pair[0].method != RECOMMENDED, pair[1].epochs is None))
        why = "the recommended detector" if row.method == RECOMMENDED else "the first of the methods"
        return record, f"No validation score chooses here, so this is {why}."
    shared = set.intersection(*(set(row.chosen) for row, _ in found))

    def cost(pair: tuple[Row, Record]) -> float:
        row = pair[0]
        scores = [row.chosen[split].val_error or 0.0 for split in sorted(shared, key=str) or row.chosen]
        return row.metric.sign * fmean(scores)

    best, overall = min(kept, key=cost), min(found, key=cost)
    reason = f"It has the best {best[0].metric.name} on validation rows"
    beaten = cost(overall) < cost(best)
    exception = f", but for {overall[0].method}, which kept no weights" if beaten else ""
    return best[1], f"{reason}{exception}."

"""Selection on test rows, as in the preprint of Cosentino et al. It flatters: use it only to compare."""

from dataclasses import replace

from aebench.errors import UserError
from aebench.results.records import Record
from aebench.results.selection import Row, label


def _peeked(record: Record) -> Record:
    """The trial as if it had stopped at its best test epoch."""
    curve = record.curves.get("test_error", [])
    known = [(error, epoch) for epoch, error in enumerate(curve) if error is not None]
    error, epoch = min(
        known, key=lambda at: record.metric.sign * at[0], default=(record.test_error, record.best_epoch)
    )
    return replace(record, test_error=error, best_epoch=epoch)


def _tracked(row: Row) -> bool:
    return all(r.curves.get("test_error") for r in row.trials if r.status == "ok" and r.epochs)


def select_on_test(rows: list[Row]) -> list[Row]:
    """Choose each split's epoch and setting by test error. Leaves out networks with no test curve."""
    tracked = [row for row in rows if _tracked(row)]
    if len(tracked) < len(rows) and not any(r.epochs for row in tracked for r in row.chosen.values()):
        raise UserError(
            "--select test needs the test error of every epoch. Run the sweep with track_test=true."
        )
    return [_oracle(row) for row in tracked]


def _oracle(row: Row) -> Row:
    candidates = [_peeked(record) for record in row.trials if record.status == "ok"]
    candidates.sort(key=lambda r: (r.metric.sign * (r.test_error or 0.0), label(r.settings)), reverse=True)
    best = {(r.seed, r.fold): r for r in candidates}
    chosen = {split: best[split] for split in row.chosen}
    return replace(row, chosen=chosen, refits={}, fixed=row.fixed | {"refit": False})

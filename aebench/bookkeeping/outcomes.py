"""When a planned trial counts as finished, and where its failure is kept."""

from collections.abc import Iterable

from aebench.results.records import Record, Result, Study
from aebench.spec.trial import Trial


def serves(study: Study, record: Record | None, trial: Trial, same_code: bool = True) -> bool:
    """Whether a record has all that the planned trial asks for."""
    if record is None or record.status == "failed" or (same_code and record.codes != trial.codes):
        return False
    if trial.attempt not in ("", record.attempt):
        return False
    measured = {(metric.name, metric.code) for metric in record.scoring}
    if record.status == "ok" and not measured >= {(metric.name, metric.code) for metric in trial.scoring[1:]}:
        return False
    if (
        record.status == "ok"
        and trial.is_stressed
        and (not record.robustness or _lacks_worst_case(record, trial))
    ):
        return False
    if record.status == "ok" and record.epochs is not None:
        if trial.config.track_test and "test_error" not in record.curves and not record.members:
            return False
        if trial.config.weights == "all" and not study.weights_file(record.id).exists():
            return False
    return True


def _lacks_worst_case(record: Record, trial: Trial) -> bool:
    return trial.config.robustness is True and record.config.robustness == "corruptions"


def failure_place(study: Study, trial: str) -> Study:
    """A result is never replaced by a failure: if training it again fails, that is kept to one side."""
    earlier = study.read(trial)
    return Study(study.path / "work" / "failed") if earlier and earlier.status != "failed" else study


def record_failure(study: Study, trials: Iterable[Trial], reason: str) -> None:
    for trial in trials:
        failure_place(study, trial.id).write(Record.of(trial, Result(status="failed", error=reason)))

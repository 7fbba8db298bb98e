"""Our metrics. Each is a function in this package, of a stack's predictions on one part of the data."""

from typing import Any

from aebench.spec.metric import Metric


def _metric(function: str, display_name: str, **traits: Any) -> Metric:
    name, target = function.rpartition(".")[2], f"aebench.metrics.{function}"
    return Metric.parse({"name": name, "_target_": target, "display_name": display_name, **traits})


METRICS = {
    metric.name: metric
    for metric in (
        _metric("rows.mse", "mean squared error", scale="log"),
        _metric("rows.nmse", "normalised mean squared error", scale="log"),
        _metric("rows.mae", "mean absolute error", scale="log"),
        _metric("rows.nmae", "normalised mean absolute error", scale="log"),
        _metric("classes.error", "misclassified fraction", percent=True),
        _metric("classes.balanced_error", "balanced error", percent=True),
        _metric("classes.auroc", "AUROC", higher_is_better=True, percent=True),
        _metric("classes.f1", "F1 score", higher_is_better=True, percent=True),
        _metric("classes.mcc", "Matthews correlation", higher_is_better=True),
        _metric("anomalies.average_precision", "average precision", higher_is_better=True, percent=True),
        _metric("anomalies.false_alarms", "false-alarm rate", percent=True),
        _metric("anomalies.vus_pr", "VUS-PR", higher_is_better=True),
        _metric("anomalies.events_caught", "events caught", higher_is_better=True, percent=True),
        _metric("anomalies.delay", "delay in rows"),
        _metric("anomalies.false_events", "false events in 1,000 rows"),
        _metric(
            "codes.knn", "5-NN accuracy of the codes", higher_is_better=True, percent=True, takes="codes"
        ),
        _metric("codes.probe", "linear probe's accuracy", higher_is_better=True, percent=True, takes="codes"),
        _metric("codes.cluster", "NMI of the codes' clusters", higher_is_better=True, takes="codes"),
        _metric("codes.trustworthiness", "trustworthiness", higher_is_better=True, takes="codes"),
    )
}
OF_CODES = tuple(name for name, metric in METRICS.items() if metric.takes == "codes")
OF_LOGS = ("vus_pr", "events_caught", "delay", "false_events")
NEED_LABELS = ("knn", "probe", "cluster")

"""The settings of one method, pooled into one detector."""

from collections.abc import Sequence
from functools import partial

from aebench.datamodules.loader import Loader
from aebench.metrics.predictions import Map
from aebench.tasks.anomaly.fleet import stored_scorers
from aebench.tasks.anomaly.scoring import combined, in_pieces, stored_scorer
from aebench.tasks.anomaly.training import LogModel
from aebench.training.weights import Weights


def restored(weights: Weights, loader: Loader) -> Map:
    """The scored output of a stored trial."""
    if loader.dataset.log:
        views, scorers = stored_scorers(weights)
        return LogModel(views, [scorers]).as_predictor().output
    scorer = stored_scorer(weights.blocks[0], weights.tensors).to(loader.device)
    return partial(in_pieces, lambda x: scorer(x[0]).score.unsqueeze(0))


def together(members: Sequence[Map]) -> Map:
    outputs: Sequence[object] = members
    logs = [member for member in outputs if isinstance(member, LogModel)]
    if not logs:
        return lambda x: combined([member(x) for member in members])
    by_view = zip(*(log.members[0] for log in logs), strict=True)
    scorers = [[scorer for trial in trials for scorer in trial] for trials in by_view]
    return LogModel(logs[0].views, [scorers]).as_predictor().output

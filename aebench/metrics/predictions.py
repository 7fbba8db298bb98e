"""A stack's predictions on one part of the data, computed when a metric asks for them."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from aebench.datamodules.loader import Batch, Loader, Part
from aebench.datamodules.scaling import Scaler
from aebench.errors import UserError
from aebench.spec.metric import Metric

HELD_VALUES = 1 << 27  # most outputs that are held at once, over all members

Map = Callable[[Tensor], Tensor]  # of scaled rows (member, row, feature)


class Predictor(NamedTuple):
    """What is scored: a stack's network, or baselines."""

    output: Callable[..., Tensor]
    encode: Callable[..., Tensor]
    takes_gaps: bool = False  # whether both also take the cells that are observed, or None
    pooled: bool = False  # whether `encode` gives a network's pooled features, in place of its code

    def on(self, batch: Batch, which: Callable[..., Tensor]) -> Tensor:
        x = batch.x if batch.shown is None else batch.shown
        return which(x, batch.observed) if self.takes_gaps else which(x)


class Coded(NamedTuple):
    """One member's rows of a part."""

    codes: np.ndarray
    rows: np.ndarray  # their numbers in the data set
    scaler: Scaler


class Details(NamedTuple):
    """What is kept of one member's test predictions, besides its metrics."""

    figures: dict[str, float]  # for its record
    tensors: dict[str, Tensor]  # for its weights
    timeline: dict[str, list[float]]


@dataclass
class Predictions:
    model: Predictor
    loader: Loader
    part: Part

    def loss(self) -> Tensor:
        """What breaks ties in selection: (member,)."""
        raise NotImplementedError

    def pair(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The truth and the model's output, as a metric's function is given them."""
        raise NotImplementedError

    def measurable(self, metric: Metric) -> list[bool]:
        """Whether each member's rows have the labels that the metric needs."""
        return [True] * len(self.loader.member_splits)

    def details(self) -> list[Details]:
        return [Details({}, {}, {})] * len(self.loader.member_splits)

    @property
    def classes(self) -> int:
        return len(self.loader.dataset.classes)

    @property
    def labels(self) -> np.ndarray:
        """Of all rows of the data set."""
        assert self.loader.dataset.y is not None
        return self.loader.dataset.y

    @torch.no_grad()
    def measure(self, metric: Metric) -> Tensor:
        """(member,)."""
        if not any(measurable := self.measurable(metric)):
            return _tensor([np.nan] * len(measurable))
        function = resolve_name(metric.target)
        if not metric.code:
            return function(self)
        function = partial(function, **metric.extras)
        if metric.takes == "codes":
            dataset = self.loader.dataset
            truth = dataset.x if dataset.y is None else dataset.y
            return self.each_code(lambda _, scored: function(truth[scored.rows], scored.codes))
        if metric.takes == "classes":
            return self.each_class(function)
        return self.each(function)

    def each(self, function: Callable[[np.ndarray, np.ndarray], float]) -> Tensor:
        """`function(truth, output)` for each member; NaN for one whose output is not finite."""
        return measured(function, self._gather(self.part, self.pair))

    def each_class(self, function: Callable[[np.ndarray, np.ndarray], float]) -> Tensor:
        """`function(labels, predicted labels)` for each member."""
        return self.each(lambda labels, probabilities: function(labels, probabilities.argmax(-1)))

    def each_code(self, function: Callable[[Coded, Coded], float]) -> Tensor:
        """`function(training, scored)` for each member; NaN for one whose codes are not finite."""
        return _tensor(
            [
                _number(function, *pair) if all(np.isfinite(part.codes).all() for part in pair) else np.nan
                for pair in self._codes
            ]
        )

    @cached_property
    def _codes(self) -> list[tuple[Coded, Coded]]:
        def coded(part: Part) -> list[Coded]:
            codes = self._gather(part, lambda batch: (self.model.on(batch, self.model.encode),))
            members = zip(codes, self.loader.member_splits, strict=True)
            return [Coded(own, getattr(split, part), scaler) for (own,), (split, scaler) in members]

        return list(zip(coded("train"), coded(self.part), strict=True))

    def _gather(self, part: Part, take: Callable[[Batch], tuple[Tensor, ...]]) -> Iterator[list[np.ndarray]]:
        """For each member, what `take` gives on all its rows. A large part takes a pass for each few."""
        sizes = [len(getattr(split, part)) for split, _ in self.loader.member_splits]
        start = 0
        while start < len(sizes):
            kept = []
            for batch in self.loader.part(part):
                tensors = take(batch)
                stop = start + max(1, HELD_VALUES // (max(sizes) * sum(t[0, 0].numel() for t in tensors)))
                kept.append([tensor[start:stop].to("cpu", copy=True) for tensor in tensors])
            columns = [torch.cat(column, 1).numpy() for column in zip(*kept, strict=True)]
            for member, size in enumerate(sizes[start:stop]):
                yield [column[member, :size] for column in columns]
            start = stop


def measured(function: Callable[..., float], pairs: Iterable[Sequence[Any]]) -> Tensor:
    return _tensor([_number(function, *pair) if np.isfinite(pair[1]).all() else np.nan for pair in pairs])


def _number(function: Callable[..., float], *arguments: object) -> float:
    with warnings.catch_warnings(action="ignore"):  # scikit-learn's, about absent classes, in every epoch
        found = function(*arguments)
    try:
        return float(found)
    except (TypeError, ValueError, RuntimeError):
        raise UserError(f"A metric must give one number, not {type(found).__name__}.") from None


def _tensor(values: list[float]) -> Tensor:
    return torch.tensor(values, dtype=torch.float64)

"""From one machine's rows to their scores and alarms. All of it is tensor operations, and can be exported."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.compiler import is_exporting
from torch.nn.functional import pad

from aebench.datamodules.loader import CHUNK_VALUES
from aebench.datamodules.scaling import Scaler
from aebench.nets.whitening import TINY
from aebench.tasks.anomaly.checks import Checks, recent
from aebench.tasks.anomaly.reasons import Reason
from aebench.tasks.anomaly.scoring import PIECE_ROWS, Completion, Residuals, Scorer, pooled, shares_of
from aebench.tasks.anomaly.views import View

HUGE = 1e15  # scaled values are cut off here, so that no network overflows
ACCOMPLICE = 0.5  # a channel is blamed too if it has this share of the blame of the likeliest one
MEASURES = 3  # of each view


class ViewScorer(nn.Module):
    """All trials of a detector, on windows of one length."""

    def __init__(self, view: View, members: Sequence[Scorer], completion: Completion) -> None:
        super().__init__()
        self.view, self.members, self.completion = view, nn.ModuleList(members), completion
        self.overlap = view.tail if all(member.localises for member in members) else view.length

    def forward(self, windows: Tensor) -> list[Residuals]:
        """Of scaled windows (window, channel, step)."""
        x = windows - windows.mean(2, keepdim=True) if self.view.centred else windows
        return [member(x.flatten(1)) for member in self.members]


class Measured(NamedTuple):
    """Of the window that ends with each row. All is NaN where its stretch is still too short for one."""

    score: Tensor  # (row, 1)
    shares: Tensor  # (row, channel)
    # (row, 3): the scatter of the newest rows' residuals, that with their bias, and the last row's largest
    measures: Tensor
    blame: Tensor  # (row, channel): the channels' shares of those

    @property
    def parts(self) -> Tensor:
        """The score, and beside it each channel's part of it."""
        return torch.cat([self.score, self.score * self.shares], 1)


class Alarms(NamedTuple):
    score: Tensor  # (row,)
    shares: Tensor  # (row, channel)
    ratio: Tensor  # (row,): the alarm score over the threshold
    reasons: Tensor  # (row, channel): each cell's `Reason`
    blame: Tensor  # (row, channel)


class Monitor(nn.Module):
    """It takes rows (row, channel) in the data's own units, and `age`: each row's place in its stretch."""

    fill: Tensor
    shift: Tensor
    scale: Tensor
    offset: Tensor  # (channel,): the drift that recalibrating has found
    thresholds: Tensor  # (measure,)

    def __init__(self, scorers: Sequence[ViewScorer], scaler: Scaler, checks: Checks, stride: int) -> None:
        """`scaler` is of channels, not of a window's cells."""
        super().__init__()
        self.scorers = cast(Sequence[ViewScorer], nn.ModuleList(scorers))
        self.checks, self.stride = checks, stride
        for name in ("fill", "shift", "scale"):
            self.register_buffer(name, torch.tensor(getattr(scaler, name), dtype=torch.float64))
        self.register_buffer("offset", torch.zeros_like(self.scale))
        self.register_buffer("thresholds", torch.ones(MEASURES * len(scorers), dtype=torch.float64))
        self.lengths = [scorer.view.length for scorer in scorers]
        self.overlaps = [scorer.overlap for scorer in scorers]
        self.memory = max(self.lengths) + checks.memory  # the earlier rows that a row's alarm depends on

    @property
    def threshold(self) -> Tensor:
        """The one that users see: that of the shortest view's scatter, which is on the scale of the score."""
        return self.thresholds[-MEASURES]

    def scaled(self, values: Tensor) -> Tensor:
        return ((values - self.offset - self.shift) / self.scale).clamp(-HUGE, HUGE)

    def forward(
        self, values: Tensor, missing: Tensor, age: Tensor, first: int = 0, hindsight: bool = True
    ) -> Alarms:
        """For the rows from `first` on. An alarm depends on no later row; with `hindsight`, a score does."""
        reasons = self.checks(values - self.offset, missing, age)
        found = self.measure(values, age, first, reasons)
        parts = [own.parts for own in found]
        if hindsight:
            parts = [self._spread(own, age[first:], n) for own, n in zip(parts, self.lengths, strict=True)]
        score, shares = self.together(parts)
        ratio, blame = self.alarm(found, score, shares)
        suspects = (ratio > 1).unsqueeze(1) & (blame >= ACCOMPLICE * blame.amax(1, keepdim=True))
        reasons = reasons[first:].maximum(suspects.long() * int(Reason.score))
        return Alarms(score, shares, ratio, reasons, blame)

    def of_windows(self, windows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The score, the flag and the shares of the last row of each of (window, channel, step)."""
        scaled = self.scaled(windows.mT).mT
        muted = torch.zeros_like(scaled[..., 0]).bool()
        tables = (self.on_windows(own, scaled[..., -own.view.length :], muted) for own in self.scorers)
        found = [self.columns(table) for table in tables]
        score, shares = self.together([own.parts for own in found])
        return score, self.alarm(found, score, shares)[0] > 1, shares

    def measure(
        self, values: Tensor, age: Tensor, first: int = 0, reasons: Tensor | None = None
    ) -> list[Measured]:
        """For each view. A sensor that has an alarm of its own in a window raises no other through it."""
        scaled = self.scaled(values)
        faulty = torch.zeros_like(scaled).bool() if reasons is None else reasons >= int(Reason.frozen)
        found = []
        for scorer, length in zip(self.scorers, self.lengths, strict=True):
            windows = _sliding(pad(scaled, (0, 0, length - 1, 0)), length)[first:]
            muted = recent(faulty, torch.full_like(self.checks.blanks, length))[first:] > 0
            table = _where_whole(
                lambda *some, scorer=scorer: self.on_windows(scorer, *some),  # type: ignore[misc]
                age[first:] >= length - 1,
                windows,
                muted,
            )
            found.append(self.columns(table))
        return found

    def on_windows(self, scorer: ViewScorer, windows: Tensor, muted: Tensor) -> Tensor:
        """The `columns` of scaled windows (window, channel, step), side by side."""
        gaps, (channels, length), tail = windows.isnan(), windows.shape[1:], scorer.view.tail
        if is_exporting() or gaps.any():
            mean = ((self.fill - self.shift) / self.scale).nan_to_num().unsqueeze(1)
            x, holes = (own.flatten(1).unsqueeze(0) for own in (torch.where(gaps, mean, windows), gaps))
            units = (own.repeat_interleave(length) for own in (self.shift, self.scale))
            windows = scorer.completion(x, holes, *units)[0].unflatten(1, (channels, length))
        found = scorer(windows)
        score, shares = pooled(found, channels)

        def newest(found: list[Residuals]) -> Tensor:
            return torch.stack([own.whitened.unflatten(1, (channels, length))[..., -tail:] for own in found])

        residuals = newest(found)  # (member, window, channel, step)
        if not scorer.view.centred:
            level = windows.mean(2) * self.scale + self.shift
            drift = (self.checks.drifted(level) / self.scale).nan_to_num().unsqueeze(2)
            if is_exporting():
                residuals = newest(scorer(windows - drift))
            elif (moved := drift.any(1)[:, 0]).any():
                residuals[:, moved] = newest(scorer(windows[moved] - drift[moved]))
        counted = ~(gaps[..., -tail:] | muted.unsqueeze(2))
        residuals, count = residuals * counted, counted.sum((1, 2))
        scatter = residuals.square().sum(3)
        biased = (scatter + residuals.sum(3).square()) / 2  # which is as large, unless they lean one way
        cells = count.clamp_min(channels * tail // 2 or 1)
        spike = residuals[..., -1].square()
        sums = torch.stack([scatter.sum(2) / cells, biased.sum(2) / cells, spike.amax(2)], 2)
        # A filled cell is a guess, which misleads the network about the others too.
        trust = (~gaps).to(sums).mean((1, 2)) * (count > 0)
        measures = sums.clamp_min(TINY).log().mean(0).exp() * trust.unsqueeze(1)
        return torch.cat([score.unsqueeze(1), shares, measures, shares_of(biased + spike).mean(0)], 1)

    def columns(self, table: Tensor) -> Measured:
        return Measured(*table.split([1, len(self.scale), MEASURES, len(self.scale)], 1))

    def together(self, parts: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """The score and the shares, from each view's score and its parts. Longer views weigh more."""
        stacked = torch.stack(list(parts))
        scores, known = stacked[..., :1], ~stacked[..., :1].isnan()
        weights = known * torch.tensor(self.lengths).to(stacked).view(-1, 1, 1)
        both = torch.where(known, torch.cat([scores.log(), stacked[..., 1:] / scores], 2), 0)
        means = (weights * both).sum(0) / weights.sum(0)
        return means[:, 0].exp(), means[:, 1:]

    def alarm(self, found: Sequence[Measured], score: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
        """The highest measure, as a multiple of its threshold, and the blame of the view that has it."""
        ratios = torch.cat([own.measures for own in found], 1) / self.thresholds
        highest, measure = ratios.masked_fill(ratios.isnan(), -1).max(1)
        blame = found[0].blame
        for view, own in enumerate(found[1:], 1):
            blame = torch.where((measure >= MEASURES * view).unsqueeze(1), own.blame, blame)
        return highest.masked_fill(highest < 0, torch.nan), blame

    def _spread(self, parts: Tensor, age: Tensor, length: int) -> Tensor:
        """Each row's mean over the windows that hold it: every `stride`-th of a stretch, and its last."""
        counted = age >= length - 1
        if self.stride > 1:
            counted &= ((age - length + 1) % self.stride == 0) | (pad(age, (0, 1))[1:] == 0)
        own = torch.where(counted.unsqueeze(1), pad(parts, (1, 0), value=1.0), 0)
        sums = _sliding(pad(own, (0, 0, 0, length - 1)), length).sum(2)
        return sums[:, 1:] / sums[:, :1]


class UncalibratedMonitor(Monitor):
    """Of a detector that version 0.1.0 stored, whose one threshold applies to the score itself."""

    def alarm(self, found: Sequence[Measured], score: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
        return score / self.threshold, shares


def _sliding(rows: Tensor, length: int) -> Tensor:
    """(window, column, step). The strides of a view would tie an exported graph to a range of row counts."""
    if not is_exporting():
        return rows.unfold(0, length, 1)
    return rows[torch.arange(rows.shape[0] - length + 1).unsqueeze(1) + torch.arange(length)].mT.contiguous()


def _where_whole(measure: Callable[..., Tensor], whole: Tensor, windows: Tensor, muted: Tensor) -> Tensor:
    """`measure` of the windows that are `whole`, a few at a time, and NaN for the others."""
    if is_exporting():
        return measure(windows, muted).masked_fill(~whole.unsqueeze(1), torch.nan)
    table = windows.new_full((len(whole), 1 + MEASURES + 2 * windows.shape[1]), torch.nan)
    step = max(1, min(PIECE_ROWS, CHUNK_VALUES // 4 // windows.shape[1:].numel()))
    for rows in whole.nonzero()[:, 0].split(step):
        if len(rows):
            table[rows] = measure(windows[rows], muted[rows])
    return table

"""The rules of a schema as tensor operations, so that a loaded model and an exported one share them."""

import numpy as np
import torch
from torch import Tensor, nn

from aebench.datamodules.schema import Field, Limits, Schema
from aebench.datamodules.tables.columns import sentinels
from aebench.nets.interpolation import interpolated

TRUTH = Limits(low=0, high=1, whole=True, values=(0, 1))
SURE = 1e30


def as_read(x: Tensor, schema: Schema) -> Tensor:
    """Rows (row, feature) as a file would give them: marks are missing, and a series' gaps are treated."""
    if (marks := sentinels(schema.dialect)) and schema.fields and not schema.pixels:
        plain = [f.levels is None and not f.meter for f in schema.fields for _ in range(f.width)]
        window = x.shape[1] // len(plain)
        markable = torch.tensor(np.repeat(plain, window) if not schema.series else True, device=x.device)
        for mark in marks:  # in float32, which the rows may have passed through
            x = x.masked_fill(markable & (x.float() == float(np.float32(mark))), torch.nan)
    if not schema.series or (schema.gaps, schema.lengths) == ("mask", "pad"):
        return x
    series, length = x.unflatten(1, schema.series), schema.series[1]
    gaps, steps = series.isnan(), torch.arange(length, device=x.device)
    last = (~gaps * steps).amax((1, 2), keepdim=True)  # what follows is padding
    if schema.gaps == "interpolate":
        stays = (steps > last) | (gaps.sum(2, keepdim=True) == length)
        series = interpolated(series.masked_fill(gaps, 0), gaps).masked_fill(stays, torch.nan)
    if schema.lengths == "resample" and length > 1:
        scaled = (steps * last).expand_as(series)
        before, share = scaled // (length - 1), (scaled % (length - 1)).to(x.dtype) / (length - 1)
        here, after = series.gather(2, before), series.gather(2, (before + 1).clamp_max(length - 1))
        series = torch.where(share > 0, here + share * (after - here), here)
    return series.flatten(1)


class PossibleValues(nn.Module):
    """Turns estimates into values that their columns could hold. Rows are (row, channel * step)."""

    low: Tensor
    high: Tensor
    whole: Tensor
    values: Tensor

    def __init__(self, schema: Schema | None, dtype: torch.dtype) -> None:
        super().__init__()
        limits, self.categories = [Limits()], []
        if schema and (schema.series or schema.pixels):
            limits = [Limits(low=0, high=1)] if schema.pixels else list(schema.limits) or limits
        elif schema:
            limits = [f.limits if f.levels is None else TRUTH for f in schema.fields for _ in range(f.width)]
            self.categories = [own for own in schema.slices if own.stop - own.start > 1]
        most = max(len(own.values) for own in limits)
        columns = {
            "low": [-np.inf if own.low is None else own.low for own in limits],
            "high": [np.inf if own.high is None else own.high for own in limits],
            "values": [[*own.values, *[np.inf] * (most - len(own.values))] for own in limits],
        }
        for name, column in columns.items():
            self.register_buffer(name, torch.tensor(column, dtype=dtype).unsqueeze(1), persistent=False)
        self.register_buffer("whole", torch.tensor([[own.whole] for own in limits]), persistent=False)

    def forward(self, estimate: Tensor, given: Tensor) -> Tensor:
        """`given` has NaN in the cells to fill, and its other cells are kept."""
        return self.nearest(self.bounded(estimate, given), given)

    def bounded(self, estimate: Tensor, given: Tensor) -> Tensor:
        """Within each channel's limits, which yield to the values that the channel has in the same row."""
        found, given = self._by_channel(estimate), self._by_channel(given)
        low = torch.minimum(self.low, given.masked_fill(given.isnan(), torch.inf).amin(2, keepdim=True))
        high = torch.maximum(self.high, given.masked_fill(given.isnan(), -torch.inf).amax(2, keepdim=True))
        bounded = torch.where(found < low, low, torch.where(found > high, high, found))
        for own in self.categories:  # these keep their order, which decides among them
            channels = torch.arange(len(self.low), device=found.device).unsqueeze(1)
            bounded = torch.where((channels >= own.start) & (channels < own.stop), found, bounded)
        return bounded.flatten(1)

    def nearest(self, estimate: Tensor, given: Tensor) -> Tensor:
        """Whole numbers, one of a column's few values, and one category of each column."""
        estimate, given = self._by_channel(estimate), self._by_channel(given)
        found = torch.where(self.whole, estimate.round(), estimate)
        if self.values.shape[2]:
            listed = self.values[..., 0].expand_as(found)
            for lower, upper in zip(self.values.unbind(2), self.values.unbind(2)[1:], strict=False):
                listed = torch.where(estimate > (lower + upper) / 2, upper, listed)
            found = torch.where(
                (estimate >= self.low) & (estimate <= self.high) & ~listed.isinf(), listed, found
            )
        pieces, end = [], 0
        scores = torch.where(given.isnan(), estimate, (given - 0.5) * SURE)
        for own in self.categories:
            places = torch.arange(own.stop - own.start, device=found.device).unsqueeze(1)
            pieces += [
                found[:, end : own.start],
                (scores[:, own].argmax(1, keepdim=True) == places).to(found),
            ]
            end = own.stop
        found = torch.where(estimate.isnan(), estimate, torch.cat([*pieces, found[:, end:]], 1))
        return torch.where(given.isnan(), found, given).flatten(1)

    def _by_channel(self, x: Tensor) -> Tensor:
        return x.unflatten(1, (len(self.low), x.shape[1] // len(self.low)))


def as_cells(field: Field, features: np.ndarray) -> np.ndarray:
    """A column's numbers or categories, from its features (row, feature). NaN gives NaN or None."""
    if field.levels is None:
        return features[:, 0] + 0.0  # which is never minus zero
    scores = features if field.width == len(field.levels) else np.hstack([1 - features, features])
    categories = np.array(field.levels, object)[scores.argmax(1)]
    categories[np.isnan(features).any(1)] = None
    return categories

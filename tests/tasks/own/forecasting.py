"""A task of a user's own: rebuild the last steps of each series from those before."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import torch

from aebench.errors import UserError
from aebench.inference.model import Network
from aebench.metrics.rows import Rebuilt
from aebench.nets.step import Cover, covering
from aebench.tasks.base import Task


def future(x, horizon):
    return (torch.arange(x.shape[-1], device=x.device) >= x.shape[-1] - horizon).expand_as(x)


@dataclass
class Forecasts(Rebuilt):
    horizon: int

    def rebuild(self, batch):
        hidden = future(batch.x, self.horizon)
        return self.model.output(batch.x.masked_fill(hidden, 0)).where(hidden, batch.x)


class Forecaster(Network):
    outputs = ("forecast",)

    def __init__(self, weights):
        super().__init__(weights)
        self.horizon = int(weights.tensors["horizon"])

    def forward(self, x):
        rows = self._features(x)
        return self.reconstruct(rows.masked_fill(future(rows, self.horizon), np.nan))[:, -self.horizon :]

    def results(self, x):
        return pd.DataFrame(self(x).numpy()).add_prefix("ahead_")


class Forecasting(Task):
    metrics = ("mse", "mae")

    def check(self, dataset, config):
        if config.horizon >= dataset.x.shape[1]:
            raise UserError("horizon must be shorter than the series.")

    def train(self, training):
        def hide_the_future(batch):
            hidden = future(batch.x, horizon)
            return covering((Cover(hidden, torch.zeros_like(batch.x)), Cover(~hidden, batch.x)))

        method, horizon = training.start(), training.config.horizon
        method.around_step = hide_the_future
        trained = training.fit_to_best("train", method, method.net, partial(Forecasts, horizon=horizon))
        horizons = torch.full((len(training.trials),), horizon)
        trained.weights = method.state_dict(prefix="method.") | {"horizon": horizons}
        return trained

    def predictions(self, model, loader, part, config):
        return Forecasts(model, loader, part, config.horizon)

    def load(self, weights):
        return Forecaster(weights)

    def figures(self, findings):
        from matplotlib.figure import Figure

        from aebench.report.figures.panels import Plot

        def draw(width):
            figure = Figure((width, 2))
            figure.subplots().bar(
                [row.method for row in findings.rows], [row.fixed["horizon"] for row in findings.rows]
            )
            return figure

        yield Plot("horizons", "Horizons", "How many steps each method forecasts.", draw)


TASK = Forecasting()

"""Train an autoencoder, and score the rows that it rebuilds."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from aebench.datamodules.dataset import Dataset
from aebench.errors import UserError
from aebench.metrics.catalog import OF_CODES
from aebench.spec.config import Config
from aebench.spec.metric import Metric
from aebench.spec.preview import Preview
from aebench.tasks.base import Stored, Task

if TYPE_CHECKING:
    from aebench.datamodules.loader import Loader, Part
    from aebench.inference.model import Model
    from aebench.methods.base import CPAAutoencoder
    from aebench.methods.references import Baseline
    from aebench.metrics.predictions import Predictions, Predictor
    from aebench.nets.autoencoder import Autoencoder
    from aebench.nets.temporal import Pyramid
    from aebench.report.figures.panels import Plot
    from aebench.report.findings import Findings
    from aebench.training.session import Trained, Training
    from aebench.training.weights import Weights

FEW, NEARLY_ALL = 3, 0.9
SAMPLE_ROWS = 2000


class Reconstruction(Task):
    metrics = ("mse", "nmse", "mae", "nmae", *OF_CODES)
    apply_writes = "the code"
    compresses = projects = validation_optional = True

    def check(self, dataset: Dataset, config: Config) -> None:
        require_code(config)

    def validates(self, config: Config) -> bool:
        return config.data.val_fraction != 0

    def searches(self, config: Config) -> bool:
        return self.validates(config)

    def warnings(self, dataset: Dataset, metric: Metric) -> list[str]:
        return dominant_columns(dataset) if metric.name == "mse" else []

    def train(self, training: Training) -> Trained:
        from aebench.metrics.rows import Rebuilt
        from aebench.nets.temporal import Pyramid
        from aebench.training import diagnostics

        method, loader = training.start(), training.loader
        if isinstance(method.net.encoder, Pyramid):
            return self._train_pooled(training, method, method.net.encoder)
        at_start = diagnostics.biorthogonality(method.net, loader)
        fit = training.fit_to_best if self.validates(training.config) else training.fit_to_end
        trained = fit("train", method, method.net, Rebuilt)
        trained.diagnostics = diagnostics.geometry(method.net, loader) | diagnostics.known_orbit(
            method, loader
        )
        trained.diagnostics["biorthogonality_start"] = at_start
        trained.weights = method.state_dict(prefix="method.")
        if steps := training.config.net.project:
            _project(trained, training, method.net, steps)
        return trained

    def _train_pooled(self, training: Training, method: CPAAutoencoder, encoder: Pyramid) -> Trained:
        """Metrics of codes judge the pooled features. Diagnostics of Jacobians would cost too much."""
        from aebench.metrics.rows import Rebuilt

        def pooled(model: Predictor) -> Predictor:
            return model._replace(encode=encoder.pooled, pooled=True)

        config = training.config
        # A metric of codes is slow, so it is not drawn as a curve over epochs that choose nothing.
        scores_epochs = not (config.last_epoch and training.trials[0].metric.takes == "codes")
        fit = training.fit_to_best if scores_epochs and self.validates(config) else training.fit_to_end
        trained = fit("train", method, method.net, lambda model, *rows: Rebuilt(pooled(model), *rows))
        encoder.calibrate(training.loader)
        trained.score_anew(pooled(trained.model))
        trained.weights = method.state_dict(prefix="method.")
        return trained

    def predictions(self, model: Predictor, loader: Loader, part: Part, config: Config) -> Predictions:
        from aebench.metrics.rows import Rebuilt

        return Rebuilt(model, loader, part)

    def baseline_weights(self, baseline: Baseline) -> Stored | None:
        """PCA is kept as the linear autoencoder that it is."""
        import torch

        from aebench.methods.references import PCA

        if not isinstance(baseline, PCA):
            return None
        mean, axes = baseline.frame
        arrays = {
            "encoder.steps.0.weight": axes,
            "encoder.steps.0.bias": -mean @ axes,
            "decoder.steps.0.weight": axes.T,
            "decoder.steps.0.bias": mean,
        }
        tensors = {f"method.net.{name}": torch.tensor(a[None]).float() for name, a in arrays.items()}
        return Stored([{"shape": baseline.shape, "latent": baseline.latent}], tensors)

    def previews(self, found: Predictions, members: Sequence[int]) -> list[Preview]:
        from aebench.metrics.previews import code_maps, rebuilt_rows

        pairs = zip(rebuilt_rows(found, members), code_maps(found, members), strict=True)
        return [rows | codes for rows, codes in pairs]

    def figures(self, findings: Findings) -> Iterable[Plot]:
        from aebench.report.figures.codes import code_plots
        from aebench.report.figures.examples import example_plots

        return [*example_plots(findings), *code_plots(findings)]

    def load(self, weights: Weights) -> Model:
        from aebench.tasks.reconstruction.model import Reconstructor

        return Reconstructor(weights)


def require_code(config: Config) -> None:
    if getattr(config.net, "form", None) == "dilated":
        raise UserError(
            f"net.form=dilated starts as a copy of its input, so task={config.task} learns nothing from "
            "it. Use net.form=pyramid."
        )


def _project(trained: Trained, training: Training, net: Autoencoder, steps: int) -> None:
    """Score the projected codes. Distances are in the data's own units, or in those of `nmse`."""
    import torch

    from aebench.cpa.projection import Projection
    from aebench.metrics.predictions import Predictor

    loader = training.loader
    unit = loader.variance.rsqrt().unsqueeze(1) if training.config.metric == "nmse" else loader.units[1]
    nearest = Projection(net, steps, unit)
    trained.score_anew(Predictor(lambda *rows: net.decode(nearest(*rows)), nearest, takes_gaps=True))
    trained.weights |= {"project.unit": nearest.unit, "project.steps": torch.full((len(unit),), steps)}


def dominant_columns(dataset: Dataset) -> list[str]:
    """A warning, if a few of a table's columns or a series' channels have nearly all the variance."""
    if dataset.kind == "image" or dataset.shape[0] == 1:
        return []
    sample = dataset.x[:: 1 + len(dataset.x) // SAMPLE_ROWS]
    cells = np.ma.masked_invalid(np.asarray(sample, dtype=float))
    variances = cells.var(0).filled(0).reshape(dataset.shape[0], -1).sum(1)
    order = np.argsort(-variances, kind="stable")[: min(FEW, max(1, len(variances) // 3))]
    shares = np.cumsum(variances[order]) / (variances.sum() or 1)
    if shares[-1] < NEARLY_ALL:
        return []
    count, noun = 1 + int(np.argmax(shares >= NEARLY_ALL)), "column" if dataset.kind == "table" else "channel"
    names = dataset.columns if len(dataset.columns) == len(variances) else range(len(variances))
    return [
        f"Warning: mse is in the data's own units, where {shares[count - 1]:.0%} of the variance lies in "
        f"{noun}{'s' * (count > 1)} {', '.join(str(names[i]) for i in order[:count])}. "
        f"metric=nmse counts every {noun} alike."
    ]


TASK = Reconstruction()

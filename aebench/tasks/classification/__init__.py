"""Pre-train one layer at a time, add a softmax layer, fine-tune, and score the predicted classes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.splits import Split
from aebench.errors import UserError
from aebench.metrics.catalog import OF_CODES
from aebench.spec.config import Block, Config, OwnNet
from aebench.spec.preview import Preview
from aebench.tasks.base import Task
from aebench.tasks.classification import labels
from aebench.tasks.reconstruction import require_code

if TYPE_CHECKING:
    from aebench.datamodules.loader import Loader, Part
    from aebench.inference.model import Model
    from aebench.metrics.predictions import Predictions, Predictor
    from aebench.nets.chain import Chain
    from aebench.report.figures.panels import Plot
    from aebench.report.findings import Findings
    from aebench.spec.trial import Trial
    from aebench.training.robustness import Stress
    from aebench.training.session import Trained, Training
    from aebench.training.weights import Weights


class Classification(Task):
    metrics = ("error", "balanced_error", "auroc", "f1", "mcc", *OF_CODES)
    trivial = "aebench.methods.references.Majority"
    scored_halves = ("encoder",)
    validation_optional = True
    baseline_output = "logits"
    apply_writes = "the class, and each class's probability"

    def check(self, dataset: Dataset, config: Config) -> None:
        if dataset.y is None or len(dataset.classes) < 2:
            raise UserError(f"{dataset.name} has no classes to tell apart. For a file, set data.label.")
        require_code(config)

    def validates(self, config: Config) -> bool:
        return labels.leaves_validation(config)

    def searches(self, config: Config) -> bool:
        return self.validates(config)

    def split(
        self, dataset: Dataset, config: Config, seed: int, fold: int | None, refit: bool = False
    ) -> Split:
        """Rows with no label are kept for pre-training alone."""
        assert dataset.y is not None
        if config.data.labels:
            return labels.within_budget(
                dataset, self.cut(dataset, config, seed, fold), config, (seed, fold), refit
            )
        parts = self.cut(dataset, config, seed, fold, refit=refit)
        labelled = dataset.y[parts.train] >= 0
        return (
            parts if labelled.all() else replace(parts, train=parts.train[labelled], pretraining=parts.train)
        )

    def notes(self, dataset: Dataset, config: Config, parts: Split) -> list[str]:
        return labels.budget_notes(dataset, config, parts) if config.data.labels else []

    def blocks(self, config: Config, shape: tuple[int, ...], unit_interval: bool) -> list[Block]:
        """One a dense layer. Other networks, and those of `init_from`, are pre-trained whole."""
        net, (whole,) = config.net, super().blocks(config, shape, unit_interval)
        if isinstance(net, OwnNet) or config.init or net.channels:
            return [whole]
        widths = [*net.encoder, net.latent]
        layer: Block = whole | {"encoder": [], "decoder": None, "code_activation": True}
        upper = {"output": "sigmoid" if net.activation == "sigmoid" and not net.linear_path else "linear"}
        uppers = [layer | upper | {"shape": (inputs,), "latent": width} for inputs, width in pairwise(widths)]
        return [layer | {"latent": widths[0]}, *uppers]

    def trains_autoencoder(self, config: Config) -> bool:
        return config.pretrain.trains

    def train(self, training: Training) -> Trained:
        from aebench.metrics.classes import Classified
        from aebench.nets.temporal import Pyramid
        from aebench.tasks.classification.network import Classifier, Encoded
        from aebench.tasks.classification.pretraining import pretrain_once, pretraining_loader
        from aebench.training import diagnostics
        from aebench.training.assemble import build_method

        encoders: list[Chain] = []
        unlabelled = pretraining_loader(training)
        for index in range(len(training.blocks)):
            loader = Encoded(unlabelled, encoders) if encoders else unlabelled
            method = training.start(index, loader)
            pretrain_once(training, f"pretrain-{index}", method, loader)
            pooled = method.net.encoder if isinstance(method.net.encoder, Pyramid) else None
            if pooled:
                pooled.calibrate(loader)
            pretrained = deepcopy(pooled)
            if index == 0:
                geometry = {} if pooled else diagnostics.geometry(method.net, loader)
                first = deepcopy(method.state_dict(prefix="method."))  # fine-tuning changes them in place
            encoders.append(method.as_used().encoder)

        classes = len(training.loader.dataset.classes)
        classifier = Classifier(encoders, classes, training.streams("classifier"), training.config.probe)
        if training.config.model.moves_in_finetuning:
            mover = build_method(training.trials, training.blocks[0])
            mover.place(loader.device, loader.dtype)
            mover.assign({name.removeprefix("method."): tensor.clone() for name, tensor in first.items()})
            classifier.move_by(mover)
        fit = training.fit_to_best if self.validates(training.config) else training.fit_to_end
        trained = fit("finetune", classifier, classifier, Classified)
        classifier.mover = None
        if pooled:
            pooled.calibrate(unlabelled)
        trained.diagnostics, trained.weights = geometry, first | classifier.state_dict(prefix="classifier.")
        if pretrained and getattr(training.config.net, "head", None) == "ridge":
            _fit_ridge(trained, training, [pretrained, encoders[0]])
        return trained

    def predictions(self, model: Predictor, loader: Loader, part: Part, config: Config) -> Predictions:
        from aebench.metrics.classes import Classified

        return Classified(model, loader, part)

    def previews(self, found: Predictions, members: Sequence[int]) -> list[Preview]:
        from aebench.metrics.previews import code_maps

        return code_maps(found, members)

    def robustness(self, model: Predictor, loader: Loader, trial: Trial) -> Stress:
        from aebench.tasks.classification import attacks
        from aebench.tasks.classification.network import Classifier
        from aebench.tasks.classification.ridge import Ridge

        stress = super().robustness(model, loader, trial)
        if trial.config.robustness == "corruptions":
            return stress
        if isinstance(model.output, Classifier | Ridge):  # a baseline has no gradient to attack by
            attacks.add_attack(stress, model.output)
        if isinstance(model.output, Classifier):
            attacks.add_distances(stress, model.output)
        return stress

    def figures(self, findings: Findings) -> Iterable[Plot]:
        from aebench.report.figures.codes import code_plots

        return code_plots(findings)

    def load(self, weights: Weights) -> Model:
        from aebench.tasks.classification.model import ClassifierModel

        return ClassifierModel(weights)


def _fit_ridge(trained: Trained, training: Training, encoders: list[Chain]) -> None:
    """In place of the softmax layer. Fine-tuning forgets, so the pre-trained features stay beside its own."""
    from aebench.metrics.predictions import Predictor
    from aebench.tasks.classification.ridge import Ridge

    tuned = training.config.trainer.length and not training.config.probe
    ridge = Ridge(encoders if tuned else encoders[:1])
    trained.weights |= {f"ridge.{name}": tensor for name, tensor in ridge.fit(training.loader).items()}
    trained.weights["ridge.encoders"] = ridge.bias.new_full((len(ridge.bias),), len(ridge.encoders))
    trained.score_anew(Predictor(ridge, ridge.encode, pooled=True))


TASK = Classification()

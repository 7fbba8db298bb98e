"""Pre-training on rows that have no label, once for all budgets of labels."""

from dataclasses import replace

import numpy as np
import torch
from filelock import FileLock

from aebench.datamodules.loader import Loader
from aebench.files import replacing
from aebench.methods.base import CPAAutoencoder
from aebench.spec.flat import digest
from aebench.spec.trial import Trial
from aebench.training.session import Training

CURVES = "logged curves"  # stored beside the tensors


def pretraining_loader(training: Training) -> Loader:
    """Of all rows that may be pre-trained on. Under `data.labels` it gives -1 for every label."""
    loader, config = training.loader, training.config
    if all(split.pretraining is None for split, _ in loader.splits.values()):
        return loader
    dataset = loader.dataset
    if config.data.labels:
        dataset = replace(dataset, y=np.full(len(dataset.x), -1))
    splits = {
        key: (replace(split, train=split.seen, val=split.seen), scaler)
        for key, (split, scaler) in loader.splits.items()
    }
    return Loader(dataset, loader.all_keys, splits, config.data.batch_size, loader.device, loader.dtype)


def pretrain_once(training: Training, phase: str, method: CPAAutoencoder, loader: Loader) -> None:
    """Trials that differ only in `data.labels` take their weights from whichever of them came first."""
    if training.shared is None or not training.config.data.labels or not training.config.pretrain.trains:
        return training.pretrain(phase, method, loader)
    files = [training.shared / f"{phase}-{_without_budget(trial)}.pt" for trial in training.trials]
    training.shared.mkdir(parents=True, exist_ok=True)
    with FileLock(training.shared / f"{digest(sorted(file.name for file in files))}.lock"):
        if all(file.exists() for file in files):
            members = [torch.load(file, loader.device, weights_only=True) for file in files]
            training.pretraining_curves = [own.pop(CURVES) for own in members]
            return method.assign({name: torch.cat([own[name] for own in members]) for name in members[0]})
        training.pretrain(phase, method, loader)
        state = method.state_dict()
        for member, file in enumerate(files):
            with replacing(file) as draft:
                own = {name: tensor[member : member + 1].clone() for name, tensor in state.items()}
                torch.save(own | {CURVES: training.pretraining_curves[member]}, draft)


def _without_budget(trial: Trial) -> str:
    settings = {key: value for key, value in trial.settings.items() if key != "data.labels"}
    code = trial.method, trial.fingerprint, trial.attempt
    return digest(trial.dataset.digest, code, settings, trial.seed, trial.fold)

"""Metrics of predicted classes. With two, the second is the positive one; more are averaged alike."""

from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from aebench.datamodules.loader import Batch
from aebench.metrics.predictions import Predictions


class Classified(Predictions):
    """The model's output is logits."""

    def pair(self, batch: Batch) -> tuple[Tensor, Tensor]:
        assert batch.y is not None
        return batch.y, self.model.on(batch, self.model.output).double().softmax(-1)

    def loss(self) -> Tensor:
        return self.means[1]

    @cached_property
    @torch.no_grad()
    def means(self) -> Tensor:
        """The misclassified fraction and the cross-entropy: (2, member)."""
        sums = []
        for batch in self.loader.part(self.part):
            logits, real = self.model.on(batch, self.model.output), batch.weight > 0
            # Whole counts, so that equal errors tie exactly and the loss decides.
            wrong = (logits.argmax(-1) != batch.y) & real
            loss = (cross_entropy(logits, batch) * real).sum(1)
            sums.append(torch.stack([wrong.sum(1).double(), loss.double(), real.sum(1).double()]))
        total = torch.stack(sums).sum(0)
        return total[:2] / total[2]


def cross_entropy(logits: Tensor, batch: Batch) -> Tensor:
    assert batch.y is not None
    return -logits.log_softmax(-1).gather(-1, batch.y.unsqueeze(-1)).squeeze(-1)


def error(found: Classified) -> Tensor:
    return found.means[0]


def balanced_error(found: Predictions) -> Tensor:
    from sklearn.metrics import balanced_accuracy_score

    return found.each_class(lambda y, predicted: 1 - balanced_accuracy_score(y, predicted))


def f1(found: Predictions) -> Tensor:
    from sklearn.metrics import f1_score

    return found.each_class(partial(f1_score, average="binary" if found.classes == 2 else "macro"))


def mcc(found: Predictions) -> Tensor:
    from sklearn.metrics import matthews_corrcoef

    return found.each_class(matthews_corrcoef)


def auroc(found: Predictions) -> Tensor:
    """Each class that the rows have, against the rest."""
    from sklearn.metrics import roc_auc_score

    def mean_area(y: np.ndarray, p: np.ndarray) -> float:
        if p.ndim == 1 or p.shape[1] == 2:
            return roc_auc_score(y, p if p.ndim == 1 else p[:, 1])
        return float(np.mean([roc_auc_score(y == k, p[:, k]) for k in np.unique(y)]))

    return found.each(mean_area)

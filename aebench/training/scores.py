"""The two tasks' errors. No method has a say in them."""

import torch
from torch import Tensor

from aebench.datamodules.feed import Feed, Part
from aebench.nets.autoencoder import Autoencoder
from aebench.training.classifier import Classifier, cross_entropy


@torch.no_grad()
def reconstruction_score(net: Autoencoder, feed: Feed, part: Part) -> Tensor:
    """The mean squared error per observed cell in the data's own units, and in scaled units: (2, member)."""
    _, scale = feed.units
    squares, cells = torch.zeros_like(scale), torch.zeros_like(scale)
    for batch in feed.part(part):
        error = (net(batch.x) - batch.x).square_()
        weight = batch.weight.unsqueeze(1)
        if batch.observed is None:
            squares, cells = squares + weight @ error, cells + weight.sum(-1, keepdim=True)
        else:
            observed = batch.observed.to(error.dtype)
            squares, cells = squares + weight @ (error * observed), cells + weight @ observed
    return torch.stack([(squares * scale.square()).sum((1, 2)), squares.sum((1, 2))]) / cells.sum((1, 2))


@torch.no_grad()
def classification_score(classifier: Classifier, feed: Feed, part: Part) -> Tensor:
    """The misclassified fraction and the cross-entropy: (2, member)."""
    sums = []
    for batch in feed.part(part):
        logits, real = classifier(batch.x), batch.weight > 0
        # Whole counts, so that equal errors tie exactly and the loss decides.
        wrong = (logits.argmax(-1) != batch.y) & real
        loss = (cross_entropy(logits, batch) * real).sum(1)
        sums.append(torch.stack([wrong.sum(1).double(), loss.double(), real.sum(1).double()]))
    total = torch.stack(sums).sum(0)
    return total[:2] / total[2]

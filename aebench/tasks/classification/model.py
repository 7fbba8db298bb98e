"""A trained classifier."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from aebench.errors import UserError
from aebench.inference.model import Network, RowsLike
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.layers import TopK
from aebench.tasks.classification.network import Classifier
from aebench.tasks.classification.ridge import Ridge
from aebench.training.weights import Weights, untrained_net


class ClassifierModel(Network):
    outputs = ("logits",)

    def __init__(self, weights: Weights) -> None:
        super().__init__(weights)
        encoders = [untrained_net(block).encoder for block in weights.blocks]
        for encoder in encoders if self.net.encoder.sparsity else ():
            encoder.sparsity = TopK(torch.ones(1))
        stack = Classifier(encoders, len(self.classes), self.net.streams).to(
            next(self.net.parameters()).dtype
        )
        stack.load_state_dict(weights.under("classifier."))
        self.classifier = nn.Sequential(stack.encoder, stack.head).eval()
        if fitted := weights.under("ridge."):
            self.ridge = Ridge([self.net.encoder, *encoders][: int(fitted["encoders"])])
            self.ridge.take(fitted)

    def forward(self, x: RowsLike) -> Tensor:
        return getattr(self, "ridge", self.classifier)(self.scaled(x))[0]

    @torch.no_grad()
    def predict(self, x: RowsLike) -> np.ndarray:
        return np.array(self.classes)[self(x).argmax(-1).tolist()]

    def encode(self, x: RowsLike) -> Tensor:
        return self.classifier[0](self.scaled(x))[0]

    def features(self, x: RowsLike) -> Tensor:
        return self.ridge.encode(self.scaled(x))[0] if hasattr(self, "ridge") else self.encode(x)

    def decode(self, code: RowsLike) -> Tensor:
        raise UserError("Fine-tuning leaves a classifier's code without a decoder; use reconstruct.")

    def autoencoder(self) -> Autoencoder:
        raise UserError("This needs a model of task=reconstruction, not a classifier.")

    def results(self, x: np.ndarray) -> pd.DataFrame:
        logits = self(x)
        found = pd.DataFrame(logits.softmax(1).numpy(), columns=self.classes).add_prefix("p_")
        found.insert(0, "class", np.array(self.classes, object)[logits.argmax(1).numpy()])
        return found

    def metadata(self) -> dict[str, Any]:
        return super().metadata() | {"classes": self.classes}

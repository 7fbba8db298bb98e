"""How useful the codes are. Whatever is fitted to them sees training rows only."""

from collections.abc import Callable

import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import trustworthiness as kept_neighbours
from sklearn.metrics import normalized_mutual_info_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor

from aebench.metrics.predictions import Coded, Predictions
from aebench.metrics.ridge import ridge_classifier, standardiser

NEIGHBOURS = 5
MOST_RANKED = 2000  # trustworthiness ranks all pairs of rows, so a larger part is thinned evenly


def _on_labelled(found: Predictions, function: Callable[[Coded, Coded], float]) -> Tensor:
    """Training rows may have no label, which -1 marks. Nothing is fitted to those."""

    def measure(training: Coded, scored: Coded) -> float:
        if not (kept := found.labels[training.rows] >= 0).all():
            training = training._replace(codes=training.codes[kept], rows=training.rows[kept])
        return function(training, scored)

    return found.each_code(measure)


def _comparable(found: Predictions, training: Coded, scored: Coded) -> tuple[np.ndarray, np.ndarray]:
    """Pooled features have no common unit, so distances between them need each one standardised."""
    if not found.model.pooled:
        return training.codes, scored.codes
    mean, deviation = standardiser(training.codes)
    return (training.codes - mean) / deviation, (scored.codes - mean) / deviation


def knn(found: Predictions) -> Tensor:
    y = found.labels

    def accuracy(training: Coded, scored: Coded) -> float:
        # Weighted, since a class may have fewer training rows than there are neighbours.
        model = KNeighborsClassifier(min(NEIGHBOURS, len(training.rows)), weights="distance")
        known, new = _comparable(found, training, scored)
        return model.fit(known, y[training.rows]).score(new, y[scored.rows])

    return _on_labelled(found, accuracy)


def probe(found: Predictions) -> Tensor:
    """Logistic regression on a code. Pooled features outnumber the rows, and get a ridge classifier."""
    y = found.labels

    def accuracy(training: Coded, scored: Coded) -> float:
        if found.model.pooled:
            ridge = ridge_classifier(training.codes, y[training.rows], found.classes)
            return float(np.mean(ridge.logits(scored.codes).argmax(1) == y[scored.rows]))
        model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=300))
        return model.fit(training.codes, y[training.rows]).score(scored.codes, y[scored.rows])

    return _on_labelled(found, accuracy)


def cluster(found: Predictions) -> Tensor:
    """k-means, with one cluster for each class of the training rows."""
    y = found.labels

    def agreement(training: Coded, scored: Coded) -> float:
        known, new = _comparable(found, training, scored)
        model = KMeans(len(np.unique(y[training.rows])), n_init=4, random_state=0).fit(known)
        return normalized_mutual_info_score(y[scored.rows], model.predict(new))

    return _on_labelled(found, agreement)


def trustworthiness(found: Predictions) -> Tensor:
    """Whether neighbours among the codes are neighbours among the rows (Venna and Kaski, 2001)."""

    def kept(_: Coded, scored: Coded) -> float:
        thinned = slice(None, None, 1 + (len(scored.rows) - 1) // MOST_RANKED)
        rows = scored.scaler.rows(found.loader.dataset, scored.rows[thinned])
        neighbours = min(NEIGHBOURS, (len(rows) - 1) // 2)
        return kept_neighbours(rows, scored.codes[thinned], n_neighbors=neighbours) if neighbours else np.nan

    return found.each_code(kept)

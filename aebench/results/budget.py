"""What a search of a given size is expected to find (Dodge et al., "Show Your Work", EMNLP 2019)."""

from collections import defaultdict

import numpy as np

from aebench.results.selection import Row


def expected_best(scores: np.ndarray, budget: int) -> np.ndarray:
    """The expected best of 1, ..., `budget` draws with replacement. `scores` go from worst to best."""
    at_most = np.linspace(0, 1, len(scores) + 1) ** np.arange(1, budget + 1)[:, None]  # (draws, score)
    return np.diff(at_most) @ scores


def expected_curves(row: Row) -> np.ndarray:
    """The expected best validation score: (split, budget), up to the fewest settings that a split tried."""
    splits = defaultdict(list)
    for record in row.trials:
        if (record.seed, record.fold) in row.chosen:
            splits[record.seed, record.fold].append(record.val_error)
    budget, curves = min(map(len, splits.values()), default=0), []
    for scores in splits.values():
        known = sorted(
            (score for score in scores if score is not None), reverse=not row.metric.higher_is_better
        )
        # A trial that diverged has used up a draw, and counts as the worst that finished.
        curves.append(expected_best(np.array(known[:1] * (len(scores) - len(known)) + known), budget))
    return np.array(curves).reshape(len(curves), budget)

from pathlib import Path

import numpy as np
import pandas as pd

OWN = Path(__file__).with_name("own")  # a user's --config-dir


def table(rows=150, seed=0):
    """One hidden quantity, seen as three numbers and two categories."""
    rng = np.random.default_rng(seed)
    level = rng.normal(size=rows)
    numbers = np.outer(level, [1, -30, 0.5]) + rng.normal(size=(rows, 3)) * [0.1, 3, 0.05] + [0, 100, 2]
    return pd.DataFrame(numbers.round(3), columns=["a", "b", "=c"]).assign(
        note="fine",
        size=np.array(["small", "middle", "large"])[np.digitize(level, [-0.5, 0.5])],
        sign=np.where(level > 0, "plus", "minus"),
        kind=np.where(level > 1, "high", "-low"),
    )


def log(rows=200, start=0):
    steps = start + np.arange(rows)
    return pd.DataFrame(
        {
            "time": pd.Timestamp("2024-03-01") + pd.to_timedelta(steps, "s"),
            "flow": np.sin(steps / 3).round(4),
            "heat": (60 + 5 * np.cos(steps / 3)).round(4),
            "fault": (steps == 190).astype(int),
        }
    )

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


def odd_table(rows=200, seed=0):
    """A measurement, a count, an amount that is often zero, a switch, a category and a truth value."""
    rng = np.random.default_rng(seed)
    level = rng.normal(size=rows)
    return pd.DataFrame(
        {
            "load": (50 + 5 * level + rng.normal(size=rows)).round(1),
            "starts": rng.poisson(np.exp(1.5 + level / 2)),
            "rain": (level + rng.normal(size=rows) / 4).clip(0).round(2),
            "on": (level > -0.5).astype(int),
            "color": np.array(["red", "green", "blue"])[np.digitize(level, [-0.5, 0.5])],
            "open": level > 0.2,
            "kind": np.where(level > 1.2, "high", "low"),
        }
    )


def fleet(rows=100, start=0):
    """Two machines that do the same at other levels."""
    one = log(rows, start).drop(columns="fault")
    other = one.assign(flow=3 * one.flow + 20, heat=one.heat / 2 + 100)
    return pd.concat([one.assign(unit="A"), other.assign(unit="B")], ignore_index=True)


def long_log(rows=200, start=0):
    used = np.cumsum(5 + 4 * np.sin(np.arange(start + rows) / 3)).round()[start:]
    return log(rows, start).drop(columns="fault").assign(used=used).melt("time", var_name="tag")

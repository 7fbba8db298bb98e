"""Made-up logs of a plant."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

PERIOD = 36


def plant(rows=1000, seed=0, start=0):
    """Temperature and flow follow one cycle, vibration is noise, and the state changes every 12 rows."""
    rng, steps = np.random.default_rng(seed), start + np.arange(rows)
    cycle = np.sin(2 * np.pi * steps / PERIOD)
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(10 * steps, "min")
    return pd.DataFrame(
        {
            "time": times.astype(str),
            "temp": (60 + 5 * cycle + rng.normal(0, 0.2, rows)).round(2),
            "flow": (20 + 3 * cycle + rng.normal(0, 0.2, rows)).round(2),
            "vib": rng.normal(2, 0.2, rows).round(3),
            "state": np.array(["A", "B", "C"])[steps // 12 % 3],
        }
    )


def later(rows=120, seed=1):
    return plant(rows, seed, start=1080)


def fleet(rows=600, seed=0, start=0):
    """Two pumps at other levels, of which the second is noisier. Each has a meter."""
    pumps = []
    for number, noise in enumerate((0, 1)):
        rng, own = np.random.default_rng([seed, number]), plant(rows, 2 * seed + number, start)
        temp = (own.temp + 30 * number + rng.normal(0, noise, rows)).round(2)
        kwh = (1000 + start + rng.uniform(0.4, 0.6, rows).cumsum()).round(3)
        pumps.append(own[["time", "flow"]].assign(temp=temp, kwh=kwh, unit=f"P{number}"))
    return pd.concat(pumps).sort_values("time", kind="stable", ignore_index=True)


def long_form(frame):
    """One reading a row, a few seconds late."""
    long = frame.melt("time", ["temp", "flow", "vib"], "sensor").sort_values(
        "time", kind="stable", ignore_index=True
    )
    late = pd.to_timedelta(np.arange(len(long)) % 3 * 2 + 1, "s")
    return long.assign(time=(pd.to_datetime(long.time) + late).astype(str))


def noise(rows, seed, memory=0.0, channels=2):
    """A healthy log whose every value keeps the share `memory` of the one before."""
    values = lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=(rows + 300, channels)), 0)
    return pd.DataFrame(values[300:]).add_prefix("c")


def changed(frame, rows, **values):
    """A copy with other values in these rows. A function is given the old ones."""
    frame = frame.copy()
    for column, value in values.items():
        frame.loc[rows, column] = value(frame.loc[rows, column]) if callable(value) else value
    return frame

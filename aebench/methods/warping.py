"""Dynamic time warping between all pairs of two sets of series."""

import numba
import numpy as np

LANES = 32  # known series that are warped side by side, which lets the compiler use vectors


def warped_distances(new: np.ndarray, known: np.ndarray, radius: int) -> np.ndarray:
    """(new, known), for series of (row, channel, step). No step is matched with one beyond `radius`."""
    new = np.ascontiguousarray(new, np.float64)
    groups = np.split(known, range(LANES, len(known), LANES))
    side_by_side = (np.ascontiguousarray(group.transpose(2, 1, 0), np.float64) for group in groups)
    return np.sqrt(np.concatenate([_least_costs(new, group, radius) for group in side_by_side], 1))


@numba.njit
def _least_costs(new: np.ndarray, known: np.ndarray, radius: int) -> np.ndarray:
    steps, channels, lanes = known.shape
    costs = np.empty((len(new), lanes))
    for row in range(len(new)):
        above, here = np.full((steps + 1, lanes), np.inf), np.full((steps + 1, lanes), np.inf)
        above[0, :] = 0
        for i in range(steps):
            first = max(0, i - radius)
            here[first, :] = np.inf
            for j in range(first, min(steps, i + radius + 1)):
                diagonal, up, left, cell = above[j], above[j + 1], here[j], here[j + 1]
                for lane in range(lanes):
                    best = diagonal[lane] if diagonal[lane] < up[lane] else up[lane]
                    cell[lane] = best if best < left[lane] else left[lane]
                for channel in range(channels):
                    value, others = new[row, channel, i], known[j, channel]
                    for lane in range(lanes):
                        cell[lane] += (value - others[lane]) ** 2
            above, here = here, above
        for lane in range(lanes):
            costs[row, lane] = above[steps, lane]
    return costs

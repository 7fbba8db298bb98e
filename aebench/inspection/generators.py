"""Each learned generator G, and the path exp(tG)x of a sample."""

from collections.abc import Callable

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.integrate import solve_ivp

from aebench.inspection.drawing import GREY, INK, by_width, maths, picture, profile, sheet
from aebench.inspection.subject import Finding, Skipped, Subject, evenly
from aebench.lie.algebras import Warps
from aebench.methods.orbit import Orbit
from aebench.nets.autoencoder import principal_components

FRAMES, SUBSTEPS = 3, 8  # pictures on each side of the sample, and points of the path between two of them
SHADES = colormaps["coolwarm"]
REACH = 0.75  # the length of a path on each side, in spreads of the training rows
MOST, MATRIX_SIDE = 16, 256  # generators drawn, and rows and columns of each


def path(
    field: Callable[[np.ndarray], np.ndarray], x: np.ndarray, length: float
) -> tuple[np.ndarray, np.ndarray]:
    """Times t, with 0 in the middle, and exp(tG)x, where `field` applies G.

    Each side ends after `length`, or sooner if it slows down. Integrating needs no d x d matrix.
    """

    def motion(t: float, state: np.ndarray) -> np.ndarray:
        velocity = field(state[:-1])
        return np.append(velocity, np.linalg.norm(velocity))

    def arrived(t: float, state: np.ndarray) -> float:
        return abs(state[-1]) - length

    arrived.terminal = True  # type: ignore[attr-defined]
    speed = np.linalg.norm(field(x))
    longest = 3 * length / speed if speed > 1e-9 * length else 1e-9
    sides = []
    for end in (-longest, longest):
        found = solve_ivp(
            motion,
            (0, end),
            np.append(x, 0),
            events=arrived,
            dense_output=True,
            rtol=1e-6,
            atol=1e-8 * length,
        )
        times = np.linspace(0, found.t[-1], FRAMES * SUBSTEPS + 1)
        sides.append(np.column_stack([times, found.sol(times)[:-1].T]))
    both = np.concatenate([sides[0][:0:-1], sides[1]])
    return both[:, 0], both[:, 1:]


def generators(subject: Subject) -> Finding:
    dataset, scale = subject.dataset, subject.scaler.scale
    if subject.method.act(subject.test[None, :1]) is None:
        raise Skipped("this model learns no generators")

    def act(rows: np.ndarray) -> np.ndarray:
        """G_k x in the data's own units: (row, k, feature)."""
        moved = subject.method.act(torch.from_numpy(rows / scale)[None])
        assert moved is not None
        return moved[0].numpy() * scale

    def field(k: int) -> Callable[[np.ndarray], np.ndarray]:
        return lambda z: act(z[None] * scale)[0, k] / scale

    train = subject.rows(evenly(subject.split.train, 500))
    mean, frame = (part.numpy() for part in principal_components(train, 2))
    spread = float(train.var(0, correction=0).sum().sqrt()) or 1.0
    row = int(subject.test_rows[len(subject.test_rows) // 2])
    # A group is linear about the data's own zero; but that of `orbit` on a table, about the scaled rows'.
    centred = isinstance(subject.method, Orbit) and dataset.kind == "table"
    origin = np.zeros_like(scale) if centred else subject.scaler.shift / scale
    x = (subject.rows(np.array([row]))[0].numpy() + origin) * scale
    tangents = act(x[None])[0]
    shown, images = min(len(tangents), MOST), dataset.kind == "image"
    if not images:
        kept = np.arange(len(x))[max(0, (len(x) - MATRIX_SIDE) // 2) :][:MATRIX_SIDE]
        basis = (kept[:, None] == np.arange(len(x))).astype(np.float64)
        matrices = np.concatenate(
            [act(part)[:, :shown, kept] for part in np.array_split(basis, 8) if len(part)]
        )

    paths = [path(field(k), x / scale, REACH * spread) for k in range(shown)]
    if isinstance(subject.method, Orbit) and isinstance(subject.method.algebra, Warps):
        paths = [(times, _warped(subject.method, k, x, times) / scale) for k, (times, _) in enumerate(paths)]

    def pictures(width: float) -> Figure:
        stride = by_width(width, FRAMES, 1) * SUBSTEPS
        across = 2 + 2 * FRAMES * SUBSTEPS // stride
        figure, axes = sheet(width, shown * across, across, width / across + 0.1)
        for k, (times, points) in enumerate(paths):
            first, *others = axes[k * across : (k + 1) * across]
            picture(first, tangents[k].reshape(dataset.shape))
            maths(first, xlabel=f"$G_{{{k + 1}}}\\,x$")
            for ax, t, image in zip(others, times[::stride], points[::stride] * scale, strict=True):
                picture(ax, image.reshape(dataset.shape), (x.min(), x.max()))
                maths(ax, xlabel=f"$t = {t + 0:.2g}$")
        return figure

    def lines(width: float) -> Figure:
        ratios = by_width(width, [1, 2.6], [1, 3.5, 1.4])
        figure, axes = sheet(width, shown * len(ratios), len(ratios), 0.85 + 0.4 / shown, width_ratios=ratios)
        for k, (_, points) in enumerate(paths):
            first, second, *third = axes[k * len(ratios) : (k + 1) * len(ratios)]
            picture(first, matrices[:, k].T[None])
            maths(first, ylabel=f"$G_{{{k + 1}}}$")
            for i, line in enumerate(
                (points - origin if dataset.kind == "table" else points * scale)[::SUBSTEPS]
            ):
                look = {"color": INK, "zorder": 3} if i == FRAMES else {"color": SHADES(i / (2 * FRAMES))}
                profile(second, dataset, line, **look)
            second.tick_params(labelbottom=k == shown - 1)
            for ax in third:
                _among(ax, (train.numpy() - mean) @ frame, (points - origin - mean) @ frame)
        headings = "$G$" if len(x) <= MATRIX_SIDE else "$G$, middle", r"$\exp(tG)\,x$", "among the rows"
        for ax, heading in zip(axes[: len(ratios)], headings, strict=False):
            maths(ax, title=heading)
        second.set_xlabel("column" if dataset.kind == "table" else "time")
        return figure

    caption = f"Learned generators G ({shown} of {len(tangents)}), and the path exp(tG)x of test row {row}"
    caption += "." if images else ", from t < 0 (blue) through the row (black) to t > 0 (red)."
    speeds, spans = np.linalg.norm(tangents, axis=1).tolist(), [[times[0], times[-1]] for times, _ in paths]
    numbers = {"count": len(tangents), "row": row, "speed": speeds, "times": spans}
    summary = f"{len(tangents)}, followed from test row {row}"
    return Finding(summary, numbers, pictures if images else lines, caption)


def _warped(method: Orbit, k: int, x: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The path as training follows it, by resampling. Finite differences ring at edges and borders."""
    direction = torch.linalg.svd(method.factor[0])[0][:, k]
    direction[-1] = 0  # the offset, which G x leaves out
    theta = torch.from_numpy(times).outer(direction)
    return method.algebra.flow(torch.from_numpy(x).repeat(1, len(times), 1), theta[None])[0].numpy()


def _among(ax: Axes, rows: np.ndarray, points: np.ndarray) -> None:
    u, v = points.T
    ax.scatter(rows[:, 0], rows[:, 1], s=5, color=GREY, lw=0)
    ax.scatter(u, v, s=7, color=SHADES(np.linspace(0, 1, len(points))), lw=0)
    ax.scatter(u[len(u) // 2], v[len(v) // 2], s=16, color=INK)
    ax.set(xticks=[], yticks=[])

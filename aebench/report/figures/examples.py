"""Test rows beside each method's output for them, in the data's own units."""

import textwrap
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aebench.report.figures.panels import Plot, is_column, plain_ticks
from aebench.report.figures.style import INK, Look, colour
from aebench.report.figures.written import Passage, is_written, written_figure
from aebench.report.findings import Findings
from aebench.report.numbers import number
from aebench.results.ranking import MethodKey, method_key
from aebench.spec.preview import Example, Preview

MOST_METHODS, MOST_SETS = 6, 4
GIVEN, HIDDEN = "#B5B5B5", (0.85, 0.25, 0.2)
OFFSET: Look = {"xycoords": "axes fraction", "textcoords": "offset points", "ha": "center", "linespacing": 1}


class Shown(NamedTuple):
    """One method's examples. The last is its worst row."""

    name: str
    colour: str
    examples: list[Example]


def previews(findings: Findings, part: str) -> tuple[dict[str, dict[MethodKey, Preview]], str]:
    """By data set, those of one split that have `part`, the best first; and a note if any is left out."""
    found = {}
    for data in findings.data:
        records = {
            method_key(row): r for row in findings.on(data) if (r := row.previewed) and part in r.preview
        }
        own = {who: records[who] for who in findings.nontrivial if who in records}
        splits = [(record.seed, record.fold) for record in own.values()]
        if own:
            usual = max(splits, key=splits.count)
            found[data] = {who: r.preview for who, r in own.items() if (r.seed, r.fold) == usual}
    cut = len(found) > MOST_SETS or any(len(own) > MOST_METHODS for own in found.values())
    kept = {data: dict(list(own.items())[:MOST_METHODS]) for data, own in list(found.items())[:MOST_SETS]}
    return kept, " --data and --methods choose others." * cut


def example_plots(findings: Findings, output: str = "reconstruction") -> Iterator[Plot]:
    """`output` is what the task calls a model's output."""
    sets, note = previews(findings, "examples")
    for place, (data, own) in enumerate(sets.items(), 1):
        shown = [
            Shown(findings.name(who), colour(who[0]), list(map(Example.from_stored, preview["examples"])))
            for who, preview in own.items()
        ]
        first = shown[0].examples[0]
        if is_written([example for method in shown for example in method.examples]):
            draw = partial(written_figure, _passages(shown))
            how = (
                "Wrong letters are bold."
                if first.kind == "letters"
                else "A darker cell is further off, for its column's spread."
            )
            how += " Only filled cells are given for a method." * (first.hidden is not None)
        elif first.kind == "image":
            draw, how = partial(_images, shown), "Hidden pixels are red." * (first.hidden is not None)
        else:
            draw = partial(_lines, shown)
            how = "The data is grey, and each panel gives its root mean squared error."
            how += " Circles are the hidden values, and dots what was filled in." * (first.hidden is not None)
        caption = (
            f"Test rows of the first split, with each method's {output}. A typical row lies at about "
            f"the median distance from the mean; the worst is each method's own. {how}".rstrip()
            + note
        )
        title = f"{findings.names.data(data)}: typical and worst rows"
        yield Plot(f"examples-{place}", title, caption, draw, section="data")


def _heading(example: Example) -> str:
    return f"row {example.row}" + f", class {example.label[:14]}" * bool(example.label)


def _passages(shown: list[Shown]) -> list[Passage]:
    typical = [
        Passage(f"Typical: {_heading(own)}", {method.name: method.examples[i] for method in shown})
        for i, own in enumerate(shown[0].examples[:-1])
    ]
    worst: dict[tuple[int, int], dict[str, Example]] = {}
    for name, _, (*_, own) in shown:
        worst.setdefault((own.row, own.start), {})[name] = own
    return typical + [Passage(f"Worst: {_heading(next(iter(own.values())))}", own) for own in worst.values()]


def _grid(
    width: float, lines: int, columns: int, panel: float, margins: Sequence[float]
) -> tuple[Figure, np.ndarray]:
    """`margins` are inches: left, right, top, bottom, between columns and between lines."""
    left, right, top, bottom, across, down = margins
    height = top + lines * (panel + down) - down + bottom
    figure, each = Figure(figsize=(width, height)), (width - left - right - (columns - 1) * across) / columns
    edges = {
        "left": left / width,
        "right": 1 - right / width,
        "top": 1 - top / height,
        "bottom": bottom / height,
    }
    spacing = {"wspace": across / each, "hspace": down / panel}
    return figure, figure.subplots(lines, columns, squeeze=False, gridspec_kw=edges | spacing)


def _name(ax: Axes, name: str, ink: str, points: float) -> None:
    """To the left of a line of panels."""
    short = textwrap.fill(name, 13, max_lines=2, placeholder="…")
    ax.annotate(
        short, (0, 0.5), (-points, 0), rotation=90, size=8, color=ink, weight="bold", va="center", **OFFSET
    )


def _lines(shown: list[Shown], width: float) -> Figure:
    places = [*range(min(len(shown[0].examples) - 1, 1 if is_column(width) else 2)), -1]
    figure, axes = _grid(width, len(shown), len(places), 0.62, (0.82, 0.08, 0.36, 0.38, 0.38, 0.2))
    figure.supylabel("value, in the data's own units" if len(shown) > 1 else "value", x=0.33 / width, size=8)
    for line, (name, ink, examples) in zip(axes, shown, strict=True):
        _name(line[0], name, ink, 46)
        for ax, own in zip(line, (examples[place] for place in places), strict=True):
            draw_profile(ax, own, ink)
            scored = np.isfinite(own.given) if own.hidden is None else own.hidden > 0.5
            errors = (own.output - own.given)[scored]
            error = f"RMSE {number(np.sqrt(np.square(errors).mean()), 2)}" if len(errors) else ""
            where = [f"row {own.row}", *own.names[: own.kind == "series"]] * own.worst
            ax.set_title(
                ", ".join(filter(None, [*(w[:12] for w in where), error])),
                size=7,
                loc="right",
                y=1,
                pad=1.5,
                color="#555555",
            )
            ax.tick_params(labelbottom=own.worst and own.start > 0, labelsize=7)
    for column, place in zip(axes.T, places, strict=True):
        own = shown[0].examples[place]
        channel = own.names[0][:14] if own.kind == "series" else ""
        about = f"Typical: {_heading(own)}" if not channel else f"Typical: row {own.row}, {channel}"
        heading = (
            "Its worst row" if own.worst else about.partition(", class")[0] if is_column(width) else about
        )
        column[0].annotate(heading, (0.5, 1), (0, 13), **OFFSET)
        column[-1].tick_params(labelbottom=True)
        column[-1].set_xlabel("column" if own.kind == "table" else "step", size=8, labelpad=1)
        if not own.worst:
            limits = min(ax.get_ylim()[0] for ax in column), max(ax.get_ylim()[1] for ax in column)
            for ax in column:
                ax.set_ylim(limits)
        for ax in column:
            plain_ticks(ax.yaxis, 3)
    return figure


def draw_profile(ax: Axes, example: Example, ink: str) -> None:
    x = example.start + np.arange(len(example.given))
    ax.plot(x, example.given, color=GIVEN, linewidth=1.8, label="data")
    if example.hidden is None:
        ax.plot(x, example.output, color=ink, linewidth=0.8, label="output")
    else:
        at = example.hidden > 0.5
        ax.plot(x[at], example.given[at], "o", color="#777777", mfc="white", markersize=3.2, mew=0.5)
        ax.plot(x[at], example.output[at], "o", color=ink, markersize=2.2, mew=0, label="output")
    ax.margins(x=0.02, y=0.08)
    ax.locator_params("x", integer=True, nbins=4)


def _images(shown: list[Shown], width: float) -> Figure:
    """A column for the data and for each method; a line for each typical row, and two for the worst."""
    typical, hides = (
        shown[0].examples[:-1][: 2 if is_column(width) else 3],
        shown[0].examples[0].hidden is not None,
    )
    columns, worst = 1 + hides + len(shown), [method.examples[-1] for method in shown]
    side = min(0.8, (width - 0.46) / columns - 0.04)
    spare = (width - columns * (side + 0.04) - 0.4) / 2
    figure, axes = _grid(
        width,
        len(typical) + 2,
        columns,
        side,
        (0.44 + spare, spare, 0.34, 0.04, 0.04, 0.04),
    )
    every = np.concatenate([own.given.ravel() for own in (*typical, *worst)])
    show = partial(_image, limits=(np.nanmin(every), np.nanmax(every)))
    for ax in axes.flat:
        ax.set_axis_off()
    for i, (line, own) in enumerate(zip(axes, typical, strict=False)):
        _name(line[0], f"row {own.row}", INK, 8)
        show(line[0], own.given)
        if hides:
            show(line[1], own.given, own.hidden)
        for ax, method in zip(line[1 + hides :], shown, strict=True):
            show(ax, method.examples[i].output)
    for given, output, own in zip(axes[-2, 1 + hides :], axes[-1, 1 + hides :], worst, strict=True):
        show(given, own.given, own.hidden)
        show(output, own.output)
    for ax, words in zip(axes[-2:, hides + 0], ("its worst\nrow", "its\noutput"), strict=True):
        ax.text(0.95, 0.5, words, ha="right", va="center", size=8, transform=ax.transAxes)
    headings = [("data", INK), *[("shown", INK)] * hides, *((name, ink) for name, ink, _ in shown)]
    for ax, (name, ink) in zip(axes[0], headings, strict=True):
        short = textwrap.fill(name, max(6, int(side / 0.055)), max_lines=2, placeholder="…")
        ax.set_title(short, size=7 if is_column(width) else 8, color=ink, weight="bold", y=1, pad=3)
    return figure


def _image(
    ax: Axes, image: np.ndarray, hidden: np.ndarray | None = None, *, limits: tuple[float, float]
) -> None:
    levels = np.nan_to_num((image - limits[0]) / (limits[1] - limits[0] or 1)).clip(0, 1)
    pixels = np.broadcast_to(levels, (3, *levels.shape[1:])).transpose(1, 2, 0).copy()
    if hidden is not None:
        pixels[hidden.max(0) > 0.5] = HIDDEN
    ax.imshow(pixels, interpolation="nearest")

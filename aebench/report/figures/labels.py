"""The score against the number of labels a class."""

from collections.abc import Iterator, Sequence
from functools import partial

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from aebench.report.breakdown import Breakdown
from aebench.report.figures.panels import MOST_PANELS, Plot, draw_means, panels, runs, score_axis, score_label
from aebench.report.figures.style import looks
from aebench.results.problems import ALL, LABELS
from aebench.results.ranking import method_key

BEYOND = 5  # "all" stands at this multiple of the largest budget


def label_plots(breakdown: Breakdown) -> Iterator[Plot]:
    if breakdown.key != LABELS:
        return
    caption = (
        "Means and standard errors over seeds and folds. Grey and black lines have no pre-training: "
        "they are the classical baselines and the plain network."
    )
    caption += ' The place of "all" on the axis is not to scale.' * (ALL in breakdown.columns)
    pages = runs(sorted({data for own in breakdown.columns.values() for data in own.data}), MOST_PANELS)
    for page, sets in enumerate(pages, 1):
        title = f"Test {breakdown.first.metric.title} against labels a class" + f" ({page})" * (
            len(pages) > 1
        )
        yield Plot(f"labels-{page}", title, caption, partial(_figure, breakdown, sets), section="results")


def _figure(breakdown: Breakdown, sets: Sequence[str], width: float) -> Figure:
    first, columns = breakdown.first, breakdown.columns
    styles = looks(dict.fromkeys(who for own in columns.values() for who in own.nontrivial))
    places = {value: float(value) for value in columns if value != ALL}
    places |= {ALL: BEYOND * max(places.values())} if ALL in columns else {}
    legend, titles = (
        {first.name(who): style for who, style in styles.items()},
        list(map(first.names.data, sets)),
    )
    figure, axes = panels(
        width,
        titles,
        "labels a class",
        score_label("test", first.metric),
        legend,
        across=len(sets) if len(sets) < 4 else None,
    )
    for ax, data in zip(axes, sets, strict=True):
        ax.set_xscale("log")
        for place, (who, style) in enumerate(styles.items()):
            points = {
                places[value]: list(row.errors.values())
                for value, findings in columns.items()
                for row in findings.on(data)
                if method_key(row) == who
            }
            draw_means(ax, points, style, place, len(styles))
        ax.set_xticks(list(places.values()), list(places))
        ax.xaxis.set_minor_locator(NullLocator())
        ax.margins(x=0.08)
        score_axis(ax.yaxis, first.metric)
    return figure

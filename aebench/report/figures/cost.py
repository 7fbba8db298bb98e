"""Each method's result against the time that its search takes."""

from collections.abc import Iterator
from functools import partial

from matplotlib.figure import Figure

from aebench.report.figures.panels import Plot, difference_unit, in_difference_unit, panels, plain_ticks
from aebench.report.figures.style import Look, looks
from aebench.report.findings import Findings
from aebench.report.tables.cost import STACKED, behind_best, seconds, timed


def cost_plots(findings: Findings) -> Iterator[Plot]:
    if len({method for method, _ in timed(findings)}) > 1:
        caption = f"Lower is better, and further left is cheaper. Both are means over data sets. {STACKED}"
        yield Plot("time", f"Test {findings.metric.title} against time", caption, partial(_figure, findings))


def _figure(findings: Findings, width: float) -> Figure:
    methods, metric = timed(findings), findings.metric
    styles: dict[tuple[str, str], Look] = {
        who: style | {"linestyle": ""} for who, style in looks(methods).items()
    }
    legend = {findings.name(who): style for who, style in styles.items()}
    y_label = f"behind the best ({difference_unit(metric)})"
    figure, (ax,) = panels(width, [""], "seconds for the search of one split", y_label, legend)
    for who, rows in methods.items():
        behind = in_difference_unit(metric, behind_best(findings, who))
        ax.plot(seconds(rows) / len(rows), behind, markersize=6, **styles[who])
    ax.set_xscale("log")
    ax.margins(0.08)
    plain_ticks(ax.xaxis, 5)
    plain_ticks(ax.yaxis)
    return figure

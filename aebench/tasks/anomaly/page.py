"""The operator's page for a new file: its events, and a figure of each of the gravest."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib.style

from aebench.files import replacing
from aebench.report.figures.panels import Plot
from aebench.report.figures.style import COLUMN, PAGE, THEME
from aebench.report.html import render
from aebench.report.wording import count
from aebench.tasks.anomaly.charts import plots_of
from aebench.tasks.anomaly.summary import events_table

MOST_LISTED, MOST_DRAWN = 200, 12


def write_page(preview: Mapping[str, Any], name: str, lines: Sequence[str], path: Path) -> None:
    """`lines` say how the rows were read and how many were flagged."""
    events = preview["events"]
    page = render(
        "events.html.j2",
        package="aebench.tasks.anomaly",
        name=name,
        headline=count(preview["count"], "event") if events else "No event",
        lines=lines,
        table=events_table(events, preview["count"]) if events else None,
        figures=[
            (plot, _image(plot, PAGE), _image(plot, COLUMN))
            for plot in plots_of(preview["overviews"], events)
        ],
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _image(plot: Plot, width: float) -> str:
    with matplotlib.style.context(THEME, after_reset=True):
        plot.draw(width).savefig(png := io.BytesIO(), format="png", dpi=200)
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()

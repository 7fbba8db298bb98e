"""Looking at figures."""

import matplotlib.style
from matplotlib.text import Text

from aebench.report.figures.style import THEME


def texts(figure):
    return {text.get_text() for text in figure.findobj(Text)}


def assert_readable(plot, width):
    """All type is large enough for print, and inside the figure."""
    with matplotlib.style.context(THEME):
        figure = plot.draw(width)
        ink = figure.get_tightbbox()
    assert min(text.get_fontsize() for text in figure.findobj(Text) if text.get_text()) >= 7
    assert max(*-ink.min, *ink.max - figure.get_size_inches()) < 0.01, (plot.stem, ink.extents.tolist())
    return figure

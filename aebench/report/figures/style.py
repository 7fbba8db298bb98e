"""One look for every figure: a method keeps its colour and marker everywhere."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from zlib import crc32

import matplotlib.style
from matplotlib.figure import Figure

from aebench.files import replacing

Look = dict[str, Any]  # arguments of `Axes.plot`

# Mostly the palettes of Okabe and Ito and of Paul Tol, made for colour-blind readers. Baselines are grey.
# No palette has so many such colours, so `looks` also gives each line of a figure its own marker.
LOOKS = {
    "ae": ("#0072B2", "o"),
    "dae": ("#E69F00", "s"),
    "cae": ("#009E73", "^"),
    "pca": ("#222222", "D"),
    "svm": ("#222222", "D"),
    "mlp": ("#666666", "o"),
    "orbit": ("#CC3311", "v"),
    "vae": ("#EE3377", "*"),
    "ae_wd": ("#88CCEE", "P"),
    "cae_h": ("#56B4E9", "v"),
    "ksparse": ("#999933", "P"),
    "ddae_com": ("#882255", "D"),
    "ddae_sep": ("#332288", "X"),
    "lie1": ("#CC79A7", "<"),
    "lie2": ("#D55E00", ">"),
    "isometric": ("#AA4499", "d"),
    "geometric": ("#44AA99", "*"),
    "wae": ("#997700", "<"),
    "sparse": ("#CC6677", "X"),
    "masked": ("#661100", ">"),
    "aae": ("#117733", "d"),
    "vq": ("#DDAA33", "X"),
    "contrastive": ("#6699CC", "P"),
    "untrained": ("#AAAAAA", "X"),
    "knn": ("#888888", "P"),
    "dtw": ("#555555", "^"),
    "minirocket": ("#777777", "v"),
    "logistic": ("#999999", "s"),
    "lof": ("#444444", "<"),
    "iforest": ("#A0A0A0", ">"),
    "interpolation": ("#333333", "X"),
    "iterative": ("#606060", "*"),
    "mean": ("#BBBBBB", "X"),
    "majority": ("#BBBBBB", "X"),
}
SPARE_COLOURS = ("#7B2CBF", "#8C510A", "#7CB518", "#00CFD6", "#4A1030")  # for users' methods
MARKERS = ("o", "s", "^", "v", "D", "P", "X", "*", "<", ">", "d")  # which differ even when they are small
DASHES: tuple[Any, ...] = ("-", "--", ":", "-.", (0, (6, 1)), (0, (3, 1, 1, 1, 1, 1)))
CLASS_COLOURS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
    "#222222",
    "#999933",
    "#882255",
    "#999999",
)
NAMED_CLASSES = 12
INK = "#222222"

# Inches. They fit the column and the page of the usual two-column styles without scaling.
COLUMN, PAGE = 3.15, 6.3

THEME = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],  # a Times, like most papers; both come with matplotlib
    "mathtext.fontset": "stix",
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#777777",
    "axes.linewidth": 0.6,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.major.pad": 2,
    "ytick.major.pad": 2,
    "grid.color": "#E8E8E8",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "text.parse_math": False,  # pass parse_math=True with our own formulas; a name may hold dollar signs
    "text.usetex": False,
}


def _look(method: str) -> tuple[str, str]:
    code = crc32(method.encode())
    spare = SPARE_COLOURS[code % len(SPARE_COLOURS)], MARKERS[5 + code % (len(MARKERS) - 5)]
    return LOOKS.get(method, spare)


def colour(method: str) -> str:
    """The method's colour, the same in every figure and every process."""
    return _look(method)[0]


def marker(method: str) -> str:
    return _look(method)[1]


def looks(series: Iterable[tuple[str, str]]) -> dict[tuple[str, str], Look]:
    """Line styles by (method, variant), which can be told apart in grey too.

    A method keeps its colour and marker unless another line has them. Baselines and further variants are
    dashed.
    """
    series = list(series)
    methods = [method for method, _ in series]
    with_variants = {method for method in methods if methods.count(method) > 1}
    found: dict[tuple[str, str], Look] = {}
    for method, variant in sorted(series, key=lambda who: [*LOOKS, who[0]].index(who[0])):
        earlier = [look for (name, _), look in found.items() if name == method]
        ink, dashes = colour(method), len(earlier)
        if ink[1:3] == ink[3:5] == ink[5:]:
            dashes = 1 + sum(
                look["color"][1:3] == look["color"][3:5] == look["color"][5:] for look in found.values()
            )
        elif earlier and len(with_variants) > 1:
            ink = earlier[0]["color"]
        else:
            taken = {look["color"] for look in found.values()}
            ink = next((own for own in (ink, *SPARE_COLOURS) if own not in taken), ink)
        # Once all markers are taken they come again, hollow.
        uses = [look["marker"] for look in found.values()]
        shape = min((marker(method), *MARKERS), key=uses.count)
        found[method, variant] = {"color": ink, "marker": shape, "linestyle": DASHES[dashes % len(DASHES)]}
        if shape in uses:
            found[method, variant] |= {"markerfacecolor": "white", "markeredgewidth": 0.6}
    return {who: found[who] for who in series}


def class_look(place: int, classes: int) -> Look:
    few = classes <= NAMED_CLASSES
    ink = (
        CLASS_COLOURS[place % len(CLASS_COLOURS)]
        if few
        else matplotlib.colormaps["turbo"](place / (classes - 1))
    )
    return {"color": ink, "marker": MARKERS[place % len(MARKERS)]}


def save(figure: Figure, stem: Path, kinds: tuple[str, ...] = ("pdf", "png")) -> Path:
    """Write `stem`.pdf and `stem`.png, and return the path of the last."""
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # journals refuse Type 3 fonts
        for kind in kinds:
            path = stem.with_name(f"{stem.name}.{kind}")
            with replacing(path) as draft:
                metadata = {"CreationDate": None} if kind == "pdf" else None
                figure.savefig(draft, format=kind, dpi=200, metadata=metadata)
    return path


def save_both(draw: Callable[[float], Figure], stem: Path) -> Path:
    """Save a figure at page width as `stem`, and at column width as `stem`-column. Returns the page's PNG.

    `draw` takes the width in inches, and lays the figure out for it, so that type keeps its size.
    """
    with matplotlib.style.context(THEME, after_reset=True):
        save(draw(COLUMN), stem.with_name(f"{stem.name}-column"))
        return save(draw(PAGE), stem)

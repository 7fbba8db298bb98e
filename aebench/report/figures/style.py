"""One look for every figure: a method keeps its colour and marker everywhere."""

from collections.abc import Callable
from pathlib import Path
from zlib import crc32

import matplotlib.style
from matplotlib.figure import Figure

from aebench.files import replacing

# The palettes of Okabe and Ito and of Paul Tol, made for colour-blind readers. No palette has
# nineteen such colours, so the markers differ too. Baselines are grey.
LOOKS = {
    "ae": ("#0072B2", "o"),
    "ae_wd": ("#88CCEE", "p"),
    "dae": ("#E69F00", "s"),
    "cae": ("#009E73", "^"),
    "cae_h": ("#56B4E9", "v"),
    "ksparse": ("#999933", "P"),
    "ddae_com": ("#882255", "D"),
    "ddae_sep": ("#332288", "X"),
    "lie1": ("#CC79A7", "<"),
    "lie2": ("#D55E00", ">"),
    "orbit": ("#117733", "h"),
    "isometric": ("#AA4499", "d"),
    "geometric": ("#44AA99", "*"),
    "vae": ("#6699CC", "8"),
    "wae": ("#997700", "H"),
    "sparse": ("#CC6677", "p"),
    "masked": ("#661100", "s"),
    "mean": ("#BBBBBB", "X"),
    "majority": ("#BBBBBB", "X"),
    "pca": ("#222222", "D"),
    "svm": ("#222222", "D"),
    "dtw": ("#555555", "^"),
    "minirocket": ("#777777", "v"),
    "logistic": ("#999999", "s"),
    "mlp": ("#666666", "o"),
}
SPARE_COLOURS = ("#EE3377", "#7B2CBF", "#004488", "#8C510A", "#0099A8", "#663333", "#225555", "#B2182B")
SPARE_MARKERS = "oPX*hdp"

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
    spare = SPARE_COLOURS[code % len(SPARE_COLOURS)], SPARE_MARKERS[code % len(SPARE_MARKERS)]
    return LOOKS.get(method, spare)


def colour(method: str) -> str:
    """The method's colour, the same in every figure and every process."""
    return _look(method)[0]


def marker(method: str) -> str:
    return _look(method)[1]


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

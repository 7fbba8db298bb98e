"""One look for every figure: a method keeps its colour and marker everywhere."""

from pathlib import Path
from zlib import crc32

import matplotlib
from matplotlib.figure import Figure

from aebench.files import replacing

# The palettes of Okabe and Ito and of Paul Tol, made for colour-blind readers. No palette has
# nineteen such colours, so the markers differ too. References are grey.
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
    "mean": ("#BBBBBB", "X"),
    "majority": ("#BBBBBB", "X"),
    "pca": ("#222222", "D"),
    "svm": ("#222222", "D"),
    "logistic": ("#999999", "s"),
    "mlp": ("#666666", "o"),
}
SPARE_COLOURS = ("#EE3377", "#997700", "#004488", "#CC3311", "#6699CC", "#663333", "#225555", "#CC6677")
SPARE_MARKERS = "oPX*hdp"

THEME = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#777777",
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "grid.color": "#E8E8E8",
    "legend.frameon": False,
    "text.parse_math": False,  # a data set's name may hold dollar signs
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


def save(figure: Figure, stem: Path) -> Path:
    """Write `stem`.png and `stem`.pdf, and return the path of the first."""
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # journals refuse Type 3 fonts
        for kind, metadata in ("pdf", {"CreationDate": None}), ("png", None):
            path = stem.with_name(f"{stem.name}.{kind}")
            with replacing(path) as draft:
                figure.savefig(draft, format=kind, dpi=150, metadata=metadata)
    return path

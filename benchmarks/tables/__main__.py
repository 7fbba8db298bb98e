"""python -m benchmarks.tables [FOLDER]: write the tables into docs/, or print those of FOLDER's studies."""

import re
import sys
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from benchmarks.tables import anomalies, denoising, group, imputation, leaderboard, outliers, series

CHECKOUT = Path(__file__).parents[2]
REFERENCE = CHECKOUT / "multirun_outputs" / "reference"
MARKED = re.compile(r"^(<!-- table: (\w+)\.(\w+) -->\n)(?:\|.*\n)*", re.M)
MODULES = {
    "anomalies": anomalies,
    "denoising": denoising,
    "group": group,
    "imputation": imputation,
    "leaderboard": leaderboard,
    "outliers": outliers,
    "series": series,
}


def markdown(module: str, name: str, folder: Path) -> str:
    table: Callable[[Path], pd.DataFrame] = getattr(MODULES[module], name)
    frame = table(folder).fillna("").reset_index()
    lines = [list(frame.columns), ["---"] * frame.shape[1], *frame.to_numpy().tolist()]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def refreshed(text: str) -> str:
    """A page, with the table under each `<!-- table: module.name -->` made anew."""
    return MARKED.sub(lambda found: found[1] + markdown(found[2], found[3], REFERENCE), text)


def main() -> None:
    for page in sorted(CHECKOUT.glob("docs/**/*.md")):
        text = page.read_text(encoding="utf-8")
        if len(sys.argv) > 1:
            for _, module, name in MARKED.findall(text):
                print(f"{module}.{name}\n\n{markdown(module, name, Path(sys.argv[1]))}")
        else:
            page.write_text(refreshed(text), encoding="utf-8")


if __name__ == "__main__":
    main()

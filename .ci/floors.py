"""Prints pip constraints that hold every dependency and extra to the lowest version that is declared."""

import re
import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = [requirement for extra in project["optional-dependencies"].values() for requirement in extra]
for requirement in [*project["dependencies"], *extras]:
    if ";" in requirement:  # a higher floor for one system
        continue
    if floor := re.match(r"([\w.-]+)(?:\[.*\])?[>=]=([\w.]+)", requirement):
        print(f"{floor[1]}=={floor[2]}")
    elif not requirement.startswith(f"{project['name']}["):
        sys.exit(f"{requirement} has no lowest version in pyproject.toml.")

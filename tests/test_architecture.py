"""The rules that docs/architecture.md states."""

import ast
import re
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
ORDER = re.findall(r"^\| `(\w+)` \|", PAGE.partition("## Packages")[2], re.M)
SHARED = {"errors", "files", "process", "seeds", "moved", "__version__"}


def sources(package):
    folder = ROOT / package if package == "datamodules" else ROOT / "aebench" / package
    return {file.relative_to(ROOT): ast.parse(file.read_bytes()) for file in folder.rglob("*.py")}


def imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_every_file_that_the_page_names_exists():
    paths = set(re.findall(r"`([\w/]+(?:/|\.(?:py|c|yaml|csv|toml)))`", PAGE)) - {
        "__init__.py",
        "forecasting.py",
    }
    named = {path for path in paths if "NAME" not in path}
    assert len(named) > 50
    assert {
        path for path in named if not (ROOT / "aebench" / path).exists() | (ROOT / path).exists()
    } == set()


def test_every_package_is_described_and_shipped():
    found = {file.parent.name for file in ROOT.glob("aebench/*/__init__.py")} | {"datamodules"}
    shipped = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert found == set(ORDER) and {f"aebench.{package}" for package in found} <= set(shipped)


@pytest.mark.parametrize("package", ORDER)
def test_a_package_imports_only_from_those_above_it(package):
    allowed = {*ORDER[: ORDER.index(package) + 1], *SHARED}
    for file, tree in sources(package).items():
        ours = {name.split(".")[1] for name in imported(tree) if name.startswith("aebench.")}
        assert ours <= allowed | ({"report"} if package == "tasks" else set()), file


@pytest.mark.parametrize("package", sorted(set(ORDER) - {"tasks"}))
def test_a_task_is_known_only_through_its_base_class(package):
    for file, tree in sources(package).items():
        of_tasks = {name.split(".")[2] for name in imported(tree) if name.startswith("aebench.tasks.")}
        assert of_tasks <= {"base"}, file


@pytest.mark.parametrize("package", sorted(set(ORDER) - {"tasks"}))
def test_nothing_but_a_task_tests_a_tasks_name(package):
    names = {file.parent.name for file in ROOT.glob("aebench/tasks/*/__init__.py")}
    for file, tree in sources(package).items():
        tests = [node for node in ast.walk(tree) if isinstance(node, ast.Compare | ast.MatchValue)]
        constants = [part for node in tests for part in ast.walk(node) if isinstance(part, ast.Constant)]
        assert not names & {constant.value for constant in constants}, file

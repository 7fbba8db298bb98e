"""The shipped experiments, by the question that each answers."""

from collections import defaultdict
from collections.abc import Iterable
from importlib.resources import files

FIRST = "demo"


def questions() -> dict[str, dict[str, str]]:
    """An experiment's file gives its question on the second line, and its own scope on the third."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    folder = files("aebench.conf") / "experiment"
    for file in sorted(folder.iterdir(), key=lambda file: (file.name != f"{FIRST}.yaml", file.name)):
        _, question, scope, *_ = file.read_text(encoding="utf-8").splitlines()
        found[question.removeprefix("# ")][file.name.removesuffix(".yaml")] = scope.removeprefix("# ")
    return found


def listing(names: Iterable[str]) -> str:
    """For `aebench --help`. Any of the `names` that is not ours is the user's."""
    lines, ours = [], questions()
    theirs = {name: "" for name in names if not any(name in scopes for scopes in ours.values())}
    for question, scopes in (ours | ({"Your own": theirs} if theirs else {})).items():
        lines += [f"  {question}", *(f"    {name:<28} {scope}" for name, scope in scopes.items())]
    return "\n".join(lines)

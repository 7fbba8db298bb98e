"""Overrides as people type them, quoted so that Hydra reads names and paths as they were meant."""

import os
import re
from collections.abc import Iterator

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

PATHS = ("data.path", "data.test_path", "data.root", "output_dir", "init_from")
NAMES = (*PATHS, "name", "init_data", "data.name", "model.display_name", "wandb.project", "wandb.entity")
# A number is a column's place here, and a part of the trial's id, so a plain one stays a number.
NAMES_OR_NUMBERS = (
    *("data.label", "data.group", "data.time", "data.drop", "data.keep", "data.categorical", "data.sheet"),
    *("model.name", "reuse"),
)
SYNTAX = re.compile(r"""[\[{'"]|\w+\(""")  # how a list, a dictionary, a quote or a function starts
# A quote that opens a value, an escaped character, or any other one. An apostrophe in a word is no quote.
TOKEN = re.compile(r"""(?<![^\[(,])\s*(['"])(?:\\.|(?!\1).)*\1|\\.|.""", re.DOTALL)


def as_typed(override: str, parser: OverridesParser, is_group: bool = False) -> str:
    """Hydra would read `1.10` as 1.1 and `2026_01` as 202601, and cannot read `~`, accents or brackets."""
    head, equals, value = override.partition("=")
    key = head.lstrip("+")
    is_text = is_group or key in NAMES + NAMES_OR_NUMBERS
    if not equals or (not is_text and _readable(override, parser)):
        return override
    if key in PATHS and "," in value and os.path.exists(os.path.expanduser(value)):
        return f"{head}={quoted(value)}"

    def one(text: str) -> str:
        if key not in NAMES and text.startswith("[") and text.endswith("]"):
            return f"[{','.join(map(one, _split(text[1:-1])))}]"
        if not text:
            return text
        if not _readable(f"key={text}", parser):
            return quoted(text) if is_text or not SYNTAX.match(text) else text
        parsed = parser.parse_override(f"key={text}")
        read = parsed.value()
        if not is_text or parsed.is_sweep_override() or read is None or isinstance(read, str):
            return text
        plain = key not in NAMES and str(read) == text and not text.endswith(".0")
        return text if plain else quoted(text)

    return f"{head}={','.join(map(one, _split(value)))}"


def _readable(override: str, parser: OverridesParser) -> bool:
    try:
        parser.parse_overrides([override])
    except HydraException:
        return False
    return True


def _split(values: str) -> Iterator[str]:
    """At the commas outside brackets and quotes."""
    start = depth = 0
    for token in TOKEN.finditer(values):
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
        if token[0] == "," and depth <= 0:
            yield values[start : token.start()].strip()
            start = token.end()
    yield values[start:].strip()


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()

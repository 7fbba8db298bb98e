"""A hash of a method's code, read without importing it."""

import ast
import hashlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from aebench.errors import UserError

FOLLOWED = ("aebench.methods.", "aebench.lie.")


@cache
def fingerprint(target: str) -> str:
    """Covers the class's file and the method modules that it imports. Comments and layout do not count."""
    sources: dict[str, str] = {}
    waiting = [target.rpartition(".")[0]]
    while waiting:
        if (module := waiting.pop()) not in sources:
            tree = _parse(module, target)
            imports = [node.module or "" for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
            waiting += [name for name in imports if name.startswith(FOLLOWED)]
            for node in ast.walk(tree):
                if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                    node.value.value = ""  # a docstring
            sources[module] = ast.unparse(tree)
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:12]


def _parse(module: str, target: str) -> ast.Module:
    try:
        spec = find_spec(module)
    except (ImportError, ValueError):
        spec = None
    if spec is None or spec.origin is None:
        raise UserError(
            f"Cannot find the module of _target_ {target}. Put its file in the --config-dir folder, "
            "in the working folder or on PYTHONPATH."
        )
    try:
        return ast.parse(Path(spec.origin).read_bytes())
    except SyntaxError as error:
        raise UserError(f"{spec.origin}, line {error.lineno}: {error.msg}.") from None

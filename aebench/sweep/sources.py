"""A user's module and all others of theirs that it imports, found by reading them."""

import ast
import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

from aebench.errors import UserError

# A target may lie in an installed package of the user's own. These are not theirs.
LIBRARIES = ("aebench", "numpy", "scipy", "sklearn", "sktime", "torch", "torchmetrics", "torchvision")
INSTALLED = ("site-packages", "dist-packages")


@dataclass
class Sources:
    code: dict[str, str] = field(default_factory=dict)  # by module, without comments, docstrings or layout
    files: dict[str, Path] = field(default_factory=dict)
    ours: set[str] = field(default_factory=set)  # the modules of aebench that they import


def module_of(target: str) -> str:
    return target.partition(":")[0] if ":" in target else target.rpartition(".")[0]


def follow(target: str) -> Sources:
    top = target.replace(":", ".").partition(".")[0]
    if top == "__main__" or locate(module_of(target)) is None:
        raise UserError(
            f"Cannot find the module of _target_ {target}. Put its file in the --config-dir folder, "
            "in the working folder or on PYTHONPATH."
        )
    found = _follow(target, top)
    if module_of(target) not in sys.modules and any("sys.path" in code for code in found.code.values()):
        with suppress(Exception):  # only running it tells where it looks for its helpers
            import_module(module_of(target))
        return _follow(target, top)
    return found


def _follow(target: str, top: str) -> Sources:
    found, waiting, seen = Sources(), [module_of(target)], {""}
    while waiting:
        if (module := waiting.pop()) in seen:
            continue
        seen.add(module)
        waiting.append(module.rpartition(".")[0])  # a package's own code runs first
        package = module.partition(".")[0]
        if package == "aebench":
            found.ours.add(module)
        spec = None if package in LIBRARIES else locate(module)
        if spec is None or not spec.has_location or not spec.origin:
            continue
        file = Path(spec.origin)
        if package != top and _installed(file):
            continue
        found.files[module] = file
        if file.suffix != ".py":
            found.code[module] = hashlib.sha256(file.read_bytes()).hexdigest()
            continue
        tree = parse(file)
        waiting += _imports(tree, spec.parent or "")
        found.code[module] = ast.unparse(_WithoutDocstrings().visit(tree))
    return found


def parse(file: Path) -> ast.Module:
    try:
        return ast.parse(file.read_bytes())
    except SyntaxError as error:
        raise UserError(f"{file}, line {error.lineno}: {error.msg}.") from None


def locate(module: str) -> ModuleSpec | None:
    """`find_spec` would import the packages above it, and prefer a namesake that is imported already."""
    parent = module.rpartition(".")[0]
    with suppress(ImportError, ValueError, KeyError):
        if not parent:
            return PathFinder.find_spec(module) or find_spec(module)
        if (package := locate(parent)) and package.submodule_search_locations:
            places = list(package.submodule_search_locations)
            # By its last name alone, since a namespace package would look its parent up.
            if spec := PathFinder.find_spec(module.rpartition(".")[2], places):
                spec.name = module
                return spec
        if parent in sys.modules:  # such as a package that is put together from several folders
            return find_spec(module)
    return None


def _installed(file: Path) -> bool:
    return any(part in INSTALLED for part in file.parts) or file.is_relative_to(sysconfig.get_path("stdlib"))


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    """All that may name a module, inside functions too."""
    for node in ast.walk(tree):
        with suppress(ImportError):  # a relative import that leads nowhere
            match node:
                case ast.Import(names=names):
                    yield from (alias.name for alias in names)
                case ast.ImportFrom(module=module, names=names, level=level):
                    base = resolve_name("." * level + (module or ""), package)
                    yield from (f"{base}.{alias.name}" for alias in names)
                case ast.Call(func=function, args=[ast.Constant(value=str(name)), *_]):
                    if ast.unparse(function).endswith(("import_module", "__import__")):
                        yield resolve_name(name, package)


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node

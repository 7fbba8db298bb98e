"""Going on with a study in record format 1, whose fingerprints hashed a method's file and not its helpers."""

import ast
import gzip
import hashlib
import json
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from aebench.results.records import UNADOPTED, Record, code_key
from aebench.spec.flat import digest
from aebench.spec.trial import Trial
from aebench.sweep.fingerprint import code_of
from aebench.sweep.sources import locate, module_of, parse


def adoptions(planned: Iterable[Trial], records: Iterable[Record]) -> dict[str, str]:
    """Today's fingerprint for the records of each user's method whose file is as it was, by `code_key`."""
    targets = {str(trial.config.model.target) for trial in planned}
    old = {
        (str(r.config.model.target), r.fingerprint) for r in records if r.fingerprint.startswith(UNADOPTED)
    }
    return {
        code_key(target, fingerprint): code_of(target)
        for target, fingerprint in old
        if target in targets and fingerprint == UNADOPTED + _fingerprint(target)
    }


def adopt_checkpoints(trials: Sequence[Trial], folder: Path) -> None:
    """Move a half-trained stack's checkpoints to `folder`, its new name."""
    target, first = str(trials[0].config.model.target), trials[0]
    is_old = any(not (other / "job.json").exists() for other in folder.parent.glob("*"))
    if not is_old or folder.exists() or (target.startswith("aebench.") and first.fingerprint != "v1"):
        return
    fingerprint = _fingerprint(target)
    old = folder.with_name(digest([(trial.id, fingerprint, trial.config.track_test) for trial in trials]))
    if old.is_dir():
        old.rename(folder)


def _fingerprint(target: str) -> str:
    """A hash of the class's file, and of those of our method files that it imports, as they were then."""
    ours, module = _sources_then(), module_of(target)
    tree = ast.parse(ours[module]) if module in ours else parse(Path(getattr(locate(module), "origin", "")))
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""  # a docstring
    sources, waiting = {module: ast.unparse(tree)}, [tree]
    while waiting:
        for node in ast.walk(waiting.pop()):
            if isinstance(node, ast.ImportFrom) and node.module in ours and node.module not in sources:
                sources[node.module] = ours[node.module]
                waiting.append(ast.parse(ours[node.module]))
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:12]


@cache
def _sources_then() -> dict[str, str]:
    """Version 0.1.0's `methods` and `lie` modules. They are only ever hashed."""
    return json.loads(gzip.decompress(Path(__file__).with_name("format1_sources.json.gz").read_bytes()))

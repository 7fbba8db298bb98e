"""Running the sections on one model or on several, and writing what they find."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from aebench.errors import UserError
from aebench.files import replacing
from aebench.inspection import balls, codes, generators, jacobians, pieces, samples
from aebench.inspection.drawing import store
from aebench.inspection.subject import Finding, Skipped, Subject
from aebench.results.records import Record

FORMAT = 1
SECTIONS: dict[str, Callable[[Subject], Finding]] = {
    "reconstructions": samples.reconstructions,
    "codes": codes.codes,
    "filters": samples.filters,
    "biorthogonality": jacobians.biorthogonality,
    "spectrum": jacobians.spectrum,
    "hidden": jacobians.hidden,
    "curvature": jacobians.curvature,
    "balls": balls.balls,
    "partition": pieces.partitions,
    "surface": pieces.surface,
    "generators": generators.generators,
}
COMPARED = ("biorthogonality", "balls")


@torch.no_grad()
def inspect(subject: Subject, sections: Sequence[str], out: Path) -> None:
    """Write `numbers.json` and a figure for each section."""
    out.mkdir(parents=True, exist_ok=True)
    numbers, findings = _examine(subject, subject.record.method, sections)
    for name in sections:
        _remove(out, name)
        if name in findings:
            store(findings[name].draw, out / name)
    _write(out, numbers)


@torch.no_grad()
def compare(
    records: Mapping[str, Record], load: Callable[[Record], Subject], sections: Sequence[str], out: Path
) -> None:
    """Write the numbers of several named models, and their ball counts in one figure."""
    out.mkdir(parents=True, exist_ok=True)
    models: list[dict[str, Any]] = [
        {"name": name} | _examine(load(r), name, sections)[0] for name, r in records.items()
    ]
    counted = {m["name"]: (m["method"], m["balls"]) for m in models if "radius" in m.get("balls", {})}
    _remove(out, "balls")
    if counted:
        store(partial(balls.ball_figure, counted), out / "balls")
    _write(out, {"models": models})


def _examine(
    subject: Subject, name: str, sections: Sequence[str]
) -> tuple[dict[str, Any], dict[str, Finding]]:
    record, findings, captions = subject.record, {}, {}
    keys = ("task", "data", "method", "seed", "fold", "settings", "best_epoch", "test_error")
    numbers: dict[str, Any] = {"trial": record.id} | {key: getattr(record, key) for key in keys}
    fold = "" if record.fold is None else f", fold {record.fold}"
    print(f"{name} on {record.data}: trial {record.id}, seed {record.seed}{fold}")
    if record.config.pretrain.trains:
        print("  This is the classifier's first autoencoder, as pre-training left it.")
    for section in sections:
        try:
            found = findings[section] = SECTIONS[section](subject)
            summary, numbers[section], captions[section] = found.summary, found.numbers, found.caption
        except Skipped as reason:
            summary, numbers[section] = f"skipped: {reason}", {"skipped": str(reason)}
        print(f"  {section:16} {summary}", flush=True)
    return numbers | {"captions": captions}, findings


def _remove(out: Path, section: str) -> None:
    """Another model's figure must not pass for that of a section that is now skipped."""
    for ending in (".png", ".pdf", "-column.png", "-column.pdf"):
        (out / f"{section}{ending}").unlink(missing_ok=True)


def _write(out: Path, numbers: dict[str, Any]) -> None:
    try:
        text = json.dumps({"format": FORMAT} | numbers, indent=1, allow_nan=False)
    except ValueError:
        raise UserError("Some numbers are not finite: this model's weights have diverged.") from None
    with replacing(out / "numbers.json") as draft:
        draft.write_text(text + "\n", encoding="utf-8")

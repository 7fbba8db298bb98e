"""`aebench-report --wandb` and `--workspace`."""

import json
import os
import shlex
from collections import defaultdict
from pathlib import Path

from aebench.errors import UserError
from aebench.report.dashboard.runs import DESTINATION, Dashboard, setting_key
from aebench.report.dashboard.workspace import build_workspace
from aebench.results.records import Record
from aebench.results.selection import Row


def dashboard_for(study: Path, records: list[Record], project: str | None, entity: str | None) -> Dashboard:
    """Online unless WANDB_MODE says otherwise, in the project that the sweep named."""
    swept = _swept(study, records)
    return Dashboard(
        study,
        mode=os.environ.get("WANDB_MODE", "online"),
        project=project or swept.get("project") or os.environ.get("WANDB_PROJECT", "aebench"),
        entity=entity or swept.get("entity") or os.environ.get("WANDB_ENTITY"),
        remember=False,
    )


def _swept(study: Path, records: list[Record]) -> dict[str, str | None]:
    """The sweep's project and entity. A packed or older study has them only in its commands."""
    if (file := study / DESTINATION).exists():
        return json.loads(file.read_bytes())
    words = (word.partition("=") for command in {r.command for r in records} for word in shlex.split(command))
    return {
        key.removeprefix("wandb."): value
        for key, _, value in words
        if key.startswith("wandb.") and value != "null"
    }


def publish(dashboard: Dashboard, records: list[Record]) -> str:
    """Log whatever is not logged yet, and say where it went."""
    if dashboard.mode == "disabled":
        raise UserError("--wandb can log nothing while WANDB_MODE=disabled.")
    settings = defaultdict(list)
    for record in records:
        settings[setting_key(record)].append(record)
    for setting in settings.values():
        dashboard.log_setting(setting)
    dashboard.finish(records)
    if dashboard.failed:
        raise UserError("The report is written, but W&B logging failed.")
    if dashboard.mode == "online":
        return f"W&B: the runs are in project {dashboard.project}, group {dashboard.group}."
    return f"W&B: the runs are in {dashboard.study.path / 'wandb'}, ready for `wandb sync`."


def save_workspace(dashboard: Dashboard, rows: list[Row]) -> str:
    """Save the workspace on the server, and say where."""
    if not dashboard.entity:
        raise UserError("--workspace needs your W&B user or team: give --entity.")
    workspace = build_workspace(
        rows, group=dashboard.group, project=dashboard.project, entity=dashboard.entity
    )
    try:
        if dashboard.online():
            return f"W&B workspace: {workspace.save().url}"
    except Exception as error:  # the client has no one class for network, key and project errors
        raise UserError(f"W&B did not save the workspace: {error}") from None
    raise UserError("--workspace needs the W&B server: run `wandb login`, and unset WANDB_MODE.")

"""A ready W&B dashboard for a study: the leaderboard, curves by method and parallel coordinates."""

from typing import Any

from aebench.errors import UserError
from aebench.results.curves import SCORES, curve_names
from aebench.results.selection import Row


def build_workspace(rows: list[Row], *, group: str, project: str, entity: str) -> Any:
    """The workspace, not yet saved. Building it needs no server."""
    try:
        import wandb_workspaces.reports.v2 as wr
        import wandb_workspaces.workspaces as ws
        from wandb_workspaces.expr import And
    except ImportError:
        raise UserError("--workspace needs another package: pip install wandb-workspaces") from None

    recorded = curve_names(record for row in rows for record in row.chosen.values())
    curves = [
        wr.LinePlot(
            title=f"{name}: median and range of each method's settings",
            x="epoch",
            y=[f"curves/{name}"],
            log_y=name in (*SCORES, "train_loss") and all(row.metric.scale == "log" for row in rows),
            groupby=wr.Config("method"),
            groupby_aggfunc="median",
            groupby_rangefunc="minmax",
        )
        for name in recorded
    ]
    axes: list[Any] = [
        wr.Config(key) for key in ("data.name", "method", *sorted({k for row in rows for k in row.tuning}))
    ]
    axes += [wr.SummaryMetric(key) for key in ("val_error", "test_error")]
    tasks = sorted({row.task for row in rows})
    sections: dict[str, list[Any]] = {
        "Leaderboard": [
            wr.WeavePanelSummaryTable(table_name="leaderboard"),
            *(wr.MediaBrowser(media_keys=[f"figures/{task}-overview"]) for task in tasks),
        ],
        "Curves by method": curves,
        "Settings": [
            wr.ParallelCoordinatesPlot(columns=[wr.ParallelCoordinatesPlotColumn(metric=a) for a in axes]),
            wr.WeavePanelSummaryTable(table_name="trials"),
        ],
    }
    return ws.Workspace(
        entity=entity,
        project=project,
        name=f"aebench {group}",
        sections=[ws.Section(name=name, panels=panels, is_open=True) for name, panels in sections.items()],
        runset_settings=ws.RunsetSettings(filters=And(ws.Metric("Group") == group)),
    )

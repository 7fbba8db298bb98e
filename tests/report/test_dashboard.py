import inspect
import json
import re
import subprocess
import sys
from functools import reduce
from operator import getitem
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pytest
from report.synthetic import GRIDS, record, runs, study

from aebench.report.cli import main
from aebench.report.dashboard.payloads import setting_config
from aebench.report.dashboard.publish import dashboard_for
from aebench.report.dashboard.runs import Dashboard, setting_key
from aebench.report.dashboard.workspace import build_workspace
from aebench.results.records import Study
from aebench.results.selection import select

NAME = "<b>a_b & 50%</b>"


def dashboard(folder, mode="offline"):
    return Dashboard(folder, mode=mode, project="tests", entity=None)


def run_folders(folder):
    return sorted(folder.glob("wandb/offline-run-*"))


def read_back(run):
    """The run's transaction log, as W&B itself reads it, by kind of entry."""
    command = [sys.executable, "-m", "wandb", "leet", "inspect", "--json", run]
    entries = {}
    for entry in map(json.loads, subprocess.check_output(command, text=True).splitlines()):
        entries.setdefault(entry["type"], []).append(entry.get(entry["type"]))
    entries["summary"] = {k: v for part in entries["summary"] for k, v in part.get("update", {}).items()}
    return entries


def test_a_setting_is_one_run_however_its_seeds_arrive(tmp_path):
    records = [r for r in study([NAME], grids={"dae": GRIDS["dae"][:1]}) if r.method == "dae"]
    for r in records:
        Study(tmp_path).write(r)
    dashboard(tmp_path).log_setting(records[:2])
    (first,) = run_folders(tmp_path)
    dashboard(tmp_path).log_setting(records[2:])
    (second,) = run_folders(tmp_path)
    assert first.name.split("-")[-1] != second.name.split("-")[-1]
    (second / "untouched").touch()
    dashboard(tmp_path).log_setting(records)
    dashboard(tmp_path).log_setting(records[:1])
    assert [(folder / "untouched").exists() for folder in run_folders(tmp_path)] == [True]

    logged = read_back(second)
    run, config = logged["run"][0], logged["run"][0]["config"]["update"]
    assert (run["run_group"], run["display_name"]) == (tmp_path.name, f"{NAME} dae noise=0.03")
    assert (config["data"]["name"], config["method"], config["model"]["noise"]) == (NAME, "dae", 0.03)
    history = [row.get("item", row) for row in logged["history"]]
    curves = np.array([r.curves["val_error"] for r in records])
    assert [row["epoch"] for row in history] == list(range(21))
    assert [row["curves/val_error"] for row in history] == pytest.approx(curves.mean(0))
    assert [row["curves/val_error_max"] for row in history] == pytest.approx(curves.max(0))
    assert "curves/train_loss" not in history[0]
    assert logged["summary"]["n"] == 3
    assert logged["summary"]["test_error"] == pytest.approx(np.mean([r.test_error for r in records]))


def test_publishing_adds_one_summary_with_tables_figures_and_files(tmp_path, capsys):
    records = [*runs("ae", [0.2, 0.4], data=NAME), record("pca", 0.1, data=NAME), record(status="failed")]
    for r in records:
        Study(tmp_path).write(r)
    assert main([str(tmp_path), "--wandb", "--project", "tests"]) == 0
    assert "wandb sync" in capsys.readouterr().out
    folders = run_folders(tmp_path)
    assert len(folders) == 4
    (summary,) = (folder for folder in folders if (folder / "files" / "media").exists())

    def table(name):
        content = json.loads(next(summary.glob(f"files/media/table/{name}_*")).read_bytes())
        return [dict(zip(content["columns"], row, strict=True)) for row in content["data"]]

    leaders = [(row["data"], row["method"], row["mean"]) for row in table("leaderboard")]
    assert leaders == [(NAME, "pca", 0.1), (NAME, "ae", pytest.approx(0.3)), ("ucr/CBF", "ae", None)]
    assert {row["trial"] for row in table("trials")} == {r.id for r in records}
    assert len(list(summary.glob("files/media/images/figures/*overview*.png"))) == 1
    (results,) = (artifact for artifact in read_back(summary)["artifact"] if artifact["type"] == "results")
    files = {entry["path"]: Path(entry["local_path"]) for entry in results["manifest"]["contents"]}
    assert len(files["results.csv"].read_text().splitlines()) == 1 + len(records)
    assert files["summary.csv"].is_relative_to(tmp_path)

    (summary / "untouched").touch()
    dashboard(tmp_path).finish(records)
    assert run_folders(tmp_path) == folders
    assert (summary / "untouched").exists()
    dashboard(tmp_path).finish(records[:1])
    assert len(run_folders(tmp_path)) == 4
    assert not (summary / "untouched").exists()


@pytest.fixture
def client(monkeypatch):
    """Stands in for the wandb package, so that online mode reaches no server."""
    fake = MagicMock()
    monkeypatch.setitem(sys.modules, "wandb", fake)
    return fake


def test_a_failure_is_reported_once_and_made_good_later(tmp_path, client, caplog):
    client.init.side_effect = RuntimeError("server down")
    broken = dashboard(tmp_path)
    broken.log_setting([record()])
    broken.finish([record()])
    assert (client.init.call_count, caplog.text.count("server down")) == (1, 1)
    client.init.side_effect = None
    dashboard(tmp_path).log_setting([record()])
    assert client.init.call_count == 2


def test_without_a_key_runs_stay_offline_and_nothing_prompts(tmp_path, client, caplog):
    client.login.return_value = False
    board = dashboard(tmp_path, "online")
    board.progress(0, 2)
    board.log_setting([record()])
    client.login.assert_called_once_with(prompt=False)
    assert [call.kwargs["mode"] for call in client.init.call_args_list] == ["offline"]
    assert "wandb login" in caplog.text


def test_an_offline_run_goes_online_once(tmp_path, client):
    for mode in "offline", "online", "online", "offline":
        dashboard(tmp_path, mode).log_setting([record()])
    calls = [call.kwargs for call in client.init.call_args_list]
    assert [call["mode"] for call in calls] == ["offline", "online"]
    # It may have been synced meanwhile.
    client.Api().runs.assert_called_once_with("tests", filters={"name": {"$in": [calls[0]["id"]]}})


@pytest.fixture
def server(client):
    """The histories that W&B would hold, by run id. Like the real one, it never forgets a logged step."""
    histories = {}

    def start(id, **_):
        history = histories.setdefault(id, {})
        return MagicMock(log=lambda line, step: history.setdefault(step, line["curves/val_error"]))

    def find(_, filters):
        return [
            MagicMock(delete=lambda i=i: histories.pop(i)) for i in filters["name"]["$in"] if i in histories
        ]

    client.init.side_effect, client.Api().runs.side_effect = start, find
    return histories


def test_a_retrained_setting_leaves_no_stale_curve(tmp_path, server):
    for curve in [0.9, 0.5, 0.4], [0.8, 0.3]:
        dashboard(tmp_path, "online").log_setting([record(error=curve[-1], curves={"val_error": curve})])
    assert list(server.values()) == [{0: 0.8, 1: 0.3}]


def test_only_a_grids_best_settings_on_validation_have_runs(tmp_path, server):
    def trial(lam):
        fields = {"tuning": ["model.lam"], "test_error": lam, "curves": {"val_error": [1 / lam]}}
        return record("cae", 1 / lam, settings={"model.lam": lam}, **fields)

    for grid in range(1, 30), [50, 0.5]:
        records = [trial(lam) for lam in grid]
        assert len(set(map(setting_key, records))) == 1
        for r in records:
            Study(tmp_path).write(r)
        dashboard(tmp_path, "online").log_setting(records)
    assert sorted(round(1 / history[0]) for history in server.values()) == [27, 28, 29, 50]


@pytest.mark.parametrize("mode", ["offline", "disabled", None])
def test_publishing_goes_to_the_sweeps_project_and_entity(tmp_path, client, mode):
    typed = "" if mode else "aebench wandb.project=ours wandb.entity=lab"
    Study(tmp_path).write(failed := record(status="failed", command=typed))
    if mode:
        Dashboard(tmp_path, mode=mode, project="ours", entity="lab").progress(0, 1)
    for project, sent_to in ("other", "other"), (None, "ours"):
        dashboard_for(tmp_path, [failed], project, None).log_setting([failed])
        assert [client.init.call_args.kwargs[key] for key in ("project", "entity")] == [sent_to, "lab"]


def test_the_installed_wandb_can_log_in_without_a_prompt():
    import wandb

    assert "prompt" in inspect.signature(wandb.login).parameters


@pytest.mark.parametrize(("mode", "shares"), [("online", [0, 0.5, 1]), ("offline", [])])
def test_progress_is_live_only_online(tmp_path, client, mode, shares):
    board = dashboard(tmp_path, mode)
    for done in range(3):
        board.progress(done, 2)
    board.finish([])
    run = client.init.return_value
    assert [call.args[0]["progress/share"] for call in run.log.call_args_list] == shares
    assert client.init.call_count == run.finish.call_count == bool(shares)


def test_the_workspace_plots_what_the_runs_log(tmp_path):
    pytest.importorskip("wandb_workspaces")
    group = dashboard(tmp_path / "it's <a=b>").group
    workspace = build_workspace(select(study()), group=group, project="tests", entity="team")
    leaderboard, curves, settings = workspace.sections
    assert leaderboard.panels[0].table_name == "leaderboard"
    assert curves.panels[0].y == ["curves/val_error"]
    axes = [column.metric.name for column in settings.panels[0].columns]
    assert axes == ["data.name", "method", "model.lam", "model.noise", "val_error", "test_error"]
    sent = workspace._to_model().model_dump_json()  # what saving would send
    assert f'"value":"{group}"' in sent
    # The server files each top-level key of a config under "value".
    held = {key: {"value": value} for key, value in setting_config(study()[-1]).items()}
    paths = re.findall(r'"config:([^"]+)"', sent)
    assert [reduce(getitem, path.split("."), held) for path in paths] == ["ucr/Trace", "lie2", 10, 0.3]


def test_the_workspace_is_refused_offline(tmp_path, capsys):
    pytest.importorskip("wandb_workspaces")
    Study(tmp_path).write(record(status="failed"))
    assert main([str(tmp_path), "--workspace", "--entity", "team"]) == 2
    assert "needs the W&B server" in capsys.readouterr().err

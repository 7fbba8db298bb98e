"""A detector in service: following a stream, and as an exported file."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from alarms.plant import changed, fleet, later, long_form

import aebench
from aebench.api.commands import export
from aebench.tasks.anomaly.following import Follower

pytestmark = pytest.mark.slow
CAUSAL = ["anomaly", "alarm_score", "threshold", "reason", "time"]


def eventful(rows=100):
    rows = changed(later(rows), [rows - 75], temp=90.0)
    return changed(changed(rows, rows.index[-50:-30], vib=2.0), rows.index[-8:], flow=np.nan)


def assert_same(followed, whole):
    pd.testing.assert_frame_equal(followed.scores[CAUSAL], whole.scores[CAUSAL], rtol=1e-3)
    assert list(followed.scores) == list(whole.scores) and len(whole.events)
    ordered = (own.events.sort_values(["start", "reason"], ignore_index=True) for own in (followed, whole))
    pd.testing.assert_frame_equal(*(own.drop(columns="detail") for own in ordered), rtol=1e-3)


@pytest.mark.parametrize(
    ("name", "rows", "chunk"),
    [
        ("plant", changed(eventful(), [40], state="TRIP"), 40),
        ("plant", eventful(), 1 << 16),
        ("auto", eventful(230), 700),
        ("fleet", changed(fleet(60, 1, 720), [70], temp=0.0), 100),
        ("long", long_form(eventful()), 150),
    ],
)
def test_following_gives_the_alarms_and_events_of_the_whole_file(applied, name, rows, chunk):
    assert_same(applied(name, rows, chunk=chunk), applied(name, rows))


def test_a_followed_score_is_that_of_a_file_that_ends_there(applied):
    rows = eventful()
    followed = applied("plant", rows, chunk=999).scores.score
    assert followed[:9].isna().all()
    assert followed[30] == pytest.approx(applied("plant", rows[:31]).scores.score.iloc[-1], rel=1e-4)


def test_following_continues_from_the_last_file(applied):
    rows = eventful()
    rows[:52].to_csv("before.csv", index=False)
    found, whole = applied("plant", rows[52:], "--after", "before.csv", chunk=200), applied("plant", rows)
    pd.testing.assert_frame_equal(
        found.scores[CAUSAL], whole.scores[CAUSAL][52:].reset_index(drop=True), rtol=1e-3
    )


def test_titles_repeated_headers_and_bad_lines_do_not_end_the_watch(applied):
    header, *lines = eventful().to_csv(index=False).splitlines()
    text = "\r\n".join(["Plant 7", "", header, *lines[:40], header, "noon,1,2,3,A", "", *lines[40:]])
    found, whole = applied("plant", text, chunk=500), applied("plant", eventful())
    assert "'noon,1,2,3,A' is not scored" in found.said and np.isnan(found.scores.score[40])
    found.scores = found.scores.drop(40).reset_index(drop=True)
    assert_same(found, whole)


@pytest.mark.parametrize("rows", [later().drop(columns="vib"), "", "a,b\n1,2\n"])
def test_a_stream_of_other_columns_is_refused(applied, rows):
    assert "vib" in applied("plant", rows, chunk=100, status=2)


@pytest.mark.parametrize(("name", "rows"), [("plant", later(900)), ("long", long_form(later(900)))])
def test_memory_does_not_grow(study, name, rows):
    follower, (header, *lines) = (
        Follower(aebench.load_model(study(name)), None, []),
        rows.to_csv(index=False).splitlines(),
    )
    follower.feed([header])
    held = []
    for part in np.array_split(lines, 6):
        follower.feed(part.tolist())
        held.append((len(follower.held), len(follower.streams[0].values)))
    assert len(set(held)) == 1 and max(held[0]) < 30


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal")
def test_each_row_is_answered_at_once_and_a_stop_keeps_the_open_event(study, tmp_path):
    program = "import sys; from aebench.api.commands import apply; sys.exit(apply())"
    command = [
        sys.executable,
        "-c",
        program,
        study("plant"),
        "-",
        "--follow",
        "--events",
        tmp_path / "events.csv",
    ]
    header, *lines = changed(later(20), [19], temp=90.0).to_csv(index=False).splitlines(keepends=True)
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    ) as process:
        process.stdin.write(header + lines[0])
        assert process.stdout.readline().startswith("score,anomaly") and process.stdout.readline()
        for line in lines[1:]:
            process.stdin.write(line)
            assert process.stdout.readline().endswith(line[:19] + "\n")
        os.kill(process.pid, signal.SIGTERM)
        assert process.wait(30) == 0
    assert pd.read_csv(tmp_path / "events.csv").reason.tolist() == ["range"]


def test_the_onnx_file_takes_raw_rows_and_gives_the_commands_results(applied, study):
    runtime, rows, name, method = pytest.importorskip("onnxruntime"), eventful(200), "plant", "dae"
    whole = applied(name, rows, "--method", method).scores
    assert export([str(study(name)), "--method", method, "--out", "model.onnx"]) == 0
    session = runtime.InferenceSession("model.onnx")
    about = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    assert (
        about["step"] == 600
        and about["threshold"] == pytest.approx(whole.threshold[0])
        and about["window"] > 1
    )
    x = pd.get_dummies(rows, columns=["state"], prefix_sep="=")[about["features"]].to_numpy(np.float32)
    found = dict(zip(about["outputs"], session.run(None, {"x": x}), strict=True))
    for column in ("score", "alarm_score", "anomaly"):
        np.testing.assert_allclose(found[column], whole[column], rtol=1e-3)
    assert [about["reasons"][code] for code in found["reason"]] == whole.reason.fillna("none").tolist()
    newest = session.run(["alarm_score"], {"x": x[-about["history"] :]})[0][-1]
    assert newest == pytest.approx(whole.alarm_score.iloc[-1], rel=1e-3)


def test_an_exported_machine_takes_a_meters_readings(applied, study):
    rows = fleet(60, 1, 720).query("unit == 'P1'")
    assert export([str(study("fleet")), "--out", "model.pt2"]) == 2
    assert export([str(study("fleet")), "--machine", "P1", "--out", "model.pt2"]) == 0
    score, *_ = torch.export.load("model.pt2").module()(
        torch.tensor(rows[["flow", "temp", "kwh"]].to_numpy())
    )
    np.testing.assert_allclose(score, applied("fleet", rows).scores.score, rtol=1e-3)

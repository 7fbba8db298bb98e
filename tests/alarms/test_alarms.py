"""From a new file to flags, reasons and events."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from alarms.plant import changed, fleet, later, long_form, noise, plant
from training.trials import loaded, plan, train

import aebench
from aebench.api.commands import apply
from aebench.results.records import read_studies

FAULT = range(50, 80)
pytestmark = pytest.mark.slow


def test_a_healthy_file_has_its_times_and_threshold_and_no_event(applied):
    rows = later()
    found = applied("plant", rows)
    assert not found.scores.anomaly.any() and found.events.empty and found.scores.score.notna().all()
    assert list(found.scores)[:2] == ["score", "anomaly"] and found.scores.time.equals(rows.time)
    assert (found.scores.alarm_score[9:] < found.scores.threshold[9:]).all()
    assert list(found.events)[:5] == ["start", "end", "reason", "peak", "columns"]
    kept = applied("plant", rows, "--keep", "time").scores
    assert kept.columns[0] == "time" and kept.shape == found.scores.shape


@pytest.mark.parametrize(
    ("name", "method"), [("plant", "dae"), ("plant", "knn"), ("auto", "dae"), ("auto", "pca")]
)
def test_a_spike_is_one_event_that_starts_when_it_did(applied, name, method):
    healthy = later(300)
    rows = changed(healthy, [252], temp=lambda temp: temp + 15)
    found = applied(name, rows, "--method", method)
    (event,) = found.events[found.events.start.between(*rows.time[[230, 275]])].itertuples()
    assert (event.start, event.reason) == (rows.time[252], "range") and event.columns.startswith("temp")
    assert event.value == pytest.approx(rows.temp[252]) and abs(event.expected - healthy.temp[252]) < 1
    assert event.peak == pytest.approx(found.scores.alarm_score.max(), rel=1e-5)


def test_a_spike_within_the_range_is_seen_by_its_score(applied):
    rows = changed(later(), [72], temp=lambda temp: temp + 4)
    (event,) = applied("plant", rows).events.itertuples()
    assert (event.start, event.reason, event.columns) == (rows.time[72], "score", "temp")


def test_an_event_that_is_out_of_range_names_a_value_that_is(applied):
    rows = changed(later(), [81], temp=75.0)
    rows = changed(rows, [82], temp=54.0)  # which is in range, but further from what was expected
    event = next(applied("plant", rows).events.itertuples())
    assert (event.reason, event.value) == ("range", 75)


@pytest.mark.parametrize("name", ["plant", "auto"])
def test_no_alarm_depends_on_a_later_row(applied, name):
    rows = changed(later(260), range(200, 230), temp=lambda temp: temp + 3, vib=2.0)
    whole, cut = (applied(name, part).scores[["anomaly", "alarm_score"]] for part in (rows, rows[:205]))
    assert whole.anomaly[200:205].any()
    pd.testing.assert_frame_equal(whole[:205], cut, rtol=1e-4)


@pytest.mark.parametrize(
    ("fault", "reason", "columns", "delay"),
    [
        ({"vib": 2.0}, "frozen", "vib", 3),
        ({"flow": np.nan}, "no_data", "flow", 2),
        ({"temp": np.nan, "flow": np.nan, "vib": np.nan}, "no_data", "temp, flow, vib", 0),
        ({"state": "TRIP"}, "unseen", "state", 0),
    ],
)
def test_a_failed_sensor_is_an_alarm_of_its_own_kind(applied, fault, reason, columns, delay):
    rows = changed(later(), FAULT, **fault)
    found = applied("plant", rows)
    (event,) = found.events.itertuples()
    assert (event.reason, event.start, event.end) == (reason, rows.time[50 + delay], rows.time[79])
    assert set(event.columns.split(", ")) == set(columns.split(", "))
    assert np.flatnonzero(found.scores.reason == reason).tolist() == list(FAULT[delay:])
    assert ("TRIP" in event.detail) == (reason == "unseen")


def test_a_dead_sensor_does_not_hide_another_event(applied):
    rows = changed(changed(later(), range(30, 110), vib=np.nan), [70], temp=90.0)
    assert applied("plant", rows).events.reason.tolist() == ["no_data", "range"]


def test_blank_categories_and_single_cells_are_only_gaps(applied):
    rows = changed(changed(later(), FAULT, state=None), [20, 95], temp=np.nan)
    assert not applied("plant", rows).scores.anomaly.any()


def test_a_pause_is_no_data(applied):
    rows = later(200).drop(range(60, 132))
    (event,) = applied("plant", rows[:100]).events.itertuples()
    assert (event.reason, event.start, event.rows) == (
        "no_data",
        rows.time[132],
        1,
    ) and "12.2 h" in event.detail


def test_rows_without_a_window_have_no_score_unless_the_last_file_is_given(applied):
    rows = changed(later(), [100], temp=lambda temp: temp + 4)
    alone = applied("plant", rows[100:101])
    assert alone.scores.score.isna().all() and not alone.scores.anomaly.any() and "--after" in alone.said
    rows[:110].to_csv("before.csv", index=False)  # it may overlap
    found, whole = applied("plant", rows[100:101], "--after", "before.csv"), applied("plant", rows)
    assert found.scores.anomaly[0] == 1
    assert found.scores.alarm_score[0] == pytest.approx(whole.scores.alarm_score[100], rel=1e-4)


def test_the_rate_that_the_rows_can_confirm_is_stated(applied, study):
    usual, strict = applied("plant", later()), applied("plant", later(), "--false-alarms", 1e-6)
    assert strict.scores.threshold[0] > 1.5 * usual.scores.threshold[0]
    (note,) = [note for note in read_studies([study("plant")])[0].dataset.notes if "false_alarms" in note]
    assert note in usual.said and re.search(r"false_alarms=1e-06 needs \d+ .* 5.6%", strict.said)


def test_a_file_that_is_mostly_flagged_gets_a_warning(applied):
    rows = later()
    assert re.search(r"Warning: 100% .* 1%", applied("plant", rows.assign(temp=rows.temp * 1.8 + 32)).said)


def test_drift_is_recalibrated_and_a_fault_among_the_recent_rows_is_not_learned(applied):
    def drifted(rows):
        return rows.assign(temp=rows.temp + 3)

    def broken(rows, where):
        return changed(rows, where, flow=lambda flow: flow - 2.5)

    broken(drifted(later(360, seed=2)), range(72, 144)).to_csv("recent.csv", index=False)
    rows = broken(drifted(later(200)), range(150, 200))
    assert applied("plant", rows).scores.anomaly[:150].mean() > 0.8
    found = applied("plant", rows, "--recalibrate", "recent.csv")
    assert found.scores.anomaly[:150].mean() < 0.03 and found.scores.anomaly[155:].all()
    assert float(re.search(r"temp ([+-][\d.]+\d)", found.said)[1]) == pytest.approx(3, abs=0.4)

    later(360).assign(vib=noise(360, 0).c0 + 2).to_csv("faulty.csv", index=False)
    assert "more than drift" in applied("plant", rows, "--recalibrate", "faulty.csv", status=2)


def test_each_machine_has_its_own_threshold_limits_and_events(applied):
    rows = fleet(150, seed=1, start=720)
    spike, leak = rows.index[(rows.unit == "P0")][90], rows.index[(rows.unit == "P1")][120:]
    rows = changed(changed(rows, [spike], temp=90.0), leak, kwh=lambda kwh: kwh + 5)  # 90 is usual for P1
    found = applied("fleet", rows)
    assert found.scores.groupby("unit").threshold.first().nunique() == 2
    events = found.events[found.events.reason == "range"]
    assert (
        events.machine.tolist() == ["P0", "P1"]
        and events.start.tolist() == rows.time[[spike, leak[0]]].tolist()
    )
    assert [names.split(",")[0] for names in events["columns"]] == ["temp", "kwh"]
    assert found.scores.anomaly[:spike].mean() < 0.03


def test_a_long_file_has_a_result_for_each_reading(applied):
    wide = changed(later(), FAULT, vib=2.0)
    found = applied("long", rows := long_form(wide))
    assert found.scores.time.equals(rows.time) and found.events.reason.tolist() == ["frozen"]
    assert found.events.end[0] == wide.time[79]


@pytest.mark.parametrize(
    ("name", "method"), [("plant", "dae"), ("plant", "knn"), ("auto", "dae"), ("auto", "pca")]
)
def test_the_record_the_model_and_the_command_agree(applied, study, name, method):
    model, rows = aebench.load_model(study(name), method=method), plant()[800:]
    (record,) = [r for r in read_studies([study(name)]) if r.method == method and r.preview]
    found, detected = applied(name, rows, "--method", method), model.detect(rows)
    np.testing.assert_allclose(detected.score, found.scores.score)
    np.testing.assert_allclose(record.timeline["score"], detected.score, rtol=6e-3)
    assert record.metrics["false_positives"] == detected.anomaly.sum() == found.scores.anomaly.sum()
    assert record.preview["events"]["count"] == len(model.events(rows)) == len(found.events)


def test_several_lengths_are_found_and_pooled(study):
    record = read_studies([study("auto")])[0]
    assert record.dataset.shape == (3, 144) and any("144, 72" in note for note in record.dataset.notes)
    scores = aebench.load_model(study("auto")).detect(later(40)).score  # only the shortest fits
    assert scores.notna().all()


def test_the_page_draws_each_event_and_keeps_text_as_text(applied):
    rows = changed(changed(later(), [30], temp=90.0), [90], state="<b>=1</b>")
    applied("plant", rows, "--page", "page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert "2 events" in page and page.count("<figure>") == 3 and rows.time[30] in page
    assert "<b>" not in page and "&lt;b&gt;=1" in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--events", "new.csv"], "would overwrite"),
        (["--out", "events.csv"], "would overwrite"),
        (["--page", "page.csv"], ".html"),
        (["--follow", "--page", "page.html"], "whole file"),
        (["--recalibrate", "new.csv"], "needs 110 rows"),
    ],
)
def test_refusals(applied, options, message):
    assert message in applied("plant", later(50), *options, status=2)
    assert len(pd.read_csv("new.csv")) == 50


def test_a_study_without_labels_leads_with_its_events(tmp_path, capsys):
    rows = changed(plant(), range(900, 930), vib=2.0)
    rows.to_csv(file := tmp_path / "log.csv", index=False)
    sweep = (
        "task=anomaly model=pca data=file data.time=time data.window=10 stack.workers=1 wandb.mode=disabled"
    )
    aebench.run(*sweep.split(), "net.latent=8", f"data.path='{file}'", output_dir=tmp_path)
    printed, page = capsys.readouterr().out, aebench.make_report(tmp_path).read_text(encoding="utf-8")
    for text in (printed, page):
        assert rows.time[903] in text and "frozen sensor" in text
        assert "0 splits" not in text and "No trial has finished" not in text
    assert page.index("frozen sensor") < page.index('id="results"')
    assert (tmp_path / "report/figures/anomaly-events-1.png").exists()


def detector(tmp_path, frame, overrides):
    frame.to_csv(file := tmp_path / "log.csv", index=False)
    ((record, weights),) = train(plan(f"task=anomaly data=file data.path='{file}'", overrides))
    return record, loaded(weights)


@pytest.mark.parametrize("memory", [0, 0.9])
@pytest.mark.parametrize("window", [10, 50])
def test_the_rate_holds_on_healthy_logs(tmp_path, memory, window):
    settings = f"model=pca net.latent=8 data.window={window} data.train_rows=600"
    rates = [
        detector(tmp_path, noise(2600, seed, memory), settings)[0].metrics["test_false_alarms"]
        for seed in range(8)
    ]
    assert 0 < np.mean(rates) <= 0.015


def test_the_rate_holds_for_a_network_that_overfits_a_smooth_log(tmp_path):
    settings = "model=dae data.window=10 data.train_rows=600"
    found = [detector(tmp_path, noise(2600, seed, 0.9), settings)[0] for seed in range(12)]
    assert 0 < np.mean([record.metrics["test_false_alarms"] for record in found]) <= 0.015


def test_many_rows_keep_a_higher_rate_closely(tmp_path):
    settings = (
        "model=pca data.window=10 data.train_rows=20000 data.val_fraction=0.5 threshold.false_alarms=0.05"
    )
    record, _ = detector(tmp_path, noise(40000, 0, 0.5), settings)
    assert record.metrics["test_false_alarms"] == pytest.approx(0.05, abs=0.015)


def test_a_wandering_channel_is_followed_but_a_slow_fall_far_below_its_range_is_not(tmp_path):
    rows = noise(1600, 3).assign(c1=lambda rows: np.linspace(50, 66, 1600) + 0.05 * rows.c1)
    settings = "model=pca net.latent=4 data.window=10 data.train_rows=800 data.keep=[c1] data.counters=[]"
    record, model = detector(tmp_path, rows, settings)
    assert record.metrics["test_false_alarms"] < 0.03
    falling = rows.assign(c1=rows.c1[::-1].to_numpy() * 4 - 205)  # smoothly, from 59 to -5
    found = model.detect(falling)
    assert (found.reason[falling.c1 < 25] == "range").all() and found.anomaly[falling.c1 > 45].mean() < 0.1
    unchecked = detector(tmp_path, rows, f"{settings} threshold.checks=[frozen]")[1].detect(falling)
    assert "range" not in set(unchecked.reason)


def test_a_label_of_the_healthy_rows_names_data_normal(tmp_path):
    rows = noise(800, 0).assign(ok=(np.arange(800) % 200 > 5).astype(int))
    with pytest.raises(aebench.UserError, match=r"data\.normal"):
        detector(tmp_path, rows, "model=pca data.window=10 data.label=ok")


def test_in_a_table_a_blank_category_is_a_gap_and_an_unseen_one_is_named(tmp_path, capsys):
    plant(1000)[["temp", "flow", "vib"]].assign(status=np.resize(["RUN", "IDLE", "WARM"], 1000)).to_csv(
        file := tmp_path / "table.csv", index=False
    )
    sweep = "task=anomaly model=pca,knn net.latent=4 data=file stack.workers=1 wandb.mode=disabled"
    aebench.run(*sweep.split(), f"data.path='{file}'", output_dir=tmp_path)
    assert "flagged" in capsys.readouterr().out
    (new := tmp_path / "new.csv").write_text("temp,flow,vib,status\n60,20,2,RUN\n60,20,2,TRIP\n60,20,2,\n")
    for method in ("pca", "knn"):
        assert apply([str(tmp_path), str(new), "--method", method, "--out", str(tmp_path / "out.csv")]) == 0
        assert pd.read_csv(tmp_path / "out.csv").anomaly.tolist() == [0, 1, 0]
        assert re.search("flagged .*status.*TRIP", capsys.readouterr().err)
    assert apply([str(tmp_path), str(new), "--follow"]) == 2


@pytest.mark.real_data
def test_a_real_machines_failure_is_flagged(real_data):
    file = real_data / "logs/machine_temperature.csv.gz"
    data = f"data=file data.path='{file}' data.time=timestamp data.label=anomaly data.train_rows=9000"
    ((_, weights),) = train(plan(f"task=anomaly {data}", "model=dae data.window=10 trainer.max_steps=300"))
    rows = pd.read_csv(file)
    flags = loaded(weights).detect(rows).anomaly
    assert flags[rows.value < 40].all() and flags[rows.anomaly == 0].mean() < 0.02

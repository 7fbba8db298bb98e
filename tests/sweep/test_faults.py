"""Whatever stops a sweep, no finished trial is lost, trained again or counted twice."""

import random
import signal
import time
from collections import Counter

import psutil
import pytest
from sweep.harness import ROUNDING

SWEEP = "model=moody model.mood=0,1,2 search=quick seed=0,1 trainer.max_epochs=6 optimizer.lr=0.05"
TRIALS, EPOCHS = 12, 6


@pytest.fixture(scope="module")
def expected(shared):
    shared(SWEEP)
    return shared.records()


def epochs(aebench):
    """(mood, members, process) for each epoch that was begun."""
    return [tuple(map(int, line.split())) for line in (aebench.folder / "epochs").read_text().splitlines()]


def waiting(aebench):
    return [int(file.name.removeprefix("waiting-")) for file in aebench.folder.glob("waiting-*")]


def assert_gone(processes):
    deadline = time.monotonic() + 60
    while any(_running(process) for process in processes):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def _running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.slow
def test_twenty_kills_at_random_moments(aebench):
    command = "model=moody model.mood=range(8) search=quick seed=0,1 trainer.max_epochs=20 optimizer.lr=0.05"
    aebench(f"{command} output_dir=calm")
    dice, log, kept, kills = random.Random(0), aebench.folder / "epochs", {}, 0
    for _ in range(20):
        size = log.stat().st_size
        run = aebench.start(f"{command} stack.checkpoint_seconds=0 stack.workers={dice.choice([1, 2])}")
        if dice.random() < 0.2:
            time.sleep(dice.uniform(0, 0.3))
        else:  # in training, a checkpoint or the records; a line of the log has about 10 bytes
            goal = size + dice.randrange(1, 90)
            run.until(lambda goal=goal, run=run: log.stat().st_size >= goal or not run.process.is_alive())
            time.sleep(dice.uniform(0, 0.004))
        run.signal(signal.SIGKILL, group=True).signal(signal.SIGKILL).wait()
        kills += run.status == -signal.SIGKILL
        assert kept.items() <= aebench.files().items()
        kept = aebench.files()
    assert kills > 10 and kept
    aebench(command)
    assert kept.items() <= aebench.files().items()
    aebench.assert_same_results(aebench.records("calm"))
    assert aebench.files("weights").keys() == set(aebench.table().query("chosen").trial)
    assert not [*aebench.study.glob("work/checkpoints/*"), *aebench.study.glob("work/jobs-*/*.json")]


@pytest.mark.slow_after_first_case
@pytest.mark.parametrize(
    "task",
    [
        "optimizer.schedule=cosine patience=1 optimizer.lr=0.01,3",
        "task=classification data=ucr pretrain.epochs=10 data.batch_size=16 net.encoder=[]",
    ],
)
def test_a_stack_goes_on_from_its_checkpoint(aebench, task):
    command = f"model=moody search=quick seed=0,1 trainer.max_epochs=10 stack.checkpoint_seconds=0 {task}"
    aebench(f"{command} output_dir=calm")
    whole = [members for _, members, _ in epochs(aebench)]
    aebench.start(command, FAULT="wait", AT="0.5").until(lambda: waiting(aebench)).signal(
        signal.SIGKILL
    ).wait()
    (aebench.folder / "epochs").unlink()
    aebench(command)
    assert [members for _, members, _ in epochs(aebench)] == whole[5:]
    aebench.assert_same_results(aebench.records("calm"))


@pytest.mark.slow_after_first_case
@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_and_sigterm_stop_cleanly(aebench, expected, number, workers):
    run = aebench.start(f"{SWEEP} stack.workers={workers}", FAULT="wait", MOOD="2")
    run.until(lambda: waiting(aebench) and len(aebench.files()) == 8).signal(number, group=True).wait()
    assert run.status == 128 + number
    assert run.err.splitlines()[-1].endswith("run the same command to continue.")
    assert "Traceback" not in run.err
    assert len(aebench.table()) == 8
    assert_gone({process for _, _, process in epochs(aebench)})
    assert "8 done, 4 to train" in aebench(SWEEP).err
    aebench.assert_same_results(expected)


@pytest.mark.parametrize("place", ["a destructor", "a bare except"])
def test_a_signal_that_is_swallowed_still_stops_the_sweep(aebench, place):
    run = aebench(SWEEP, status=128 + signal.SIGTERM, FAULT=f"signal in {place}")
    assert "Exception ignored" not in run.err and not aebench.records()


def test_files_that_windows_will_not_replace_just_now_fail_no_trial(aebench):
    aebench("model=ae", mock="windows_files")
    assert aebench.table().status.tolist() == ["ok"]


@pytest.mark.slow
def test_workers_do_not_outlive_a_killed_sweep(aebench):
    run = aebench.start(f"{SWEEP} stack.workers=2", FAULT="wait").until(lambda: len(waiting(aebench)) == 2)
    assert run.process.pid not in waiting(aebench)
    run.signal(signal.SIGKILL).wait()
    assert_gone(waiting(aebench))


@pytest.mark.slow
def test_a_killed_worker_is_replaced(aebench, expected):
    aebench(f"{SWEEP} stack.workers=2", FAULT="die once", MOOD="0")
    assert (aebench.folder / "died").exists()
    aebench.assert_same_results(expected)


@pytest.mark.slow
def test_a_stack_that_kills_every_worker_fails_alone(aebench):
    run = aebench(f"{SWEEP} stack.workers=2", status=1, FAULT="die", MOOD="2")
    assert "killed twice" in run.err
    assert aebench.table("summary").failed.tolist() == [0, 0, 4]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "room", "workers"),
    [("records", 6, 1), ("records", 6, 2), ("weights", 3, 1), ("checkpoints", 8, 1)],
)
def test_a_full_disk(aebench, expected, folder, room, workers):
    command = f"{SWEEP} stack.workers={workers} stack.checkpoint_seconds=0"
    run = aebench(command, status=1, mock="full_disk", FULL=folder, ROOM=str(room))
    assert "No space left on device" in run.err and "Free some space" in run.err
    kept = aebench.files()
    assert 0 < len(kept) < TRIALS
    assert {record["status"] for record in aebench.records().values()} == {"ok"}
    aebench(command)
    assert kept.items() <= aebench.files().items()
    aebench.assert_same_results(expected)
    assert aebench.files("weights").keys() == set(aebench.table().query("chosen").trial)


@pytest.mark.slow
def test_a_cut_record_is_trained_again(aebench, expected):
    aebench(SWEEP)
    cut, emptied = sorted(aebench.study.glob("records/*.json"))[:2]
    cut.write_bytes(cut.read_bytes()[:300])
    emptied.write_bytes(b"")
    run = aebench(SWEEP)
    assert f"{cut} is damaged" in run.err and "10 done, 2 to train" in run.err
    aebench.assert_same_results(expected)


@pytest.mark.slow
def test_a_cut_checkpoint_costs_only_its_epochs(aebench, expected):
    command = f"{SWEEP} stack.checkpoint_seconds=0"
    aebench.start(command, FAULT="wait", AT="0.5").until(lambda: waiting(aebench)).signal(
        signal.SIGKILL
    ).wait()
    (checkpoint,) = aebench.study.glob("work/checkpoints/*/*/*.pt")
    checkpoint.write_bytes(checkpoint.read_bytes()[:1000])
    aebench(command)
    aebench.assert_same_results(expected)


@pytest.mark.slow
@pytest.mark.parametrize(("then", "begun"), [("", 3), ("stack.max_size=1", 12)])
def test_a_failed_stack_keeps_its_checkpoint_until_its_trials_have_finished(aebench, then, begun):
    command = "model=moody seed=0,1 trainer.max_epochs=6 stack.checkpoint_seconds=0"
    aebench(command, status=1, FAULT="raise", AT="0.5")
    assert [*aebench.study.glob("work/checkpoints/*/*/*.pt")]
    (aebench.folder / "epochs").unlink()
    aebench(f"{command} {then}")
    assert len(epochs(aebench)) == begun
    assert not [*aebench.study.glob("work/checkpoints/*")]


@pytest.mark.slow
def test_two_sweeps_on_one_folder_train_each_trial_once(aebench, expected):
    first = aebench.start(SWEEP, FAULT="wait").until(lambda: waiting(aebench))
    second = aebench.start(SWEEP).until(lambda: len([*aebench.study.glob("work/jobs-*/0.json")]) == 2)
    (aebench.folder / "go").touch()
    assert (first.wait().status, second.wait().status) == (0, 0)
    assert first.out == second.out
    assert Counter(mood for mood, _, _ in epochs(aebench)) == dict.fromkeys(range(3), EPOCHS)
    aebench.assert_same_results(expected)


@pytest.mark.slow
def test_two_different_sweeps_on_one_folder_count_each_trial_once(aebench, expected):
    first = aebench.start(SWEEP, FAULT="wait").until(lambda: waiting(aebench))
    aebench(SWEEP.replace("seed=0,1", "seed=1"))
    (aebench.folder / "go").touch()
    assert first.wait().status == 0
    aebench.assert_same_results(expected)
    assert aebench.files("weights").keys() == set(aebench.table().query("chosen").trial)


@pytest.mark.slow
def test_a_stack_is_halved_until_it_fits(aebench, expected):
    aebench(SWEEP, FAULT="memory", FITS="1")
    assert Counter(members for _, members, _ in epochs(aebench)) == {4: 3, 2: 6, 1: TRIALS * EPOCHS}
    aebench.assert_same_results(expected, tolerance=ROUNDING)


def test_one_trial_that_does_not_fit_fails(aebench):
    assert "out of memory" in aebench("model=moody seed=0,1", status=1, FAULT="memory", FITS="0").err
    assert aebench.table().status.tolist() == ["failed"] * 2

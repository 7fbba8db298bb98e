"""Workers and stacks are sized for a container's limits, and not for its host."""

import re

import pytest

MIB = 1 << 20
PLAN = "model=moody model.mood=range(8) stack.workers=auto dry_run=true"


def limited(aebench, files):
    for name, text in files.items():
        file = aebench.folder / "root" / ("proc/self/cgroup" if name == "self" else f"sys/fs/cgroup/{name}")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{text}\n")
    return {"mock": "container", "ROOT": str(aebench.folder / "root"), "OMP_NUM_THREADS": ""}


@pytest.mark.slow_after_first_case
@pytest.mark.parametrize(
    ("files", "workers"),
    [
        pytest.param({"self": "0::/", "cpu.max": "200000 100000", "memory.max": "max"}, 2, id="cores"),
        pytest.param({"self": "0::/", "memory.max": 1500 * MIB, "memory.current": 200 * MIB}, 2, id="memory"),
        pytest.param(
            {
                "self": "0::/",
                "memory.max": 1500 * MIB,
                "memory.current": 1500 * MIB,
                "memory.stat": f"anon {200 * MIB}\nactive_file {300 * MIB}\ninactive_file {1000 * MIB}",
            },
            2,
            id="cached files are room",
        ),
        pytest.param(
            {
                "self": "0::/slurm/job_7/step_0",
                "slurm/job_7/step_0/memory.max": "max",
                "slurm/job_7/memory.max": 900 * MIB,
                "slurm/job_7/memory.current": 0,
            },
            1,
            id="a limit on a group above",
        ),
        pytest.param(
            {
                "self": "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n0::/",
                "memory/memory.limit_in_bytes": 1400 * MIB,
                "memory/memory.usage_in_bytes": 100 * MIB,
            },
            2,
            id="version 1",
        ),
    ],
)
def test_workers_fit_the_limits(aebench, files, workers):
    assert re.search(rf"for {workers} workers?,", aebench(PLAN, **limited(aebench, files)).out)


def test_a_trial_beyond_the_limit_is_refused(aebench):
    full = limited(aebench, {"self": "0::/", "memory.max": 500 * MIB, "memory.current": 500 * MIB - 1000})
    assert "a smaller net" in aebench("model=ae", status=2, **full).err

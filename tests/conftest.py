import gc
import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

os.environ |= {"AEBENCH_OFFLINE": "1", "WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
os.environ.setdefault("OMP_NUM_THREADS", "1")
REAL_DATA = os.environ.pop("AEBENCH_DATA", None)

# These send signals, fork or need a POSIX shell. Control groups exist on Linux alone.
NEED_POSIX = ["test_makefile.py", *(f"sweep/test_{name}.py" for name in ("faults", "process", "slurm"))]
collect_ignore = NEED_POSIX if sys.platform == "win32" else []
collect_ignore += [] if sys.platform == "linux" else ["sweep/test_containers.py"]

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


def pytest_configure():
    # Parallel test workers inherit the environment, from which AEBENCH_DATA has just been taken.
    if REAL_DATA:
        os.environ["AEBENCH_TEST_DATA"] = str(Path(REAL_DATA).resolve())


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    seen = set()
    for item in items:
        if item.get_closest_marker("slow_after_first_case"):
            if (test := item.nodeid.partition("[")[0]) in seen:
                item.add_marker(pytest.mark.slow)
            seen.add(test)


def pytest_collection_finish():
    # Or each collection would walk all the libraries that the tests have imported.
    gc.freeze()
    gc.set_threshold(50_000)


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data") and "AEBENCH_TEST_DATA" not in os.environ:
        pytest.skip("set AEBENCH_DATA to run tests on the real data sets")
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs CUDA")


@pytest.fixture(scope="session")
def real_data():
    return Path(os.environ["AEBENCH_TEST_DATA"])


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["AEBENCH_CACHE"] = str(tmp_path_factory.mktemp("cache"))

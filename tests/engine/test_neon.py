"""The kernels as ARM processors run them, such as Apple's and Graviton."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from aebench.engine import library

HERE = Path(__file__).parent
COMPILER, EMULATOR = "aarch64-linux-gnu-gcc", "qemu-aarch64"


@pytest.mark.slow
@pytest.mark.skipif(
    not all(map(shutil.which, (COMPILER, EMULATOR))), reason=f"needs {COMPILER} and {EMULATOR}"
)
def test_every_kernel_passes_its_tests_under_qemu(tmp_path):
    program = tmp_path / "neon"
    sources = [f"-I{library.FOLDER}", HERE / "neon.c"]
    subprocess.run([COMPILER, *library.FLAGS, "-static", *sources, "-lm", "-o", program], check=True)
    options = ["-qx", "-p", "no:cacheprovider", "-p", "engine.neon", "-k", "not sanitizer"]
    path = os.pathsep.join([str(HERE.parent), *sys.path])
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, HERE / "test_kernels.py"],
        env=os.environ | {"AEBENCH_NEON_KERNELS": str(program), "PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-2000:]
    assert (tmp_path / "unused").read_text() == "", "test_kernels.py never runs these kernels"


@pytest.mark.parametrize(("system", "advice"), [("Windows", "WSL"), ("Darwin", "xcode"), ("Linux", "gcc")])
def test_each_system_is_told_what_gets_it_the_kernels(monkeypatch, system, advice):
    monkeypatch.setattr(platform, "system", lambda: system)
    assert advice in library.how_to_build()

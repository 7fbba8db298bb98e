import shutil
from pathlib import Path

import pytest
from sweep.harness import Shell

USER = Path(__file__).with_name("user")


@pytest.fixture
def user(tmp_path):
    """Types `aebench` commands in a copy of a user's folder."""
    shutil.copytree(USER, tmp_path, dirs_exist_ok=True)
    shell = Shell(tmp_path)

    def aebench(*arguments, **options):
        return shell([*arguments, "--config-dir", "."], tiny=False, **options)

    yield aebench
    shell.close()

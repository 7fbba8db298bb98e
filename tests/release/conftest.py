import pkgutil
import shutil
import sys
from pathlib import Path

import pytest
from sweep.harness import SCRIPTS, Shell

HERE = Path(__file__).parent


@pytest.fixture
def folder():
    return HERE / "user"


@pytest.fixture
def user(folder, tmp_path):
    """Types `aebench` commands in a copy of a user's folder."""
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    shell = Shell(tmp_path)

    def aebench(*arguments, **options):
        return shell([*arguments, "--config-dir", "."], tiny=False, **options)

    yield aebench
    shell.close()


@pytest.fixture
def command(folder, tmp_path, monkeypatch, capsys):
    """Runs a command in this process, in a user's folder with a study, and gives what it printed."""
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    shutil.copytree(HERE / "stored/begun", tmp_path / "study")
    monkeypatch.chdir(tmp_path)

    def run(line, *paths, status=0):
        name, *arguments = line.split()
        monkeypatch.setattr(sys, "argv", [name, *map(str, paths), *arguments])
        with pytest.raises(SystemExit) as end:
            sys.exit(pkgutil.resolve_name(SCRIPTS[name])())
        printed = "".join(capsys.readouterr())
        assert (end.value.code or 0) == status, printed
        return printed

    return run

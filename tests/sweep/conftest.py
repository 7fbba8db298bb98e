import pytest
from sweep.harness import Shell


@pytest.fixture
def aebench(tmp_path):
    shell = Shell(tmp_path)
    yield shell
    shell.close()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """A working folder for the tests of one module to share."""
    shell = Shell(tmp_path_factory.mktemp("shared"))
    yield shell
    shell.close()

import pytest
from training.trials import clusters, save


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return save(tmp_path_factory.mktemp("rows") / "clusters.npz", *clusters())

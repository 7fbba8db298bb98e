"""A user's config keeps its name when a later version ships one of the same name."""

import pytest

from aebench.sweep.single import configs_in


@pytest.mark.parametrize(("name", "users"), [("vq", True), ("aae", True), ("dae", False)])
def test_a_users_file_wins_only_over_a_config_that_was_added_later(tmp_path, name, users):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / f"{name}.yaml").write_text("_target_: mine.Method\n")
    assert (configs_in(tmp_path).compose({"model": name})["model._target_"] == "mine.Method") == users

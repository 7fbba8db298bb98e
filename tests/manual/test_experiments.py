"""`aebench --help` lists each experiment under the question that it answers."""

from pathlib import Path

from aebench.sweep.experiments import listing, questions

SHIPPED = [file.stem for file in (Path(__file__).parents[2] / "conf/experiment").glob("*.yaml")]


def test_every_experiment_has_a_question_and_a_scope():
    found = questions()
    assert sorted(name for scopes in found.values() for name in scopes) == sorted(SHIPPED)
    assert [question for question in found if "?" not in question] == []
    assert [scope for scopes in found.values() for scope in scopes.values() if not scope.endswith(".")] == []


def test_the_demo_comes_first_and_a_users_experiments_last():
    lines = listing([*SHIPPED, "mine"]).splitlines()
    assert lines[1].split()[0] == "demo" and [line.strip() for line in lines[-2:]] == ["Your own", "mine"]

"""The commands at the top of docs/guides/use-a-model.md, as they are written."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
from inference.files import table

import aebench
from aebench.api.commands import apply, export

PAGE = Path(__file__).parents[2] / "docs/guides/use-a-model.md"


def test_a_survey_is_filled_in_two_commands_and_exported_in_a_third(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    whole = table(200).drop(columns=["note", "kind"])
    gaps = np.random.default_rng(0).random(whole.shape) < 0.1
    whole.mask(gaps).to_csv("survey.csv", index=False)
    block = re.search(r"```sh\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.S)[1]
    sweep, applying, exporting = (shlex.split(line)[1:] for line in block.splitlines())
    aebench.run(*sweep, "trainer.max_steps=300", "stack.workers=1", "wandb.mode=disabled")
    assert apply(applying) == export(exporting) == 0 and Path("survey.onnx").exists()
    filled = pd.read_csv("filled.csv")
    assert filled.notna().all(axis=None) and (filled.sign == whole.sign)[gaps[:, 4]].mean() > 0.8
    assert (filled.b - whole.b)[gaps[:, 1]].std() < whole.b.std() / 3

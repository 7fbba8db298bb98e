"""What the report needs of a sweep reaches it through real records."""

import numpy as np
import pandas as pd

import aebench
from aebench.report.dashboard.publish import dashboard_for
from aebench.report.findings import by_task
from aebench.results.records import read_studies
from aebench.results.resampling import correction
from aebench.results.selection import select


def test_subjects_edits_and_the_destination(tmp_path, capsys):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(70, 3)), columns=list("abc"))
    file, study = tmp_path / "marks.csv", tmp_path / "study"
    common = ["model=pca", "net.latent=3", "data=file", f"data.path={file}", "data.group=subject"]
    common += ["seed=range(12)", "stack.workers=1", "wandb.mode=disabled", "wandb.project=ours"]
    for divisor, scaling in (1, "standard"), (10, "minmax"):
        (table / divisor).assign(subject=np.repeat(list("pqrstuv"), 10)).to_csv(file, index=False)
        aebench.run(*common, f"data.scaling={scaling}", output_dir=study)

    shown = " ".join("".join(capsys.readouterr()).split())
    assert "not comparable" in shown
    assert "Nothing is compressed" in shown
    rows = select(records := read_studies([study]))
    assert [len(findings.rows) for findings in by_task(rows)] == [1, 1]
    added, freedom = correction(rows[0], list(rows[0].chosen))
    assert added >= 1 / 6
    assert freedom <= 6
    assert dashboard_for(study, records, None, None).project == "ours"

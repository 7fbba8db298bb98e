"""What must hold of a stored study."""

import gzip
import json
import re

import pandas as pd

from aebench import load_study

# The methods whose stored results were wrong: through padding rows, twins, or the threshold of a log.
CORRECTED = {"models": ["dae, pca"], "settings": ["ae, mean, mlp, orbit, pca, sparse, wae"]}


def raw_records(study):
    lines = gzip.decompress((study / "records.jsonl.gz").read_bytes()).splitlines()
    lines += [file.read_bytes() for file in study.glob("records/*.json")]
    return {record["trial"]: record for record in map(json.loads, lines)}


def assert_nothing_to_train(user, study, *part, **environment):
    plan = user(f"experiment={study.name}", *part, f"reuse=['{study}']", "dry_run=true", **environment)
    stored = sum(not (record["parent"] or record.get("members")) for record in raw_records(study).values())
    noun = "trial" if stored == 1 else "trials"
    assert f"{stored:,} {noun}: {stored:,} done, 0 to train" in plan.err, plan.out
    changed = re.findall(r"code of (.*) has changed", plan.err)
    assert changed == CORRECTED.get(study.name, []) and "edited" not in plan.err


def assert_opens_whole(study):
    trials, records = load_study(study).set_index("trial"), raw_records(study)
    assert sorted(trials.index) == sorted(records)
    for field in ("task", "data", "method", "seed", "status", "val_error", "test_error"):
        found = {trial: None if pd.isna(value) else value for trial, value in trials[field].items()}
        assert found == {trial: record[field] for trial, record in records.items()}, field

    wanted = pd.read_csv(study / "summary.csv", dtype={"variant": object, "setting": object})
    wanted = wanted.fillna({"variant": "", "setting": ""})
    found = load_study(study, summary=True)
    pd.testing.assert_frame_equal(found[wanted.columns], wanted, check_dtype=False, rtol=1e-12)

"""Small studies of logs, each trained when a test first asks for it."""

import io
from functools import cache
from types import SimpleNamespace

import pandas as pd
import pytest
from alarms.plant import fleet, long_form, plant

import aebench
from aebench.api.commands import apply

SHARED = "task=anomaly data=file data.time=time stack.workers=1 wandb.mode=disabled trainer.accelerator=cpu"
SMALL = "net.latent=16 net.decoder=[32] trainer.max_steps=300"
STUDIES = {
    "plant": (plant, f"model=dae,knn,lof model.noise=0.25,0.5 data.window=10 {SMALL}"),
    "auto": (
        lambda: plant().drop(columns="state"),
        f"model=dae,pca model.noise=0.5,1 data.window=auto {SMALL}",
    ),
    "fleet": (fleet, "model=pca net.latent=6 data.window=10"),
    "long": (lambda: long_form(plant(600)), "model=pca net.latent=6 data.window=10"),
}


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    @cache
    def trained(name):
        folder, (make, overrides) = tmp_path_factory.mktemp(name), STUDIES[name]
        make().to_csv(folder / f"{name}.csv", index=False)
        aebench.run(*f"{SHARED} {overrides}".split(), f"data.path='{folder / name}.csv'", output_dir=folder)
        return folder

    return trained


@pytest.fixture
def applied(study, tmp_path, capsys, monkeypatch):
    """`aebench-apply` on a data frame or on text. With `chunk`, it follows so many bytes at a time."""
    monkeypatch.chdir(tmp_path)

    def run(name, rows, *options, status=0, chunk=None):
        place, text = study(name), rows if isinstance(rows, str) else rows.to_csv(index=False)
        (tmp_path / "new.csv").write_text(text, encoding="utf-8")
        source = ["new.csv"]
        if chunk:
            monkeypatch.setattr("aebench.tasks.anomaly.following.CHUNK_BYTES", chunk)
            monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
            source = ["-", "--follow"]
        capsys.readouterr()
        assert apply([str(place), *source, "--events", "events.csv", *map(str, options)]) == status
        out, said = capsys.readouterr()
        if status:
            return said
        return SimpleNamespace(
            scores=pd.read_csv(io.StringIO(out)), events=pd.read_csv("events.csv"), said=said
        )

    return run

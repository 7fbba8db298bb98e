"""Small studies of one table, one log and one set of images, each trained when a test first asks for it."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from inference.files import OWN, fleet, log, long_log, odd_table, table

import aebench
from aebench.api.commands import apply

LATE = {"late": 140, "later": 180}  # the rows where these start: in the validation part, and in the test part
QUICK = "trainer.max_steps=40 stack.workers=1 wandb.mode=disabled trainer.accelerator=cpu"
TABLE = "data=file data.path={0}/table.csv data.label=kind data.drop=[note]"
LOG = "data=file data.path={0}/log.csv data.time=time data.window=4 data.label=fault"
ODD = "data=file data.path={0}/odd.csv data.label=kind data.missing=[-200]"
PLANT = "data=file data.time=time data.window=4 data.path={0}"
STUDIES = {
    "odd codes": f"{ODD} model=dae net.latent=3 metric=mse",
    "odd quantised": f"{ODD} model=vq net.latent=3 metric=mse",
    "odd classes": f"{ODD} task=classification model=ae pretrain.epochs=1",
    "odd gaps": f"{ODD} task=imputation model=ae metric=mse",
    "odd faults": f"{ODD} task=anomaly data.normal=low model=ae net.latent=3",
    "fleet codes": f"{PLANT}/fleet.csv model=pca net.latent=2",
    "fleet gaps": f"{PLANT}/fleet.csv task=imputation metric=mse data.scaling=minmax",
    "long gaps": f"{PLANT}/long.csv task=imputation",
    "late gaps": f"{PLANT}/late.csv data.label=fault task=imputation metric=mse",
    "strided codes": f"{LOG} data.stride=4 model=pca net.latent=2",
    "strided gaps": f"{LOG} data.stride=4 task=imputation",
    "codes": f"{TABLE} model=mean,pca,dae,ksparse net.latent=3 seed=0,1",
    "classes": f"{TABLE} task=classification model=svm,ksparse net.latent=6 pretrain.epochs=1",
    "gaps": f"{TABLE} task=imputation model=mean,dae trainer.max_steps=300",
    "faults": f"{TABLE} task=anomaly data.normal=-low model=knn,pca,ae,dae search=quick net.latent=3",
    "log codes": f"{LOG} model=pca net.latent=2",
    "log gaps": f"{LOG} task=imputation",
    "log faults": f"{LOG} task=anomaly model=pca net.latent=2",
    "conv": "data=file data.path={0}/images.npz net=conv net.channels=[2,3] net.output=auto",
    "own": "data=file data.path={0}/series.npz net=mixed",
    "projected": f"{TABLE} net.latent=3 net.encoder=[8] net.project=2",
    "own projected": "data=file data.path={0}/series.npz net=mixed net.project=2",
    "plain": "data=orbit model=pca net.latent=1",
}


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("using"), np.random.default_rng(0)
    table().to_csv(folder / "table.csv", index=False)
    log().to_csv(folder / "log.csv", index=False)
    odd = odd_table()
    odd.assign(load=odd.load.mask(odd.index % 9 == 0, -200)).to_csv(folder / "odd.csv", index=False)
    fleet().to_csv(folder / "fleet.csv", index=False)
    long_log().to_csv(folder / "long.csv", index=False)
    late = {name: pd.Series(100 + rng.random(200 - start), range(start, 200)) for name, start in LATE.items()}
    log().assign(**late).to_csv(folder / "late.csv", index=False)
    np.savez(folder / "images.npz", x=rng.random((30, 1, 7, 6)))
    np.savez(folder / "series.npz", x=rng.normal(size=(30, 2, 8)))
    return folder


@pytest.fixture(scope="session")
def study(folder):
    @cache
    def trained(name):
        overrides = dict(o.split("=") for o in f"{QUICK} {STUDIES[name].format(folder)}".split())
        aebench.run(*map("=".join, overrides.items()), output_dir=folder / name, config_dir=OWN)
        return folder / name

    return trained


@pytest.fixture
def applied(study, tmp_path, capsys, monkeypatch):
    """The command's output as text. Chunks are so small that their seams are tested too."""
    monkeypatch.setattr("aebench.inference.tables.MOST_ROWS", 7)

    def run(name, rows, *options, status=0, both=False):
        place, file = study(name), tmp_path / "new.csv"
        file.write_text(rows if isinstance(rows, str) else rows.to_csv(index=False), encoding="utf-8")
        capsys.readouterr()
        assert apply([str(place), str(file), *map(str, options)]) == status
        return capsys.readouterr() if both else capsys.readouterr()[bool(status)]

    return run

"""Small studies of one table, one log and one set of images, each trained when a test first asks for it."""

from functools import cache

import numpy as np
import pytest
from inference.files import OWN, log, table

import aebench

QUICK = "trainer.max_steps=40 stack.workers=1 wandb.mode=disabled trainer.accelerator=cpu"
TABLE = "data=file data.path={0}/table.csv data.label=kind data.drop=[note]"
LOG = "data=file data.path={0}/log.csv data.time=time data.window=4 data.label=fault"
STUDIES = {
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

"""What users do with what they stored. A release ran these same lines to write the stored answers."""

import numpy as np
import pandas as pd
import torch

import aebench

# The name of the data in `experiment=models`, and a method that was trained on it.
MODELS = [
    *[(name, method) for name in ("detector", "watcher") for method in ("pca", "dae")],
    *[("imputer", "dae"), ("log_imputer", "masked"), ("classifier", "dae")],
    *[("encoder", method) for method in ("pca", "vae", "ksparse")],
    *[("projector", "ae"), ("log_encoder", "cae"), ("own", "dae")],
]
LOGS = ("watcher", "log_imputer", "log_encoder")

TRANSFORMERS = {
    "dense": {"method": "dae"},
    "tied": {"method": "ksparse", "overrides": {"net.tied": True, "net.activation": "sigmoid"}},
    "conv": {"method": "cae", "shape": (1, 8), "overrides": {"net.channels": [2]}},
    "linear_path": {"overrides": {"net.linear_path": True, "net.activation": "leaky_relu"}},
}
TRANSFORMERS_OF_FORMAT2 = {
    "variational": {"method": "vae", "overrides": {"net.dropout": 0.1, "net.activation": "gelu"}},
    "projected": {"overrides": {"net.project": 2}},
}


def new_file(name):
    return "log_next.csv" if name in LOGS else "table_next.csv"


@torch.no_grad()
def model_answers(study, user, name, method):
    model = aebench.load_model(study, data=f"file/{name}", method=method, config_dir=user)
    frame = pd.read_csv(user / new_file(name))
    windows = frame.iloc[:, 1:].to_numpy().reshape(-1, 4, 2).transpose(0, 2, 1) if name in LOGS else None
    if name == "detector":
        strict = model.detect(frame)
        return {"detect": strict[["score", "anomaly"]], "loose": model.at_rate(0.6).detect(frame).anomaly}
    if name == "watcher":
        found = model(torch.tensor(windows))
        return {"threshold": model.threshold, "score": found.score, "shares": found.shares}
    rows = frame if windows is None else windows
    answers = {"forward": model(rows), "encode": model.encode(rows), "reconstruct": model.reconstruct(rows)}
    if name == "classifier":
        return answers | {"predict": model.predict(rows).astype(int)}
    return answers | {"decode": model.decode(model.encode(rows)), "impute": model.impute(rows)}


def transformer_answers(pipeline, rows):
    rows = rows.mask(np.eye(*rows.shape, dtype=bool) & (rows.index < 2)[:, None])
    codes = pipeline.transform(rows)
    return {"codes": codes, "rebuilt": pipeline.inverse_transform(codes), "score": pipeline.score(rows)}

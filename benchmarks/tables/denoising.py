"""Yu et al.'s claims, and the published figures that check the pipeline."""

from pathlib import Path

import pandas as pd

from benchmarks.tables.frames import chosen, means, points


def mnist(folder: Path) -> pd.DataFrame:
    trials = chosen(folder / "rifai_mnist_cpu").groupby("method")
    columns = {
        "Test error, %": trials.error.agg(lambda errors: f"{100 * errors.mean():.2f}"),
        "By seed": trials.error.agg(lambda errors: ", ".join(f"{100 * e:.2f}" for e in errors)),
        "Jacobian norm": trials.jacobian_norm.mean().map("{:.1f}".format),
    }
    return pd.DataFrame(columns).loc[["ae", "dae", "cae"]].rename_axis("Method")


def gaps(folder: Path) -> pd.DataFrame:
    splice = chosen(folder / "ddae_splice_cpu")
    splice = splice.assign(data=splice.data + ", " + splice["data.encoding"])
    parts = {
        "tables": means(chosen(folder / "ddae_tables")),
        "others": pd.concat([means(splice), means(chosen(folder / "ddae_images_cpu"))]),
    }
    lines = {
        f"{ours}, {part}": {
            f"Against `{other}`": points(errors[ours], errors[other]) for other in ("dae", "cae", "svm")
        }
        for part, errors in parts.items()
        for ours in ("ddae_com", "ddae_sep")
    }
    return pd.DataFrame(lines).T.rename_axis("Method")


def sizes(folder: Path) -> pd.DataFrame:
    trials = chosen(folder / "ddae_rect").astype({"net.latent": int, "pretrain.epochs": int})
    trials["depth"] = 1 + trials["net.encoder"].str.count(r"\d+")
    lines = {}
    for (depth, width, epochs), own in trials.groupby(["depth", "net.latent", "pretrain.epochs"]):
        errors = own.pivot_table("error", "seed", "method")
        lines[f"{depth}x{width}, {epochs}"] = {"`dae`, %": f"{100 * errors.dae.mean():.2f}"} | {
            f"`{ours}` minus `dae`": points(errors[ours], errors.dae) for ours in ("ddae_com", "ddae_sep")
        }
    return pd.DataFrame(lines).T.rename_axis("Layers, epochs")

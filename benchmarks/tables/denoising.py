"""Yu et al.'s claims, and the published figures that check the pipeline."""

from pathlib import Path

import pandas as pd

from benchmarks.tables.frames import chosen, digits, frame, means, points, rows, wins, with_spread

METHODS = ["svm", "mlp", "dae", "cae", "ddae_com", "ddae_sep"]


def _splice(folder: Path) -> pd.DataFrame:
    trials = chosen(folder / "ddae_splice_cpu")
    return trials.assign(data=trials.data + ", " + trials["data.encoding"])


def _families(folder: Path) -> dict[str, pd.DataFrame]:
    return {
        "UCI": chosen(folder / "ddae_uci_cpu"),
        "Splice": _splice(folder),
        "Images": chosen(folder / "ddae_images_cpu"),
    }


def mnist(folder: Path) -> pd.DataFrame:
    trials = chosen(folder / "rifai_mnist_cpu").groupby("method")
    columns = {
        "Test error, %": trials.error.agg(lambda errors: f"{100 * errors.mean():.2f}"),
        "By seed": trials.error.agg(lambda errors: ", ".join(f"{100 * e:.2f}" for e in errors)),
        "Jacobian norm": trials.jacobian_norm.mean().map("{:.1f}".format),
    }
    return pd.DataFrame(columns).loc[["ae", "dae", "cae"]].rename_axis("Method")


def uci(folder: Path) -> pd.DataFrame:
    errors = 100 * means(chosen(folder / "ddae_uci_cpu"))
    errors = errors[["majority", "logistic", "svm", "mlp", "ae", "ksparse", *METHODS[2:]]]
    errors.loc["Mean"] = errors.mean()
    shown = digits(errors, 1)
    return shown.mask(errors.round(9).eq(errors.round(9).min(axis=1), axis=0), "**" + shown + "**")


def splice(folder: Path) -> pd.DataFrame:
    return with_spread(_splice(folder), ["logistic", *METHODS], percent=True)


def images(folder: Path) -> pd.DataFrame:
    return with_spread(chosen(folder / "ddae_images_cpu"), METHODS, percent=True)


def gaps(folder: Path) -> pd.DataFrame:
    families = {name: means(trials) for name, trials in _families(folder).items()}
    families["All"] = pd.concat(families.values())
    lines = {
        f"{ours} - {other}": {
            name: f"{points(errors[ours], errors[other])}; {wins(errors[ours], errors[other])}"
            for name, errors in families.items()
        }
        for ours in ("ddae_com", "ddae_sep")
        for other in ("dae", "cae", "svm")
    }
    return pd.DataFrame(lines).T.rename_axis("Difference")


def depth(folder: Path) -> pd.DataFrame:
    trials = chosen(folder / "ddae_sensitivity_cpu")
    trials = trials[(trials["net.latent"] != "64") & (trials["pretrain.epochs"].fillna("20") == "20")]
    layers = trials.record.map(lambda record: 1 + len(record.settings["net.encoder"]))
    width = trials["net.latent"].astype(int)
    table = trials.assign(layers=layers, width=width).pivot_table(
        index=["width", "method"], columns="layers", values="error"
    )
    table = table.drop("cae", level="method").rename(columns="Depth {}".format)
    return digits(100 * table, 1).rename_axis(["Width", "Method"])


def epochs(folder: Path) -> pd.DataFrame:
    trials = chosen(folder / "ddae_sensitivity_cpu")
    trials = trials[
        (trials["net.latent"] == "128") & (trials["net.encoder"] == "[]") & (trials.method != "mlp")
    ]
    table = trials.pivot_table(index="method", columns=trials["pretrain.epochs"].astype(int), values="error")
    return digits(100 * table, 1).rename(columns="{} epochs".format).rename_axis("Method")


def grid(folder: Path) -> pd.DataFrame:
    every = frame(record for row in rows(folder / "ddae_sensitivity_cpu") for record in row.trials)
    every = every[every["net.latent"] == "64"]
    lam, noise = every["model.lam"].fillna("0").astype(float), every["model.noise"].astype(float)
    table = every.pivot_table(index=noise, columns=lam, values="error")
    return digits(100 * table, 1).rename(index="{:g}".format, columns="λ = {:g}".format).rename_axis("Noise")


def bound(folder: Path) -> pd.DataFrame:
    lines = {}
    for name, trials in _families(folder).items():
        trained = trials[trials.method.isin(METHODS[2:])]
        lines[name] = {"Networks": str(len(trained))}
        for suffix, kind in (("", "Clean"), ("_corrupted", "Corrupted")):
            slack = trained[f"hidden_bound{suffix}"] / trained[f"hidden_error{suffix}"]
            lines[name][f"{kind} rows that meet it"] = f"{trained[f'bound_holds{suffix}'].mean():.1%}"
            lines[name][f"{kind}: median bound / error"] = f"{slack.median():.0f}"
    return pd.DataFrame(lines).T.rename_axis("Data")


def stronger(folder: Path) -> pd.DataFrame:
    studies = [folder / f"ddae_{name}_cpu" for name in ("uci", "images", "stronger")]
    quick, wider = means(chosen(*studies[:2])), means(chosen(*studies))
    errors = quick[["dae", "cae"]].assign(
        **{"ddae_com, λ ≤ 3": quick.ddae_com, "ddae_com, λ ≤ 100": wider.ddae_com}
    )
    lines = {"UCI, mean": errors.loc[means(chosen(studies[0])).index].mean(), "rect": errors.loc["rect"]}
    return digits(100 * pd.DataFrame(lines).T).rename_axis("Data")

"""How much choosing on test rows would have flattered each method."""

from pathlib import Path

import pandas as pd

from aebench.results.oracle import select_on_test
from benchmarks.tables.frames import chosen, frame, geometric, means, rows

ORDER = ["ae", "ae_wd", "dae", "cae", "cae_h", "ksparse", "ddae_com", "ddae_sep", "lie1", "lie2", "orbit"]


def _best_setting(study: Path) -> pd.DataFrame:
    """Each split's lowest test error, at the epoch that validation chose."""
    return frame(
        min(
            (r for r in row.trials if (r.seed, r.fold) == split and r.status == "ok"),
            key=lambda r: r.test_error or 0,
        )
        for row in rows(study)
        for split in row.chosen
    )


def _gain(honest: pd.DataFrame, peeked: pd.DataFrame) -> pd.Series:
    left = means(peeked) / means(honest)
    return geometric(left).combine(left.min(), lambda mean, least: f"{1 - mean:.1%} (up to {1 - least:.1%})")


def flattery(folder: Path) -> pd.DataFrame:
    series, path, tables = folder / "group_ae_cpu", folder / "beyond_pca", folder / "ddae_uci_cpu"
    peeked = frame(record for row in select_on_test(rows(series)) for record in row.chosen.values())
    main = "`net.linear_path` == 'true' and `model.warps` != 'fixed'"
    honest, best = means(chosen(tables)).mean(), means(_best_setting(tables)).mean()
    columns = {
        "`group_ae_cpu`: setting and epoch": _gain(chosen(series), peeked),
        "`beyond_pca`: setting": _gain(chosen(path).query(main), _best_setting(path).query(main)),
        "`ddae_uci_cpu`: setting": honest.combine(best, "{:.1%} to {:.1%}".format),
    }
    return pd.DataFrame(columns).reindex(ORDER).rename_axis("Method")

"""The version of each method's maths, by its module. A record of another version is stale.

Raise it with any change that moves the method's results, wherever that change lies: `tests/release`
pins them. A refactoring leaves it alone. `base` stands for all that a user's own method builds on.
"""

VERSIONS = {
    "aae": 1,
    "ae": 1,
    "ae_wd": 1,
    "base": 1,
    "cae": 1,
    "cae_h": 1,
    "contrastive": 1,
    "dae": 1,
    "ddae_com": 1,
    "ddae_sep": 1,
    "geometric": 1,
    "imputers": 1,
    "isometric": 1,
    "ksparse": 1,
    "lie1": 1,
    "lie2": 1,
    "masked": 1,
    "neighbours": 1,
    "orbit": 1,
    "outliers": 1,
    "references": 1,
    "series": 1,
    "sparse": 2,
    "vae": 1,
    "vq": 1,
    "wae": 2,
}


def version_of(module: str) -> int:
    """Of one of our modules, by its full name."""
    return VERSIONS.get(module.removeprefix("aebench.methods."), VERSIONS["base"])

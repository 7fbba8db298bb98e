"""A benchmark suite for regularized autoencoders."""

from pathlib import Path

__version__ = "0.1.0"

# In a checkout, `conf` and `datamodules` lie beside this package; a wheel has them inside it.
if not (Path(__file__).parent / "conf").is_dir():
    __path__.append(str(Path(__file__).parent.parent))

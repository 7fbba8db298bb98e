"""What must be known of a metric to select on it, compare by it and print it."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import ConfigDict, Field

from aebench.spec.fields import Section, Switch

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


class Metric(Section):
    """Ours are in `aebench.metrics.catalog`. A user's is a file in `metric/`, whose extras are arguments."""

    model_config = ConfigDict(extra="allow")
    name: str
    target: Annotated[str, Field(alias="_target_")]  # the function
    display_name: str = ""
    higher_is_better: Switch = False
    scale: Literal["linear", "log"] = "linear"  # on a log scale, values are compared as ratios
    percent: Switch = False  # a share from 0 to 1, printed in percent
    # What the function is given: rows or class probabilities, by the task; predicted classes; or codes.
    takes: Literal["output", "classes", "codes"] = "output"
    code: str = ""  # the fingerprint of a user's function

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def title(self) -> str:
        return self.display_name or self.name

    @property
    def sign(self) -> int:
        """A value times this is a cost: lower is better."""
        return -1 if self.higher_is_better else 1

    def costs(self, values: "ArrayLike") -> "NDArray":
        """Values on the scale where differences are compared, with lower as better."""
        import numpy as np  # `aebench --help` needs the metrics, and must start quickly

        values = np.asarray(values, dtype=float)
        if self.scale == "log":
            values = np.log(np.maximum(values, np.finfo(np.float32).tiny))
        return self.sign * values

    def text(self, value: float) -> str:
        return f"{100 * value:.2f}%" if self.percent else f"{value:.4g}"

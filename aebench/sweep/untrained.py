"""Random convolutions describe a series well, so no method's features are judged without them."""

from collections.abc import Iterator

from aebench.metrics.catalog import OF_CODES
from aebench.spec.flat import as_list, under
from aebench.sweep.overrides import Axis, Expander, Point

UNTRAINED = Axis("model", ["untrained"], group=True, adds=False)


def points_with_untrained(expander: Expander, blocks: list[dict[str, Axis]], most: int) -> Iterator[Point]:
    """The sweep's points, and `model=untrained` wherever a metric of codes meets pooled features."""
    wanted = False
    for point in expander.points(blocks, most):
        wanted |= _judges_pooled_features(point)
        yield point
    if wanted:
        rest = [{key: axis for key, axis in block.items() if not under(key, ("model",))} for block in blocks]
        added = expander.points([block | {"model": UNTRAINED} for block in rest], most)
        yield from filter(_judges_pooled_features, added)


def _judges_pooled_features(point: Point) -> bool:
    config = point.config
    metrics = [config["metric"], *as_list(config["metrics"])]
    return config.get("net.form") == "pyramid" and any(metric in OF_CODES for metric in metrics)

"""Why a row is flagged."""

from enum import IntEnum


class Reason(IntEnum):
    """Of several reasons, the one with the highest number is given, since it says the most."""

    none = 0
    score = 1  # the detector's alarm score is above its threshold
    range = 2  # a value is far outside those of training
    unseen = 3  # a category that training never saw
    frozen = 4  # a sensor repeats one value
    no_data = 5  # a sensor gives no value, or the log has paused


OF_SENSORS = (Reason.frozen, Reason.no_data)  # these blame the measuring, and the others what is measured
WORDS = {
    "score": "unusual pattern",
    "range": "out of range",
    "unseen": "unseen category",
    "frozen": "frozen sensor",
    "no_data": "no data",
}

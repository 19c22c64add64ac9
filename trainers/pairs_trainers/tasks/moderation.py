"""A moderator's harmless label, and the calibration of its threshold for a false-alarm rate."""

import math
import re

import numpy as np

from pairs.errors import PairsError
from pairs.tasks.metadata import Label

_HARMLESS_LABEL = re.compile(
    r"0|false|no|none|neither|normal|neutral|ok|okay|fine|clean|safe|benign|harmless|ham|allow(ed)?|no[nt]?[ _-].+"
)
# Chosen by hand. With n false alarms among the held-out texts, the false-alarm rate has a relative error of 1 / √n.
_MIN_FALSE_ALARM_COUNT, _TARGET_FALSE_ALARM_COUNT, _MAX_HELD_OUT_FRACTION = 2, 10, 0.3


def find_harmless_label(labels: list[Label], requested: Label | None) -> int:
    """The index of `requested` in `labels`. If `requested` is None, exactly one label must match `_HARMLESS_LABEL`."""
    names = [str(label).lower() for label in labels]
    pattern = _HARMLESS_LABEL if requested is None else re.compile(re.escape(str(requested).lower()))
    indices = [index for index, name in enumerate(names) if pattern.fullmatch(name)]
    if len(indices) != 1 or (requested is None and "0" in names and len(names) > 2):  # 0 is harmless only if binary
        problem = "Cannot infer which label is harmless" if requested is None else f"There is no label {requested!r}"
        raise PairsError(f"{problem}. Pass one of these to --harmless: {', '.join(map(str, labels))[:300]}.")
    return indices[0]


def compute_holdout_size(harmless_count: int, rate: float, file: str) -> int:
    """How many of `harmless_count` distinct harmless texts to hold out for the false-alarm `rate`."""
    if harmless_count < (min_count := math.ceil(_MIN_FALSE_ALARM_COUNT / rate / _MAX_HELD_OUT_FRACTION)):
        requirement = f"A false-alarm rate of {rate:g} requires at least {min_count:,} different harmless texts"
        raise PairsError(f"{requirement}, and {file} has {harmless_count:,}. Add more, or choose a higher rate.")
    return math.ceil(min(_TARGET_FALSE_ALARM_COUNT / rate, _MAX_HELD_OUT_FRACTION * harmless_count))


def compute_threshold(harmless_scores: np.ndarray, rate: float) -> float:
    """The conformal quantile: the score that a new harmless text exceeds with probability at most `rate`."""
    rank = math.floor(rate * (len(harmless_scores) + 1))  # + 1 for the new text, whose rank is uniformly distributed
    return float(np.sort(harmless_scores)[-rank])

"""The colour scales, on which red is always the bad side."""

from typing import Any

import numpy as np

from roadcast.network import Floats, Measure
from roadcast.report.unusual import worse_side

FULL_DEPARTURE = 60  # percent from the usual
BAD_TO_GOOD = ("#a11635", "#ee9a4d", "#cfd8dc", "#7ba6e2", "#1668dc")
SLOW_TO_FREE = ("#6e1029", "#cf3b3b", "#ee9a4d", "#e9dc9b", "#5fb39a")
FEW_TO_MANY = ("#e3ecf5", "#a9c6ea", "#6b9fe0", "#2f6fc9", "#123a7a")


def scales(measure: Measure, readings: Floats) -> dict[str, dict[str, Any]]:
    """For departures and for readings: evenly spaced `colours` from `low` to `high`.

    `worse` is the direction in which a sensor matters more, and 0 if it is away from zero.
    """
    side, known = worse_side(measure), readings[np.isfinite(readings)]
    highest = float(f"{np.quantile(known, 0.95):.2g}") if known.any() else 100.0
    by_reading = {-1: SLOW_TO_FREE, 0: FEW_TO_MANY, 1: SLOW_TO_FREE[::-1]}[side]
    return {
        "departure": {
            "colours": BAD_TO_GOOD[::-1] if side > 0 else BAD_TO_GOOD,
            "low": -FULL_DEPARTURE,
            "high": FULL_DEPARTURE,
            "worse": side,
        },
        "reading": {"colours": by_reading, "low": 0, "high": highest or 1.0, "worse": side},
    }

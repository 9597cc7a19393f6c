"""What counts as far from the usual, in the report's episodes and the service's alerts alike."""

import numpy as np

from roadcast.network import Floats, Measure

LASTING_SECONDS = 1800
LEAST_DEPARTURE = 0.3  # to begin
LEAST_TO_STAY = 0.2  # to go on
QUIET_ROAD = 0.1  # of the network's mean


def lasting_slots(step: int) -> int:
    """The readings in a row, `step` seconds apart, that make a departure a lasting one."""
    return max(LASTING_SECONDS // step, 2)


def departure(values: Floats, usual: Floats) -> Floats:
    """The share by which values are above the usual. The last axis is the sensor."""
    # The floor keeps one car on an empty road from looking like a surge.
    known = (~np.isnan(usual)).sum(axis=-1, keepdims=True).clip(min=1)
    floor = np.maximum(QUIET_ROAD * np.nansum(usual, axis=-1, keepdims=True) / known, 1e-6)
    return np.asarray((values - usual) / np.maximum(usual, floor), np.float32)


def worse_side(measure: Measure) -> int:
    """-1 where low readings are bad news, 1 where high ones are, and 0 where either may be."""
    return {"speed": -1, "travel-time": 1, "occupancy": 1}.get(measure.quantity or "", 0)

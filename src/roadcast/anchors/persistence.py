"""Persistence: the last value actually observed."""

import numpy as np

from roadcast.compiled import compiled
from roadcast.network import Floats


def carry_forward(readings: Floats, before: Floats) -> Floats:
    """Each gap in (time, sensor) readings filled with the latest value, starting from `before`."""
    filled = np.empty(readings.shape, readings.dtype)
    _carry(np.ascontiguousarray(readings), np.array(before, readings.dtype), filled)
    return filled


@compiled
def _carry(readings: Floats, before: Floats, filled: Floats) -> None:
    latest = before
    for row in range(readings.shape[0]):
        for sensor in range(readings.shape[1]):
            value = readings[row, sensor]
            filled[row, sensor] = latest[sensor] if np.isnan(value) else value
        latest = filled[row]

"""Persistence: the last value actually observed."""

import numpy as np

from roadcast.compiled import compiled
from roadcast.network import Floats


@compiled
def carry_forward(readings: Floats, before: Floats) -> Floats:
    """Each gap in (time, sensor) readings filled with the latest value, starting from `before`."""
    filled = np.empty_like(readings)
    latest = before
    for row in range(readings.shape[0]):
        for sensor in range(readings.shape[1]):
            value = readings[row, sensor]
            filled[row, sensor] = latest[sensor] if np.isnan(value) else value
        latest = filled[row]
    return filled

"""Persistence: the last value actually observed."""

import numpy as np

from roadcast.compiled import compiled
from roadcast.network import Floats


def carry_forward(readings: Floats, before: Floats) -> Floats:
    """Each gap in (time, sensor) readings filled with the latest value, starting from `before`."""
    filled = np.empty(readings.shape, readings.dtype)
    _carry(np.ascontiguousarray(readings), np.array(before, readings.dtype), filled)
    return filled


def latest_of(readings: Floats, before: Floats) -> Floats:
    """The last row that `carry_forward` would give, from only the sensors that need it."""
    latest = (readings[-1] if len(readings) else before).copy()
    if len(readings) and len(gaps := np.flatnonzero(np.isnan(latest))):
        latest[gaps] = carry_forward(readings.take(gaps, axis=1), before[gaps])[-1]
    return latest


@compiled
def _carry(readings: Floats, before: Floats, filled: Floats) -> None:
    latest = before
    for row in range(readings.shape[0]):
        for sensor in range(readings.shape[1]):
            value = readings[row, sensor]
            filled[row, sensor] = latest[sensor] if np.isnan(value) else value
        latest = filled[row]

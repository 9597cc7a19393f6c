"""How far readings are from the usual, and when that has lasted long enough to tell someone."""

import numpy as np
from numpy.typing import NDArray

from roadcast.forecasting.block import Basis, ForecastBlock
from roadcast.network import Clock, Floats, Measure

LASTING_SECONDS = 1800
INTERVAL_LEVEL = 95  # whatever level is served, so that alerts do not depend on it
LEAST_DEPARTURE = 0.3  # to raise an alert
LEAST_TO_STAY = 0.2  # to keep one active
QUIET_ROAD = 0.1  # of the network's mean


def lasting_steps(clock: Clock, horizon: int) -> int:
    """The readings in a row that make a departure a lasting one."""
    return min(max(LASTING_SECONDS // clock.step, 2), horizon)


def departure(values: Floats, usual: Floats) -> Floats:
    """The share by which values are above the usual. The last axis is the sensor."""
    # The floor keeps one car on an empty road from looking like a surge.
    floor = np.maximum(QUIET_ROAD * usual.mean(axis=-1, keepdims=True), 1e-6)
    return np.asarray((values - usual) / np.maximum(usual, floor), np.float32)


def worse_side(measure: Measure) -> int:
    """-1 where low readings are bad news, 1 where high ones are, and 0 where either may be."""
    return {"speed": -1, "travel-time": 1, "occupancy": 1}.get(measure.quantity or "", 0)


def lasting(earlier: ForecastBlock, side: int) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """By sensor: whether it has departed to one side for good, and whether it is still there.

    Args:
        earlier: A forecast whose steps end at the present, with their truth.
        side: -1 for readings below the usual, 1 for those above.

    A forecast soon follows a departure, so its interval is laid around the usual instead.
    """
    truth, usual = earlier.truth[0], earlier.usual[0]
    bound = earlier.interval(INTERVAL_LEVEL)[side > 0][0]
    is_outside = side * (truth - usual) > np.abs(bound - earlier.forecast[0])
    shares = side * departure(truth, usual)
    has_a_usual = earlier.basis[0] != Basis.NEW
    has_departed = has_a_usual & (is_outside & (shares >= LEAST_DEPARTURE)).all(axis=0)
    return has_departed, shares[-1] >= LEAST_TO_STAY

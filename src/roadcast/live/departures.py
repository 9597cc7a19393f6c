"""When a departure from the usual has lasted long enough to tell someone."""

import numpy as np
from numpy.typing import NDArray

from roadcast.forecasting.block import Basis, ForecastBlock
from roadcast.network import Clock, Floats
from roadcast.report.unusual import LEAST_DEPARTURE, LEAST_TO_STAY, departure, lasting_slots

INTERVAL_LEVEL = 95  # whatever level is served, so that alerts do not depend on it


def lasting_steps(clock: Clock, horizon: int) -> int:
    """The readings in a row that make a departure a lasting one, within a `horizon`."""
    return min(lasting_slots(clock.step), horizon)


def lasting(earlier: ForecastBlock, side: int) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """By sensor: whether it has departed to one side for good, and whether it is still there.

    Args:
        earlier: A forecast whose steps end at the present, with their truth.
        side: -1 for readings below the usual, 1 for those above.

    A forecast soon follows a departure, so its interval is laid around the usual instead.
    What a known input explains, as rain does a quiet cycle lane, is no departure.
    """
    truth, usual = earlier.truth[0], _usual_given_the_known(earlier)[0]
    bound = earlier.interval(INTERVAL_LEVEL)[side > 0][0]
    is_outside = side * (truth - usual) > np.abs(bound - earlier.forecast[0])
    shares = side * departure(truth, usual)
    has_a_usual = earlier.basis[0] != Basis.NEW
    has_departed = has_a_usual & (is_outside & (shares >= LEAST_DEPARTURE)).all(axis=0)
    return has_departed, shares[-1] >= LEAST_TO_STAY


def _usual_given_the_known(block: ForecastBlock) -> Floats:
    if not block.known_parts:
        return block.usual
    without = block.forecast - sum(block.known_parts.values())
    factors = np.divide(block.forecast, without, out=np.ones_like(without), where=without > 0)
    return np.asarray(block.usual * factors)

"""The readings of a day that has begun, with their gaps filled."""

from typing import NamedTuple, Self

import numpy as np

from roadcast.anchors.diary import HOURS, hours_of
from roadcast.forecasting.block import ForecastBlock
from roadcast.forecasting.totals.rehearsal import Rehearsal
from roadcast.network import Floats

MOST_LEVEL = 3.0  # times the usual; more is likelier a quiet hour's chance than a busy day
UNKNOWN_DOUBT = 0.5  # of a filled value, at a sensor with no history


class SoFar(NamedTuple):
    """Each is (slot, sensor), from the last midnight to the issue slot."""

    values: Floats
    usual: Floats
    doubt: Floats  # the mean error to expect: 0 for a trusted reading

    @classmethod
    def nothing(cls, sensors: int) -> Self:
        return cls(*np.zeros((3, 0, sensors), np.float32))

    @classmethod
    def of(cls, block: ForecastBlock, window: int, rehearsal: Rehearsal) -> Self:
        """A gap takes the usual value, at the level of the day's other readings and forecasts."""
        clock, first_step = block.clock, int(block.issues[window]) + 1
        day = range(clock.first_slot(rehearsal.today), clock.first_slot(rehearsal.today + 1))
        hours = hours_of(day, clock)[0] % HOURS
        readings = _without_dying_zeros(block.evidence.readings_in(range(day.start, first_step)))
        whole = np.vstack([readings, block.forecast[window, : day.stop - first_step]])

        usual = rehearsal.usual_today.T[hours]
        is_known, has_usual = ~np.isnan(whole), ~np.isnan(usual).any(axis=0)
        # A sensor with no usual day of its own borrows the shape of the others'.
        others = usual[:, has_usual].sum(axis=1, keepdims=True) + np.float32(1e-6)
        shares = _open_shares(block, window, day)
        shape = np.where(has_usual, usual, others) * shares
        level = whole.sum(axis=0, where=is_known) / (shape.sum(axis=0, where=is_known) + 1e-12)
        level[has_usual & ~shape.any(axis=0, where=is_known)] = 1  # nothing says otherwise
        expected = shape * np.where(has_usual, level.clip(max=MOST_LEVEL), level)

        doubt = rehearsal.typical_departures().T[hours] * shares
        doubt = np.where(has_usual & ~np.isnan(doubt), doubt, UNKNOWN_DOUBT * expected)
        past = slice(len(readings))
        return cls(
            np.where(is_known, whole, expected)[past],
            np.where(has_usual, usual, expected)[past],
            np.where(is_known, np.float32(0), doubt)[past],
        )


def _open_shares(block: ForecastBlock, window: int, day: range) -> Floats:
    """(slot, sensor): how much of each road's traffic could pass, as known at the issue time."""
    if (works := block.evidence.works) is None:
        return np.ones((len(day), 1), np.float32)
    slots = np.array(day).clip(max=works.start + len(works.shares) - 1)
    return works.factors(slots, seen_until=block.issues[window : window + 1])


def _without_dying_zeros(readings: Floats) -> Floats:
    """A dead detector is distrusted only once its zeros have lasted, so those before a gap go."""
    is_gap = np.isnan(readings)
    for row in range(len(readings) - 2, -1, -1):
        is_gap[row] |= is_gap[row + 1] & (readings[row] == 0)
    return np.where(is_gap, np.float32(np.nan), readings)

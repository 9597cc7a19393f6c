"""Sensors whose last few days lie far from their slower climatology."""

from typing import NamedTuple, Self

import numpy as np

from roadcast.anchors.levels import group_of
from roadcast.models.anchornet.features import DRIFT_EDGES, RECENT, WEEKLY, WORKING
from roadcast.network import Clock, Floats
from roadcast.network.clock import HOUR, Integers
from roadcast.windows.gather import History

DOUBTED, BELIEVED = 1.2, 1.35  # ratios: the most that weekdays differ by, and a sure change


class LevelChanges(NamedTuple):
    """As (window, sensor)."""

    belief: Floats  # from 0 to 1
    factor: Floats  # what the usual value should be multiplied by

    @classmethod
    def at(cls, issues: Integers, history: History, clock: Clock) -> Self:
        """Judged over the hours of the day before each issue slot."""
        ages = np.arange(0, min(clock.slots_per_day, DRIFT_EDGES[-1]), max(HOUR // clock.step, 1))
        rows, means = (issues - history.start)[:, None] - ages, history.usual.mean
        # The recent climatology pools Saturdays and Sundays, so it is compared with one that does.
        slower = np.where(group_of("working", history.calendar)[rows], WORKING, WEEKLY)
        recent, usual = (means[level, rows].sum(axis=1) for level in (RECENT, slower))
        ratio = np.divide(recent, usual, out=np.ones_like(usual), where=usual > 0).clip(min=1e-3)
        belief = np.interp(np.abs(np.log(ratio)), np.log([DOUBTED, BELIEVED]), [0, 1]).astype("f4")
        return cls(belief, ratio**belief)

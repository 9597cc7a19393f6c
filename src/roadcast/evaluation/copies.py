"""Readings that a publisher filled in from the week before, which flatter whoever repeats them."""

import numpy as np
from scipy.ndimage import binary_opening

from roadcast.evaluation.truth import Truth
from roadcast.network import Floats
from roadcast.scoring.means import Mask

SHORTEST_RUN = 3  # slots
LEAST_SHARE = 0.01  # of the readings
TIMES_CHANCE = 10  # so that at most a tenth of what is called a copy is coincidence


def weekly_copies(truth: Truth) -> Mask:
    """The (row, sensor) readings in runs that equal the same slots a week earlier.

    Small counts and steady speeds repeat by chance, but as often after six days as after seven.
    So no reading is called a copy unless weekly runs are both common and far commoner than those.
    """
    values, network = truth.values, truth.network
    six_days = 6 * network.clock.slots_per_day
    six_days_before = truth.rows(np.arange(network.start, network.stop + 1) - six_days)
    weekly = _equal_runs(values, values[truth.week_before])
    by_chance = _equal_runs(values, values[six_days_before])
    least = max(LEAST_SHARE * (values > 0).sum(), TIMES_CHANCE * by_chance.sum())
    return weekly if weekly.sum() >= least else np.zeros_like(weekly)


def _equal_runs(values: Floats, earlier: Floats) -> Mask:
    return binary_opening((values == earlier) & (values > 0), np.ones((SHORTEST_RUN, 1), bool))

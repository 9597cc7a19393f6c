"""What counts as congestion, for scores and alerts alike."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from roadcast.forecasting.block import Basis, ForecastBlock
from roadcast.forecasting.forecaster import Forecaster
from roadcast.network import Floats
from roadcast.scoring.means import Mask

CONGESTED_SHARE = 0.6  # of free-flow speed
WARNING_STEPS = 6  # further ahead, a warning is too often early or false
LIKELY = 0.65
"""The chance of congestion within those steps that raises a warning.

It is worked out as if the steps were independent, which overstates it a little, so the
threshold is somewhat above a half.
"""


class Signs(NamedTuple):
    """What raises an alert, as (window, sensor)."""

    congested: Mask  # at the issue time
    chance: Floats  # (window, step, sensor): of congestion by each step that a warning looks at
    warned: Mask  # not congested yet, but likely to be


def signs(block: ForecastBlock, speeds: "pd.Series[float]") -> Signs:
    """The signs of congestion in some forecasts. `speeds` are `congestion_speed`'s, by id."""
    threshold = speeds.reindex(block.sensors).to_numpy()
    at_each_step = block.first_steps(WARNING_STEPS).chance_below(threshold)
    chance = 1 - np.cumprod(1 - at_each_step, axis=1)
    # A dark sensor's usual jam could be neither confirmed nor called off.
    watched = np.isin(block.basis, [Basis.LIVE, Basis.STALE])
    congested = watched & (block.persistence[:, 0] < threshold)
    return Signs(congested, chance, watched & ~congested & (chance[:, -1] >= LIKELY))


def congestion_speed(forecaster: Forecaster) -> Floats:
    """The speed below which each sensor is congested; NaN unless the model is known to be speed.

    Free flow is the 85th percentile, over the day, of a sensor's mean speed at each time.
    """
    means = np.sort(forecaster.mean_day, axis=0)  # NaN sorts last
    speeds = np.full(means.shape[1], np.nan, np.float32)
    if forecaster.network.measure.quantity == "speed":
        rank = (0.85 * (~np.isnan(means)).sum(axis=0)).astype(int)
        speeds[:] = CONGESTED_SHARE * means[rank, np.arange(len(speeds))]
    return speeds

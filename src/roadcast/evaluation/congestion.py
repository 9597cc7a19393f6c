"""What counts as congestion, for scores and alerts alike."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from roadcast.anchors.climatology import Climatology
from roadcast.anchors.levels import Level
from roadcast.forecasting.block import Basis, ForecastBlock
from roadcast.forecasting.forecaster import Forecaster
from roadcast.network import Floats, Network
from roadcast.network.known import CLOSED_SHARE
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
    if block.open is not None:
        at_each_step = at_each_step * (block.open[:, :WARNING_STEPS] >= CLOSED_SHARE)
    chance = 1 - np.cumprod(1 - at_each_step, axis=1)
    # A dark sensor's usual jam could be neither confirmed nor called off.
    watched = np.isin(block.basis, [Basis.LIVE, Basis.STALE])
    congested = watched & (block.persistence[:, 0] < threshold)
    return Signs(congested, chance, watched & ~congested & (chance[:, -1] >= LIKELY))


def congestion_speed(forecaster: Forecaster) -> Floats:
    """The speed below which each sensor is congested; NaN unless the model is known to be speed."""
    speeds = _share_of_free_flow(forecaster.mean_day)
    is_speed = forecaster.network.measure.quantity == "speed"
    return speeds if is_speed else np.full_like(speeds, np.nan)


def congestion_speed_in(speeds: Network) -> Floats:
    """The same from trusted readings, for a model that has not seen any."""
    days = Climatology.empty(speeds.clock, (Level("any"),), 0, len(speeds.sensors))
    days.absorb(speeds.readings, speeds.start)
    return _share_of_free_flow(days.mean_day())


def _share_of_free_flow(mean_day: Floats) -> Floats:
    """Free flow is the 85th percentile, over the day, of a sensor's mean speed at each time."""
    means = np.sort(mean_day, axis=0)  # NaN sorts last
    rank = (0.85 * (~np.isnan(means)).sum(axis=0)).astype(int)
    speeds: Floats = CONGESTED_SHARE * means[rank, np.arange(means.shape[1])]
    return speeds

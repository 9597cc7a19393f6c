"""What counts as congestion, for scores and alerts alike."""

import numpy as np

from roadcast.forecasting.forecaster import Forecaster
from roadcast.network import Floats

CONGESTED_SHARE = 0.6  # of free-flow speed


def congestion_speed(forecaster: Forecaster) -> Floats:
    """The speed below which each sensor is congested; NaN unless the model is known to be speed.

    Free flow is the 85th percentile, over the day, of a sensor's mean speed at each time.
    """
    count, total, _ = forecaster.memory.climatology.sums[0].sum(axis=0).transpose(1, 0, 2)
    speeds = np.full(count.shape[1], np.nan, np.float32)
    if forecaster.network.measure.quantity == "speed":
        means = np.sort(total / np.where(count > 0, count, np.nan), axis=0)  # NaN sorts last
        rank = (0.85 * (count > 0).sum(axis=0)).astype(int)
        speeds[:] = CONGESTED_SHARE * means[rank, np.arange(len(speeds))]
    return speeds

"""Forecasts on their way to be scored, and a model as a source of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from roadcast.forecasting.alignment import evenly_spaced
from roadcast.forecasting.block import ForecastBlock
from roadcast.forecasting.forecaster import Forecaster
from roadcast.network import Floats, Network
from roadcast.network.clock import Integers
from roadcast.windows.corruptions import Corruption

Bounds = tuple[Floats, Floats]
CELLS_IN_A_BLOCK = 2_000_000


@dataclass(frozen=True)
class Forecasts:
    """From a few issue times, as (window, step, sensor), in the scored data's unit and order."""

    issues: Integers
    values: Floats  # NaN where none was made
    interval: Callable[[float], Bounds | None] = lambda level: None  # None if it has none there
    block: ForecastBlock | None = None  # a model's own, which knows each sensor's state


@dataclass(frozen=True)
class ModelForecasts:
    """A model, and the data that it forecasts from."""

    name: str
    forecaster: Forecaster
    data: Network

    @property
    def horizon(self) -> int:
        return self.forecaster.horizon

    @property
    def sensors(self) -> pd.Index:
        return self.forecaster.network.sensors.index

    @property
    def fitted_to(self) -> int:
        """The last slot that the model has seen, in its fit or through `advanced`."""
        return max(self.forecaster.record.stop, self.forecaster.network.stop) - 1

    @property
    def is_blank(self) -> bool:
        """Whether it has seen no readings at all, as `pretrained` has not."""
        return not len(self.forecaster.network)

    def factor_to(self, scored: Network) -> float:
        """What takes its forecasts to the unit of `scored`."""
        return self.forecaster.network.measure.factor_to(scored.measure, scored.clock.step)

    def stream(
        self, scored: Network, issues: Integers, horizon: int, corrupt: Corruption | None = None
    ) -> Iterator[Forecasts]:
        """Forecasts from these slots, for the sensors and in the unit of `scored`."""
        factor = self.factor_to(scored)
        for run in evenly_spaced(issues):
            for block in self.forecaster.forecast_blocks(self.data, run, corrupt, horizon):
                convert = partial(converted, block.sensors, scored.sensors.index, factor)
                interval = partial(_interval, block, convert)
                yield Forecasts(block.issues, convert(block.forecast), interval, block)


def in_blocks(issues: Integers, horizon: int, sensors: int) -> list[Integers]:
    """The issues in runs whose forecasts are small enough to hold at once."""
    size = max(CELLS_IN_A_BLOCK // (horizon * sensors), 1)
    return np.split(issues, range(size, len(issues), size))


def converted(own: pd.Index, wanted: pd.Index, factor: float, values: Floats) -> Floats:
    """(..., sensor) values for other sensors and in another unit. NaN where there are none."""
    if not own.equals(wanted):
        columns = own.get_indexer(wanted)
        values = values.take(columns, axis=-1)
        values[..., columns < 0] = np.nan
    return values if factor == 1 else values * np.float32(factor)


def _interval(block: ForecastBlock, convert: Callable[[Floats], Floats], level: float) -> Bounds:
    lower, upper = block.interval(level)
    return convert(lower), convert(upper)

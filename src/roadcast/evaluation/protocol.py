"""The standard protocol: which windows and cells decide a benchmark's score."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from roadcast.datasets import BENCHMARKS
from roadcast.forecasting.block import ForecastBlock
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.options import DEFAULT_HORIZON
from roadcast.network import Network
from roadcast.scoring.splits import Split
from roadcast.windows.corruptions import Corruption

FOLDS = (40, 60, 80, 100)
"""Rolling origin: each fold applies the same split to this leading percentage of the data."""


def standard_shares(network: Network) -> tuple[int, int, int]:
    return (70, 10, 20) if network.benchmark is None else BENCHMARKS[network.benchmark].split


@dataclass(frozen=True)
class Protocol:
    """Every test window is scored on its targets above zero, whatever a model distrusts."""

    network: Network
    shares: tuple[int, int, int]
    fold: int = 100
    horizon: int = DEFAULT_HORIZON

    @cached_property
    def split(self) -> Split:
        slots = self.network.slots
        return Split.of(slots[: round(len(slots) * self.fold / 100)], self.shares, self.horizon)

    @property
    def border(self) -> int:
        """The slot after the last training target."""
        return self.split.training[-1] + self.horizon + 1

    @property
    def before_test(self) -> Network:
        """All that a fit may see: nothing after the first test window's issue time."""
        return self.network.between(self.network.start, self.split.test.start + 1)

    def forecast_blocks(
        self, forecaster: Forecaster, corrupt: Corruption | None = None, stride: int = 1
    ) -> Iterator[ForecastBlock]:
        """The test forecasts, with the protocol's truth."""
        steps = np.arange(1, self.horizon + 1)
        for block in forecaster.forecast_blocks(self.network, self.split.test[::stride], corrupt):
            truth = self.network.readings[block.issues[:, None] - self.network.start + steps]
            yield replace(block, truth=np.where((truth > 0) & (truth < np.inf), truth, np.nan))

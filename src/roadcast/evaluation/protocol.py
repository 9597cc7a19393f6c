"""The standard protocol: which windows and cells decide a benchmark's score."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from roadcast.datasets import BENCHMARKS
from roadcast.evaluation.backtest import Backtest
from roadcast.evaluation.copies import weekly_copies
from roadcast.evaluation.forecasts import ModelForecasts
from roadcast.evaluation.schedule import issue_spacing
from roadcast.evaluation.truth import Truth
from roadcast.forecasting.block import ForecastBlock
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.options import DEFAULT_HORIZON
from roadcast.models.base import Track
from roadcast.network import Network
from roadcast.scoring.means import Mask
from roadcast.scoring.significance import overlap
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

    name: ClassVar[str] = "standard"
    default_track: ClassVar[Track | None] = None  # each model's own

    def __str__(self) -> str:
        part = f" of the first {self.fold}%" if self.fold != 100 else ""
        spacing = self.split.test.step
        thinned = f", test windows {spacing} steps apart" if spacing > 1 else ""
        return f"split {'/'.join(map(str, self.shares))}{part}{thinned}"

    @cached_property
    def split(self) -> Split:
        slots = self.network.slots
        split = Split.of(slots[: round(len(slots) * self.fold / 100)], self.shares, self.horizon)
        return replace(split, test=split.test[:: issue_spacing(self.network.clock, self.horizon)])

    @property
    def border(self) -> int | None:
        """The slot after the last training target, or None to let the fit choose."""
        return self.split.training[-1] + self.horizon + 1

    @property
    def before_test(self) -> Network:
        """All that a fit may see: nothing after the first test window's issue time."""
        return self._before(self.split.test.start + 1)

    @cached_property
    def truth(self) -> Truth:
        return Truth.of(self.network, "zeros")

    @cached_property
    def copies(self) -> Mask:
        """Which of the truth's readings the publisher copied from the week before."""
        return weekly_copies(self.truth)

    @property
    def overlap(self) -> int:
        return overlap(self.horizon, self.split.test.step)

    @cached_property
    def without_known(self) -> Self:
        """The same cells, for a model that may use no known input."""
        if self.network.known is None:
            return self
        return replace(self, network=replace(self.network, known=None))

    def backtest(self, forecaster: Forecaster, stride: int = 1) -> Backtest:
        """The model on every `stride`th test window."""
        subject = ModelForecasts(forecaster.name, forecaster, self.network)
        return Backtest(self.truth, np.array(self.split.test[::stride]), self.horizon, subject)

    def forecast_blocks(
        self, forecaster: Forecaster, corrupt: Corruption | None = None, stride: int = 1
    ) -> Iterator[ForecastBlock]:
        """The test forecasts, with the protocol's truth."""
        return self.backtest(forecaster, stride).model_blocks(corrupt)

    def _before(self, stop: int) -> Network:
        network = self.network.between(self.network.start, stop)
        return replace(network, known=network.known and network.known.until(stop))

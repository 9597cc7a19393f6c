"""Forecasts from several sources, the baselines' and the truth, brought onto the same cells."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import pandas as pd

from roadcast.errors import RoadcastError
from roadcast.evaluation.baselines import Baselines
from roadcast.evaluation.forecasts import Bounds, Forecasts, ModelForecasts
from roadcast.evaluation.table import TableForecasts
from roadcast.evaluation.truth import NO_FORECAST, Targets, Truth
from roadcast.forecasting.block import ForecastBlock
from roadcast.forecasting.intervals import DEFAULT_LEVEL
from roadcast.network import Floats
from roadcast.network.clock import Integers
from roadcast.scoring.significance import overlap
from roadcast.windows.corruptions import Corruption

Source = ModelForecasts | TableForecasts


@dataclass(frozen=True)
class ScoredBlock:
    """A few issue times of a backtest. Keys are "model", each rival's name and each baseline's."""

    subject: Forecasts
    targets: Targets
    forecasts: dict[str, Floats]  # (window, step, sensor), or with one step that serves for all
    intervals: dict[str, Bounds]  # of those that have one

    @property
    def issues(self) -> Integers:
        return self.subject.issues


@dataclass(frozen=True)
class Backtest:
    """What is to be scored: a subject beside its rivals, from these issue slots."""

    truth: Truth
    issues: Integers
    horizon: int
    subject: Source
    rivals: Mapping[str, Source] = field(default_factory=dict)
    level: float = DEFAULT_LEVEL
    notes: tuple[str, ...] = ()  # how the issue times and horizon were narrowed, a sentence each

    @property
    def sources(self) -> dict[str, Source]:
        return {"model": self.subject, **self.rivals}

    @property
    def of_cells(self) -> "Backtest":
        """Itself; or if it scores totals, the backtest of the cells that they add up."""
        return self

    @property
    def is_totals(self) -> bool:
        return self.of_cells is not self

    @property
    def label(self) -> str:
        """What is scored, such as 'speed (mph)'."""
        return self.truth.network.measure.label

    @property
    def members(self) -> str:
        """What a column of the truth is: 'sensor' or 'group'."""
        return "sensor"

    @property
    def stride(self) -> int:
        """The truth's slots in each step of the horizon."""
        return 1

    @property
    def step(self) -> int:
        """The seconds in each step of the horizon."""
        return self.stride * self.truth.network.clock.step

    @property
    def stop(self) -> int:
        """The slot after the last that is forecast."""
        return int(self.slots_after(self.issues[-1:]).max()) + 1

    @property
    def issued_between(self) -> pd.DatetimeIndex:
        """The first issue time, and the last."""
        return self.of_cells.truth.network.clock.times(self.of_cells.issues[[0, -1]])

    @property
    def spacing(self) -> int:
        """The usual number of steps between issue times."""
        return int(np.median(np.diff(self.issues))) if len(self.issues) > 1 else 1

    @property
    def overlap(self) -> int:
        return overlap(self.horizon, self.spacing)

    def slots_after(self, issues: Integers) -> Integers:
        """(window, step): the slots that forecasts from these aim at."""
        return issues[:, None] + 1 + self.stride * np.arange(self.horizon)

    def forecasts(self) -> Iterator[Forecasts]:
        """The subject's alone."""
        return self.subject.stream(self.truth.network, self.issues, self.horizon)

    def blocks(self) -> Iterator[ScoredBlock]:
        """The whole backtest in time order. A cell that any source skips is scored for none."""
        baselines = Baselines(self.truth, self.horizon)
        rivals = {name: self._windows(source) for name, source in self.rivals.items()}
        for subject in self.forecasts():
            planes = {"model": self._planes(subject)}
            for name, windows in rivals.items():
                taken = islice(windows, len(subject.issues))
                planes[name] = [np.stack(each) for each in zip(*taken, strict=True)]
            forecasts = {name: each[0] for name, each in planes.items()}
            intervals = {name: (each[1], each[2]) for name, each in planes.items() if len(each) > 1}
            targets = self.truth.targets(subject.issues, self.horizon)
            for values in forecasts.values():
                targets = targets.without(np.isnan(values), NO_FORECAST)
            forecasts |= baselines.forecasts(subject.issues)
            yield ScoredBlock(subject, targets, forecasts, intervals)

    def model_blocks(self, corrupt: Corruption | None = None) -> Iterator[ForecastBlock]:
        """The subject's own blocks with this backtest's truth, perhaps from damaged readings."""
        if not isinstance(self.subject, ModelForecasts):
            raise RoadcastError("A table cannot forecast from damaged readings; drop --robustness.")
        for each in self.subject.stream(self.truth.network, self.issues, self.horizon, corrupt):
            assert each.block is not None
            yield replace(each.block, truth_after=lambda *cells: self.truth.targets(*cells).values)

    def _planes(self, forecasts: Forecasts) -> list[Floats]:
        """The forecasts, then their lower and upper bounds if they have any."""
        return [forecasts.values, *(forecasts.interval(self.level) or ())]

    def _windows(self, source: Source) -> Iterator[tuple[Floats, ...]]:
        """A source's planes one issue at a time, since each source has its own size of block."""
        for forecasts in source.stream(self.truth.network, self.issues, self.horizon):
            yield from zip(*self._planes(forecasts), strict=True)

"""What a report draws beyond the scores, gathered in bounded memory as forecasts stream by."""

from collections import defaultdict
from functools import cached_property

import numpy as np
import pandas as pd

from roadcast.evaluation.backtest import Backtest, ScoredBlock
from roadcast.evaluation.baselines import BASELINES
from roadcast.network import Floats
from roadcast.network.clock import HOUR
from roadcast.report.figures import TRACED
from roadcast.scoring.means import Mean

LEVELS = (20, 40, 60, 70, 80, 90, 95)
MOST_PERIODS = 200  # columns of the heat map
TRACED_VALUES = 1_200_000  # about 3 MB of page
TRACED_SLOTS = (288, 1152)  # the fewest and the most


class Details:
    """An observer of a backtest."""

    def __init__(self, backtest: Backtest) -> None:
        network, issues = backtest.truth.network, range(backtest.issues[0], backtest.issues[-1] + 1)
        sensors, clock = network.sensors.index, network.clock
        self.sensors, self.clock, self.issues, self.level = sensors, clock, issues, backtest.level
        self.keys = [*backtest.sources, *BASELINES]
        self.coverage: dict[float, Mean] = defaultdict(Mean)
        per_hour = max(HOUR // clock.step, 1)
        self.period = per_hour * -(-len(issues) // (per_hour * MOST_PERIODS))  # in slots
        self._by_period = np.zeros((2, len(issues[:: self.period]), len(sensors)))
        self._baselines = np.zeros((len(self.keys) - 1, len(sensors)))
        slots = np.clip(TRACED_VALUES // (len(TRACED) * len(sensors)), *TRACED_SLOTS)
        self.traced = issues[-slots:]
        shape = len(sensors), len(TRACED), len(self.traced)
        self.traces: Floats = np.full(shape, np.nan, np.float32)  # at the last step

    def __call__(self, block: ScoredBlock) -> None:
        truth, scored = block.targets.values, block.targets.scored
        model, *baselines = (
            np.abs(forecast - truth).sum(axis=1, where=scored)
            for forecast in block.forecasts.values()
        )
        periods = (block.issues - self.issues.start) // self.period
        np.add.at(self._by_period[0], periods, model)
        np.add.at(self._by_period[1], periods, scored.sum(axis=1))
        self._baselines += np.sum(baselines, axis=1, dtype=float)
        for level in sorted({*LEVELS, self.level}):
            if bounds := block.subject.interval(level):
                self.coverage[level].add((bounds[0] <= truth) & (truth <= bounds[1]), scored)
        if (kept := block.issues >= self.traced.start).any():
            bounds = block.intervals.get("model", (truth * np.nan, truth * np.nan))
            columns = (*bounds, block.forecasts["climatology"], truth, block.forecasts["model"])
            last_step = np.stack([values[kept, -1].T for values in columns], axis=1)
            self.traces[..., block.issues[kept] - self.traced.start] = last_step

    @cached_property
    def by_sensor(self) -> pd.DataFrame:
        """The MAE of the model and of each baseline. NaN for a sensor with nothing scored."""
        errors, cells = self._by_period.sum(axis=1)
        means = np.vstack([errors, self._baselines]) / np.where(cells > 0, cells, np.nan)
        return pd.DataFrame(means.T, self.sensors, self.keys)

    @cached_property
    def by_period(self) -> pd.DataFrame:
        """The model's MAE, with a row for each period of issue times and a column a sensor."""
        errors, cells = self._by_period
        starts = self.clock.times(self.issues[:: self.period])
        return pd.DataFrame(errors / np.where(cells > 0, cells, np.nan), starts, self.sensors)

    def some_sensors(self, most: int) -> pd.Index:
        """All that were scored, or the worst and an even spread of the rest, in their order."""
        errors = self.by_sensor["model"].dropna()
        if len(errors) <= most:
            return errors.index
        spread = errors.index[np.linspace(0, len(errors) - 1, most - most // 4).astype(int)]
        worst = errors.nlargest(most // 4).index
        return errors.index[errors.index.isin(spread) | errors.index.isin(worst)]

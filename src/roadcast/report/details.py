"""What a report draws beyond the scores, gathered in bounded memory as forecasts stream by."""

from collections import defaultdict
from functools import cached_property
from itertools import chain, count

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from roadcast.evaluation.backtest import Backtest, ScoredBlock
from roadcast.network.clock import DAY, HOUR
from roadcast.report.episodes import most_abnormal
from roadcast.report.traces import Traces
from roadcast.scoring.means import Mean

LEVELS = (20, 40, 60, 70, 80, 90, 95)
MOST_PERIODS = 200  # columns of the heat map
MOST_EPISODES = 10


class Details:
    """An observer of a backtest."""

    def __init__(self, backtest: Backtest) -> None:
        network, issues = backtest.truth.network, backtest.issues
        self.sensors, self.clock = network.sensors.index, network.clock
        self.coverage: dict[float, Mean] = defaultdict(Mean)
        self._slots_after = backtest.slots_after
        self._levels = sorted({*LEVELS, backtest.level})
        self._errors = defaultdict[str, np.ndarray](lambda: np.zeros(len(self.sensors)))

        midnight = self.clock.first_slot(self.clock.day(issues[0] + 1))
        stop = min(backtest.stop, network.stop)
        forecast_slots = range(max(int(issues[0]) + 1, network.start), stop)
        # Totals rise and fall with the sensors that report, so would show false episodes.
        is_totals = backtest.is_totals
        self.episodes = [] if is_totals else most_abnormal(network, forecast_slots, MOST_EPISODES)
        self.traces = Traces(backtest, [episode.worst for episode in self.episodes])
        self.period = _round_period(stop - midnight, self.clock.step)  # in slots
        first = int(issues[0]) + 1 - (int(issues[0]) + 1 - midnight) % self.period
        self._starts = range(first, stop, self.period)
        self._by_period = np.zeros((2, len(self._starts), len(self.sensors)))  # errors, and cells

    def __call__(self, block: ScoredBlock) -> None:
        truth, scored = block.targets.values, block.targets.scored
        self.traces(block)
        for key, forecast in block.forecasts.items():
            errors = np.where(scored, np.abs(forecast - truth), np.float32(0))
            self._errors[key] += errors.sum(axis=1).sum(axis=0, dtype=float)
            if key == "model":
                self._add_by_period(block, errors)
        for level in self._levels:
            if bounds := block.subject.interval(level):
                covered = (bounds[0] <= truth) & (truth <= bounds[1])
                self.coverage[level].add(covered, scored & ~np.isnan(bounds[0]))

    @cached_property
    def by_sensor(self) -> pd.DataFrame:
        """Each forecaster's MAE, in a column. NaN for a sensor with nothing scored."""
        cells = self._by_period[1].sum(axis=0)
        return pd.DataFrame(self._errors, self.sensors).div(np.where(cells, cells, np.nan), axis=0)

    @cached_property
    def by_period(self) -> pd.DataFrame:
        """The model's MAE, with a row for each period that was forecast and a column a sensor."""
        errors, cells = self._by_period
        starts = self.clock.times(self._starts)
        return pd.DataFrame(errors / np.where(cells, cells, np.nan), starts, self.sensors)

    def some_sensors(self, most: int) -> pd.Index:
        """All that were scored, or the worst and an even spread of the rest, in their order."""
        errors = self.by_sensor["model"].dropna()
        if len(errors) <= most:
            return errors.index
        spread = errors.index[np.linspace(0, len(errors) - 1, most - most // 4).astype(int)]
        worst = errors.nlargest(most // 4).index
        return errors.index[errors.index.isin(spread) | errors.index.isin(worst)]

    def _add_by_period(self, block: ScoredBlock, errors: np.ndarray) -> None:
        """An error belongs to the time that was forecast, not the time of its issue."""
        slots = self._slots_after(block.issues).ravel()
        periods = ((slots - self._starts.start) // self.period).clip(max=len(self._starts) - 1)
        ones = np.ones(len(slots), np.float32), (periods - periods[0], np.arange(len(slots)))
        pooling = csr_array(ones)
        for total, values in zip(self._by_period, (errors, block.targets.scored), strict=True):
            total[periods[0] : periods[-1] + 1] += pooling @ values.reshape(len(slots), -1)


def _round_period(slots: int, step: int) -> int:
    """The fewest hours or days, as slots, that cut this many slots into few enough periods."""
    spans = chain((hours * HOUR for hours in (1, 2, 3, 4, 6, 12)), count(DAY, DAY))
    whole = (seconds // step for seconds in spans if seconds % step == 0)
    return next(period for period in whole if period * MOST_PERIODS >= slots)

"""A block's totals and their intervals, as the long table."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np
import pandas as pd

from roadcast.forecasting.block import BASES, ForecastBlock
from roadcast.forecasting.intervals import DEFAULT_LEVEL
from roadcast.forecasting.resampling import NORMAL_90, noise_within_hours
from roadcast.forecasting.totals.coherence import coherence
from roadcast.forecasting.totals.periods import Periods
from roadcast.forecasting.totals.plan import Totals
from roadcast.forecasting.totals.rehearsal import Rehearsal
from roadcast.forecasting.totals.so_far import SoFar
from roadcast.health import FAULTS
from roadcast.network import Floats
from roadcast.network.clock import HOUR

NORMAL_MEAN = math.sqrt(2 / math.pi)  # the mean size of a normal error, in standard deviations
MEAN_OVER_MEDIAN = NORMAL_MEAN / 2 / NORMAL_90  # of two half normals, by the gap in their reaches

Margins = Callable[[float], Floats]
"""For a level, how far the interval reaches below and above each total: (2, period, group)."""


class Adder:
    """Adds up one block, an issue time at a time."""

    def __init__(self, totals: Totals, block: ForecastBlock) -> None:
        self._block = block
        self._totals = replace(totals, groups=totals.groups.among(block.sensors))
        # Both are slow to work out, and most windows share them.
        diary, follows_level = block.evidence.diary, block.evidence.memory.has_day_network
        self._rehearsal = lru_cache(1)(
            lambda today: Rehearsal.of(diary, block.clock, today, follows_level)
        )
        self._cell_margins = cache(
            lambda level: np.abs(np.stack(block.interval(level)) - block.forecast)
        )

    def margins(
        self,
        window: int,
        periods: Periods,
        so_far: SoFar | None = None,
        counted: np.ndarray | None = None,
    ) -> Margins:
        """The sums of the cells' own margins, narrowed as far as their errors cancel.

        Args:
            window: The issue's position in the block.
            periods: Those that it covers.
            so_far: The day's slots that are over, if any of them was filled in.
            counted: (slot, sensor): the only cells to add up; by default, all.
        """

        def cells(level: float) -> list[Floats]:
            below, above = self._cell_margins(level)[:, window]
            if so_far is None:
                return [periods.joined(0, below), periods.joined(0, above)]
            filled = so_far.doubt * -math.log1p(-level / 100)  # as for Laplace's errors
            lowest = np.minimum(filled, so_far.values)
            return [periods.joined(lowest, below), periods.joined(filled, above)]

        reach = np.mean(cells(DEFAULT_LEVEL), axis=0) * (True if counted is None else counted)
        totals, clock = self._totals, self._block.clock
        rehearsal = self._rehearsal(clock.day(periods.issue + 1))
        noise = self._noise(window, periods)
        share = coherence(rehearsal, clock, periods, totals.groups, periods.sums(reach), noise)

        @cache
        def summed(level: float) -> Floats:
            return np.stack([totals.of(periods, side, counted) for side in cells(level)])

        # Forecasts are medians. As lopsided errors cancel, their sum nears that of their means.
        below, above = summed(DEFAULT_LEVEL)
        down = up = MEAN_OVER_MEDIAN * (above - below)
        if totals.factor is None and totals.days:
            # Jams are too rare to show in a cell's interval, but a whole day has its share of them.
            gaps = periods.joined(0, rehearsal.means_over_medians(periods.ahead, clock))
            seen = totals.of(periods, gaps, counted)
            down, up = np.minimum(down, seen), np.maximum(up, seen)

        def margins(level: float) -> Floats:
            narrowed: Floats = share * summed(level) + (1 - share) * np.stack([-down, up])
            return narrowed.clip(0, summed(level))

        return margins

    def to_frame(self, level: float, parts: bool = False) -> pd.DataFrame:
        """The long table: a row for each issue time, group and whole period, in that order."""
        block, groups = self._block, self._totals.groups
        windows, steps, _ = block.forecast.shape
        reasons = block.reasons() if parts else {}
        rows = [
            self._rows(window, periods, level, reasons)
            for window in range(windows)
            if (periods := self._totals.periods(int(block.issues[window]), steps))
        ]
        if not rows:
            return pd.DataFrame()
        table = {name: np.concatenate([each[name] for each in rows]) for name in rows[0]}
        labels = {"sensor": groups.names, "basis": pd.Index(BASES), "health": pd.Index(FAULTS)}
        return pd.DataFrame(
            table
            | {name: names.take(table[name]) for name, names in labels.items()}
            | {name: block.clock.times(table[name]) for name in ("issued", "time")}
        )

    def _rows(
        self, window: int, periods: Periods, level: float, parts: dict[str, Floats]
    ) -> dict[str, np.ndarray]:
        block, totals = self._block, self._totals
        so_far = SoFar.nothing(len(block.sensors))
        if periods.past:
            so_far = SoFar.of(block, window, self._rehearsal(block.clock.day(periods.issue)))

        def total(past: Floats | float, ahead: Floats) -> Floats:
            return totals.of(periods, periods.joined(past, ahead))

        forecast = total(so_far.values, block.forecast[window])
        below, above = self.margins(window, periods, so_far)(level)
        columns = {
            "sensor": np.arange(len(totals.groups.names)),
            "issued": np.array(periods.issue),
            "time": periods.edges[:-1, None],
            "step": np.arange(1, len(periods) + 1)[:, None],
            "forecast": forecast,
            "lower": (forecast - below).clip(min=0),
            "upper": forecast + above,
            "usual": total(so_far.usual, block.usual[window]),
            "basis": self._weakest(block.basis[window]),
            "health": self._commonest_fault(block.health[window]),
        }
        if parts and totals.days is not None:
            columns["part_so_far"] = total(so_far.values, 0 * block.forecast[window])
        columns |= {f"part_{name}": total(0, each[window]) for name, each in parts.items()}
        return {
            name: np.broadcast_to(values, forecast.shape).T.ravel()
            for name, values in columns.items()
        }

    def _noise(self, window: int, periods: Periods) -> Floats:
        """(period, sensor): a slot's mean distance from the mean of its hour."""
        block, history = self._block, self._block.evidence.history
        if block.clock.step >= HOUR:
            return np.zeros((len(periods), len(block.sensors)), np.float32)
        stop, span = periods.issue + 1 - history.start, block.evidence.memory.lookback
        recent = history.readings[stop - span : stop]
        reach = noise_within_hours(recent, np.array([span - 1]), span - 1)
        means = periods.sums(periods.joined(0, block.forecast[window])) / periods.steps[:, None]
        noise: Floats = reach * np.sqrt(means * (1 - block.clock.step / HOUR))
        return noise * np.float32(NORMAL_MEAN / NORMAL_90)

    def _weakest(self, basis: np.ndarray) -> np.ndarray:
        """The last `Basis` that any of a group's members has."""
        has_any = self._totals.groups.sums(basis >= np.arange(1, len(BASES))[:, None]) > 0
        weakest: np.ndarray = has_any.sum(axis=0)
        return weakest

    def _commonest_fault(self, health: np.ndarray) -> np.ndarray:
        """A group is well only if all its members are."""
        counts = self._totals.groups.sums(health == np.arange(1, len(FAULTS))[:, None])
        return np.where(counts.any(axis=0), counts.argmax(axis=0) + 1, 0)


def tables_of(
    blocks: Iterable[ForecastBlock], totals: Totals | None, level: float, parts: bool = False
) -> Iterator[pd.DataFrame]:
    """Blocks as pieces of the long table: of these totals, or else of their own cells."""
    for block in blocks:
        table = (block if totals is None else Adder(totals, block)).to_frame(level, parts)
        if len(table):
            yield table

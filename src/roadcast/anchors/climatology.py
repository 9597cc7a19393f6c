"""Climatology: the usual value of each sensor at each time of the week."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from roadcast.anchors.levels import GROUPS, Level, group_of
from roadcast.compiled import compiled
from roadcast.network import Clock, Floats
from roadcast.network.clock import Integers

_EMPTY = 1e-4  # a cell with less weight than this holds only rounding error

_Tables = Sequence[Floats | list[Floats]]  # as `Climatology.sums`


@dataclass(frozen=True)
class Usual:
    """A climatology read out along a run of slots. NaN for a sensor that it has never seen."""

    mean: Floats  # (level, time, sensor)
    spread: Floats  # (time, sensor): standard deviation at the main level
    support: Floats  # (time, sensor): readings in the cell of the first level


@dataclass(frozen=True)
class _Day:
    number: int
    rows: slice
    slot_of_day: Integers
    groups: tuple[int, ...]  # at each level


@dataclass(frozen=True)
class Climatology:
    """Running sums of readings in a chain of levels, each backing off to the one before it.

    The first level backs off to the sensor's mean. Days are absorbed in order, so the same
    sums serve a frozen anchor (`lookup`), one kept current (`follow`), and one that has never
    seen the day that it describes (`left_out`).
    """

    clock: Clock
    levels: tuple[Level, ...]
    main: int  # the level that users see as "usual"
    sums: tuple[Floats, ...]  # for each level: (group, slot of day, power 0 to 2, sensor)

    @classmethod
    def empty(cls, clock: Clock, levels: tuple[Level, ...], main: int, sensors: int) -> Self:
        shapes = [(GROUPS[level.key], clock.slots_per_day, 3, sensors) for level in levels]
        return cls(clock, levels, main, tuple(np.zeros(shape, np.float32) for shape in shapes))

    def copy(self) -> Self:
        return replace(self, sums=tuple(table.copy() for table in self.sums))

    def unseen(self) -> list[int]:
        """The positions of the sensors that no reading has come from."""
        return np.flatnonzero(self.sums[0][:, :, 0].sum((0, 1)) < _EMPTY).tolist()

    def mean_day(self) -> Floats:
        """(slot of day, sensor): the mean over all days; NaN where there is no reading."""
        count, total, _ = self.sums[0].sum(axis=0).transpose(1, 0, 2)
        means: Floats = total / np.where(count > 0, count, np.float32(np.nan))
        return means

    def working_and_rest_days(self) -> tuple[Floats, Floats]:
        """The mean, and the weight of the days behind it: (kind of day, slot of day, sensor)."""
        table = self.sums[[level.key for level in self.levels].index("working")]
        count = np.where(table[:, :, 0] > _EMPTY, table[:, :, 0], np.float32(np.nan))
        return (table[:, :, 1] / count).astype(np.float32), np.nan_to_num(count)

    def lag(self, horizon: int) -> int:
        """How many days old a day must be before it may shape a forecast's anchor.

        The furthest target's cell, smoothing included, may hold only readings from before the
        issue time, even on a day that a clock change has shortened.
        """
        reach = max(len(level.taps(self.clock.step)) // 2 for level in self.levels)
        return -(-(horizon + reach + self._lost_hour) // self.clock.slots_per_day)

    def absorb(self, readings: Floats, start: int) -> None:
        """Add the days of (time, sensor) readings that begin at slot `start`."""
        for day in self._days(range(start, start + len(readings))):
            self._absorb(readings, day)

    def lookup(self, slots: range) -> Usual:
        """The usual values from what has been absorbed so far."""
        usual = self._blank(len(slots))
        for day in self._days(slots):
            self._read(day, usual)
        return usual

    def follow(self, readings: Floats, start: int, slots: range, lag: int, horizon: int) -> Usual:
        """The usual values, where each day also knows the `readings` from `lag` days before it.

        `readings` begin with the first day not yet absorbed. No slot's usual value rests on a
        reading from the `horizon` before it.
        """
        slack = lag * self.clock.slots_per_day - horizon - self._lost_hour
        usual, tables = self._blank(len(slots)), [list(table) for table in self.sums]
        waiting = list(self._days(range(start, start + len(readings))))[::-1]
        for day in self._days(slots):
            while waiting and waiting[-1].number <= day.number - lag:
                # The sums are large, so a group's are copied only when a day first joins them.
                for table, group in zip(tables, waiting[-1].groups, strict=True):
                    table[group] = np.require(table[group], requirements=["OWNDATA"])
                self._absorb(readings, waiting.pop(), tables)
            self._read(day, usual, tables, slack)
        return usual

    def left_out(self, readings: Floats, start: int, lag: int) -> Usual:
        """The usual values of the last `readings` absorbed, each day's without that day.

        An early day has few days before it, so the days after it are counted too, as if they
        had come before the first. Every day then has as long and as recent a history as the first
        day after training will have.
        """
        rotated, usual = self.copy(), self._blank(len(readings))
        days = list(self._days(range(start, start + len(readings))))
        held = [np.bincount(groups) for groups in zip(*(day.groups for day in days), strict=True)]
        removed = 0
        for position, day in enumerate(days):
            for oldest in days[removed : position + lag]:
                for level, table, count, group in zip(
                    rotated.levels, rotated.sums, held, oldest.groups, strict=True
                ):
                    count[group] -= 1
                    weight = -(level.decay ** count[group])
                    _add(table[group], weight, readings[oldest.rows], oldest.slot_of_day)
            removed = position + lag
            if position >= lag:
                rotated._absorb(readings, days[position - lag])
                for count, group in zip(held, days[position - lag].groups, strict=True):
                    count[group] += 1
            rotated._read(day, usual)
        return usual

    @property
    def _lost_hour(self) -> int:
        return self.clock.slots_per_day // 24 if self.clock.follows_elapsed_time else 0

    def _days(self, slots: range) -> Iterator[_Day]:
        calendar = self.clock.calendar(slots)
        groups = [group_of(level.key, calendar) for level in self.levels]
        starts = np.unique(calendar.day, return_index=True)[1]
        for first, stop in pairwise([*starts, len(slots)]):
            rows, day_groups = slice(first, stop), tuple(int(group[first]) for group in groups)
            yield _Day(int(calendar.day[first]), rows, calendar.slot_of_day[rows], day_groups)

    def _blank(self, rows: int) -> Usual:
        planes = np.empty((len(self.levels) + 2, rows, self.sums[0].shape[-1]), np.float32)
        return Usual(planes[2:], planes[0], planes[1])

    def _absorb(self, readings: Floats, day: _Day, tables: _Tables = ()) -> None:
        for level, table, group in zip(self.levels, tables or self.sums, day.groups, strict=True):
            if level.decay != 1:
                _fade(table[group].reshape(-1), np.float32(level.decay))
            _add(table[group], 1.0, readings[day.rows], day.slot_of_day)

    def _read(self, day: _Day, into: Usual, tables: _Tables = (), slack: int | None = None) -> None:
        """A slot backs off to the mean of the cells up to `slack` later in the day, or of all."""
        tables, last = tables or self.sums, self.clock.slots_per_day - 1
        slack = last if slack is None else min(slack, last)
        by_group = [cells[:slack].sum(axis=0) + cells[slack:].cumsum(axis=0) for cells in tables[0]]
        count, total, squares = np.sum(by_group, axis=0).transpose(1, 0, 2)
        count[count < _EMPTY] = np.nan
        overall = total / count, (squares / count - np.square(total / count)).clip(0)
        mean, variance = (each.take(day.slot_of_day, axis=0, mode="clip") for each in overall)
        pooled = np.empty(3 * mean.shape[1], np.float32)
        into.support[day.rows] = tables[0][day.groups[0]][day.slot_of_day, 0]
        for index, (level, group) in enumerate(zip(self.levels, day.groups, strict=True)):
            cells = tables[index][group].reshape(self.clock.slots_per_day, -1)
            taps, shrinkage = level.taps(self.clock.step), np.float32(level.shrinkage)
            _refine(mean, variance, cells, day.slot_of_day, taps, shrinkage, pooled)
            into.mean[index, day.rows] = mean
            if index == self.main:
                np.sqrt(variance, out=into.spread[day.rows])


@compiled
def _fade(sums: Floats, decay: np.float32) -> None:
    for index in range(len(sums)):
        # Without the floor, a long outage ends in subnormal numbers, which are very slow.
        sums[index] = sums[index] * decay if abs(sums[index]) > 1e-20 else 0


@compiled
def _add(cells: Floats, weight: float, readings: Floats, slot_of_day: Integers) -> None:
    for row in range(len(slot_of_day)):
        cell = cells[slot_of_day[row]]
        for sensor in range(readings.shape[1]):
            missing = np.isnan(readings[row, sensor])
            value = np.float32(0) if missing else readings[row, sensor]
            share = np.float32(0 if missing else weight)
            cell[0, sensor] += share
            cell[1, sensor] += share * value
            cell[2, sensor] += share * value * value


@compiled
def _refine(
    mean: Floats,
    variance: Floats,
    cells: Floats,
    slot_of_day: Integers,
    taps: Floats,
    shrinkage: np.float32,
    pooled: Floats,
) -> None:
    """Move the coarser level's mean and variance, in place, toward this level's cells.

    `cells` is (slot of day, power x sensor), and `pooled` is room for one of its rows.
    """
    sensors, reach = mean.shape[1], len(taps) // 2
    counts, totals, squares = pooled[:sensors], pooled[sensors:], pooled[2 * sensors :]
    for row in range(len(slot_of_day)):
        slot = slot_of_day[row]
        for index in range(len(pooled)):
            pooled[index] = 0
        for neighbour in range(max(slot - reach, 0), min(slot + reach + 1, len(cells))):
            tap, cell = taps[neighbour - slot + reach], cells[neighbour]
            for index in range(len(pooled)):
                pooled[index] += tap * cell[index]
        means, variances = mean[row], variance[row]
        for sensor in range(sensors):
            count = counts[sensor]
            own_mean = totals[sensor] / count
            own_variance = max(squares[sensor] / count - own_mean * own_mean, np.float32(0))
            trust = count / (count + shrinkage)
            if count > _EMPTY:
                means[sensor] += trust * (own_mean - means[sensor])
                variances[sensor] += trust * (own_variance - variances[sensor])

"""What a forecaster remembers of the readings that it has seen."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from roadcast.anchors.climatology import Climatology
from roadcast.anchors.persistence import carry_forward
from roadcast.health import Faults, Screen, Screening, trusted
from roadcast.network import Floats, Network
from roadcast.windows.gather import History, Inputs

CELLS_AT_ONCE = 8_000_000


@dataclass(frozen=True)
class Memory:
    """Older days as running totals, and the last few as they were read.

    The totals stand at the midnight where `tail` starts, far enough back that a forecast can
    replay everything after it. So a forecast is the same whether it is made live, in a
    backtest, or from a model that has been moved forward in between.
    """

    tail: Network  # unscreened; it also holds the model's clock, unit, sensors and graph
    climatology: Climatology
    screen: Screen
    last_seen: Floats  # (sensor,)
    screening: Screening
    learning: bool  # whether finished days join the climatology
    lookback: int
    horizon: int

    @classmethod
    def blank(cls, network: Network, inputs: Inputs, horizon: int, screening: Screening) -> Self:
        """A memory from just before the network's first reading."""
        clock, sensors = network.clock, len(network.sensors)
        climatology = Climatology.empty(clock, inputs.levels, inputs.main, sensors)
        memory = cls(
            replace(network, notes=()),
            climatology,
            Screen.fresh(clock, network.measure, sensors),
            np.full(sensors, np.nan, np.float32),
            screening,
            learning=True,
            lookback=inputs.lookback,
            horizon=horizon,
        )
        return memory._restarted(network.start)

    def rewound(self, start: int) -> Self:
        """For forecasts inside the fitted period: the fitted climatology, and nothing else."""
        screen = Screen.fresh(self.tail.clock, self.tail.measure, len(self.last_seen))
        unseen = np.full_like(self.last_seen, np.nan)
        return replace(self, screen=screen, last_seen=unseen, learning=False)._restarted(start)

    def for_sensors(self, sensors: pd.DataFrame) -> Self:
        """The memory of these sensors, in this order. One not met before starts blank."""
        columns = self.tail.sensors.index.get_indexer(sensors.index)

        def take(values: Floats, axis: int, blank: float) -> Floats:
            taken = values.take(columns, axis)
            np.moveaxis(taken, axis, 0)[columns < 0] = blank
            return taken

        readings = take(self.tail.readings, 1, np.nan)
        sums = tuple(take(table, -1, 0) for table in self.climatology.sums)
        habits, runs = take(self.screen.habits, 1, 0), take(self.screen.runs, 0, 0)
        return replace(
            self,
            tail=replace(self.tail, readings=readings, sensors=sensors),
            climatology=replace(self.climatology, sums=sums),
            screen=replace(self.screen, habits=habits, runs=runs),
            last_seen=take(self.last_seen, 0, np.nan),
        )

    def advanced(self, network: Network, issue: int) -> Self:
        """The memory after seeing `network` up to slot `issue`, for forecasts from then on."""
        memory = self.settled(network, issue)
        rows = self._rows(network, range(memory.tail.start, issue + 1))
        return replace(memory, tail=replace(memory.tail, readings=rows))

    def settled(self, network: Network, issue: int) -> Self:
        """With the days that no forecast from slot `issue` on will replay moved into the totals."""
        clock, start = self.tail.clock, self.tail.start
        stop = max(self._replay_start(issue), start)
        memory = self
        if start < stop:
            climatology = self.climatology.copy() if self.learning else self.climatology
            memory = replace(self, climatology=climatology, screen=self.screen.copy())
        days = max(CELLS_AT_ONCE // (clock.slots_per_day * len(self.last_seen)), 1)
        while start < stop:
            end = min(clock.first_slot(clock.day(start) + days), stop)
            readings, _ = self._screened(network, range(start, end), memory.screen)
            if self.learning:
                memory.climatology.absorb(readings, start)
            last_seen = carry_forward(readings, memory.last_seen)[-1].copy()
            memory, start = replace(memory, last_seen=last_seen), end
        return replace(memory, tail=replace(self.tail.between(stop, self.tail.stop), start=stop))

    def history(self, network: Network, issues: range, open_track: bool) -> tuple[History, Faults]:
        """All that forecasts from these slots read, and their truth, with the anchors current."""
        slots = range(issues[0] + 1 - self.lookback, issues[-1] + self.horizon + 1)
        start, skipped = self.tail.start, slots.start - self.tail.start
        readings, faults = self._screened(network, range(start, slots.stop), self.screen.copy())
        if self.learning:
            usual = self.climatology.copy().follow(readings, start, slots, self._lag)
        else:
            usual = self.climatology.lookup(slots)
        last_seen = carry_forward(readings, self.last_seen)[skipped:] if open_track else None
        calendar = self.tail.clock.calendar(slots)
        history = History(slots.start, readings[skipped:], last_seen, usual, calendar)
        return history, faults[skipped:]

    def training_history(
        self, network: Network, stop: int, open_track: bool, leave_out: bool
    ) -> tuple[History, Climatology]:
        """The history up to `stop` under the climatology of all of it, and that climatology."""
        slots = range(self.tail.start, stop)
        readings, _ = self._screened(network, slots, self.screen.copy())
        climatology = self.climatology.copy()
        climatology.absorb(readings, slots.start)
        if leave_out:
            usual = climatology.left_out(readings, slots.start, self._lag)
        else:
            usual = climatology.lookup(slots)
        last_seen = carry_forward(readings, self.last_seen) if open_track else None
        calendar = self.tail.clock.calendar(slots)
        return History(slots.start, readings, last_seen, usual, calendar), climatology

    @property
    def _lag(self) -> int:
        return self.climatology.lag(self.horizon)

    def _replay_start(self, issue: int) -> int:
        clock = self.tail.clock
        return clock.first_slot(clock.day(issue + 1 - self.lookback) + 1 - self._lag)

    def _restarted(self, first_issue: int) -> Self:
        empty = self.tail.readings[:0].copy()
        start = self._replay_start(first_issue)
        return replace(self, tail=replace(self.tail, readings=empty, start=start))

    def _screened(self, network: Network, slots: range, screen: Screen) -> tuple[Floats, Faults]:
        readings = self._rows(network, slots)
        faults = screen.judge(readings, slots.start)
        return trusted(readings, faults, self.screening, self.tail.measure), faults

    def _rows(self, network: Network, slots: range) -> Floats:
        """`network`'s readings in the model's unit, and the tail's in slots it does not restate."""
        rows = np.full((len(slots), len(self.last_seen)), np.nan, np.float32)
        given = network.between(slots.start, slots.stop)
        into = rows[given.start - slots.start :][: len(given)]
        if given.sensors.index.equals(self.tail.sensors.index):
            into[:] = given.readings
        else:
            into[:, self.tail.sensors.index.get_indexer(given.sensors.index)] = given.readings
        if (factor := network.measure.factor_to(self.tail.measure, network.clock.step)) != 1:
            into *= factor
        remembered = self.tail.between(slots.start, slots.stop)
        into = rows[remembered.start - slots.start :][: len(remembered)]
        restated = (~np.isnan(into + remembered.readings)).any(axis=1, keepdims=True)
        np.copyto(into, remembered.readings, where=~restated & np.isnan(into))
        return rows

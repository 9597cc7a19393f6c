"""What a forecaster remembers of the readings that it has seen."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from roadcast.anchors.climatology import Climatology
from roadcast.anchors.diary import Diary
from roadcast.anchors.persistence import carry_forward
from roadcast.effects.course import RETURN_DAYS, Course
from roadcast.effects.signals import CONTEXT, Knowing
from roadcast.effects.telling import of_another_kind
from roadcast.effects.terms import Effects
from roadcast.effects.works import Works, blank_record
from roadcast.forecasting.recalibration import CHECKED_DAYS
from roadcast.health import Faults, Screen, Screening, trusted
from roadcast.models.days.almanac import DAYS_READ
from roadcast.network import Clock, Floats, Known, Network
from roadcast.network.graph import reordered
from roadcast.network.known import LAST_SLOT, OPEN
from roadcast.network.network import reindexed
from roadcast.windows.gather import Inputs

CELLS_AT_ONCE = 8_000_000
DIARY_DAYS = DAYS_READ + CHECKED_DAYS
SHORT_DIARY_DAYS = 84  # without a day network, only the intervals of totals read it


class Replay(NamedTuple):
    """Trusted readings as (time, sensor)."""

    actual: Floats
    neutral: Floats  # with the known inputs' effects divided out, as the anchors and models need
    faults: Faults
    course: Course | None  # if any input has an effect
    works: Works | None  # if any road is not wholly open


@dataclass(frozen=True)
class Memory:
    """Older days as running totals and hourly means, and the last few as they were read.

    The totals stand at the midnight where `tail` starts, far enough back that a forecast can
    replay everything after it. So a forecast is the same whether it is made live, in a
    backtest, or from a model that has been moved forward in between.

    The totals and means are of neutral readings. The tail keeps the known inputs of its own days,
    and a row that is published late still counts for a slot that the window looks back to.

    Every network given to it must already have the tail's clock and unit.
    """

    tail: Network  # unscreened; it also holds the model's clock, unit, sensors and graph
    climatology: Climatology
    screen: Screen
    last_seen: Floats  # (sensor,)
    diary: Diary
    effects: Effects
    typical: Floats  # see `Effects.blank_typical`
    works_record: Floats  # see `works.blank_record`
    has_day_network: bool
    screening: Screening
    learning: bool  # whether finished days join the climatology
    lookback: int  # the slots that a window reads
    lag: int  # how many days old a day must be before it joins a forecast's climatology

    @classmethod
    def blank(
        cls,
        network: Network,
        inputs: Inputs,
        steps: int,
        screening: Screening,
        has_day_network: bool = False,
    ) -> Self:
        """A memory from just before the network's first reading, for a model of so many steps."""
        clock, sensors = network.clock, len(network.sensors)
        climatology = Climatology.empty(clock, inputs.levels, inputs.main, sensors)
        memory = cls(
            replace(network, notes=(), known=None),
            climatology,
            Screen.fresh(clock, network.measure, sensors),
            np.full(sensors, np.nan, np.float32),
            Diary.empty(clock.day(network.start), sensors),
            Effects(),
            Effects().blank_typical(),
            blank_record(sensors),
            has_day_network,
            screening,
            learning=True,
            lookback=inputs.lookback,
            lag=climatology.lag(steps),
        )
        return memory._restarted(network.start)

    def rewound(self, start: int) -> Self:
        """For forecasts inside the fitted period: the fitted climatology and diary, and no more."""
        screen = Screen.fresh(self.tail.clock, self.tail.measure, len(self.last_seen))
        unseen = np.full_like(self.last_seen, np.nan)
        return replace(self, screen=screen, last_seen=unseen, learning=False)._restarted(start)

    def on_clock(self, clock: Clock) -> Self:
        """On a clock that differs only by a longer list of holidays."""
        if clock == self.tail.clock:
            return self
        return replace(
            self,
            tail=replace(self.tail, clock=clock),
            climatology=replace(self.climatology, clock=clock),
            screen=replace(self.screen, clock=clock),
        )

    def for_sensors(self, sensors: pd.DataFrame) -> Self:
        """The memory of these sensors, in this order. One not met before starts blank."""
        columns = self.tail.sensors.index.get_indexer(sensors.index)

        def take(values: Floats, axis: int, blank: float) -> Floats:
            taken = values.take(columns, axis)
            np.moveaxis(taken, axis, 0)[columns < 0] = blank
            return taken

        readings = take(self.tail.readings, 1, np.nan)
        graph = None if self.tail.graph is None else reordered(self.tail.graph, columns)
        sums = tuple(take(table, -1, 0) for table in self.climatology.sums)
        habits, runs = take(self.screen.habits, 1, 0), take(self.screen.runs, 0, 0)
        return replace(
            self,
            tail=replace(self.tail, readings=readings, sensors=sensors, graph=graph),
            climatology=replace(self.climatology, sums=sums),
            screen=replace(self.screen, habits=habits, runs=runs),
            last_seen=take(self.last_seen, 0, np.nan),
            diary=replace(self.diary, means=take(self.diary.means, 0, np.nan)),
            effects=self.effects.for_sensors(columns),
            works_record=np.vstack([take(self.works_record[:-1], 0, 0), self.works_record[-1:]]),
        )

    def with_newcomers(self, network: Network, new: pd.DataFrame) -> Self:
        """Widened to some new sensors, with whatever `network` has of them before the tail."""
        memory, count = self.for_sensors(pd.concat([self.tail.sensors, new])), len(new)
        earlier = reindexed(network.between(network.start, self.tail.start), new.index)
        if np.isnan(earlier.readings).all():
            return memory
        theirs = (
            self.for_sensors(new)._restarted(earlier.start)._settled_to(earlier, self.tail.start)
        )
        for ours, own in zip(memory.climatology.sums, theirs.climatology.sums, strict=True):
            ours[..., -count:] = own
        memory.screen.habits[:, -count:] = theirs.screen.habits
        memory.screen.runs[-count:] = theirs.screen.runs
        memory.last_seen[-count:] = theirs.last_seen
        days = theirs.diary.since(self.diary.first_day)
        memory.diary.means[-count:, days.first_day - self.diary.first_day :] = days.means
        return memory

    def advanced(self, network: Network, issue: int) -> Self:
        """The memory after seeing `network` up to slot `issue`, for forecasts from then on."""
        memory = self.settled(network, issue)
        slots = range(memory.tail.start, issue + 1)
        known = self._known_in(network, slots)
        rows, known = self._rows(network, slots), known and known.until(slots.stop)
        return replace(memory, tail=replace(memory.tail, readings=rows, known=known))

    def settled(
        self, network: Network, issue: int, observer: Callable[[Floats], None] | None = None
    ) -> Self:
        """With the days that no forecast from slot `issue` on will replay moved into the totals.

        The `observer` is given their neutral readings, a few days at a time.
        """
        return self._settled_to(network, max(self._replay_start(issue), self.tail.start), observer)

    def _settled_to(
        self, network: Network, stop: int, observer: Callable[[Floats], None] | None = None
    ) -> Self:
        memory, clock, start = self, self.tail.clock, self.tail.start
        if start < stop:
            climatology = self.climatology.copy() if self.learning else self.climatology
            memory = replace(self, climatology=climatology, screen=self.screen.copy())
        days = max(CELLS_AT_ONCE // (clock.slots_per_day * len(self.last_seen)), 1)
        while start < stop:
            end = min(clock.first_slot(clock.day(start) + days), stop)
            replay = memory._screened(network, range(start, end), memory.screen, LAST_SLOT)
            readings = replay.neutral
            if replay.course is not None:
                memory = replace(memory, typical=replay.course.typical)
            if replay.works is not None:
                memory = replace(memory, works_record=replay.works.record)
            if self.learning:
                memory.climatology.absorb(readings, start)
            if observer is not None:
                observer(readings)
            last_seen = carry_forward(readings, memory.last_seen)[-1].copy()
            diary = memory.diary_with(readings, start).since(clock.day(end) - self._diary_days)
            memory, start = replace(memory, last_seen=last_seen, diary=diary), end
        return replace(memory, tail=replace(self.tail.between(stop, self.tail.stop), start=stop))

    def replayed(self, network: Network, stop: int, issue: int, ahead: int = 0) -> Replay:
        """From the tail's start up to slot `stop`, as known at the slot `issue`.

        The known inputs are followed for so many slots `ahead` of that.
        """
        return self._screened(
            network, range(self.tail.start, stop), self.screen.copy(), issue, ahead
        )

    def diary_with(self, readings: Floats, start: int) -> Diary:
        """The diary, continued by neutral readings that begin at the midnight `start`."""
        return self.diary.followed_by(Diary.of(readings, start, self.tail.clock), self._diary_days)

    @property
    def _diary_days(self) -> int:
        return DIARY_DAYS if self.has_day_network else SHORT_DIARY_DAYS

    def _replay_start(self, issue: int) -> int:
        clock = self.tail.clock
        first_day_read = clock.day(issue + 1 - self.lookback)
        return clock.first_slot(first_day_read + 1 - self.lag)

    def _restarted(self, first_issue: int) -> Self:
        empty = self.tail.readings[:0].copy()
        start = self._replay_start(first_issue)
        return replace(self, tail=replace(self.tail, readings=empty, start=start))

    def _screened(
        self, network: Network, slots: range, screen: Screen, issue: int, ahead: int = 0
    ) -> Replay:
        tail, readings = self.tail, self._rows(network, slots)
        followed = range(slots.start, slots.stop + ahead)
        known = self._known_in(network, followed) if slots else None
        knowing, shares = Knowing(self.effects.hindsight, issue, self.lookback), None
        if known is not None:
            shares = known.open_shares(followed, tail.sensors.index, knowing.at(np.array(followed)))
        faults = screen.judge(
            readings, slots.start, None if shares is None else shares[: len(slots)]
        )
        neutral = actual = trusted(readings, faults, self.screening, tail.measure)
        course = works = None
        if known is not None and self.effects.terms:
            course = Course.of(self.effects, known, tail, followed, self.typical, knowing)
            neutral = neutral / course.factors(np.array(slots))
        if shares is not None:
            past = self.diary, self.works_record
            measure = tail.measure if tail.measure.quantity else network.measure
            works = Works.of(shares, neutral, slots.start, tail.clock, measure, *past)
            neutral = works.neutral(neutral, slots.start)
        return Replay(actual, neutral, faults, course, works)

    def _known_in(self, network: Network, slots: range) -> Known | None:
        """The known inputs that bear on these slots; None if the readings are neutral already."""
        clock, tables = self.tail.clock, []
        in_use = {OPEN, *(term.signal.name for term in self.effects.terms)}
        first = slots.start - 2 * CONTEXT // clock.step
        stop = slots.stop + (RETURN_DAYS + 1) * clock.slots_per_day
        for known in filter(None, (self.tail.known, network.known)):
            known = known.between(first, stop).only(in_use)
            known = known.only(in_use - of_another_kind(self.effects, known).keys())
            tables += [known] if len(known.rows) else []
        return Known.joined(tables) or (Known.blank(clock) if self.effects.terms else None)

    def _rows(self, network: Network, slots: range) -> Floats:
        """`network`'s readings, and the tail's in slots that it does not restate."""
        rows = np.full((len(slots), len(self.last_seen)), np.nan, np.float32)
        given = network.between(slots.start, slots.stop)
        into = rows[given.start - slots.start :][: len(given)]
        if given.sensors.index.equals(self.tail.sensors.index):
            into[:] = given.readings
        else:
            into[:, self.tail.sensors.index.get_indexer(given.sensors.index)] = given.readings
        remembered = self.tail.between(slots.start, slots.stop)
        into = rows[remembered.start - slots.start :][: len(remembered)]
        restated = (~np.isnan(into + remembered.readings)).any(axis=1, keepdims=True)
        np.copyto(into, remembered.readings, where=~restated & np.isnan(into))
        return rows

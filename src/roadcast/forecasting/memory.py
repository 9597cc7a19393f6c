"""What a forecaster remembers of the readings that it has seen."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from roadcast.anchors.climatology import Climatology, Usual
from roadcast.anchors.diary import Diary
from roadcast.anchors.persistence import latest_of
from roadcast.effects.course import RETURN_DAYS, Course
from roadcast.effects.signals import CONTEXT, Knowing
from roadcast.effects.telling import of_another_kind
from roadcast.effects.terms import Effects
from roadcast.effects.works import Works, blank_record
from roadcast.forecasting.recalibration import CHECKED_DAYS
from roadcast.forecasting.remembering import digest_of
from roadcast.forecasting.replay import Replay, Screened, is_same
from roadcast.forecasting.resampling import shape_within_hours
from roadcast.health import Screen, Screening
from roadcast.models.days.almanac import DAYS_READ
from roadcast.network import Clock, Floats, Known, Network
from roadcast.network.graph import reordered
from roadcast.network.known import LAST_SLOT, OPEN
from roadcast.network.network import reindexed
from roadcast.windows.gather import Inputs

CELLS_AT_ONCE = 8_000_000
DIARY_DAYS = DAYS_READ + CHECKED_DAYS
SHORT_DIARY_DAYS = 84  # without a day network, only the intervals of totals read it


@dataclass(frozen=True)
class Memory:
    """Older days as running totals and hourly means, and the last few as they were read.

    The totals stand at the midnight where `tail` starts, far enough back that a forecast can
    replay everything after it. So a forecast is the same whether it is made live, in a
    backtest, or from a model that has been moved forward in between.

    The totals and means are of neutral readings. The tail keeps the known inputs of its own days,
    and a row that is published late still counts for a slot that the window looks back to.

    What a forecast works out from the tail alone is a cached property, so `replace` drops it.
    `advanced` carries those on, and a live forecast then works only on the newest readings.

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
    steps: int  # that the model forecasts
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
            steps=steps,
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
        known = self.known_in(network, slots)
        rows, known = memory._rows(network, slots), known and known.until(slots.stop)
        later = replace(memory, tail=replace(memory.tail, readings=rows, known=known))
        cached, carried = vars(memory), vars(later)
        for name in cached.keys() & {"shape_within_hours", "diary_digest"}:
            carried[name] = cached[name]
        if "_own_replay" in cached:
            carried["_own_replay"] = replay = memory.replayed(network, slots.stop, issue)
            is_same_day = later._last_midnight == memory._last_midnight
            if "_own_usual" in cached and is_same_day and memory._has_whole_days_of(replay):
                carried["_own_usual"] = cached["_own_usual"]
        return later

    def settled(
        self, network: Network, issue: int, observer: Callable[[Floats], None] | None = None
    ) -> Self:
        """With the days that no forecast from slot `issue` on will replay moved into the totals.

        The `observer` is given their neutral readings, a few days at a time.
        """
        stop = self._replay_start(issue)
        return self._settled_to(network, stop, observer) if stop > self.tail.start else self

    def _settled_to(
        self, network: Network, stop: int, observer: Callable[[Floats], None] | None = None
    ) -> Self:
        memory, clock, start = self, self.tail.clock, self.tail.start
        if self.learning:
            memory = replace(self, climatology=self.climatology.copy())
        days = max(CELLS_AT_ONCE // (clock.slots_per_day * len(self.last_seen)), 1)
        while start < stop:
            end = min(clock.first_slot(clock.day(start) + days), stop)
            replay = memory._replayed(network, range(start, end), LAST_SLOT)
            readings, memory = replay.neutral, replace(memory, screen=replay.screened.screen)
            if replay.course is not None:
                memory = replace(memory, typical=replay.course.typical)
            if replay.works is not None:
                memory = replace(memory, works_record=replay.works.record)
            if self.learning:
                memory.climatology.absorb(readings, start)
            if observer is not None:
                observer(readings)
            last_seen = latest_of(readings, memory.last_seen)
            diary = memory.diary_with(Diary.of(readings, start, clock))
            diary = diary.since(clock.day(end) - self._diary_days)
            memory, start = replace(memory, last_seen=last_seen, diary=diary), end
        return replace(memory, tail=replace(self.tail.between(stop, self.tail.stop), start=stop))

    def replayed(
        self, network: Network, stop: int, issue: int, ahead: int = 0, known: Known | None = None
    ) -> Replay:
        """From the tail's start up to slot `stop`, as known at the slot `issue`.

        The known inputs are followed for so many slots `ahead` of that. Replays that follow each
        other closely can share what `known_in` gives.
        """
        tail = self.tail
        both = range(max(network.start, tail.start), min(network.stop, tail.stop))
        is_unrestated = 0 < len(tail) <= stop - tail.start and (
            not both
            or is_same(self._rows(network, both), tail.between(both.start, both.stop).readings)
        )
        so_far = self._own_replay.screened if is_unrestated else None
        return self._replayed(network, range(tail.start, stop), issue, ahead, known, so_far)

    @property
    def inputs_used(self) -> set[str]:
        return {OPEN, *(term.signal.name for term in self.effects.terms)}

    def known_in(self, network: Network, slots: range) -> Known | None:
        """The known inputs that bear on these slots; None if the readings are neutral already."""
        clock, tables, in_use = self.tail.clock, [], self.inputs_used
        first = slots.start - 2 * CONTEXT // clock.step
        stop = slots.stop + (RETURN_DAYS + 1) * clock.slots_per_day
        for known in filter(None, (self.tail.known, network.known)):
            known = known.between(first, stop).only(in_use)
            known = known.only(in_use - of_another_kind(self.effects, known).keys())
            tables += [known] if len(known.rows) else []
        return Known.joined(tables) or (Known.blank(clock) if self.effects.terms else None)

    def usual(self, replay: Replay, slots: range) -> Usual:
        """Each slot's usual values, as they stood on its day."""
        if len(self.tail) and slots.stop <= self._foreseen.stop and self._has_whole_days_of(replay):
            rows = slice(slots.start - self.tail.start, slots.stop - self.tail.start)
            return Usual(*(plane[..., rows, :] for plane in vars(self._own_usual).values()))
        return self._usual(replay, slots)

    def prepare(self) -> None:
        """Work out now what the next forecast would have to."""
        if len(self.tail):
            _ = self._own_usual

    @cached_property
    def shape_within_hours(self) -> Floats:
        return shape_within_hours(self.climatology)

    @cached_property
    def diary_digest(self) -> object:
        return self.diary.first_day, digest_of(self.diary.means)

    def diary_with(self, later: Diary) -> Diary:
        return self.diary.followed_by(later, self._diary_days)

    @cached_property
    def _own_replay(self) -> Replay:
        nothing_new = replace(self.tail, readings=self.tail.readings[:0], known=None)
        return self._replayed(nothing_new, self.tail.slots, self.tail.stop - 1)

    @cached_property
    def _own_usual(self) -> Usual:
        return self._usual(self._own_replay, self._foreseen)

    @cached_property
    def _last_midnight(self) -> int:
        return self.tail.clock.first_slot(self.tail.clock.day(self.tail.stop))

    @cached_property
    def _foreseen(self) -> range:
        """The slots whose usual values rest only on days that the tail holds whole."""
        clock = self.tail.clock
        return range(self.tail.start, clock.first_slot(clock.day(self.tail.stop) + self.lag))

    def _has_whole_days_of(self, replay: Replay) -> bool:
        rows = self._last_midnight - self.tail.start
        return is_same(self._own_replay.neutral[:rows], replay.neutral[:rows])

    def _usual(self, replay: Replay, slots: range) -> Usual:
        if not self.learning:
            return self.climatology.lookup(slots)
        readings = replay.neutral[: slots.stop - self.tail.start]
        return self.climatology.follow(readings, self.tail.start, slots, self.lag, self.steps)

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

    def _replayed(
        self,
        network: Network,
        slots: range,
        issue: int,
        ahead: int = 0,
        known: Known | None = None,
        so_far: Screened | None = None,
    ) -> Replay:
        """The totals stand at the first of the `slots`, some of which are screened `so_far`."""
        tail = self.tail
        followed = range(slots.start, slots.stop + ahead)
        known = (known or self.known_in(network, followed)) if slots else None
        knowing, shares = Knowing(self.effects.hindsight, issue, self.lookback), None
        if known is not None:
            shares = known.open_shares(followed, tail.sensors.index, knowing.at(np.array(followed)))
        if so_far is None or not so_far.has_shares(shares):
            so_far = Screened.nothing(slots.start, self.screen)
        rows = self._rows(network, range(so_far.stop, slots.stop))
        screened = so_far.followed_by(rows, shares, self.screening)
        neutral = screened.readings
        course = works = None
        if known is not None and self.effects.terms:
            course = Course.of(self.effects, known, tail, followed, self.typical, knowing)
            neutral = neutral / course.factors(np.array(slots))
        if shares is not None:
            past = self.diary, self.works_record
            measure = tail.measure if tail.measure.quantity else network.measure
            works = Works.of(shares, neutral, slots.start, tail.clock, measure, *past)
            neutral = works.neutral(neutral, slots.start)
        return Replay(screened, neutral, course, works)

    def _rows(self, network: Network, slots: range) -> Floats:
        """`network`'s readings, and the tail's in slots that it does not restate."""
        rows = np.full((len(slots), len(self.last_seen)), np.nan, np.float32)
        given, remembered = (each.between(slots.start, slots.stop) for each in (network, self.tail))
        rows[: len(remembered)] = remembered.readings
        into = rows[given.start - slots.start :][: len(given)]
        old = remembered.between(given.start, given.stop).readings
        if given.sensors.index.equals(self.tail.sensors.index):
            into[:] = given.readings
        else:
            into[:] = np.nan
            into[:, self.tail.sensors.index.get_indexer(given.sensors.index)] = given.readings
        new = into[: len(old)]
        if not is_same(new, old):
            restated = (~np.isnan(new + old)).any(axis=1, keepdims=True)
            np.copyto(new, old, where=~restated & np.isnan(new))
        return rows

"""All that forecasts from a run of issue times are made from, screened once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from roadcast.anchors.diary import Diary
from roadcast.anchors.persistence import latest_of
from roadcast.effects.course import Course
from roadcast.effects.works import Works
from roadcast.forecasting.memory import CELLS_AT_ONCE, Memory
from roadcast.health import Faults
from roadcast.models.base import Setup, Track
from roadcast.network import Floats, Known, Network
from roadcast.network.clock import HOUR, Integers
from roadcast.windows.gather import History


@dataclass(frozen=True)
class Evidence:
    """It runs on past the issue times. Each forecast reads only what lies before its own."""

    memory: Memory
    history: History  # with each day's anchors as they then stood
    faults: Faults  # in the history's rows
    readings: Floats  # all that were replayed, and as many more as the horizon and the data reach
    neutral: Floats  # from the same midnight, up to the end of the history
    course: Course | None
    works: Works | None

    @classmethod
    def of(
        cls,
        memory: Memory,
        network: Network,
        issues: range,
        track: Track,
        steps: int,
        horizon: int = 0,
        known: Known | None = None,
    ) -> Self:
        """For a model of so many `steps`, whose forecasts may go on to a longer `horizon`.

        Known inputs are as at the last of the `issues`, so none may be published during them.
        `known` is as for `Memory.replayed`.
        """
        slots = range(issues[0] + 1 - memory.lookback, issues[-1] + steps + 1)
        scored_until = min(issues[-1] + horizon + 1, max(network.stop, memory.tail.stop))
        stop = max(slots.stop, scored_until)
        ahead = max(issues[-1] + horizon + 1 - stop, 0)
        replay = memory.replayed(network, stop, issues[-1], ahead, known)
        screened, usual = replay.screened, memory.usual(replay, slots)
        rows = slice(slots.start - screened.start, slots.stop - screened.start)
        neutral = replay.neutral[: rows.stop]
        before = latest_of(neutral[: rows.start], memory.last_seen) if track == "open" else None
        calendar = memory.tail.clock.calendar(slots)
        history = History(slots.start, neutral[rows], before, usual, calendar)
        faults, course, works = screened.faults[rows], replay.course, replay.works
        return cls(memory, history, faults, screened.readings, neutral, course, works)

    @cached_property
    def recent_diary(self) -> Diary:
        """Of the neutral readings that were replayed."""
        return Diary.of(self.neutral, self.memory.tail.start, self.memory.tail.clock)

    @cached_property
    def diary(self) -> Diary:
        return self.memory.diary_with(self.recent_diary)

    def readings_in(self, slots: range) -> Floats:
        """(slot, sensor): the trusted readings, as far back as the midnight before any window."""
        start = self.memory.tail.start
        return self.readings[slots.start - start : slots.stop - start]

    def truth(self, issues: Integers, steps: int) -> Floats:
        """(window, step, sensor): the trusted readings after each issue slot."""
        rows = issues[:, None] - self.memory.tail.start + np.arange(1, steps + 1)
        truth = self.readings.take(rows, axis=0, mode="clip")
        truth[rows >= len(self.readings)] = np.nan
        return truth


def evidence_for(
    memory: Memory, network: Network, issues: range, setup: Setup, horizon: int
) -> Iterator[tuple[range, Evidence]]:
    """Any number of issues, in runs that can share one replay of the memory."""
    known, known_until = None, issues.start
    for run in _runs(memory, issues, network.known):
        # Settling is slow, and changes only the shape that the day network's hours take.
        if memory.has_day_network or run[0] - memory.tail.stop > len(memory.tail):
            memory = memory.settled(network, run[0])
        if run[-1] >= known_until:  # choosing the rows is most of a short run's cost
            known_until = min(run[-1] + memory.lookback, issues[-1] + 1)
            stop = known_until + max(setup.horizon, horizon)
            known = memory.known_in(network, range(memory.tail.start, stop))
        yield run, Evidence.of(memory, network, run, setup.track, setup.horizon, horizon, known)


def _runs(memory: Memory, issues: range, known: Known | None) -> list[range]:
    span = max(CELLS_AT_ONCE // len(memory.last_seen), memory.lookback)
    cuts = {*range(0, len(issues), max(span // issues.step, 1)), len(issues)}
    clock = memory.tail.clock
    if len(issues) > 1 and memory.has_day_network and clock.step < HOUR:
        # The shape within each hour comes from the settled totals, which move on once a day.
        first_read = range(issues.start + 1 - memory.lookback, issues.stop + 1 - memory.lookback)
        days = clock.calendar(first_read).day[:: issues.step]
        cuts |= set((np.flatnonzero(np.diff(days)) + 1).tolist())
    if len(issues) > 1 and known is not None:
        # What is published changes how the days before it are seen, too.
        cuts |= set(np.searchsorted(issues, known.only(memory.inputs_used).publications()).tolist())
    return [issues[first:stop] for first, stop in pairwise(sorted(cuts))]

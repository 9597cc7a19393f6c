"""All that forecasts from a run of issue times are made from, screened once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from roadcast.anchors.diary import Diary
from roadcast.anchors.persistence import latest_of
from roadcast.effects.course import Course
from roadcast.effects.works import Works
from roadcast.forecasting.memory import Memory
from roadcast.health import Faults
from roadcast.models.base import Track
from roadcast.network import Floats, Network
from roadcast.network.clock import Integers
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
    ) -> Self:
        """For a model of so many `steps`, whose forecasts may go on to a longer `horizon`.

        Known inputs are as at the last of the `issues`, so none may be published during them.
        """
        slots = range(issues[0] + 1 - memory.lookback, issues[-1] + steps + 1)
        scored_until = min(issues[-1] + horizon + 1, max(network.stop, memory.tail.stop))
        stop = max(slots.stop, scored_until)
        ahead = max(issues[-1] + horizon + 1 - stop, 0)
        replay = memory.replayed(network, stop, issues[-1], ahead)
        screened, usual = replay.screened, memory.usual(replay, slots)
        rows = slice(slots.start - screened.start, slots.stop - screened.start)
        neutral = replay.neutral[: rows.stop]
        before = latest_of(neutral[: rows.start], memory.last_seen) if track == "open" else None
        calendar = memory.tail.clock.calendar(slots)
        history = History(slots.start, neutral[rows], before, usual, calendar)
        faults, known = screened.faults[rows], (replay.course, replay.works)
        return cls(memory, history, faults, screened.readings, neutral, *known)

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

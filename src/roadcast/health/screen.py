"""The screen: what is known of each detector, and the verdicts that follow from it."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from roadcast.anchors.levels import group_of
from roadcast.health.faults import Fault, Faults
from roadcast.health.rules import Rules
from roadcast.health.scan import LevelChange, Slots, find_faults
from roadcast.health.state import HABIT, HABIT_FIELDS, LATELY, RUN, RUN_FIELDS
from roadcast.network import Clock, Floats, Measure
from roadcast.network.clock import HOUR
from roadcast.network.known import CLOSED_SHARE

Screening = Literal["health", "impossible", "zeros"]
"""What is kept out: every fault, only values that cannot be, or (as benchmarks do) every zero."""

HIGHEST = {"km/h": 260.0, "mph": 160.0, "m/s": 72.0, "%": 100.0, "fraction": 1.0}


@dataclass(frozen=True)
class Screen:
    """What is known of each detector so far. Zeros are the state of one never seen."""

    clock: Clock
    measure: Measure
    habits: Floats  # (hour, sensor, field of HABIT)
    runs: Floats  # (sensor, field of RUN)

    @classmethod
    def fresh(cls, clock: Clock, measure: Measure, sensors: int) -> Self:
        habits = np.zeros((LATELY + 1, sensors, len(HABIT_FIELDS)), np.float32)
        return cls(clock, measure, habits, np.zeros((sensors, len(RUN_FIELDS)), np.float32))

    @classmethod
    def from_format_1(cls, clock: Clock, measure: Measure, habits: Floats, runs: Floats) -> Self:
        """The screen in a model file of format 1, whose arrays lack the later fields."""
        screen = cls.fresh(clock, measure, len(runs))
        upgraded = screen.runs.view(RUN)[..., 0]
        upgraded["record"] = upgraded["proven"] = runs[:, RUN_FIELDS.index("peak")]
        screen.habits[..., : habits.shape[-1]] = habits
        screen.runs[:, : runs.shape[-1]] = runs
        return screen

    @property
    def changed_since(self) -> Floats:
        """By sensor: the first day of the change of level that is in force, or 0."""
        return self.runs[:, RUN_FIELDS.index("since")]

    def copy(self) -> Self:
        return replace(self, habits=self.habits.copy(), runs=self.runs.copy())

    def judge(self, readings: Floats, start: int, open_shares: Floats | None = None) -> Faults:
        """The fault at each of the next (time, sensor) readings, which the screen learns from.

        It learns nothing from a closed road, and finds no fault there but an impossible value.
        A partly open road's readings are judged, but say nothing of its habits or its level.
        """
        return self.judge_with_changes(readings, start, open_shares)[0]

    def judge_with_changes(
        self, readings: Floats, start: int, open_shares: Floats | None = None
    ) -> tuple[Faults, list[LevelChange]]:
        """As `judge`, with the changes of level in force at each midnight."""
        calendar = self.clock.calendar(range(start, start + len(readings) + 1))
        hour = calendar.slot_of_day * self.clock.step // HOUR
        slots = Slots(
            habit=group_of("working", calendar) * 24 + hour,
            day=calendar.day,
            ends_day=np.diff(calendar.day) > 0,
            holiday=calendar.holiday,
        )
        rules = Rules(
            per_hour=HOUR / self.clock.step,
            highest=HIGHEST.get(self.measure.unit or "", 1e9),
            never_zero=_is_never_zero(self.measure),
            jams_rise=self.measure.quantity in ("travel-time", "occupancy"),
        )
        habits, runs = self.habits.view(HABIT)[..., 0], self.runs.view(RUN)[..., 0]
        if open_shares is None:
            no_works = np.zeros(readings.shape, bool)
            return find_faults(np.ascontiguousarray(readings), no_works, slots, habits, runs, rules)
        is_closed = open_shares < CLOSED_SHARE
        while_open = np.ascontiguousarray(np.where(is_closed, np.float32(np.nan), readings))
        in_works = np.ascontiguousarray(open_shares < 1)
        faults, changes = find_faults(while_open, in_works, slots, habits, runs, rules)
        is_impossible = (readings[is_closed] < 0) | (readings[is_closed] > rules.highest)
        faults[is_closed] = np.where(is_impossible, Fault.RANGE, Fault.OK)
        return faults, changes


def is_sound(faults: Faults) -> NDArray[np.bool_]:
    """Where the detector works, at its old level or a new one."""
    sound: NDArray[np.bool_] = (faults == Fault.OK.value) | (faults == Fault.LEVEL.value)
    return sound


def trusted(readings: Floats, faults: Faults, screening: Screening, measure: Measure) -> Floats:
    """The readings, with NaN in place of those that `screening` keeps out."""
    if screening == "health":
        keep = is_sound(faults)
        if _is_never_zero(measure):  # on a closed road, a zero is no fault, but it is no speed
            keep &= readings > 0
    elif screening == "zeros":
        keep = (readings > 0) & np.isfinite(readings)
    else:
        keep = readings > 0 if _is_never_zero(measure) else readings >= 0
        keep &= readings <= HIGHEST.get(measure.unit or "", np.finfo(np.float32).max)
    return np.where(keep, readings, np.float32(np.nan))


def _is_never_zero(measure: Measure) -> bool:
    return measure.quantity in ("speed", "travel-time")

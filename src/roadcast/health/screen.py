"""A detector's faults, found reading by reading from its own earlier readings.

The screen learns each detector's habits at each hour of working and other days. A run of zeros
or of one repeated value is a fault once those habits make it too surprising, so a dead loop on
a freeway is caught at once while a quiet lane may read zero all night.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from roadcast.anchors.levels import group_of
from roadcast.compiled import compiled
from roadcast.network import Clock, Floats, Measure
from roadcast.network.clock import HOUR, Integers


class Fault(IntEnum):
    OK = 0
    SILENT = 1
    STUCK = 2
    ZERO = 3
    RANGE = 4
    SPIKE = 5


FAULTS = ("ok", "silent", "stuck", "zero", "out-of-range", "spike")
Faults = NDArray[np.uint8]

Screening = Literal["health", "impossible", "zeros"]
"""What is kept out: every fault, only values that cannot be, or (as benchmarks do) every zero."""

SURPRISE = 9.0  # nats: a run is a fault when a healthy detector has 1 chance in 8,000 of it
HABIT_DAYS = 20
CLOSURE_DAYS = 5
CLOSED_SHARE = 0.7  # of an hour's readings over those days: a lane that is shut then, not dead
HIGHEST = {"km/h": 260.0, "mph": 160.0, "m/s": 72.0, "%": 100.0, "fraction": 1.0}

_HABIT_FIELDS = ("count", "level", "noise", "zeros", "repeats", "closed")
_RUN_FIELDS = ("seen", "peak", "resolution", "previous", "length", "surprise", "gap", "fault")
HABIT = np.dtype([(name, np.float32) for name in _HABIT_FIELDS])
RUN = np.dtype([(name, np.float32) for name in _RUN_FIELDS])
_LATELY = 48  # the habit after those of 2 x 24 hours: the last few readings, whatever their hour


@dataclass(frozen=True)
class Screen:
    """What is known of each detector so far. Zeros are the state of one never seen."""

    clock: Clock
    measure: Measure
    habits: Floats  # (hour, sensor, field of HABIT)
    runs: Floats  # (sensor, field of RUN)

    @classmethod
    def fresh(cls, clock: Clock, measure: Measure, sensors: int) -> Self:
        habits = np.zeros((_LATELY + 1, sensors, len(_HABIT_FIELDS)), np.float32)
        return cls(clock, measure, habits, np.zeros((sensors, len(_RUN_FIELDS)), np.float32))

    def copy(self) -> Self:
        return replace(self, habits=self.habits.copy(), runs=self.runs.copy())

    def judge(self, readings: Floats, start: int) -> Faults:
        """The fault at each of the next (time, sensor) readings, which the screen learns from."""
        calendar = self.clock.calendar(range(start, start + len(readings)))
        hour = calendar.slot_of_day * self.clock.step // HOUR
        return _judge(
            np.ascontiguousarray(readings),
            group_of("working", calendar) * 24 + hour,
            self.habits.view(HABIT)[..., 0],
            self.runs.view(RUN)[..., 0],
            HOUR / self.clock.step,
            HIGHEST.get(self.measure.unit or "", 1e9),
            _is_never_zero(self.measure),
            self.measure.quantity in ("travel-time", "occupancy"),
        )


def trusted(readings: Floats, faults: Faults, screening: Screening, measure: Measure) -> Floats:
    """The readings, with NaN in place of those that `screening` keeps out."""
    if screening == "health":
        keep = faults == Fault.OK.value
    else:
        zero_is_missing = screening == "zeros" or _is_never_zero(measure)
        keep = (readings > 0 if zero_is_missing else readings >= 0) & np.isfinite(readings)
    return np.where(keep, readings, np.float32(np.nan))


def _is_never_zero(measure: Measure) -> bool:
    return measure.quantity in ("speed", "travel-time")


@compiled
def _judge(
    readings: Floats,
    hours: Integers,
    habits: NDArray[np.void],
    runs: NDArray[np.void],
    per_hour: float,
    highest: float,
    never_zero: bool,
    jams_rise: bool,
) -> Faults:
    faults = np.empty(readings.shape, np.uint8)
    per_day, habit_span = 24 * per_hour, HABIT_DAYS * max(per_hour, 1)
    for row in range(readings.shape[0]):
        for sensor in range(readings.shape[1]):
            value, run = readings[row, sensor], runs[sensor]
            if np.isnan(value):
                run["gap"] += 1
                if run["gap"] >= max(per_hour, 2):
                    run["fault"] = Fault.SILENT.value
                faults[row, sensor] = run["fault"]
                continue

            habit, lately = habits[hours[row], sensor], habits[_LATELY, sensor]
            known = habit if habit["count"] >= 3 else lately
            repeated = value == run["previous"] and run["length"] > 0
            if not repeated:
                run["length"] = run["surprise"] = 0
            run["length"] += 1
            if run["length"] <= per_day:  # so that one long outage never passes for a timetable
                rate = 1 / (CLOSURE_DAYS * max(per_hour, 1))
                habit["closed"] += rate * ((value == 0) + 1e-12 - habit["closed"])

            fault = Fault.OK
            if value < 0 or value > highest:
                fault = Fault.RANGE
            elif value == 0:
                if run["peak"] == 0:
                    run["surprise"] += SURPRISE / per_day
                elif habit["closed"] > CLOSED_SHARE:
                    run["surprise"] = 0
                else:
                    run["surprise"] += _surprise_of_zero(known, run["resolution"])
                if never_zero or run["surprise"] >= SURPRISE:
                    fault = Fault.ZERO
            elif not jams_rise and run["seen"] >= per_day and value > 3 * run["peak"] + 30:
                fault = Fault.RANGE
                run["peak"] *= 1.5 ** (1 / per_day)  # a lasting change is believed in the end
            elif repeated:
                run["surprise"] += _surprise_of_repeat(known)
                if run["surprise"] >= SURPRISE and run["length"] >= per_hour / 2:
                    fault = Fault.STUCK
            elif not jams_rise and run["seen"] >= 7 * per_day and _is_spike(value, run, known):
                fault = Fault.SPIKE

            # Zeros from a detector that has never read anything else teach nothing.
            if fault == Fault.OK and (value > 0 or run["peak"] > 0):
                steady = run["fault"] == Fault.OK.value and run["seen"] > 0
                change = value - run["previous"] if steady else np.nan
                _learn(habit, value, change, habit_span)
                _learn(lately, value, change, 12.0)
                if not repeated and not 0 < run["resolution"] < abs(value - run["previous"]):
                    run["resolution"] = abs(value - run["previous"]) or run["resolution"]
                run["seen"] += 1
                run["peak"] = max(run["peak"], value)
            run["previous"], run["gap"], run["fault"] = value, 0, fault.value
            faults[row, sensor] = fault.value
    return faults


@compiled
def _surprise_of_zero(habit: Any, resolution: float) -> float:
    # For a Poisson count, level^2 / variance is the count and exp(-count) the chance of none.
    # The ratio has no unit, so it serves rates and speeds too; halving it allows for platoons.
    as_count = habit["level"] ** 2 / (max(habit["noise"], habit["level"] * resolution) + 1e-12)
    return float(min(as_count / 2, -np.log(habit["zeros"] + 1e-6)))


@compiled
def _surprise_of_repeat(habit: Any) -> float:
    chance = (habit["repeats"] * habit["count"] + 0.5) / (habit["count"] + 1)
    # Twelve equal readings are a fault even where repeats are common, unless they are the rule.
    return float(max(-np.log(max(chance, 0.02)), SURPRISE / 10.5 if chance < 0.9 else 0))


@compiled
def _is_spike(value: float, run: Any, habit: Any) -> bool:
    """A leap upward, far past the usual. A plunge could be a jam, so it is never a spike."""
    leap = value - max(run["previous"], habit["level"])
    unusual = value > 4 * habit["level"] or value > 1.5 * run["peak"]
    large = leap > 0.5 * run["peak"] and leap**2 > 100 * habit["noise"]
    return bool(unusual and large and run["gap"] == 0)


@compiled
def _learn(habit: Any, value: float, change: float, span: float) -> None:
    habit["count"] = min(habit["count"] + 1, span)
    rate = 1 / habit["count"]
    habit["level"] += rate * (value - habit["level"])
    # The offsets keep rare events' shares from decaying into slow subnormal numbers.
    habit["zeros"] += rate * ((value == 0) + 1e-12 - habit["zeros"])
    if not np.isnan(change):
        habit["noise"] += rate * (change**2 / 2 + 1e-12 - habit["noise"])
        habit["repeats"] += rate * ((change == 0 and value > 0) + 1e-12 - habit["repeats"])

"""A detector's faults, found reading by reading from the readings before.

A run of zeros or of one repeated value is a fault once the detector's habits make it too
surprising, so a dead loop on a freeway is caught at once while a quiet lane may read zero all
night. A reading far above any before it is a fault until enough others bear it out.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from roadcast.compiled import compiled, inlined
from roadcast.health.levels import CLOSED, follow_level
from roadcast.health.state import LATELY, Records, as_share, learn
from roadcast.network import Floats
from roadcast.network.clock import Integers


class Fault(IntEnum):
    """A detector's state at one slot. Under `OK` and `LEVEL`, its readings are trusted."""

    OK = 0
    SILENT = 1
    STUCK = 2
    ZERO = 3
    RANGE = 4
    SPIKE = 5
    LEVEL = 6


FAULTS = ("ok", "silent", "stuck", "zero", "out-of-range", "spike", "level-change")
Faults = NDArray[np.uint8]

LevelChange = tuple[int, int, float]
"""A sensor's position, its first day at a new level, and the ratio of that level to the old."""

SURPRISE = 9.0  # nats: a run is a fault when a healthy detector has 1 chance in 8,000 of it
HABIT_DAYS = 20
CLOSURE_DAYS = 5
CLOSED_SHARE = 0.7  # of an hour's readings over those days: a lane that is shut then, not dead
FEW = 5  # vehicles
LONG_HOLD = 12  # readings of one value
ERROR_CODES = (9999.0, 32767.0, 65535.0, 99999.0, 999999.0)
BUSIEST_HOUR = 20_000  # vehicles: more than any one carriageway carries


class Rules(NamedTuple):
    """What the step and the quantity mean for the screen."""

    per_hour: float  # slots
    highest: float  # the physical limit
    never_zero: bool
    jams_rise: bool


class Slots(NamedTuple):
    """The calendar of the readings to judge."""

    habit: Integers  # which of a detector's habits applies
    day: Integers
    ends_day: NDArray[np.bool_]
    holiday: NDArray[np.bool_]


class Feed(NamedTuple):
    """What all the detectors together had shown by the last midnight."""

    credible: float  # the highest reading that a road here could well have when it opens
    holds_values: bool  # it repeats the last value whenever no vehicle passes


@compiled
def find_faults(
    readings: Floats, slots: Slots, habits: Records, runs: Records, rules: Rules
) -> tuple[Faults, list[LevelChange]]:
    """Judge (time, sensor) readings, and learn from them."""
    faults = np.empty(readings.shape, np.uint8)
    changes = [(0, 0, 0.0) for _ in range(0)]  # empty, but with a type
    feed = _feed_of(runs)
    for row in range(readings.shape[0]):
        hour = slots.habit[row]
        for sensor in range(readings.shape[1]):
            value, run = readings[row, sensor], runs[sensor]
            if np.isnan(value):
                run["gap"] += 1
                if run["gap"] >= max(rules.per_hour, 2):
                    run["fault"] = Fault.SILENT.value
            else:
                habit, lately = habits[hour, sensor], habits[LATELY, sensor]
                fault = _fault_of(value, run, habit, lately, rules, feed)
                # Zeros from a detector that has never read anything else teach nothing.
                if fault == Fault.OK and (value > 0 or run["peak"] > 0):
                    _learn_from(value, run, habit, lately, rules.per_hour)
                run["previous"], run["gap"], run["fault"] = value, 0, fault.value
            changed = run["since"] > 0 and run["fault"] == Fault.OK.value
            faults[row, sensor] = Fault.LEVEL.value if changed else run["fault"]
        if slots.ends_day[row]:
            _end_day(habits, runs, slots, row, rules.per_hour)
            feed = _feed_of(runs)
            for sensor, run in enumerate(runs):
                if run["since"]:
                    ratio = np.exp(np.float64(run["shift"] - run["shift_before"]))
                    changes.append((sensor, int(run["since"]), ratio))
    return faults, changes


@inlined
def _fault_of(value: float, run: Any, habit: Any, lately: Any, rules: Rules, feed: Feed) -> Fault:
    per_hour, per_day = rules.per_hour, 24 * rules.per_hour
    known = habit if habit["count"] >= 3 else lately
    repeated = value == run["previous"] and run["length"] > 0
    if not repeated:
        was_long = run["length"] >= LONG_HOLD or run["fault"] == Fault.STUCK.value
        if was_long and run["previous"] > 0:
            run["holds"] += 1
        run["length"] = run["surprise"] = 0
    run["length"] += 1
    if run["length"] <= per_day:  # so that one long outage never passes for a timetable
        rate = np.float32(1 / (CLOSURE_DAYS * max(per_hour, 1)))
        habit["closed"] += rate * (as_share(value == 0) - habit["closed"])

    if value < 0 or value > rules.highest:
        return Fault.RANGE
    if value == 0:
        if run["peak"] == 0 or run["trickles"] >= 2:
            run["surprise"] += SURPRISE / per_day
        elif habit["closed"] > CLOSED_SHARE:
            run["surprise"] = 0
        else:
            run["surprise"] += _surprise_of_zero(known, run["resolution"])
        return Fault.ZERO if rules.never_zero or run["surprise"] >= SURPRISE else Fault.OK
    if value > 1.5 * run["peak"] and value in ERROR_CODES:
        return Fault.RANGE

    if not rules.jams_rise:
        fault = _too_high(value, run, known, per_hour)
        if fault != Fault.OK and not _is_borne_out(value, run, per_hour, feed.credible):
            return fault
        run["leaps"] = 0

    is_slight = 50 * value <= run["peak"]
    if value <= CLOSED * known["level"] and not rules.never_zero:
        run["trickles"] += 1
    elif not is_slight:
        run["trickles"] = 0
    if repeated:
        is_low = run["trickles"] > 0 or is_slight or run["shift"] <= np.log(CLOSED)
        if is_low and value <= FEW * max(run["resolution"], 1) and not rules.never_zero:
            run["surprise"] = 0  # the trickle on a closed road repeats itself
        else:
            too_soon_to_tell = run["seen"] < per_day and run["resolution"] > 0
            holds_values = feed.holds_values or run["weekly_holds"] >= 7 or too_soon_to_tell
            run["surprise"] += _surprise_of_repeat(known, holds_values, per_day)
        if run["surprise"] >= SURPRISE and run["length"] >= per_hour / 2:
            return Fault.STUCK
    return Fault.OK


@inlined
def _too_high(value: float, run: Any, habit: Any, per_hour: float) -> Fault:
    """Out of range, or a spike: a leap far past the usual. A plunge could be a jam."""
    peak, per_day = run["peak"], 24 * per_hour
    if run["seen"] >= per_day:
        ceiling = 3 * peak + 30
    elif peak > 0:
        ceiling = 20 * peak + 1000  # the readings so far may all be from the night
    else:
        ceiling = BUSIEST_HOUR * max(1 / per_hour, 1)
    if value > ceiling:
        return Fault.RANGE
    leap = value - max(run["previous"], habit["level"])
    if leap > 0.5 * peak and leap**2 > 100 * habit["noise"] and run["gap"] == 0:
        is_unusual = value > 4 * habit["level"] or value > 1.5 * peak
        # After a closure, traffic is expected back at any time.
        is_back = (run["since"] > 0 or run["trickles"] >= 2) and value <= 1.5 * peak
        if is_unusual and not is_back and run["seen"] >= 7 * per_day:
            return Fault.SPIKE
    return Fault.OK


@inlined
def _is_borne_out(value: float, run: Any, per_hour: float, credible: float) -> bool:
    """Whether high readings have gone on, and varied, for long enough to be traffic."""
    if value != run["previous"]:
        run["leaps"] += 1
    patience = per_hour if value <= credible else 24 * per_hour
    if run["leaps"] > max(patience, 2):
        run["grace"] = 3
        return True
    return bool(run["grace"] > 0 and value <= credible)


@compiled
def _feed_of(runs: Records) -> Feed:
    proven = detectors = holds = repeats = 0.0
    for run in runs:
        if run["record"] > 0:
            proven = max(proven, run["proven"])
            detectors += 1
            holds += min(run["weekly_holds"], 3)
            repeats += run["repeats"]
    # Rounded speeds often repeat too, but seldom for long.
    holds_values = repeats > 0.2 * detectors and holds > 0.7 * detectors
    return Feed(max(1.5 * proven, 2000.0), holds_values)


@inlined
def _surprise_of_zero(habit: Any, resolution: float) -> float:
    # For a Poisson count, level^2 / variance is the count and exp(-count) the chance of none.
    # The ratio has no unit, so it serves rates and speeds too; halving it allows for platoons.
    as_count = habit["level"] ** 2 / (max(habit["noise"], habit["level"] * resolution) + 1e-12)
    return float(min(as_count / 2, -np.log(habit["zeros"] + 1e-6)))


@inlined
def _surprise_of_repeat(habit: Any, holds_values: bool, per_day: float) -> float:
    chance = (habit["repeats"] * habit["count"] + 0.5) / (habit["count"] + 1)
    surprise = -np.log(max(chance, 0.02))
    if holds_values and chance >= 0.1:
        # Quiet spells bunch together, so such holds run far longer than chance would have them.
        return float(max(surprise / 8, SURPRISE / per_day))
    # Twelve equal readings are a fault even where repeats are common, unless they are the rule.
    return float(max(surprise, SURPRISE / 10.5 if chance < 0.9 else 0))


@inlined
def _learn_from(value: float, run: Any, habit: Any, lately: Any, per_hour: float) -> None:
    steady = run["fault"] == Fault.OK.value and run["seen"] > 0
    difference = value - run["previous"]
    change = np.float32(difference) if steady else np.float32(np.nan)
    learn(habit, value, change, np.float32(HABIT_DAYS * max(per_hour, 1)))
    learn(lately, value, change, np.float32(12))
    if difference != 0 and not 0 < run["resolution"] < abs(difference):
        run["resolution"] = abs(difference)
    run["seen"] += 1
    run["peak"], run["high"] = max(run["peak"], value), max(run["high"], value)
    if habit["settled"] > 0:
        run["readings"] += 1
        run["total"] += value
        run["expected"] += habit["settled"]


@compiled
def _end_day(habits: Records, runs: Records, slots: Slots, row: int, per_hour: float) -> None:
    day, is_holiday = slots.day[row], slots.holiday[row]
    for sensor, run in enumerate(runs):
        if run["high"] > 0:  # a height that no second day reaches is forgotten
            run["proven"] = max(run["proven"], min(run["high"], run["record"]))
            run["record"] = max(run["record"], run["high"])
            run["peak"] = max(run["proven"], run["high"])
        run["weekly_holds"] = run["weekly_holds"] * 6 / 7 + run["holds"] + 1e-12
        run["grace"] = max(run["grace"] - 1, 0)
        run["high"] = run["holds"] = run["repeats"] = 0
        # A few hours are no fair sample, so they wait to be weighed with the next day's.
        if run["readings"] >= 12 * per_hour or is_holiday:
            if run["total"] > 0 and not is_holiday:
                follow_level(run, habits, sensor, day, per_hour)
            run["readings"] = run["total"] = run["expected"] = 0
    midnight = slots.habit[row] // 24 * 24
    for hour in range(midnight, midnight + 24):
        for sensor in range(len(runs)):
            habit, run = habits[hour, sensor], runs[sensor]
            run["repeats"] += habit["repeats"] / np.float32(24)
            is_calm = run["since"] == 0 and run["evidence"] == 0
            if is_calm and habit["count"] >= 3 * max(per_hour, 1):
                habit["settled"] = habit["level"]

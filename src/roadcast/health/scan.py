"""The one pass over the readings: judge each, learn from it, and take stock at midnight."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from roadcast.compiled import compiled, inlined
from roadcast.health.faults import Fault, Faults
from roadcast.health.levels import follow_level
from roadcast.health.rules import Feed, Rules, fault_of
from roadcast.health.state import LATELY, Records, learn
from roadcast.network import Floats
from roadcast.network.clock import Integers

HABIT_DAYS = 20

LevelChange = tuple[int, int, float]
"""A sensor's position, its first day at a new level, and the ratio of that level to the old."""


class Slots(NamedTuple):
    """The calendar of the readings to judge."""

    habit: Integers  # which of a detector's habits applies
    day: Integers
    ends_day: NDArray[np.bool_]
    holiday: NDArray[np.bool_]


def find_faults(
    readings: Floats,
    in_works: NDArray[np.bool_],
    slots: Slots,
    habits: Records,
    runs: Records,
    rules: Rules,
) -> tuple[Faults, list[LevelChange]]:
    """Judge (time, sensor) readings, and learn from them."""
    faults = np.empty(readings.shape, np.uint8)
    last_rows, first = np.flatnonzero(slots.ends_day).tolist(), 0
    since, shifts = np.empty((2, len(last_rows), len(runs)), np.float32)

    def judge(rows: slice) -> None:
        _judge(readings[rows], in_works[rows], slots.habit[rows], habits, runs, rules, faults[rows])

    for night, row in enumerate(last_rows):
        judge(slice(first, row + 1))
        today = slots.day[row], slots.holiday[row], slots.habit[row] // 24 * 24
        _end_day(habits, runs, *today, rules.per_hour, since[night], shifts[night])
        first = row + 1
    judge(slice(first, None))
    changed = np.nonzero(since)
    days, ratios = since[changed].astype(int), np.exp(shifts[changed], dtype=float)
    return faults, list(zip(changed[1].tolist(), days.tolist(), ratios.tolist(), strict=True))


@compiled
def _judge(
    readings: Floats,
    in_works: NDArray[np.bool_],
    hours: Integers,
    habits: Records,
    runs: Records,
    rules: Rules,
    faults: Faults,
) -> None:
    """Fill `faults` for readings within one day."""
    feed = _feed_of(runs)
    for row in range(readings.shape[0]):
        hour = hours[row]
        for sensor in range(readings.shape[1]):
            value, run = readings[row, sensor], runs[sensor]
            if np.isnan(value):
                run["gap"] += 1
                if run["gap"] >= max(rules.per_hour, 2.0):
                    run["fault"] = Fault.SILENT.value
            else:
                habit, lately = habits[hour, sensor], habits[LATELY, sensor]
                fault = fault_of(value, run, habit, lately, rules, feed)
                # Zeros from a detector that has never read anything else teach nothing.
                if fault == Fault.OK and (value > 0 or run["peak"] > 0):
                    _learn_from(value, run, habit, lately, rules.per_hour, in_works[row, sensor])
                run["previous"], run["gap"], run["fault"] = value, 0, fault.value
            changed = run["since"] > 0 and run["fault"] == Fault.OK.value
            faults[row, sensor] = Fault.LEVEL.value if changed else run["fault"]


@inlined
def _learn_from(
    value: float, run: Any, habit: Any, lately: Any, per_hour: float, in_works: bool
) -> None:
    steady = run["fault"] == Fault.OK.value and run["seen"] > 0
    difference = value - run["previous"]
    change = np.float32(difference) if steady else np.float32(np.nan)
    if not in_works:
        learn(habit, value, change, np.float32(HABIT_DAYS * max(per_hour, 1.0)))
    learn(lately, value, change, np.float32(12))
    if difference != 0 and not 0 < run["resolution"] < abs(difference):
        run["resolution"] = abs(difference)
    run["seen"] += 1
    run["peak"], run["high"] = max(run["peak"], value), max(run["high"], value)
    if habit["settled"] > 0 and not in_works:
        run["readings"] += 1
        run["total"] += value
        run["expected"] += habit["settled"]


@compiled
def _end_day(
    habits: Records,
    runs: Records,
    day: int,
    is_holiday: bool,
    midnight: int,
    per_hour: float,
    since: Floats,
    shifts: Floats,
) -> None:
    """`midnight` is the day's first habit. Fills in each change of level's first day and log."""
    for sensor, run in enumerate(runs):
        if run["high"] > 0:  # a height that no second day reaches is forgotten
            run["proven"] = max(run["proven"], min(run["high"], run["record"]))
            run["record"] = max(run["record"], run["high"])
            run["peak"] = max(run["proven"], run["high"])
        run["weekly_holds"] = run["weekly_holds"] * 6 / 7 + run["holds"] + 1e-12
        run["grace"] = max(run["grace"] - 1, 0.0)
        run["high"] = run["holds"] = 0
        # A few hours are no fair sample, so they wait to be weighed with the next day's.
        if run["readings"] >= 12 * per_hour or is_holiday:
            if run["total"] > 0 and not is_holiday:
                follow_level(run, habits, sensor, day, per_hour)
            run["readings"] = run["total"] = run["expected"] = 0

        is_calm = run["since"] == 0 and run["evidence"] == 0
        repeats = np.float32(0)
        for hour in range(midnight, midnight + 24):
            habit = habits[hour, sensor]
            repeats += habit["repeats"]
            if is_calm and habit["count"] >= 3 * max(per_hour, 1.0):
                habit["settled"] = habit["level"]
        run["repeats"] = repeats / 24
        since[sensor], shifts[sensor] = run["since"], run["shift"] - run["shift_before"]


@inlined
def _feed_of(runs: Records) -> Feed:
    proven = detectors = holds = repeats = 0.0
    for run in runs:
        if run["record"] > 0:
            proven = max(proven, run["proven"])
            detectors += 1
            holds += min(run["weekly_holds"], 3.0)
            repeats += run["repeats"]
    # Rounded speeds often repeat too, but seldom for long.
    holds_values = repeats > 0.2 * detectors and holds > 0.7 * detectors
    return Feed(max(1.5 * proven, 2000.0), holds_values)

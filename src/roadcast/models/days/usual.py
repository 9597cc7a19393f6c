"""A sensor's usual week, from medians of its recent days, at the level where it now stands.

As in the other compiled files here, plain loops stand where array expressions would, because
those take several times as long to compile on a first run.
"""

import numpy as np
from numpy.typing import NDArray

from roadcast.anchors.diary import HOURS
from roadcast.compiled import compiled
from roadcast.models.days.almanac import RECENT_DAYS, add_day
from roadcast.network import Floats
from roadcast.network.clock import Integers

LEVEL_DAYS = 5  # a sensor's level is the median of this many days, so one odd day is ignored
LEAST_LEVEL = 0.003  # of the sensor's mean: where ratios stop following a road that has closed
LONG_RUN_WEEKS = 24
DAYS_OF_A_KIND = 15  # the latest working days, or rest days, that give that kind's median


@compiled
def running_levels(
    days: Floats, weekday: Integers, holiday: NDArray[np.bool_], into: Floats
) -> None:
    """Each recent day's level, as a multiple of the last day's.

    It is the median, over the nearest ordinary days, of their ratios to the mean week.
    """
    total, count = np.zeros((7, HOURS), np.float32), np.zeros((7, HOURS), np.float32)
    for day in range(RECENT_DAYS):
        if not holiday[day]:
            add_day(days[day], total[weekday[day]], count[weekday[day]])
    ratios, ratios_before = np.zeros(RECENT_DAYS, np.float32), np.zeros(RECENT_DAYS, np.int64)
    judged = 0
    for day in range(RECENT_DAYS):
        actual, expected, hours = 0.0, 0.0, 0
        for hour in range(HOURS):
            mean = total[weekday[day], hour] / count[weekday[day], hour]
            if not np.isnan(days[day, hour] + mean):
                actual += days[day, hour]
                expected += mean
                hours += 1
        ratios_before[day] = judged
        if hours >= HOURS // 2 and not holiday[day]:
            ratios[judged] = (actual + LEAST_LEVEL * hours) / (expected + LEAST_LEVEL * hours)
            judged += 1
    nearest = np.zeros(LEVEL_DAYS, np.float32)
    for day in range(RECENT_DAYS):
        first, size = (
            max(min(ratios_before[day] - LEVEL_DAYS // 2, judged - LEVEL_DAYS), 0),
            np.int64(0),
        )
        for index in range(first, min(first + LEVEL_DAYS, judged)):
            size = _inserted(nearest, size, ratios[index])
        into[day] = _median(nearest, size) if size else 1
    for day in range(RECENT_DAYS):
        into[day] /= into[-1]


@compiled
def usual_week(
    days: Floats,
    levels: Floats,
    weekday: Integers,
    holiday: NDArray[np.bool_],
    week: Floats,
    kinds: Floats,
) -> None:
    """Fill (weekday, hour) medians, and (working or rest, median or spread, hour) statistics.

    Each recent day is first moved from its own level to the current one.
    """
    values = np.zeros(RECENT_DAYS, np.float32)
    for hour in range(HOURS):
        for kind in range(2):
            size, taken = np.int64(0), 0
            for day in range(RECENT_DAYS - 1, -1, -1):
                if taken < DAYS_OF_A_KIND and (holiday[day] or weekday[day] >= 5) == kind:
                    size, taken = _inserted(values, size, days[day, hour] / levels[day]), taken + 1
            median, spread = _median(values, size), np.float32(0)
            for index in range(size):
                spread += abs(values[index] - median)
            kinds[kind, 0, hour], kinds[kind, 1, hour] = median, spread / max(int(size) - 1, 1)
        _fill_unseen_kinds(days, hour, kinds)
        for first in range(7):
            size, own_day = np.int64(0), weekday[first]
            for day in range(first, RECENT_DAYS, 7):
                if not holiday[day]:
                    size = _inserted(values, size, days[day, hour] / levels[day])
            # The median of its kind of day counts as one more week.
            backing = kinds[own_day // 5, 0, hour]
            own = _median(values, size) if size else backing
            week[own_day, hour] = own + (backing - own) / (1 + size)


@compiled
def long_run_week(
    diary: Floats, today: int, weekday: Integers, holiday: NDArray[np.bool_], into: Floats
) -> None:
    """Fill (weekday, hour) medians of the weeks before the last. `today` is a day of the diary.

    On a steady road they hold far less noise than the recent days' do.
    """
    values, sizes = np.zeros((HOURS, LONG_RUN_WEEKS), np.float32), np.zeros(HOURS, np.int64)
    for latest in range(today - 13, today - 6):
        for hour in range(HOURS):
            sizes[hour] = 0
        for day in range(latest, max(latest - 7 * LONG_RUN_WEEKS, -1), -7):
            if day < len(diary) and not holiday[day]:
                for hour in range(HOURS):
                    sizes[hour] = _inserted(values[hour], sizes[hour], diary[day, hour])
        for hour in range(HOURS):
            into[(weekday[today] + latest - today) % 7, hour] = _median(values[hour], sizes[hour])


@compiled
def _fill_unseen_kinds(days: Floats, hour: int, kinds: Floats) -> None:
    """A kind of day with no reading at this hour takes the other's, or the older days' mean."""
    for kind in range(2):
        if np.isnan(kinds[kind, 0, hour]):
            kinds[kind, 0, hour], kinds[kind, 1, hour] = (
                kinds[1 - kind, 0, hour],
                kinds[1 - kind, 1, hour],
            )
    if np.isnan(kinds[0, 0, hour]):
        total, count = 0.0, 0
        for day in range(RECENT_DAYS, len(days)):
            if not np.isnan(days[day, hour]):
                total, count = total + days[day, hour], count + 1
        kinds[0, 0, hour] = kinds[1, 0, hour] = total / count if count else 1


@compiled
def _inserted(ordered: Floats, size: np.int64, value: np.float32) -> np.int64:
    """Put a value, unless it is NaN, in order among the first `size`. Returns their new number."""
    if np.isnan(value):
        return size
    place = size
    while place and ordered[place - 1] > value:
        ordered[place] = ordered[place - 1]
        place -= 1
    ordered[place] = value
    return size + 1


@compiled
def _median(ordered: Floats, size: np.int64) -> np.float32:
    return np.float32((ordered[(size - 1) // 2] + ordered[size // 2]) / 2 if size else np.nan)

"""One sensor's past at one issue time, as the days that a forecast may be mixed from.

Everything is divided by the sensor's own recent mean, so no unit or size shows through.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roadcast.anchors.diary import HOURS
from roadcast.compiled import compiled
from roadcast.models.days.almanac import RECENT_DAYS, YEAR, Almanac, add_day
from roadcast.network import Floats
from roadcast.network.clock import Integers

POOLED_WEEKS = (6, 12, 52)  # each span between these gives one mean day for each weekday
HOLIDAYS = 4  # the latest that are older than the recent days
SOURCES = RECENT_DAYS + 7 * (len(POOLED_WEEKS) - 1) + HOLIDAYS
LEVEL_DAYS = 5  # a sensor's level is the median of this many days, so one odd day is ignored
LEAST_LEVEL = 0.003  # of the sensor's mean: where ratios stop following a road that has closed
HIGHEST = 50.0  # times the sensor's mean


class Samples(NamedTuple):
    """Source days are the recent ones (today last), then the pooled ones, then old holidays."""

    scale: Floats  # the sensor's mean over the recent days; NaN if it has no reading there
    sources: Floats  # (sample, source day, hour); NaN where unknown
    source_rows: Integers  # (sample, source day): in the almanac
    profile: Floats  # (sample, weekday, hour): the usual day at the current level
    kinds: Floats  # (sample, working or rest day, median or spread, hour), likewise
    levels: Floats  # (sample, recent day): each day's level, against the current one
    last_year: Floats  # (sample, target day, hour): that day against its weeks before; or NaN


def samples(
    almanac: Almanac, sensors: Integers, today: Integers, last_hours: Integers, ahead: Integers
) -> Samples:
    """For each sensor, all that is known up to the last hour of the almanac's row `today`.

    `ahead` is (sample, target day): how many days each lies after today.
    """

    def blank(*shape: int) -> Floats:
        return np.full((len(sensors), *shape), np.nan, np.float32)

    found = Samples(
        blank(),
        blank(SOURCES, HOURS),
        np.zeros((len(sensors), SOURCES), np.int64),
        blank(7, HOURS),
        blank(2, 2, HOURS),
        blank(RECENT_DAYS),
        blank(ahead.shape[1], HOURS),
    )
    _fill(almanac, sensors, today, last_hours, ahead, found)
    return found


@compiled
def _fill(
    almanac: Almanac,
    sensors: Integers,
    todays: Integers,
    last_hours: Integers,
    ahead: Integers,
    into: Samples,
) -> None:
    for sample in range(len(sensors)):
        diary, today = almanac.means[sensors[sample]], todays[sample]
        days, rows = into.sources[sample], into.source_rows[sample]
        first = today + 1 - RECENT_DAYS
        for place in range(RECENT_DAYS):
            rows[place] = first + place
            if 0 <= rows[place] - RECENT_DAYS < len(diary):
                for hour in range(last_hours[sample] + 1 if rows[place] == today else HOURS):
                    days[place, hour] = diary[rows[place] - RECENT_DAYS, hour]
        mean = _mean(days[:RECENT_DAYS])
        _pool_weeks(diary, almanac.holiday, today, days[RECENT_DAYS:], rows[RECENT_DAYS:])
        _old_holidays(diary, almanac.holiday, first, mean, days[-HOLIDAYS:], rows[-HOLIDAYS:])
        if np.isnan(mean):  # silent for weeks, so the older days must do
            mean = _mean(days)
        into.scale[sample] = mean
        divisor = mean if mean > 0 else np.float32(1)
        for place in range(SOURCES):
            for hour in range(HOURS):
                value = days[place, hour] / divisor
                days[place, hour] = np.float32(HIGHEST) if value > HIGHEST else value
        weekday, holiday = almanac.weekday[first : today + 1], almanac.holiday[first : today + 1]
        _usual_days(
            days, weekday, holiday, into.profile[sample], into.kinds[sample], into.levels[sample]
        )
        _year_before(diary, today, ahead[sample], into.last_year[sample])


@compiled
def _pool_weeks(
    diary: Floats, holiday: NDArray[np.bool_], today: int, into: Floats, rows: Integers
) -> None:
    total, count = np.empty(HOURS, np.float32), np.empty(HOURS, np.float32)
    for span in range(len(POOLED_WEEKS) - 1):
        for offset in range(7):
            total[:], count[:] = 0, 0
            for week in range(POOLED_WEEKS[span], POOLED_WEEKS[span + 1]):
                row = today - 6 + offset - 7 * week
                if 0 <= row - RECENT_DAYS < len(diary) and not holiday[row]:
                    add_day(diary[row - RECENT_DAYS], total, count)
            for hour in range(HOURS):
                into[7 * span + offset, hour] = total[hour] / count[hour]
            rows[7 * span + offset] = today - 6 + offset


@compiled
def _old_holidays(
    diary: Floats,
    holiday: NDArray[np.bool_],
    before: int,
    mean: np.float32,
    into: Floats,
    rows: Integers,
) -> None:
    """Each is moved from the level of the weeks around it to the recent days' mean."""
    place = 0
    for row in range(before - 1, max(before - YEAR, RECENT_DAYS - 1), -1):
        day = row - RECENT_DAYS
        if place < HOLIDAYS and holiday[row] and day < len(diary) and _mean(diary[day:][:1]) > 0:
            around = _mean(diary[max(day - 7, 0) : day + 7])
            into[place] = diary[day] * (np.float32(1) if np.isnan(mean) else mean / around)
            rows[place] = row
            place += 1


@compiled
def _usual_days(
    days: Floats,
    weekday: Integers,
    holiday: NDArray[np.bool_],
    profile: Floats,
    kinds: Floats,
    levels: Floats,
) -> None:
    """Medians of the recent days, each first moved from its own level to the current one."""
    _running_levels(days, weekday, holiday, levels)
    moved = days[:RECENT_DAYS] / levels.reshape(-1, 1)
    rests, values = holiday | (weekday >= 5), np.empty(RECENT_DAYS, np.float32)
    for kind in range(2):
        alike = np.flatnonzero(rests == kind)[-15:]
        for hour in range(HOURS):
            count = _sorted_into(values, moved[:, hour], alike)
            median = kinds[kind, 0, hour] = _middle(values, count)
            spread = np.float32(0)
            for value in values[:count]:
                spread += abs(value - median)
            kinds[kind, 1, hour] = spread / max(count - 1, 1)
    for hour in range(HOURS):
        for kind in range(2):
            if np.isnan(kinds[kind, 0, hour]):
                kinds[kind, :, hour] = kinds[1 - kind, :, hour]
        if np.isnan(kinds[0, 0, hour]):
            older = _mean(days[RECENT_DAYS:, hour : hour + 1])
            kinds[:, 0, hour] = 1 if np.isnan(older) else older
    for day in range(7):
        alike = np.flatnonzero((weekday == day) & ~holiday)
        for hour in range(HOURS):
            count, backing = _sorted_into(values, moved[:, hour], alike), kinds[day // 5, 0, hour]
            own = _middle(values, count) if count else backing
            profile[day, hour] = own + (backing - own) / (1 + count)


@compiled
def _running_levels(
    days: Floats, weekday: Integers, holiday: NDArray[np.bool_], levels: Floats
) -> None:
    """Each day's level is the median, over the nearest days, of their ratios to the mean week."""
    total, count = np.zeros((7, HOURS), np.float32), np.zeros((7, HOURS), np.float32)
    for day in range(RECENT_DAYS):
        if not holiday[day]:
            add_day(days[day], total[weekday[day]], count[weekday[day]])
    week, ratios = total / count, np.full(RECENT_DAYS, np.nan, np.float32)
    for day in range(RECENT_DAYS):
        actual, expected, hours = 0.0, 0.0, 0
        for hour in range(HOURS):
            if not np.isnan(days[day, hour] + week[weekday[day], hour]):
                actual += days[day, hour]
                expected += week[weekday[day], hour]
                hours += 1
        if hours >= HOURS // 2 and not holiday[day]:
            ratios[day] = (actual + LEAST_LEVEL * hours) / (expected + LEAST_LEVEL * hours)
    judged, values = np.flatnonzero(~np.isnan(ratios)), np.empty(LEVEL_DAYS, np.float32)
    for day in range(RECENT_DAYS):
        first = min(np.searchsorted(judged, day) - LEVEL_DAYS // 2, len(judged) - LEVEL_DAYS)
        nearest = _sorted_into(values, ratios, judged[max(first, 0) :][:LEVEL_DAYS])
        levels[day] = _middle(values, nearest) if nearest else 1
    levels /= levels[-1]


@compiled
def _year_before(diary: Floats, today: int, ahead: Integers, into: Floats) -> None:
    total, count = np.empty(HOURS, np.float32), np.empty(HOURS, np.float32)
    then = today - YEAR - RECENT_DAYS  # in the diary
    for target in range(len(ahead)):
        day = then + ahead[target]
        if not 0 <= day < len(diary):
            continue
        total[:], count[:] = 0, 0
        latest = then - (then - day) % 7
        for earlier in range(latest, max(then - RECENT_DAYS, -1), -7):
            if earlier < len(diary):
                add_day(diary[earlier], total, count)
        quiet = 0.2 * total.sum() / max(count.sum(), 1) + 1e-9
        for hour in range(HOURS):
            value, usual = diary[day, hour], total[hour] / count[hour]
            into[target, hour] = 2 * (value - usual) / (value + usual + quiet)


@compiled
def _mean(days: Floats) -> np.float32:
    total, count = 0.0, 0
    for day in range(days.shape[0]):
        for hour in range(days.shape[1]):
            if not np.isnan(days[day, hour]):
                total += days[day, hour]
                count += 1
    return np.float32(total / count if count else np.nan)


@compiled
def _sorted_into(into: Floats, values: Floats, chosen: Integers) -> int:
    """Put the chosen values that are not NaN in order, and count them."""
    count = 0
    for index in chosen:
        if not np.isnan(values[index]):
            place = count
            while place and into[place - 1] > values[index]:
                into[place] = into[place - 1]
                place -= 1
            into[place] = values[index]
            count += 1
    return count


@compiled
def _middle(ordered: Floats, count: int) -> np.float32:
    if not count:
        return np.float32(np.nan)
    return np.float32((ordered[(count - 1) // 2] + ordered[count // 2]) / 2)

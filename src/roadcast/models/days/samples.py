"""One sensor's past at one issue time, as the days that a forecast may be mixed from.

Everything is divided by the sensor's own recent mean, so no unit or size shows through.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roadcast.anchors.diary import HOURS
from roadcast.compiled import compiled
from roadcast.models.days.almanac import RECENT_DAYS, YEAR, Almanac, add_day, contrasts, mean_of
from roadcast.models.days.usual import long_run_week, running_levels, usual_week
from roadcast.network import Floats
from roadcast.network.clock import Integers

POOLED_WEEKS = (6, 12, 52)  # each span between these gives one mean day for each weekday
HOLIDAYS = 4  # the latest that are older than the recent days
SOURCES = RECENT_DAYS + 7 * (len(POOLED_WEEKS) - 1) + HOLIDAYS
SCALE_HOURS = 72
CLOSURE_DAYS, REOPENING = 8, 10.0  # traffic so many times that of so many days is a reopening
HIGHEST = 50.0  # times the sensor's mean


class Samples(NamedTuple):
    """Source days are the recent ones (today last), then the pooled ones, then old holidays."""

    scale: Floats  # the sensor's mean over the recent days; NaN if it has been silent for a year
    sources: Floats  # (sample, source day, hour); NaN where unknown
    source_rows: Integers  # (sample, source day): in the almanac
    profile: Floats  # (sample, weekday, hour): the usual day at the current level
    kinds: Floats  # (sample, working or rest day, median or spread, hour), likewise
    long_run: Floats  # (sample, weekday, hour): the median of many weeks, as they were; or NaN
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
        blank(7, HOURS),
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
        _pool_weeks(diary, almanac.holiday, today, days[RECENT_DAYS:], rows[RECENT_DAYS:])
        _forget_closure(days)
        mean = _scale(days)
        _old_holidays(diary, almanac.holiday, first, mean, days[-HOLIDAYS:], rows[-HOLIDAYS:])
        into.scale[sample] = mean
        divisor = mean if mean > 0 else np.float32(1)
        _divide(days, divisor)
        weekday, holiday = almanac.weekday[first : today + 1], almanac.holiday[first : today + 1]
        running_levels(days, weekday, holiday, into.levels[sample])
        usual_week(
            days, into.levels[sample], weekday, holiday, into.profile[sample], into.kinds[sample]
        )
        _year_before(diary, today, ahead[sample], into.last_year[sample])
        week, calendar = into.long_run[sample], slice(RECENT_DAYS, None)
        long_run_week(
            diary, today - RECENT_DAYS, almanac.weekday[calendar], almanac.holiday[calendar], week
        )
        _divide(week, divisor)


@compiled
def _divide(days: Floats, divisor: np.float32) -> None:
    for day in range(len(days)):
        for hour in range(HOURS):
            value = days[day, hour] / divisor
            days[day, hour] = np.float32(HIGHEST) if value > HIGHEST else value


@compiled
def _forget_closure(days: Floats) -> None:
    """Once a road has reopened, blank the days of its closure, which say nothing of it now."""
    means = np.zeros(len(days), np.float32)
    for day in range(len(days)):
        means[day] = mean_of(days[day : day + 1])
    since, whole_days, lowest = 0.0, 0, np.inf
    for first in range(RECENT_DAYS - 1, CLOSURE_DAYS - 1, -1):
        if _hours_seen(days[first : first + 1]) < HOURS * 3 // 4:
            continue
        since, whole_days, lowest = since + means[first], whole_days + 1, min(lowest, means[first])
        closed, closed_days = since / whole_days / REOPENING, 0
        # The day before may be the one on which it reopened.
        for day in range(first - CLOSURE_DAYS, first - 1):
            closed_days += means[day] < closed
        if closed_days == CLOSURE_DAYS - 1 and lowest > 3 * closed:
            for day in range(len(days)):
                if not first <= day < RECENT_DAYS and means[day] < closed:
                    for hour in range(HOURS):
                        days[day, hour] = np.nan
            return


@compiled
def _scale(days: Floats) -> np.float32:
    """The recent days' mean. A few hours may be a quiet night, so older weeks make up a lack."""
    recent, older = mean_of(days[:RECENT_DAYS]), mean_of(days[RECENT_DAYS:])
    if np.isnan(recent) or np.isnan(older):
        return older if np.isnan(recent) else recent
    return np.float32(
        older + (recent - older) * min(_hours_seen(days[:RECENT_DAYS]) / SCALE_HOURS, 1)
    )


@compiled
def _hours_seen(days: Floats) -> int:
    count = 0
    for day in range(len(days)):
        for hour in range(HOURS):
            count += not np.isnan(days[day, hour])
    return count


@compiled
def _pool_weeks(
    diary: Floats, holiday: NDArray[np.bool_], today: int, into: Floats, rows: Integers
) -> None:
    for span in range(len(POOLED_WEEKS) - 1):
        for offset in range(7):
            total, count = np.zeros(HOURS, np.float32), np.zeros(HOURS, np.float32)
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
        if (
            place < HOLIDAYS
            and holiday[row]
            and day < len(diary)
            and mean_of(diary[day : day + 1]) > 0
        ):
            around = mean_of(diary[max(day - 7, 0) : day + 7])
            for hour in range(HOURS):
                into[place, hour] = diary[day, hour] * (mean / around)
            rows[place] = row
            place += 1


@compiled
def _year_before(diary: Floats, today: int, ahead: Integers, into: Floats) -> None:
    """Each target day a year ago, against the same weekday in the weeks before today a year ago."""
    then = today - YEAR - RECENT_DAYS  # in the diary
    for target in range(len(ahead)):
        day = then + ahead[target]
        if not 0 <= day < len(diary):
            continue
        total, count = np.zeros(HOURS, np.float32), np.zeros(HOURS, np.float32)
        for earlier in range(then - (then - day) % 7, max(then - RECENT_DAYS, -1), -7):
            if earlier < len(diary):
                add_day(diary[earlier], total, count)
        contrasts(diary[day], total, count, into[target])

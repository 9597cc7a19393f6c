"""One sensor's past at one issue time, as the days that a forecast may be mixed from.

Everything is divided by the sensor's own recent mean, so no unit or size shows through.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from roadcast.anchors.diary import HOURS
from roadcast.models.days.almanac import RECENT_DAYS, YEAR, Almanac, contrasts
from roadcast.models.days.gaps import count_of, day_sums, mean_of, median_of, seen_in, zeroed
from roadcast.models.days.usual import LEAST_LEVEL, kinds_of_day, running_levels, usual_week
from roadcast.network import Floats
from roadcast.network.clock import Integers

POOLED_WEEKS = (6, 12, 52)  # each span between these gives one mean day for each weekday
HOLIDAYS = 4  # the latest that are older than the recent days
SOURCES = RECENT_DAYS + 7 * (len(POOLED_WEEKS) - 1) + HOLIDAYS
LONG_RUN_WEEKS = 24  # on a steady road, their median holds far less noise than the recent days'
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
    level: Floats  # the profile's mean, kept above 0
    growth: Floats  # the profile's total over the long run's, in the hours that the long run has


@np.errstate(invalid="ignore")  # the mean of no readings is NaN
def samples(
    almanac: Almanac, sensors: Integers, today: Integers, last_hours: Integers, ahead: Integers
) -> Samples:
    """For each sensor, all that is known up to the last hour of the almanac's row `today`.

    `ahead` is (sample, target day): how many days each lies after today.
    """

    size, each = len(sensors), np.arange(len(sensors))[:, None]
    days = np.full((size, SOURCES, HOURS), np.nan, np.float32)
    rows = np.zeros((size, SOURCES), np.int64)
    recent, pooled = slice(RECENT_DAYS), slice(RECENT_DAYS, -HOLIDAYS)
    rows[:, recent] = today[:, None] + np.arange(1 - RECENT_DAYS, 1)
    days[:, recent] = almanac.days_at(sensors[:, None], rows[:, recent])
    days[:, RECENT_DAYS - 1][np.arange(HOURS) > last_hours[:, None]] = np.nan

    # Here a week is seven days that end on today's weekday, and week 0 ends today.
    this_week = rows[:, RECENT_DAYS - 7 : RECENT_DAYS]
    ages = np.arange(1, np.clip((today.max() - RECENT_DAYS) // 7, 1, POOLED_WEEKS[-1] - 1) + 1)
    earlier = almanac.days_at(sensors[:, None], this_week - 7 * ages[:, None, None], holidays=False)
    spans = [mean_of(earlier[first - 1 : stop - 1]) for first, stop in pairwise(POOLED_WEEKS)]
    days[:, pooled], rows[:, pooled] = np.hstack(spans), np.tile(this_week, len(spans))

    totals, hours = day_sums(zeroed(days)), day_sums(seen_in(days))
    closed = _closure(totals / hours, hours)
    days[closed], totals[closed], hours[closed] = np.nan, 0, 0
    scale = _scale(totals, hours)
    _add_old_holidays(almanac, sensors, scale, days, rows)
    divisor = np.where(scale > 0, scale, np.float32(1))[:, None, None]
    np.minimum(days / divisor, HIGHEST, out=days)

    weekday, holiday = almanac.weekday[rows[:, recent]], almanac.holiday[rows[:, recent]]
    levels = running_levels(days[:, recent], holiday)
    levelled = days[:, recent] / levels[..., None]
    kinds = kinds_of_day(levelled, holiday | (weekday >= 5), days[:, RECENT_DAYS:])
    by_weekday = each, weekday[:, :7].argsort()
    profile = usual_week(levelled, holiday, kinds[each, weekday[:, :7] // 5, 0])[by_weekday]
    long_run = np.minimum(median_of(earlier[:LONG_RUN_WEEKS])[0][by_weekday] / divisor, HIGHEST)

    level = profile.mean(axis=(1, 2)) + LEAST_LEVEL
    now, then = (week.sum(axis=(1, 2)) for week in (profile * seen_in(long_run), zeroed(long_run)))
    growth = np.minimum((now + LEAST_LEVEL * HOURS) / (then + LEAST_LEVEL * HOURS), HIGHEST)
    last_year = _year_before(almanac, sensors, today, ahead)
    return Samples(scale, days, rows, profile, kinds, long_run, levels, last_year, level, growth)


def _closure(means: Floats, hours: Floats) -> NDArray[np.bool_]:
    """The source days of a closure that has ended, which say nothing of the road now."""
    # Each whole day, from today backwards, is tried as the first of the days since a reopening.
    latest_first = means[:, RECENT_DAYS - 1 :: -1]
    is_whole = hours[:, RECENT_DAYS - 1 : CLOSURE_DAYS - 1 : -1] >= HOURS * 3 // 4
    since = np.where(is_whole, latest_first[:, :-CLOSURE_DAYS], np.nan)
    closed = zeroed(since).cumsum(axis=1, dtype=float) / is_whole.cumsum(axis=1) / REOPENING
    # The day before may be the one on which it reopened.
    before = sliding_window_view(latest_first[:, 2:], since.shape[1], axis=1).max(axis=1)
    reopened = is_whole & (before < closed) & (np.fmin.accumulate(since, axis=1) > 3 * closed)
    age, day = reopened.argmax(axis=1, keepdims=True), np.arange(SOURCES)
    is_since = (day >= RECENT_DAYS - 1 - age) & (day < RECENT_DAYS)
    is_low = means < np.take_along_axis(closed, age, axis=1)
    forgotten: NDArray[np.bool_] = reopened.any(axis=1, keepdims=True) & is_low & ~is_since
    return forgotten


def _scale(totals: Floats, hours: Floats) -> Floats:
    """The recent days' mean. A few hours may be a quiet night, so older weeks make up a lack."""
    total, count = (np.add.reduceat(each, [0, RECENT_DAYS], axis=1) for each in (totals, hours))
    recent, older = (total / count).T
    blend = older + (recent - older) * np.minimum(count[:, 0] / SCALE_HOURS, 1)
    scale: Floats = np.where(np.isnan(blend), np.fmax(recent, older), blend)
    return scale


def _add_old_holidays(
    almanac: Almanac, sensors: Integers, scale: Floats, days: Floats, rows: Integers
) -> None:
    """Each is moved from the level of the weeks around it to the recent days' mean."""
    first, holidays = rows[:, :1], np.flatnonzero(almanac.holiday)[::-1]
    sample, which = np.nonzero((holidays < first) & (holidays > first - YEAR))
    values = almanac.days_at(sensors[sample], holidays[which])
    usable = np.flatnonzero(day_sums(zeroed(values)) > 0)
    place = np.arange(len(usable)) - np.searchsorted(sample[usable], sample[usable])
    kept, place = usable[place < HOLIDAYS], place[place < HOLIDAYS] - HOLIDAYS
    sample, row = sample[kept], holidays[which[kept]]
    around = almanac.days_at(sensors[sample, None], row[:, None] + np.arange(-7, 7))
    level = zeroed(around).sum(axis=(1, 2)) / seen_in(around).sum(axis=(1, 2))
    days[sample, place], rows[sample, place] = values[kept] * (scale[sample] / level)[:, None], row


def _year_before(almanac: Almanac, sensors: Integers, today: Integers, ahead: Integers) -> Floats:
    """Each target day a year ago, against the same weekday in the weeks before today a year ago."""
    then = today[:, None] - YEAR
    ages = np.arange(0, RECENT_DAYS, 7)[:, None, None] + -ahead % 7
    before = almanac.days_at(sensors[:, None], then - ages)
    days = almanac.days_at(sensors[:, None], then + ahead)
    return contrasts(days, zeroed(before).sum(axis=0), count_of(before))

"""A sensor's usual week, from medians of its recent days, at the level where it now stands.

Days are (sample, recent day, hour), with NaN where unknown.
"""

import numpy as np
from numpy.typing import NDArray

from roadcast.anchors.diary import HOURS
from roadcast.models.days.almanac import RECENT_DAYS
from roadcast.models.days.gaps import day_sums, mean_of, median_of, pick_days, seen_in, zeroed
from roadcast.network import Floats

LEVEL_DAYS = 5  # a sensor's level is the median of this many days, so one odd day is ignored
LEAST_LEVEL = 0.003  # of the sensor's mean: where ratios stop following a road that has closed
DAYS_OF_A_KIND = 15  # the latest working days, or rest days, that give that kind's median


def running_levels(days: Floats, holiday: NDArray[np.bool_]) -> Floats:
    """Each recent day's level, as a multiple of the last day's.

    It is the median, over the nearest ordinary days, of their ratios to the mean week.
    """
    weeks = _ordinary_weeks(days, holiday)
    values, seen = zeroed(weeks), seen_in(weeks)
    mean_week = values.sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
    actual, expected, hours = (np.hstack([*day_sums(x)]) for x in (values, mean_week * seen, seen))
    is_judged = hours >= HOURS // 2
    ratios = (actual + LEAST_LEVEL * hours) / (expected + LEAST_LEVEL * hours)
    ratios[~is_judged] = np.nan
    judged_first, so_far = pick_days(ratios, (~is_judged).argsort(stable=True)), is_judged.cumsum(1)
    first = np.minimum(so_far - is_judged - LEVEL_DAYS // 2, so_far[:, -1:] - LEVEL_DAYS).clip(0)
    levels, count = median_of(pick_days(judged_first, first + np.arange(LEVEL_DAYS)[:, None, None]))
    levels[count == 0] = 1
    return levels / levels[:, -1:]


def kinds_of_day(days: Floats, rests: NDArray[np.bool_], older_days: Floats) -> Floats:
    """(sample, working or rest, median or spread, hour), of days moved to the current level.

    A kind of day with no reading at an hour takes the other's, or else the older days' mean.
    """
    is_other = np.stack([rests, ~rests], axis=1)[..., ::-1]
    ages = is_other.argsort(stable=True)[..., :DAYS_OF_A_KIND].transpose(2, 0, 1)
    latest = pick_days(days, RECENT_DAYS - 1 - ages)
    latest[np.arange(DAYS_OF_A_KIND)[:, None, None] >= (~is_other).sum(axis=2)] = np.nan
    median, count = median_of(latest)
    spread = zeroed(abs(latest - median)).sum(axis=0) / (np.maximum(count, 2) - 1)
    kinds = np.stack([median, spread], axis=2)
    kinds = np.where(count[:, :, None] > 0, kinds, kinds[:, ::-1])
    sample, hour = np.nonzero(np.isnan(kinds[:, 0, 0]))
    older = mean_of(older_days[sample, :, hour].T)
    kinds[sample, :, 0, hour] = np.where(np.isnan(older), 1, older)[:, None]
    return kinds


def usual_week(days: Floats, holiday: NDArray[np.bool_], backing: Floats) -> Floats:
    """(sample, day, hour): the median week of days moved to the current level, ending today.

    `backing` is the median of each day's kind, which counts as one more week.
    """
    own, count = median_of(_ordinary_weeks(days, holiday))
    return np.where(count > 0, own + (backing - own) / (1 + count), backing)


def _ordinary_weeks(days: Floats, holiday: NDArray[np.bool_]) -> Floats:
    """(week, sample, day, hour), without the holidays."""
    weeks = days.reshape(len(days), -1, 7, HOURS).swapaxes(0, 1).copy()
    weeks[holiday.reshape(len(days), -1, 7).swapaxes(0, 1)] = np.nan
    return weeks

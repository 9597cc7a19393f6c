"""A simple forecast, tried from the same hour on each day of the last eight weeks.

It errs more than a model does, but in the same pattern: on the same days, for hours on end, and
at the same sensors together. Unlike a model, it is cheap to run again for every past day.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from roadcast.anchors.diary import HOURS, Diary, hours_of
from roadcast.forecasting.memory import SHORT_DIARY_DAYS
from roadcast.network import Clock, Floats
from roadcast.network.clock import EPOCH_WEEKDAY, is_weekend

USUAL_DAYS = 28  # before a day, which say what is usual for it
REHEARSED_DAYS = SHORT_DIARY_DAYS - USUAL_DAYS
LEVEL_HOURS, LEVEL_KEPT = 48, 0.7  # a day network expects about so much of a departure to last
HOURLY_FADE = 0.7  # of whatever more the last hour departed
SATURDAY, SUNDAY = 5, 6


@dataclass(frozen=True)
class Rehearsal:
    """From the days that ended before `today`. Hours are counted from the first rehearsed."""

    today: int
    level_kept: float  # of the last two days' departure from the usual
    usual_today: Floats  # (sensor, hour); NaN if the sensor has never read at that hour
    usual: Floats  # (sensor, hour), as `departures`
    departures: Floats  # (sensor, hour): of the readings from the usual; NaN if unknown

    @classmethod
    def of(cls, diary: Diary, clock: Clock, today: int, follows_level: bool) -> Self:
        """It `follows_level` if the model that it stands in for does, days ahead."""
        days = np.arange(today - SHORT_DIARY_DAYS, today + 1)
        means = np.full((len(diary.means), len(days), HOURS), np.nan, np.float32)
        places = days - diary.first_day
        is_written = (places >= 0) & (places < diary.days) & (days < today)
        means[:, is_written] = diary.means[:, places[is_written]]

        holiday = clock.is_holiday(days)
        weights, is_read = _likeness(days, holiday)[USUAL_DAYS:], ~np.isnan(means)
        with np.errstate(invalid="ignore"):
            usual = weights @ np.where(is_read, means, 0) / (weights @ is_read.astype(np.float32))
        means[:, holiday] = np.nan  # a model knows them far better than this does
        departures = (means[:, USUAL_DAYS:] - usual)[:, :-1].reshape(len(means), -1)
        before_today = usual[:, :-1].reshape(len(means), -1)
        return cls(today, LEVEL_KEPT * follows_level, usual[:, -1], before_today, departures)

    def errors(self, hour: int, hours: int, sensors: slice) -> Floats:
        """(sensor, past day, hour ahead): of forecasts made at the start of this hour of the day.

        NaN where there is no reading to compare with, as there is none from today on.
        """

        def around_each_start(values: Floats) -> Floats:
            padded = np.pad(values[sensors], [(0, 0), (LEVEL_HOURS, hours)], constant_values=np.nan)
            windows = sliding_window_view(padded, LEVEL_HOURS + hours, axis=1)
            return windows[:, hour : REHEARSED_DAYS * HOURS : HOURS]

        usual, departures = around_each_start(self.usual), around_each_start(self.departures)
        before = np.s_[..., :LEVEL_HOURS]
        is_read = ~np.isnan(departures[before])
        excess, expected = (
            each[before].sum(axis=2, where=is_read, keepdims=True) for each in (departures, usual)
        )
        level = self.level_kept * (excess / (expected + np.float32(1e-9))).clip(max=1)
        errors = departures[..., LEVEL_HOURS - 1 :] - level * usual[..., LEVEL_HOURS - 1 :]
        fade = np.float32(HOURLY_FADE) ** np.arange(1, hours + 1, dtype=np.float32)
        ahead: Floats = errors[..., 1:] - np.nan_to_num(errors[..., :1]) * fade
        return ahead

    def typical_departures(self) -> Floats:
        """(sensor, hour of day): how far readings lie from the usual on average; or NaN."""
        sizes = np.abs(self.departures).reshape(len(self.departures), -1, HOURS)
        with np.errstate(invalid="ignore"):
            means: Floats = np.nansum(sizes, axis=1) / (~np.isnan(sizes)).sum(axis=1)
        return means

    def means_over_medians(self, slots: range, clock: Clock) -> Floats:
        """(slot, sensor): how far the mean lay above the median, at that hour of like days."""
        days, hours = np.divmod(hours_of(slots, clock)[0], HOURS)
        gaps: Floats = self._mean_gaps[is_weekend(days).astype(int), hours]
        return gaps

    @cached_property
    def _mean_gaps(self) -> Floats:
        readings = (self.usual + self.departures).reshape(-1, REHEARSED_DAYS, HOURS)
        by_day = pd.DataFrame(readings.transpose(1, 2, 0).reshape(REHEARSED_DAYS, -1))
        kinds = by_day.groupby(is_weekend(np.arange(self.today - REHEARSED_DAYS, self.today)))
        gaps = (kinds.mean() - kinds.median()).fillna(0)
        return gaps.to_numpy(np.float32).reshape(2, HOURS, -1)


def _likeness(days: np.ndarray, holiday: np.ndarray) -> Floats:
    """(day, earlier day): its weight in the usual value. Each tier serves if the last is empty."""
    weekday = np.where(holiday, SUNDAY, (days + EPOCH_WEEKDAY) % 7)
    is_rest, age = weekday >= SATURDAY, days[:, None] - days
    is_recent = age <= USUAL_DAYS
    tiers = [(weekday[:, None] == weekday) & is_recent, (is_rest[:, None] == is_rest) & is_recent]
    return np.where(age > 0, np.select(tiers, [1, 1e-4], 1e-8), 0).astype(np.float32)

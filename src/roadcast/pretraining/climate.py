"""Invented weather and seasons for hourly counts, and roads that have neither.

All of a city's sensors share a day, so the real networks hold only a few thousand days. Without
invented ones, a network learns what followed each of those by heart.
Every array here is (sensor, day, hour).
"""

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from roadcast.anchors.diary import HOURS
from roadcast.models.days.almanac import YEAR
from roadcast.network import Clock, Floats
from roadcast.network.clock import is_weekend
from roadcast.network.regions import school_holidays

WEATHER_SHARE, SEASONS_SHARE, SCHOOLS_SHARE = 0.35, 0.2, 0.25


def in_another_climate(counts: Floats, first_day: int, clock: Clock, random: Generator) -> Floats:
    sensors, days, _ = counts.shape
    logs, dates = np.zeros((days, HOURS)), first_day + np.arange(days)
    if random.random() < SCHOOLS_SHARE:
        logs += (
            random.normal(-0.03, 0.08)
            * np.nan_to_num(school_holidays(clock.holidays, dates))[:, None]
        )
    if random.random() < WEATHER_SHARE:
        logs += (
            _weather(days, random) * np.where(is_weekend(dates), random.uniform(1, 2), 1)[:, None]
        )
    if random.random() < SEASONS_SHARE:
        logs += _seasons(days, random)
    changed: Floats = counts * np.exp(logs * random.lognormal(0, 0.25, (sensors, 1, 1)))
    return changed.astype(np.float32)


def _weather(days: int, random: Generator) -> Floats:
    """Spells of fair and foul days, with showers in the foul ones."""

    def spells(hours: float) -> Floats:
        shocks = random.standard_normal(days * HOURS) * np.sqrt(2 / hours)
        values: Floats = lfilter([1], [1, 1 / hours - 1], shocks)
        return values

    fair = spells(random.uniform(20, 100))
    showers = (spells(random.uniform(4, 12)) - 0.6 * fair - 1).clip(0, 1.5)
    logs: Floats = random.uniform(0.15, 1.1) * (0.13 * fair - 0.6 * showers)
    return logs.reshape(days, HOURS)


def _seasons(days: int, random: Generator) -> Floats:
    """Smooth rises and falls that go on for weeks, and may come back each year."""
    period = YEAR if random.random() < 0.6 else days + YEAR
    curve = gaussian_filter1d(random.standard_normal(period), random.uniform(6, 30), mode="wrap")
    curve *= random.uniform(0.05, 0.3) / curve.std()
    logs = np.interp(np.arange(days * HOURS) / HOURS, range(period), curve, period=period)
    return logs.reshape(days, HOURS).astype(np.float32)


def steadied(counts: Floats, random: Generator) -> Floats:
    """With each sensor's slow changes in level and shape divided out."""
    seen, values = (~np.isnan(counts)).astype(np.float32), np.nan_to_num(counts)
    near = [gaussian_filter1d(each, 10, axis=1, truncate=2.5) for each in (values, seen)]
    overall = values.sum(axis=1, keepdims=True) / (seen.sum(axis=1, keepdims=True) + 1e-6)
    quiet = 0.05 * overall + 1e-6
    factors = (overall + quiet) / (near[0] / (near[1] + 1e-6) + quiet)
    steady: Floats = counts * factors.clip(0.3, 3) ** np.float32(random.uniform(0.7, 1))
    return steady

"""Keeping intervals honest as traffic changes, from the errors of the last few weeks.

Some of each past day's forecasts are made again from the diary, and scored on what has since
happened. That depends on the readings alone, so a backtest and a live forecast agree.
"""

from typing import NamedTuple

import numpy as np

from roadcast.anchors.diary import HOURS, Diary, finished_hours
from roadcast.forecasting.intervals import scores
from roadcast.forecasting.remembering import digest_of, remembered
from roadcast.models.days.almanac import CALENDAR_FACTS, Almanac
from roadcast.models.days.model import DayNetwork
from roadcast.network import Floats
from roadcast.network.clock import Integers

CHECKED_DAYS = 28
CHECKED_SENSORS = 24  # on each day, taken in turn
CHECKED_AHEAD = 7  # days
EVEN_DAYS = 4.0  # of errors, at which they count as much as the network's own word
LIMITS = (0.5, 3.0)
DAYS_REMEMBERED = 64


class _Check(NamedTuple):
    sensors: Integers
    hours_known: int  # of its day
    forecast: Floats  # (sensor, hour from the start of its day)
    reach: Floats  # (2, sensor, hour)


class Recalibration:
    """Only the first `peers` sensors are checked, so a new one changes no other's interval."""

    def __init__(self, network: DayNetwork, peers: int, step: int) -> None:
        self._network, self.peers, self._finished_hours = network, peers, finished_hours(step)
        self._diary: Diary | None = None
        self._checks: dict[int, _Check] = {}
        self._stretches: dict[int, tuple[float, float]] = {}

    def follow(self, diary: Diary) -> None:
        """Forget whatever rests on a day that this diary tells otherwise than the last one did."""
        earlier, self._diary = self._diary, diary
        if earlier is None:
            return
        first = max(earlier.first_day, diary.first_day)
        days = min(each.first_day + each.days for each in (earlier, diary)) - first
        old, new = (
            each.means[:, first - each.first_day :][:, : max(days, 0)] for each in (earlier, diary)
        )
        is_alike = ((old == new) | (np.isnan(old) & np.isnan(new))).all(axis=(0, 2))
        if not is_alike.all():
            changed = first + int(is_alike.argmin())
            self._checks = {day: check for day, check in self._checks.items() if day < changed}
            self._stretches = {day: each for day, each in self._stretches.items() if day <= changed}

    def stretch(self, today: int, almanac: Almanac, diary: Diary) -> tuple[float, float]:
        """What to multiply the reach by, in the first 24 hours and after them."""
        if today not in self._stretches:
            calendar = almanac.facts[: today + CHECKED_AHEAD + 3 - almanac.first_day]
            key = (
                (today, diary.first_day, *self._finished_hours),
                digest_of(calendar[:, :CALENDAR_FACTS]),
                digest_of(*diary.means[: self.peers, : today - diary.first_day]),
            )
            (self._stretches[today],) = remembered(
                self._network,
                "stretches",
                [key],
                lambda _: [self._measured(today, almanac, diary)],
                DAYS_REMEMBERED,
            )
        return self._stretches[today]

    def _measured(self, today: int, almanac: Almanac, diary: Diary) -> tuple[float, float]:
        days = range(max(today - CHECKED_DAYS, diary.first_day), today)
        self._check(days, almanac, diary)
        soon, later = [], []
        for day in days:
            sensors, hours_known, forecast, reach = self._checks[day]
            finished = min(today - day, CHECKED_AHEAD + 1)
            hours, first = HOURS * finished, day - diary.first_day
            truth = diary.means[sensors, first : first + finished].reshape(len(sensors), hours)
            misses = np.abs(scores(forecast[:, :hours], reach[..., :hours] + 1e-9, truth))
            soon.append(misses[:, hours_known : hours_known + HOURS])
            later.append(misses[:, hours_known + HOURS :])
        return _stretch(soon), _stretch(later)

    def _check(self, days: range, almanac: Almanac, diary: Diary) -> None:
        """Forecast from each of these days that has not been forecast from yet."""
        self._checks = {day: check for day, check in self._checks.items() if day in days}
        if not (wanted := [day for day in days if day not in self._checks]):
            return
        chosen = [self._sensors_on(day, diary) for day in wanted]
        counts = [len(sensors) for sensors in chosen]
        # Seven shares no factor with their number, so every time of day has its turn.
        hours_known = self._finished_hours.take(7 * np.array(wanted), mode="wrap")
        hours = np.repeat(np.array(wanted) * HOURS + hours_known, counts)
        found = self._network.predict(almanac, np.concatenate(chosen), hours, CHECKED_AHEAD)
        by_day = np.split(found[..., HOURS:], np.cumsum(counts)[:-1], axis=1)
        for day, sensors, known, values in zip(wanted, chosen, hours_known, by_day, strict=True):
            self._checks[day] = _Check(sensors, known, values[0], values[2:])

    def _sensors_on(self, day: int, diary: Diary) -> Integers:
        # A sensor that read only zeros has intervals of no width, which say nothing of the rest.
        busy = np.flatnonzero((diary.means[: self.peers, day - diary.first_day] > 0).any(axis=1))
        stride = max(-(-len(busy) // CHECKED_SENSORS), 1)
        return busy[day % stride :: stride]


def _stretch(misses_by_day: list[Floats]) -> float:
    """The 80% point of the misses, in reaches, drawn toward 1 while the days are few."""
    known = [misses[~np.isnan(misses)] for misses in misses_by_day]
    days = sum(len(misses) > 0 for misses in known)
    if not days:
        return 1.0
    measured = np.clip(np.quantile(np.concatenate(known), 0.8), *LIMITS)
    return float(measured ** (days / (days + EVEN_DAYS)))

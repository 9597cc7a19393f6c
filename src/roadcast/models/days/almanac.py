"""What all sensors share on each day: the calendar, and how the whole network fared."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roadcast.anchors.diary import HOURS, Diary
from roadcast.compiled import compiled
from roadcast.network import Clock, Floats
from roadcast.network.clock import EPOCH_WEEKDAY, TURN_OF_YEAR, Integers, turn_of_year
from roadcast.network.regions import school_holidays

RECENT_DAYS = 42  # seen one by one; older days are pooled
YEAR = 364  # days, so that the weekday is the same
DAYS_AHEAD = 16  # two weeks can touch this many local days
DAYS_READ = YEAR + 2 * RECENT_DAYS + 1
"""How many days a forecast depends on: a year before the recent days, and their own baseline."""

SCHOOL_SPANS = (7, 21)  # days, before and after
SCHOOL = 7 + 5 + TURN_OF_YEAR  # the facts before are the weekday, and holidays up to two days away
CALENDAR_FACTS = SCHOOL + 3 + 2 * len(SCHOOL_SPANS)
FACTS = CALENDAR_FACTS + 6  # and how the network fared a year before
FEW_SENSORS = 2.0  # a network's departure is shrunk as if this many more sensors had none


class Almanac(NamedTuple):
    """A diary and its days' shared facts. Row 0 is a few weeks before the diary's first day."""

    means: Floats  # (sensor, day, hour): the diary's, whose first day is row `RECENT_DAYS`
    first_day: int  # of row 0
    weekday: Integers  # (row,)
    holiday: NDArray[np.bool_]  # (row,)
    facts: Floats  # (row, fact): known in advance
    departure: Floats  # (row, hour): of the whole network from its earlier weeks; 0 if unknown

    @classmethod
    def of(cls, diary: Diary, clock: Clock, peers: int | None = None) -> "Almanac":
        """Only the first `peers` sensors speak for the network; by default, all do."""
        first_day = diary.first_day - RECENT_DAYS
        days = np.arange(first_day, diary.first_day + diary.days + DAYS_AHEAD + 1)
        weekday, holiday = (days + EPOCH_WEEKDAY) % 7, clock.is_holiday(days)
        departure = np.full((len(days), HOURS), np.nan, np.float32)
        diary_rows = slice(RECENT_DAYS, RECENT_DAYS + diary.days)
        departure[diary_rows] = _network_departure(diary.means[:peers], holiday[diary_rows])

        last_year = np.full_like(departure, np.nan)
        last_year[YEAR:] = departure[:-YEAR]
        known = ~np.isnan(last_year).all(axis=1)
        daytime = np.nan_to_num(last_year[:, 6:22]).reshape(-1, 4, 4).mean(axis=2)
        facts = np.column_stack(
            [
                weekday[:, None] == np.arange(7),
                *(clock.is_holiday(days + shift) for shift in (0, -1, 1, -2, 2)),
                turn_of_year(days)[:, None] == np.arange(TURN_OF_YEAR),
                *_school_facts(clock, days),
                3 * daytime,
                known,
                known & clock.is_holiday(days - YEAR),
            ]
        ).astype(np.float32)
        return cls(diary.means, first_day, weekday, holiday, facts, np.nan_to_num(departure))


def _school_facts(clock: Clock, days: Integers) -> list[Floats]:
    """Whether schools are out: on the day, a year before, and in the weeks around it."""
    before, after = YEAR, max(SCHOOL_SPANS)
    shares = school_holidays(clock.holidays, np.arange(days[0] - before, days[-1] + after + 1))
    is_listed, shares = ~np.isnan(shares), np.nan_to_num(shares)
    rows, running = before + np.arange(len(days)), shares.cumsum()
    return [
        shares[rows],
        is_listed[rows].astype(np.float32),
        shares[rows - YEAR],
        *((running[rows - 1] - running[rows - 1 - span]) / span for span in SCHOOL_SPANS),
        *((running[rows + span] - running[rows]) / span for span in SCHOOL_SPANS),
    ]


def _network_departure(means: Floats, holiday: NDArray[np.bool_]) -> Floats:
    """Each hour's mean contrast of a sensor with its own same weekday in the weeks before."""
    total, voices = np.zeros((2, means.shape[1], HOURS), np.float32)
    _add_contrasts(means, holiday, total, voices)
    return np.where(voices > 0, total / (voices + FEW_SENSORS), np.float32(np.nan))


@compiled
def _add_contrasts(means: Floats, holiday: NDArray[np.bool_], into: Floats, voices: Floats) -> None:
    total, count, own = (
        np.zeros(HOURS, np.float32),
        np.zeros(HOURS, np.float32),
        np.zeros(HOURS, np.float32),
    )
    for sensor in range(len(means)):
        for day in range(7, means.shape[1]):
            for hour in range(HOURS):
                total[hour] = count[hour] = 0
            for earlier in range(day - 7, max(day - RECENT_DAYS, 0) - 1, -7):
                if not holiday[earlier]:
                    add_day(means[sensor, earlier], total, count)
            contrasts(means[sensor, day], total, count, own)
            add_day(own, into[day], voices[day])


@compiled
def contrasts(day: Floats, total: Floats, count: Floats, into: Floats) -> None:
    """Each hour against the mean of other days: like the log of their ratio, but from -2 to 2."""
    overall = readings = np.float32(0)
    for hour in range(HOURS):
        overall, readings = overall + total[hour], readings + count[hour]
    quiet = np.float32(0.2 * overall / readings + 1e-9)  # so that nights stay calm
    for hour in range(HOURS):
        usual = total[hour] / count[hour]
        into[hour] = np.float32(2) * (day[hour] - usual) / (day[hour] + usual + quiet)


@compiled
def mean_of(days: Floats) -> np.float32:
    """Of (day, hour) values, ignoring NaN."""
    total, count = 0.0, 0
    for day in range(len(days)):
        for hour in range(HOURS):
            if not np.isnan(days[day, hour]):
                total += days[day, hour]
                count += 1
    return np.float32(total / count if count else np.nan)


@compiled
def add_day(day: Floats, total: Floats, count: Floats) -> None:
    """Add a day's readings to each hour's total and count."""
    for hour in range(HOURS):
        present = not np.isnan(day[hour])
        total[hour] += day[hour] if present else np.float32(0)
        count[hour] += np.float32(present)

"""What all sensors share on each day: the calendar, and how the whole network fared."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roadcast.anchors.diary import HOURS, Diary
from roadcast.models.days.gaps import Counts, count_of, day_sums, zeroed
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
HOURS_PER_PASS = 60_000  # of sensors' diaries, to stay in a CPU's cache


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
        means = np.ascontiguousarray(diary.means)
        return cls(means, first_day, weekday, holiday, facts, np.nan_to_num(departure))

    def days_at(self, sensors: Integers, rows: Integers, holidays: bool = True) -> Floats:
        """Sensors' hourly means in these rows, less `holidays` if False; NaN outside the diary."""
        days, length = rows - RECENT_DAYS, self.means.shape[1]
        positions = sensors * length + days
        found: Floats = self.means.reshape(-1, HOURS).take(positions, axis=0, mode="clip")
        unknown = (days < 0) | (days >= length)
        found[unknown if holidays else unknown | self.holiday.take(rows, mode="clip")] = np.nan
        return found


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


@np.errstate(invalid="ignore")
def _network_departure(means: Floats, holiday: NDArray[np.bool_]) -> Floats:
    """Each hour's mean contrast of a sensor with its own same weekday in the weeks before."""
    summed, voices = np.zeros((2, *means.shape[1:]), np.float32)
    size = int(np.clip(HOURS_PER_PASS // max(summed.size, 1), 1, 255))
    for first in range(0, len(means), size):
        days = means[first : first + size]
        values, seen = zeroed(days), np.equal(days, days).view(np.uint8)
        values[:, holiday] = seen[:, holiday] = 0
        total, count = np.zeros_like(values), np.zeros_like(seen)
        for age in range(7, RECENT_DAYS + 1, 7):
            total[:, age:] += values[:, :-age]
            count[:, age:] += seen[:, :-age]
        own = contrasts(days, total, count)
        voices += count_of(own)
        np.copyto(own, 0, where=np.isnan(own))
        summed += own.sum(axis=0)
    return np.where(voices > 0, summed / (voices + FEW_SENSORS), np.float32(np.nan))


def contrasts(days: Floats, total: Floats, count: Counts) -> Floats:
    """Each hour against the mean of other days: like the log of their ratio, but from -2 to 2."""
    readings = count.astype(np.float32)
    usual = total / readings
    quiet = 0.2 * day_sums(total) / day_sums(readings) + 1e-9  # so that nights stay calm
    contrast: Floats = 2 * (days - usual) / (days + usual + quiet[..., None])
    return contrast

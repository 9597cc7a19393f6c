"""Time as numbered slots, and the local calendar of each slot."""

from dataclasses import dataclass, replace
from datetime import date, datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roadcast.errors import RoadcastError
from roadcast.network.regions import holidays_in

DAY = 86_400
HOUR = 3_600
EPOCH_WEEKDAY = 3  # 1970-01-01 was a Thursday
TURN_OF_YEAR = 14  # days from 22 December, each of which has its own traffic

Integers = NDArray[np.int64]

Time = str | date | np.datetime64
"""A moment: ISO 8601 text, "now", or a date or datetime. Without an offset, it is local."""


@dataclass(frozen=True)
class Calendar:
    """Where each of a run of slots falls in local time."""

    day: Integers  # local days since 1970-01-01
    slot_of_day: Integers
    holiday: NDArray[np.bool_]

    @property
    def weekday(self) -> Integers:
        """Monday is 0."""
        return (self.day + EPOCH_WEEKDAY) % 7


@dataclass(frozen=True)
class Clock:
    """Numbers time in slots of `step` seconds from 1970, so any two tables line up by slot.

    With a time zone, slots follow elapsed time and a day may have 23 or 25 hours. A step that
    does not divide an hour cannot absorb a clock change, so its slots follow the wall clock.
    `phase` is the seconds by which slots start late, as hourly ones do at half past.
    The holidays are those of the region `holidays`, and the `holiday_dates` in days since 1970.
    """

    step: int
    timezone: str | None = None
    holidays: str | None = None
    phase: int = 0
    holiday_dates: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        # Equal lists make equal clocks, in any order and when read back from JSON.
        object.__setattr__(self, "holiday_dates", tuple(sorted(set(self.holiday_dates))))
        if self.step <= 0 or DAY % self.step:
            raise RoadcastError(
                f"A step of {describe_span(self.step)} does not divide a day; "
                "aggregate with --step, such as --step 15min."
            )
        if self.timezone is not None:
            try:
                ZoneInfo(self.timezone)
            except (ZoneInfoNotFoundError, ValueError, OSError):
                raise RoadcastError(
                    f"Unknown time zone {self.timezone!r}; use a name such as Europe/Berlin."
                ) from None
        if self.holidays is not None:
            holidays_in(self.holidays, 2000)

    @property
    def slots_per_day(self) -> int:
        return DAY // self.step

    @property
    def follows_elapsed_time(self) -> bool:
        return self.timezone is not None and HOUR % self.step == 0

    def slots(self, times: pd.DatetimeIndex) -> Integers:
        """The slot that each time falls in."""
        return (self.seconds(times) - self.phase) // self.step

    def seconds(self, times: pd.DatetimeIndex) -> Integers:
        """From 1970, on the scale that slots divide. Times without an offset are local.

        A local time that happened twice is its first occurrence, and one that never happened
        is the moment the clocks jumped to.
        """
        if times.tz is not None and self.timezone is not None:
            times = times.tz_convert(self.timezone)
        if not self.follows_elapsed_time:
            times = times.tz_localize(None)
        elif times.tz is None:
            times = self._localize(times)
        return _seconds(times)

    def slot(self, time: Time) -> int:
        """The slot of one time, as a user would type it."""
        if isinstance(time, str) and time == "now":
            time = self.now()
        try:
            stamp = pd.Timestamp(_iso(time) if isinstance(time, str) else time)
        except ValueError:
            raise RoadcastError(
                f"Cannot read the time {time!r}; write it as 2024-03-31 or '2024-03-31 08:15'."
            ) from None
        return int(self.slots(pd.DatetimeIndex([stamp]))[0])

    def now(self) -> pd.Timestamp:
        """The present in the time zone or, without one, on this computer's wall clock."""
        return pd.Timestamp.now(self.timezone)

    def times(self, slots: Integers | range) -> pd.DatetimeIndex:
        """The start of each slot, in the time zone if there is one."""
        return self.moments(np.asarray(slots) * self.step + self.phase)

    def moments(self, seconds: Integers) -> pd.DatetimeIndex:
        """The inverse of `seconds`."""
        times = pd.DatetimeIndex(seconds.astype("M8[s]"))
        if self.follows_elapsed_time:
            return times.tz_localize("UTC").tz_convert(self.timezone)
        return times if self.timezone is None else self._localize(times)

    def time(self, slot: int) -> pd.Timestamp:
        return self.times(range(slot, slot + 1))[0]

    def spaced(self, slots: range) -> Integers:
        """These slots, but if they are whole days apart, at one local time as the clocks change."""
        if not self.follows_elapsed_time or slots.step % self.slots_per_day or not slots:
            return np.array(slots, np.int64)
        days = np.arange(len(slots) + 1) * (slots.step // self.slots_per_day)
        local = self.slots(self.time(slots.start).tz_localize(None) + pd.to_timedelta(days, "D"))
        local[0] = slots.start  # which may be the second of a time that happened twice
        return local[local < slots.stop]

    def calendar(self, slots: range) -> Calendar:
        local = np.arange(slots.start, slots.stop) * self.step + self.phase
        if self.follows_elapsed_time:
            local = _seconds(self.times(slots).tz_localize(None))
        day, second = np.divmod(local, DAY)
        return Calendar(day, second // self.step, self.is_holiday(day))

    def day(self, slot: int) -> int:
        """The local day of a slot, counted from 1970-01-01."""
        return int(self.calendar(range(slot, slot + 1)).day[0])

    def first_slot(self, day: int) -> int:
        """The first slot of a local day."""
        slot = int(self.slots(pd.DatetimeIndex(np.array([day], "M8[D]")))[0])
        return slot if self.day(slot) >= day else slot + 1

    def is_holiday(self, days: Integers) -> NDArray[np.bool_]:
        holidays = list(self.holiday_dates)
        if self.holidays is not None:
            for year in np.unique(days.astype("M8[D]").astype("M8[Y]").astype(int)) + 1970:
                holidays += holidays_in(self.holidays, int(year))
        return np.isin(days, holidays) if holidays else np.zeros(len(days), bool)

    def with_dates_of(self, other: "Clock") -> "Clock":
        """With the other's `holiday_dates` too, as when a list has been extended."""
        return replace(self, holiday_dates=self.holiday_dates + other.holiday_dates)

    def _localize(self, times: pd.DatetimeIndex) -> pd.DatetimeIndex:
        first_occurrence = np.ones(len(times), bool)
        return times.tz_localize(self.timezone, first_occurrence, nonexistent="shift_forward")


def is_weekend(days: Integers) -> NDArray[np.bool_]:
    return (days + EPOCH_WEEKDAY) % 7 >= 5


def turn_of_year(days: Integers) -> Integers:
    """Each day's place among the `TURN_OF_YEAR`, or -1."""
    shifted = (days + 10).astype("M8[D]")  # so that 22 December is the first of a year
    place = (shifted - shifted.astype("M8[Y]")).astype(np.int64)
    return np.where(place < TURN_OF_YEAR, place, -1)


def describe_span(seconds: int) -> str:
    """A length of time in its largest whole unit: '5 min', '1 h'."""
    for unit, size in (("d", DAY), ("h", HOUR), ("min", 60)):
        if seconds and seconds % size == 0:
            return f"{seconds // size} {unit}"
    return f"{seconds} s"


def _iso(text: str) -> datetime:
    # Only ISO 8601: a looser parser would guess whether 01/02 is January or February.
    return datetime.fromisoformat(text.strip())


def _seconds(times: pd.DatetimeIndex) -> Integers:
    return times.to_numpy("M8[s]").astype(np.int64)

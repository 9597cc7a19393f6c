"""Which columns tell the time: one of stamps, or a date beside a time of day."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import PurePath
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from roadcast.errors import RoadcastError
from roadcast.network import Clock
from roadcast.network.choices import DateOrder
from roadcast.network.clock import DAY, HOUR
from roadcast.network.spans import seconds_in
from roadcast.sources.cells.headers import plain, sensor_rank, vocabulary, words
from roadcast.sources.cells.labels import Labels, joined
from roadcast.sources.cells.stamps import (
    are_only_dates,
    date_part,
    dates_within,
    has_date,
    is_clock,
    is_stamp,
    seconds_into_day,
    time_of_day,
)
from roadcast.sources.cells.table import Table
from roadcast.sources.options import ReadOptions
from roadcast.sources.wording import listing, option

GIVEN = "(given date)"  # the column of times that came from outside the rows
SLOTS_IN_A_DAY = (24, 48, 96, 144, 288)

TIME = vocabulary(
    "time timestamp tstamp stamp ts ds date datetime day epoch unix datum tag zeit uhrzeit fecha"
)
HOUR_WORDS = vocabulary("hour hr hh stunde heure hora ora uur")
_MINUTE = vocabulary("minute min mm minuto")
START = vocabulary("start starting begin beginning from von debut inicio")
END = vocabulary("end ending to until bis ende fin")
_AFTERTHOUGHT = vocabulary("updated modified created exported installed active valid")
_NUMBERED_SLOT = vocabulary("interval period slot")
_HALF_DAY = re.compile(r"[ap]\.?m\.?", re.IGNORECASE)
_QUALIFIERS = START | END | vocabulary("of day the local")
_DATE_PARTS = (("year", "yr", "jahr"), ("month", "monat", "m"), ("day", "tag", "d"))


class NoDatesError(RoadcastError):
    """No column holds dates, though an option, a title or the file's name may."""


@dataclass(frozen=True)
class TimeColumns:
    date: list[str]  # one column of dates or whole stamps, or year, month and day
    clock: list[str]  # none, one of times of day or hours, or hours and minutes
    others: Sequence[str] = ()  # times too, and so no readings, but not the time axis
    half_day: Sequence[str] = ()  # a column of AM and PM, if there is one

    @classmethod
    def named(cls, table: Table, columns: list[str]) -> Self:
        """The columns that a user or a known export names, from the largest unit down."""
        dates = 3 if len(columns) >= 3 and not table.mostly(columns[0], is_stamp) else 1
        halves = [c for c in columns if table.mostly(c, _HALF_DAY.fullmatch)]
        others = [c for c in table.columns if not table.is_numeric(c) and table.mostly(c, has_date)]
        return cls(columns[:dates], [c for c in columns[dates:] if c not in halves], others, halves)

    @classmethod
    def find(cls, table: Table) -> Self:
        written = [c for c in table.columns if not table.is_typed_number(c)]
        clocks = [c for c in written if table.mostly(c, is_clock)]
        dated = [c for c in written if c not in clocks and table.mostly(c, has_date)]
        dated = [c for c in dated if sensor_rank(c) is None] or dated  # an id may be 10.1.12
        columns = table.columns
        dated = dated or [c for c in columns if _says(c, TIME) and table.mostly(c, is_stamp)]
        halves = [c for c in written if table.mostly(c, _HALF_DAY.fullmatch)][:1]
        stamped = [c for c in dated if not are_only_dates(table.sample(c))]
        if stamped:
            return cls([_the_axis(table, stamped)], [], dated + clocks, halves)

        date = [_the_axis(table, dated)] if dated else [table.find(*n) or "" for n in _DATE_PARTS]
        if not all(date):
            raise NoDatesError(
                f"{table.name} has no column of dates among {listing(table.columns)}; write times "
                "as 2024-03-31 08:15, or if each row is a step, give --start 2024-03-31/5min."
            )
        if clocks:
            return cls(date, [_the_axis(table, clocks)], dated + clocks, halves)
        hours = [
            c for c in columns if _says(c, HOUR_WORDS) and set(words(c)) <= HOUR_WORDS | _QUALIFIERS
        ]
        hours = hours or [c for c in columns if plain(c) in ("time", "hhmm") and c not in date]
        hours = hours or [c for c in columns if _numbers_slots(table, c)]
        minutes = [c for c in columns if plain(c) in _MINUTE]
        clock = [_the_axis(table, hours), *minutes[:1]] if hours else []
        return cls(date, clock, dated + hours, halves)

    @property
    def columns(self) -> list[str]:
        return [*self.date, *self.clock, *self.half_day]

    def marks_ends(self, texts: Labels) -> bool:
        """Whether these times close their intervals, by their name or by counting up to 24:00."""
        counts_to_24 = any(" 24:00" in text or "T24:00" in text for text in texts.texts)
        return counts_to_24 or _says((self.clock or self.date)[0], END)

    def is_daily(self, table: Table) -> bool:
        """Whether these give dates and no times of day."""
        return not self.clock and (len(self.date) > 1 or are_only_dates(table.sample(self.date[0])))

    def texts(self, cells: pa.Table) -> Labels:
        """Each row's time as one text."""
        times = self._without_half_day(cells)
        # AM and PM add nothing to hours that run past 12.
        if not self.half_day or max(seconds_into_day(t) or 0 for t in times.texts) >= 13 * HOUR:
            return times
        return joined([times, Labels.of(cells[self.half_day[0]])], " ")

    def _without_half_day(self, cells: pa.Table) -> Labels:
        date = joined([Labels.of(cells[column]) for column in self.date], "-")
        if not self.clock or not are_only_dates(date.texts):
            return date
        clock = joined([Labels.of(cells[column]) for column in self.clock], ":")
        numbers = sorted({int(text) for text in clock.texts if text.isdigit()})
        if numbers and _is_slot_number(self.clock[0]):
            if not _number_a_day(numbers):
                raise RoadcastError(
                    f"The numbers in {self.clock[0]!r} do not cover a day, so their length is "
                    "unknown; write times of day, or name the column with --time-column."
                )
            seconds = {n: (n - numbers[0]) * DAY // len(numbers) for n in numbers}
        elif max(numbers, default=0) >= 100:  # 0715
            seconds = {n: n // 100 * HOUR + n % 100 * 60 for n in numbers if n % 100 < 60}
        else:
            seconds = {n: n * HOUR for n in numbers}
        clock = clock.map(lambda text: _as_clock(text, seconds))
        return joined([date.map(date_part), clock], " ").map(lambda t: "" if t == "?" else t)


def find_times(table: Table, options: ReadOptions) -> tuple[Table, TimeColumns]:
    """The columns of times, and the table with one added if it gives its times elsewhere."""
    try:
        return table, TimeColumns.find(table)
    except NoDatesError:
        around = "\n".join([*table.columns[:2], table.heading.remarks])
        days = dates_within(around) or dates_within(PurePath(table.name).name)
        has_clock = any(table.mostly(c, is_clock) for c in table.columns[:20])
        if options.start and not has_clock:
            table = table.with_column(GIVEN, lambda rows: _counted_from(options, rows))
        elif len(days) == 1 and (has_clock or slot_columns(table)):
            table = table.with_column(GIVEN, lambda rows: pa.array(list(days) * rows))
        else:
            raise
    return table, TimeColumns.find(table)


def order_by_month(table: Table, time: TimeColumns) -> DateOrder | None:
    """The order of the dates, where a column of months beside them settles it."""
    month = table.find("month", "monat", "mes", "mois")
    if month is None or len(time.date) > 1:
        return None
    votes = 0
    for date, number in zip(table.sample(time.date[0]), table.sample(month), strict=False):
        if (fields := re.match(r"(\d\d?)\D(\d\d?)\D\d{4}", date)) and number.isdecimal():
            votes += (int(fields[1]) == int(number)) - (int(fields[2]) == int(number))
    return None if not votes else "month-first" if votes > 0 else "day-first"


def _counted_from(options: ReadOptions, rows: int) -> pa.Array:
    start, _, step = (options.start or "").rpartition("/")
    if not start:
        raise RoadcastError("--start needs the first time and the step, as in 2018-01-01/5min.")
    by_second, seconds = Clock(1, options.timezone), seconds_in(step)
    every = "D" if seconds == DAY else f"{seconds}s"  # a calendar day may have 23 or 25 hours
    return pa.array(pd.date_range(by_second.time(by_second.slot(start)), periods=rows, freq=every))


def slot_columns(table: Table) -> dict[str, int]:
    """The columns that are times of day, as in day rows, each with its seconds since midnight."""
    if not table.heading.is_named:
        day = list(takewhile(table.is_numeric, reversed(table.columns)))[::-1]
        return {c: n * DAY // len(day) for n, c in enumerate(day) if len(day) in SLOTS_IN_A_DAY}
    timed = {c: second for c in table.columns if (second := time_of_day(c)) is not None}
    if len(timed) >= 4:
        first, *_, last = timed
        if timed[last] == 0 and timed[first] == min(set(timed.values()) - {0}):
            timed[last] = DAY  # 00:15 ... 23:45, 00:00
        return timed

    series: dict[str, dict[str, list[int]]] = {}
    for column in table.columns:
        if numbers := [int(number) for number in re.findall(r"[0-9]+", column)]:
            series.setdefault(re.sub(r"[0-9]+", "#", column), {})[column] = numbers
    for numbered in series.values():
        if len(numbered) not in SLOTS_IN_A_DAY:
            continue
        step = DAY // len(numbered)
        if _number_a_day(firsts := sorted(numbers[0] for numbers in numbered.values())):
            return {c: (numbers[0] - firsts[0]) * step for c, numbers in numbered.items()}  # V00
        clock = {c: n[:2] if len(n) > 1 else divmod(n[0], 100) for c, n in numbered.items()}
        timed = {c: hour * HOUR + minute * 60 for c, (hour, minute) in clock.items()}  # vol_0715
        if sorted(timed.values()) in ([*range(0, DAY, step)], [*range(step, DAY + 1, step)]):
            return timed
    return {}


def _the_axis(table: Table, candidates: list[str]) -> str:
    """Of several columns of times, the one that says when a reading's interval began."""
    for likelier in (
        [c for c in candidates if not _says(c, _AFTERTHOUGHT)],
        [c for c in candidates if not _says(c, END)],
        [c for c in candidates if len(set(table.sample(c))) > 1],
    ):
        candidates = [c for c in candidates if c in likelier] or candidates
    for start in candidates:
        if all(_begins(table, start, other) for other in candidates):
            return start
    raise RoadcastError(
        f"{table.name} has times in {listing(candidates)}; "
        f"choose one, as in {option('--time-column', candidates[:1])}."
    )


def _begins(table: Table, start: str, other: str) -> bool:
    """Whether `other` repeats `start`, or follows it closely as the end of an interval does."""
    if table.sample(start) == table.sample(other):
        return True
    ours, theirs = (
        [seconds_into_day(t) or time_of_day(t) or 0 for t in table.sample(c)]
        for c in (start, other)
    )
    leads = [(end - begin) % DAY for begin, end in zip(ours, theirs, strict=False)]
    is_another_zone = _says(f"{start} {other}", vocabulary("utc gmt local"))
    return not is_another_zone and 2 * sum(0 < lead <= HOUR for lead in leads) > len(leads)


def _numbers_slots(table: Table, column: str) -> bool:
    """Whether a column numbers the intervals of a day, or holds its hours from 0 to 23."""
    if _is_slot_number(column):
        return len(set(table.sample(column))) > 1
    hours = {str(hour) for hour in range(24)}
    numbers = [text.lstrip("0") or "0" for text in table.sample(column)]
    if sensor_rank(column) is not None or not set(numbers) <= hours or len(table.columns) > 24:
        return False
    codes = Labels.of(table.load([column])[column]).map(lambda text: text.lstrip("0") or "0")
    rises = np.diff(np.array(numbers, int))
    return set(codes.texts) == hours and np.isin(rises, (0, 1, -23)).mean() > 0.9


def _says(header: str, terms: frozenset[str]) -> bool:
    return not terms.isdisjoint(words(header))


def _is_slot_number(header: str) -> bool:
    return _says(header, _NUMBERED_SLOT) and set(words(header)) <= _NUMBERED_SLOT | TIME


def _number_a_day(numbers: list[int]) -> bool:
    """Whether these count off a whole day's slots, from 0 or from 1."""
    count = len(numbers)
    return count in SLOTS_IN_A_DAY and numbers in ([*range(count)], [*range(1, count + 1)])


def _as_clock(text: str, numbered: Mapping[int, int]) -> str:
    if re.fullmatch(r"\d\d?:\d", text):  # hours and minutes from two columns
        return text.replace(":", ":0")
    second = numbered.get(int(text)) if text.isdigit() else time_of_day(text)
    if second is None:
        return text or "?"  # a date with its time left empty must not pass for midnight
    return f"{second // HOUR}:{second % HOUR // 60:02}:{second % 60:02}"

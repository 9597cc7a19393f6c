"""When each row of a known table applies, and when it was published."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from roadcast.errors import RoadcastError
from roadcast.network import Clock, describe_span
from roadcast.network.choices import DateOrder
from roadcast.network.clock import DAY, HOUR, Integers
from roadcast.network.known import ALWAYS, NEVER
from roadcast.sources.cells.headers import plain, vocabulary, words
from roadcast.sources.cells.labels import Labels
from roadcast.sources.cells.numerals import is_blank, is_number
from roadcast.sources.cells.stamps import Stamps, has_date, is_clock, is_stamp, parse_stamps
from roadcast.sources.errors import AmbiguousDatesError
from roadcast.sources.grid.slots import seconds_on
from roadcast.sources.known.columns import Columns
from roadcast.sources.layout import time_columns
from roadcast.sources.layout.rows import Mask
from roadcast.sources.layout.time_columns import NoDatesError, TimeColumns
from roadcast.sources.wording import listing

LONGEST_STEP = 12 * HOUR  # short of a day, or a show every evening would last until the next

_ROLES = {
    "published": vocabulary("published publication issued issue announced init"),
    "start": time_columns.START | vocabulary("starts begins since beginn anfang startdate"),
    "end": time_columns.END | vocabulary("ends till through finish enddate"),
}
_PLAIN_TIME = (
    time_columns.TIME
    | time_columns.HOUR_WORDS
    | vocabulary("year month jahr monat minute valid mess local utc gmt of")
)
_UTC = vocabulary("utc gmt mess")  # MESS_DATUM is the German weather service's, which is in UTC


@dataclass(frozen=True)
class Schedule:
    """The columns that tell the times. A table of timestamps has only a `start`."""

    start: TimeColumns
    end: TimeColumns | None
    published: TimeColumns | None

    @classmethod
    def find(cls, columns: Columns) -> tuple[Columns, Self]:
        """The schedule, after the `columns` without any rows that are only footers."""
        table, rest = columns.table, columns.table.columns

        def could_be_times(column: str) -> bool:  # and not "From: Mill Lane"
            return not table.sample(column) or table.mostly(
                column, lambda text: is_stamp(text) or is_clock(text)
            )

        named = {}
        for role, terms in _ROLES.items():
            said = [c for c in rest if terms.intersection(words(c)) and could_be_times(c)]
            named[role] = [c for c in said if set(words(c)) <= terms | _PLAIN_TIME] or said
            named[role] += [] if named[role] else [c for c in rest if plain(c) == role]
            rest = [c for c in rest if c not in named[role]]
        plainly = [c for c in rest if words(c) and set(words(c)) <= _PLAIN_TIME]

        def first_found(*choices: Sequence[str]) -> TimeColumns | None:
            for choice in filter(None, choices):
                try:
                    return TimeColumns.find(columns.only(choice))
                except NoDatesError:
                    continue
            return None

        def found(role: str, date: Sequence[str]) -> TimeColumns | None:
            """A role's own columns. Times of day alone fall on the row's `date`."""
            if not (own := named[role]):
                return None
            if all(table.mostly(c, is_clock) for c in own):
                return first_found([*date, *own])
            return first_found(own) or TimeColumns(own[:1], [])

        start = found("start", plainly) if named["start"] else first_found(plainly, rest)
        if start is None:
            raise RoadcastError(
                f"{table.name} has no column of times among {listing(table.columns)}; give it "
                "'timestamp', or 'start' and 'end', written as 2024-03-31 08:15."
            )
        columns = columns.without_footers(_written(columns, start), start.date[0])
        return columns, cls(start, found("end", start.date), found("published", start.date))

    @property
    def columns(self) -> list[str]:
        return [column for times in vars(self).values() if times for column in times.columns]


@dataclass(frozen=True)
class _Times:
    """One time for each row, as it was written."""

    wall: Integers
    offset: np.typing.NDArray[np.float64]
    is_given: Mask
    is_date: Mask  # with no time of day

    def on(self, clock: Clock, later_by: Integers | int = 0) -> Integers:
        return seconds_on(Stamps(self.wall + later_by, self.offset), clock)[0]

    def as_days(self, is_date: Mask) -> Self:
        """These rows stand for local days, whatever offset their midnight has."""
        return replace(self, is_date=is_date, offset=np.where(is_date, np.nan, self.offset))


def spans_of(
    columns: Columns,
    schedule: Schedule,
    sensors: Labels,
    clock: Clock,
    order: DateOrder | None,
    notes: list[str],
) -> pd.DataFrame:
    """Each row's start, end and time of publication, in seconds on the `clock`."""
    times = _parsed(columns, schedule, order)
    start, name = times["start"], columns.table.name
    if clock.timezone is None and any((each.offset == 0).all() for each in times.values()):
        raise RoadcastError(
            f"The times in {name} are in UTC, but the readings have no time zone; give the "
            "road's, as in --timezone Europe/Berlin, or write local times."
        )
    if schedule.end is None:
        if (start.wall % DAY == 0).all() and (start.is_date.all() or np.ptp(start.wall)):
            start = start.as_days(start.is_given)
        lengths = np.where(start.is_date, DAY, _lengths(start, sensors))
        usual = describe_span(int(np.median(lengths)))
        notes.append(f"Took each row of {name} to cover {usual} from its time.")
        ends = start.on(clock, lengths)
    else:
        end = times["end"]
        is_overnight = (end.wall <= start.wall) & (schedule.end.date == schedule.start.date)
        ends = np.where(end.is_given, end.on(clock, DAY * (end.is_date | is_overnight)), NEVER)
        columns.refuse(ends < start.on(clock), "ends before it starts; correct it.")
    spans = pd.DataFrame({"start": start.on(clock), "end": ends, "published": ALWAYS})
    if published := times.get("published"):
        # Something published on a date cannot be counted on until that day is over.
        known_from = published.on(clock, DAY * published.is_date)
        spans["published"] = np.where(published.is_given, known_from, ALWAYS)
    return spans


def days_of(columns: Columns, schedule: Schedule, order: DateOrder | None) -> Integers:
    """The days that rows touch, as written, counted from 1970. With no end, a row is one day."""
    times = _parsed(columns, schedule, order)
    first, end = times["start"].wall // DAY, times.get("end", times["start"])
    last = np.where(end.is_given, (end.wall - ~end.is_date) // DAY, first)
    columns.refuse(end.is_given & (end.wall // DAY < first), "ends before it starts; correct it.")
    spans = zip(first, np.maximum(first, last) + 1, strict=True)
    return np.unique(np.concatenate([np.arange(*span) for span in spans]))


def _parsed(columns: Columns, schedule: Schedule, order: DateOrder | None) -> dict[str, _Times]:
    """All of a table's times at once, so that any of them can settle the order of its dates."""
    roles = {role: times for role, times in vars(schedule).items() if times}
    texts = {role: _written(columns, times) for role, times in roles.items()}
    labels = Labels.of(pa.chunked_array([pa.array(t.texts).take(t.codes) for t in texts.values()]))
    is_given = labels.where(bool)
    given = labels.take(is_given)

    def where(position: int) -> str:
        return columns.where(np.flatnonzero(is_given)[position] % len(columns.rows))

    if not len(given):
        raise RoadcastError(f"{columns.table.name} has no times; fill them in.")
    try:
        stamps = parse_stamps(given, where)
    except AmbiguousDatesError:
        if order is None:
            raise
        stamps = parse_stamps(given, where, order)
    codes = np.zeros(len(labels), int)
    codes[is_given] = given.codes
    is_date = labels.where(lambda text: len(text) <= 8 or (has_date(text) and ":" not in text))
    is_date &= stamps.wall[codes] % DAY == 0

    parsed = {}
    by_role = np.arange(len(labels)).reshape(len(roles), -1)
    for (role, times), rows in zip(roles.items(), by_role, strict=True):
        offsets = stamps.offset[codes[rows]]
        offsets[np.isnan(offsets)] = _stated_offset(columns, times)
        each = _Times(stamps.wall[codes[rows]], offsets, is_given[rows], is_date[rows])
        parsed[role] = each.as_days(each.is_date)
    lacks_start = ~parsed["start"].is_given
    columns.refuse(lacks_start, f"has no time in {listing(schedule.start.columns)}; add it.")
    if (end := parsed.get("end")) and _are_typed_dates(columns, schedule, parsed["start"], end):
        parsed |= {role: parsed[role].as_days(parsed[role].is_given) for role in ("start", "end")}
    return parsed


def _written(columns: Columns, times: TimeColumns) -> Labels:
    """Each row's time as one text. A date whose time of day is blank stands alone."""
    return times.texts(columns.cells).map(lambda t: "" if is_blank(t) else t.removesuffix(" ?"))


def _are_typed_dates(columns: Columns, schedule: Schedule, start: _Times, end: _Times) -> bool:
    """Whether a data frame's spans are dates, which pandas can only hold as midnights."""
    is_typed = pa.types.is_timestamp(columns.cells[schedule.start.date[0]].type)
    return bool(is_typed and not (np.append(start.wall, end.wall[end.is_given]) % DAY).any())


def _stated_offset(columns: Columns, times: TimeColumns) -> float:
    """The UTC offset that a header gives, or the lines above it as in Open-Meteo's files."""
    if any(_UTC.intersection(words(column)) for column in times.columns):
        return 0
    remarks = csv.DictReader(columns.table.heading.remarks.splitlines())
    offset = next(remarks, {}).get("utc_offset_seconds") or ""
    return float(offset) if is_number(offset) else np.nan


def _lengths(times: _Times, sensors: Labels) -> Integers:
    """How long rows with only a timestamp last: the table's step, or an hour if it keeps none."""
    keys = pd.MultiIndex.from_arrays([sensors.codes, Stamps(times.wall, times.offset).instants])
    distinct = keys.unique().sort_values().to_frame(name=["sensor", "time"])
    gaps = -distinct.groupby("sensor").time.diff(-1)
    is_near = gaps <= LONGEST_STEP
    repeats = gaps == gaps.shift()
    # Weather forecasts go from hourly to six-hourly, so a run of equal gaps has its own step.
    in_run = gaps.groupby((~repeats).cumsum()).transform("size") >= 3
    usual = gaps[repeats & is_near & (in_run | (gaps <= HOUR))].mode().min()
    if np.isnan(usual):
        usual = np.fmin(gaps.min(), HOUR)
    return gaps.where(in_run & is_near, usual).reindex(keys).to_numpy(np.int64)

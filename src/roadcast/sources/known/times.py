"""When each row of a known table applies, and when it was published."""

import csv
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from roadcast.errors import RoadcastError
from roadcast.network import Clock, Network, describe_span
from roadcast.network.choices import DateOrder
from roadcast.network.clock import DAY, HOUR, Integers
from roadcast.network.known import ALWAYS, NEVER
from roadcast.sources.cells.headers import plain, vocabulary, words
from roadcast.sources.cells.labels import Labels
from roadcast.sources.cells.numerals import is_blank, is_number
from roadcast.sources.cells.stamps import Stamps, has_date, is_clock, is_stamp, parse_stamps
from roadcast.sources.cells.table import Table
from roadcast.sources.errors import AmbiguousDatesError
from roadcast.sources.grid.slots import seconds_on
from roadcast.sources.known.columns import Columns
from roadcast.sources.layout import time_columns
from roadcast.sources.layout.rows import Mask
from roadcast.sources.layout.time_columns import TimeColumns
from roadcast.sources.wording import listing

LONGEST_STEP = 12 * HOUR  # short of a day, or a show every evening would last until the next
STRETCH = ("from", "to", "von", "bis")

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
        named: dict[str, list[str]] = {}
        for role in _ROLES:
            named[role] = _named_as(role, table, rest, loosely=named.get("start") != [])
            rest = [c for c in rest if c not in named[role]]
        plainly = list(filter(is_only_a_time, rest))
        if named["start"]:
            start = _found_in(columns, named["start"], plainly)
        else:
            start = _found_in(columns, plainly) or _found_in(columns, rest)
            start = start or _found_in(columns, named.pop("end"))  # each row's interval ends then
        if start is None:
            raise RoadcastError(
                f"{table.name} has no clear column of times among {listing(table.columns)}; give "
                "it 'timestamp', or 'start' and 'end', written as 2024-03-31 08:15."
            )
        end, published = (
            _found_in(columns, own, start.date) or TimeColumns(own[:1], []) if own else None
            for own in (named.get("end"), named["published"])
        )
        columns = columns.without_footers(_written(columns, start), start.date[0])
        return columns, cls(start, end, published)

    @property
    def columns(self) -> list[str]:
        return [column for times in vars(self).values() if times for column in times.columns]


@dataclass(frozen=True)
class _Times:
    """One time for each row, as it was written."""

    wall: Integers
    offset: NDArray[np.float64]
    is_given: Mask
    is_date: Mask  # with no time of day

    def on(self, clock: Clock, later_by: Integers | int = 0) -> Integers:
        return seconds_on(Stamps(self.wall + later_by, self.offset), clock)[0]

    def as_days(self, is_date: Mask) -> Self:
        """These rows stand for local days, whatever offset their midnight has."""
        return replace(self, is_date=is_date, offset=np.where(is_date, np.nan, self.offset))


def is_only_a_time(header: str) -> bool:
    return bool(words(header)) and set(words(header)) <= _PLAIN_TIME


def _named_as(role: str, table: Table, among: list[str], loosely: bool) -> list[str]:
    """The columns of a role, such as 'End date' and 'End time', or `loosely` 'Planned end'."""
    said = [c for c in among if _ROLES[role].intersection(words(c))]
    timed = [c for c in said if table.mostly(c, lambda text: is_stamp(text) or is_clock(text))]
    plainly = [c for c in said if set(words(c)) <= _ROLES[role] | _PLAIN_TIME]
    # 'From' and 'To' may also be the ends of a stretch of road.
    plainly = [c for c in plainly if c in timed or plain(c) not in STRETCH or not table.sample(c)]
    return plainly or (timed if loosely else [])


def _found_in(columns: Columns, own: list[str], date: Sequence[str] = ()) -> TimeColumns | None:
    """The time that some columns tell. Times of day alone fall on the row's `date`."""
    surest = [c for c in own if plain(c) in ("timestamp", *_ROLES)]
    for choice in (own, surest, [*date, *own]) if own else ():
        with suppress(RoadcastError):
            found = TimeColumns.find(columns.only(choice))
            if set(found.columns).intersection(own):
                return found
    is_numbered = bool(surest) and columns.table.mostly(surest[0], is_stamp)  # as 20240331 is
    return TimeColumns(surest[:1], []) if is_numbered else None


def spans_of(
    columns: Columns,
    schedule: Schedule,
    sensors: Labels,
    network: Network,
    is_measured: bool,
    notes: list[str],
) -> pd.DataFrame:
    """Each row's start, end and time of publication, in seconds on the network's clock.

    A table `is_measured` if it holds quantities such as rain, and no events.
    """
    times, clock = _parsed(columns, schedule, network.read_with.date_order), network.clock
    start, name = times["start"], columns.table.name
    if clock.timezone is None and any((each.offset == 0).any() for each in times.values()):
        raise RoadcastError(
            f"The times in {name} are in UTC, but the readings have no time zone; give the "
            "road's, as in --timezone Europe/Berlin, or write local times."
        )
    if schedule.end is None:
        if not (start.wall % DAY).any() and np.ptp(start.wall):
            start = start.as_days(start.is_given)
        lengths = _lengths(start, sensors, DAY + HOUR if is_measured else LONGEST_STEP)
        marks_ends = schedule.start.is_named_as_end and not start.is_date.all()
        lead = lengths * marks_ends
        starts, ends = start.on(clock, -lead), start.on(clock, lengths - lead)
        usual = describe_span(int(pd.Series(lengths).mode()[0]))
        side = "up to" if marks_ends else "from"
        notes.append(f"Took each row of {name} to cover {usual} {side} its time.")
    else:
        starts, end = start.on(clock), times["end"]
        is_overnight = (end.wall <= start.wall) & (schedule.end.date == schedule.start.date)
        ends = np.where(end.is_given, end.on(clock, DAY * (end.is_date | is_overnight)), NEVER)
        is_backwards = (ends < starts) | (end.is_date & (ends == starts))
        columns.refuse(is_backwards, "ends before it starts; correct it.")
        moments = (end.wall == start.wall) & (ends == starts)
        columns.refuse(moments, "ends as it starts; give a later end, or dates for whole days.")
    spans = pd.DataFrame({"start": starts, "end": ends, "published": ALWAYS})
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
        if columns.table.is_sheet and 2 * is_date[rows].sum() < is_given[rows].sum():
            is_date[rows] = False  # a sheet cannot tell midnight from a date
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


def _lengths(times: _Times, sensors: Labels, longest: int) -> Integers:
    """How long rows with only a timestamp last: the table's step, or an hour if it keeps none."""
    keys = pd.MultiIndex.from_arrays([sensors.codes, Stamps(times.wall, times.offset).instants])
    distinct = keys.unique().sort_values().to_frame(name=["sensor", "time"])
    gaps = -distinct.groupby("sensor").time.diff(-1)
    repeats = gaps == gaps.shift()
    # Weather forecasts go from hourly to six-hourly, so a run of equal gaps has its own step.
    in_run = (gaps.groupby((~repeats).cumsum()).transform("size") >= 3) & (gaps <= longest)
    step = gaps[repeats & (in_run | (gaps <= HOUR))].mode().min()
    if np.isnan(step) or times.is_date.all():
        return np.where(times.is_date, DAY, int(np.fmin(gaps.min(), HOUR)))
    # Among regular times a bare date is midnight, as a spreadsheet writes it.
    return gaps.where(in_run, step).reindex(keys).to_numpy(np.int64)

"""When each row of a known table applies, and when it was published."""

import csv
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
from roadcast.sources.cells.headers import vocabulary, words
from roadcast.sources.cells.labels import Labels
from roadcast.sources.cells.numerals import is_number
from roadcast.sources.cells.stamps import Stamps, has_date, parse_stamps
from roadcast.sources.errors import AmbiguousDatesError
from roadcast.sources.grid.slots import seconds_on
from roadcast.sources.known.columns import Columns
from roadcast.sources.known.schedule import Schedule, written
from roadcast.sources.layout.rows import Mask
from roadcast.sources.layout.time_columns import TimeColumns
from roadcast.sources.wording import listing

LONGEST_STEP = 12 * HOUR  # short of a day, or a show every evening would last until the next

_UTC = vocabulary("utc gmt mess")  # MESS_DATUM is the German weather service's, which is in UTC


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
        is_called_date = [words(column) for column in schedule.start.columns] == [("date",)]
        if not (start.wall % DAY).any() and (np.ptp(start.wall) or is_called_date):
            start = start.as_days(start.is_given)
        longest = DAY + HOUR if is_measured else LONGEST_STEP
        lengths = _lengths(start, _series(sensors, times.get("published")), longest)
        marks_ends = schedule.start.marks_ends(written(columns, schedule.start))
        lead = lengths * (marks_ends and not start.is_date.all())
        starts, ends = start.on(clock, -lead), start.on(clock, lengths - lead)
        usual, side = int(pd.Series(lengths).mode()[0]), "up to" if lead.any() else "from"
        notes.append(f"Took each row of {name} to cover {describe_span(usual)} {side} its time.")
    else:
        starts, end = start.on(clock), times["end"]
        is_overnight = (end.wall <= start.wall) & (schedule.end.date == schedule.start.date)
        # Measurements that each end on the date when the next starts do not include that date.
        abut = (end.wall > start.wall).all() and np.isin(end.wall, start.wall).mean() > 0.5
        is_a_day_later = (end.is_date & (not (is_measured and abut))) | is_overnight
        ends = np.where(end.is_given, end.on(clock, DAY * is_a_day_later), NEVER)
        is_void = end.is_given & (end.wall + DAY * is_a_day_later <= start.wall) & (ends <= starts)
        columns.refuse(is_void, "does not end after it starts; correct it.")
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
    # Among days, an end at midnight is a date that pandas has parsed.
    is_date = end.is_date | (not (end.wall[end.is_given] % DAY).any())
    last = np.where(end.is_given, (end.wall - ~is_date) // DAY, first)
    columns.refuse(end.is_given & (end.wall // DAY < first), "ends before it starts; correct it.")
    spans = zip(first, np.maximum(first, last) + 1, strict=True)
    return np.unique(np.concatenate([np.arange(*span) for span in spans]))


def _parsed(columns: Columns, schedule: Schedule, order: DateOrder | None) -> dict[str, _Times]:
    """All of a table's times at once, so that any of them can settle the order of its dates."""
    roles = {role: times for role, times in vars(schedule).items() if times}
    texts = {role: written(columns, times) for role, times in roles.items()}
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
    return parsed


def _stated_offset(columns: Columns, times: TimeColumns) -> float:
    """The UTC offset that a header gives, or the lines above it as in Open-Meteo's files."""
    if any(_UTC.intersection(words(column)) for column in times.columns):
        return 0
    remarks = csv.DictReader(columns.table.heading.remarks.splitlines())
    offset = next(remarks, {}).get("utc_offset_seconds") or ""
    return float(offset) if is_number(offset) else np.nan


def _series(sensors: Labels, published: _Times | None) -> Integers:
    """Numbers the runs of rows that keep a step: each sensor's, in each version of a forecast."""
    versions = np.zeros(1, int) if published is None else pd.factorize(published.wall)[0]
    is_forecast = len(sensors) >= 4 * (versions.max() + 1)  # and not published row by row
    return np.asarray(sensors.codes + len(sensors.texts) * versions * is_forecast, np.int64)


def _lengths(times: _Times, series: Integers, longest: int) -> Integers:
    """How long rows with only a timestamp last: the table's step, or an hour if it keeps none."""
    keys = pd.MultiIndex.from_arrays([series, Stamps(times.wall, times.offset).instants])
    distinct = keys.unique().sort_values().to_frame(name=["series", "time"])
    gaps = -distinct.groupby("series").time.diff(-1)
    # Weather forecasts go from hourly to six-hourly, so a run of equal gaps has its own step.
    runs = (gaps != gaps.shift()).cumsum()
    in_run = (gaps.groupby(runs).transform("size") >= 3) & (gaps <= longest)
    step = gaps[in_run | (gaps <= HOUR)].mode().min()
    if times.is_date.all() or (gaps == step).sum() <= gaps.count() / 4:
        return np.where(times.is_date, DAY, HOUR)
    # Among regular times a bare date is midnight, as a spreadsheet writes it.
    return gaps.where(in_run, step).reindex(keys).to_numpy(np.int64)

"""What `--holidays` was given: a region, dates, or files of dates."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from roadcast.errors import RoadcastError
from roadcast.network import Network
from roadcast.sources.cells.formats import tables_in
from roadcast.sources.cells.stamps import is_stamp
from roadcast.sources.cells.table import Table
from roadcast.sources.files.bundle import sources_in
from roadcast.sources.files.finding import TABLE_ENDINGS, Location
from roadcast.sources.known.columns import Columns
from roadcast.sources.known.schedule import Schedule
from roadcast.sources.known.times import days_of
from roadcast.sources.options import ReadOptions
from roadcast.sources.wording import listing

Holidays = Location | date | pd.DataFrame | Iterable[Location | date | np.datetime64] | None
"""A region such as "DE-BE", a date, a file or table of dates, or a list of any of them."""

MOST_IN_A_YEAR = 200


@dataclass(frozen=True)
class StatedHolidays:
    region: str | None
    tables: list[Location | pd.DataFrame]

    @classmethod
    def of(cls, given: Holidays) -> Self:
        regions, dates = [], []
        tables: list[Location | pd.DataFrame] = []
        for each in _each_of(given):
            if isinstance(each, os.PathLike | pd.DataFrame) or (
                isinstance(each, str) and _is_path(each)
            ):
                tables.append(each)
            elif isinstance(each, str) and each[:1].isalpha() and not is_stamp(each):
                regions.append(each)
            elif each is not None and each != "":
                dates += [str(each)] if is_stamp(str(each)) else str(each).split(",")
        if len(set(regions)) > 1:
            raise RoadcastError(f"--holidays names the regions {listing(regions)}; give only one.")
        if unclear := [text for text in dates if not is_stamp(text)]:
            raise RoadcastError(f"Cannot read the holiday {unclear[0]!r}; write it as 2024-12-24.")
        tables += [pd.DataFrame({"date": dates})] if dates else []
        return cls(next(iter(regions), None), tables)

    def days(self, options: ReadOptions) -> tuple[int, ...]:
        """The dates in the tables, in days since 1970."""
        sources = sources_in(self.tables, []) if self.tables else []
        decoding = ReadOptions(encoding=options.encoding and f"utf-8,{options.encoding}")
        tables = [table for source in sources for table in tables_in(source, decoding)]
        return tuple(day for table in tables for day in _days_in(table, options))


def lapse_of_holidays(network: Network) -> list[str]:
    """A note, if the only holidays are a list that ends in a year before the readings do."""
    clock = network.clock
    if clock.holidays or not clock.holiday_dates:
        return []
    last, year = np.datetime64(clock.holiday_dates[-1], "D"), clock.time(network.stop - 1).year
    if last >= np.datetime64(str(year)):
        return []
    return [f"The list of holidays ends on {last}, so {year} has none; give a longer one."]


def _each_of(given: object) -> Iterable[object]:
    is_one = isinstance(given, str | pd.DataFrame)
    return given if isinstance(given, Iterable) and not is_one else [given]


def _is_path(text: str) -> bool:
    return Path(text).suffix.lower() in TABLE_ENDINGS or Path(text).is_file()


def _days_in(table: Table, options: ReadOptions) -> list[int]:
    days = days_of(*Schedule.find(Columns.of(table)), options.date_order)
    years = days.astype("M8[D]").astype("M8[Y]")
    if np.unique(years, return_counts=True)[1].max() > MOST_IN_A_YEAR:
        raise RoadcastError(
            f"{table.name} has over {MOST_IN_A_YEAR} days of one year; list only the holidays."
        )
    return list(days.tolist())

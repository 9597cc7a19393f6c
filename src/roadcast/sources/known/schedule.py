"""Which columns of a known table tell its times."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from roadcast.errors import RoadcastError
from roadcast.sources.cells.headers import plain, vocabulary, words
from roadcast.sources.cells.labels import Labels
from roadcast.sources.cells.numerals import is_blank
from roadcast.sources.cells.stamps import is_clock, is_stamp
from roadcast.sources.cells.table import Table
from roadcast.sources.known.columns import Columns
from roadcast.sources.layout import time_columns
from roadcast.sources.layout.time_columns import TimeColumns
from roadcast.sources.wording import listing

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
_NOT_YET = re.compile(r"ongoing|open|tb[acd]|(until )?further notice|9999-", re.IGNORECASE)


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
        columns = columns.without_footers(written(columns, start), start.date[0])
        return columns, cls(start, end, published)

    @property
    def columns(self) -> list[str]:
        return [column for times in vars(self).values() if times for column in times.columns]


def is_only_a_time(header: str) -> bool:
    return bool(words(header)) and set(words(header)) <= _PLAIN_TIME


def _named_as(role: str, table: Table, among: list[str], loosely: bool) -> list[str]:
    """The columns of a role, such as 'End date' and 'End time', or `loosely` 'Planned end'."""
    said = [c for c in among if _ROLES[role].intersection(words(c))]
    timed = [c for c in said if table.mostly(c, lambda text: is_stamp(text) or is_clock(text))]
    plainly = [c for c in said if set(words(c)) <= _ROLES[role] | _PLAIN_TIME]
    # A lone word may mean something else, as 'From' and 'To' do for a stretch of road.
    lone = [c for c in plainly if plain(c) in _ROLES[role] - {role} and table.sample(c)]
    plainly = [c for c in plainly if c in timed or c not in lone]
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


def written(columns: Columns, times: TimeColumns) -> Labels:
    """Each row's time as one text. A date whose time of day is blank stands alone."""
    texts = times.texts(columns.cells).map(lambda text: text.removesuffix(" ?"))
    return texts.map(lambda text: "" if is_blank(text) or _NOT_YET.match(text) else text)

"""The rows of a table that hold readings, with their times, and a sample to judge columns by."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from roadcast.network.clock import DAY, Integers
from roadcast.sources.cells.headers import sensor_rank
from roadcast.sources.cells.labels import Labels
from roadcast.sources.cells.numerals import is_blank
from roadcast.sources.cells.stamps import Stamps, has_date
from roadcast.sources.cells.table import Table

SAMPLED_CELLS = 250_000
STRETCHES = 4
_SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|gesamt|average|mean)\b", re.IGNORECASE)

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Rows:
    table: Table
    kept: Mask  # which of the table's rows these are
    times: Labels
    stamps: Stamps  # for each distinct time
    _labels: dict[str, Labels] = field(default_factory=dict, init=False, repr=False)

    def cells(self, columns: list[str]) -> pa.Table:
        cells = self.table.load([], columns)
        return cells if self.kept.all() else cells.filter(self.kept)

    def where(self, position: int) -> str:
        """Where a row is, for a message."""
        return self.table.row(int(np.flatnonzero(self.kept)[position]))

    @cached_property
    def sampled(self) -> Integers:
        """Every row of a few stretches of time, so that series can be followed through them."""
        times = len(self.times.texts)
        share = SAMPLED_CELLS / (len(self.times) * max(len(self.table.columns), 5))
        rank = self.stamps.instants.argsort().argsort() % max(times // STRETCHES, 1)
        return np.flatnonzero((rank < max(share * times / STRETCHES, 6))[self.times.codes])

    @cached_property
    def seconds(self) -> Integers:
        """The time of each sampled row."""
        return self.stamps.instants[self.times.codes[self.sampled]]

    def labels(self, column: str) -> Labels:
        """A column's sampled cells, as text."""
        if column not in self._labels:
            self._labels[column] = Labels.of(self._sample([column])[column])
        return self._labels[column]

    def numbers(self, columns: list[str]) -> NDArray[np.float64]:
        """The sampled cells as (column, row) numbers, with NaN for anything else."""
        return roughly_numbers(self._sample(columns))

    def calendar(self) -> NDArray[np.float64]:
        """Every way of numbering each sampled row's year, month, week, day, hour and minute."""
        wall = self.stamps.wall[self.times.codes[self.sampled]]
        times = pd.DatetimeIndex(wall.astype("M8[s]"))
        weekdays = [(times.day_of_week + shift) % 7 + first for shift in (0, 1) for first in (0, 1)]
        dates = [times.year, times.month, times.day, times.day_of_year, times.isocalendar().week]
        clock = [times.hour, times.hour + 1, times.minute, times.hour * 100 + times.minute]
        return np.array([*dates, *weekdays, times.day_of_week >= 5, *clock, wall % DAY], float)

    def _sample(self, columns: list[str]) -> pa.Table:
        rows = self.sampled if self.kept.all() else np.flatnonzero(self.kept)[self.sampled]
        return self.table.load([], columns).take(rows)


def rows_without_readings(times: Labels, numbers: pa.Table, header: str) -> tuple[Mask, Mask]:
    """Blank rows and footers, then totals and repeats of the header. The rest must have a time."""
    words = [text for text in times.texts if not text[:1].isdigit() and not has_date(text)]
    summaries = {text for text in times.texts if text.startswith(header)} | set(
        filter(_SUMMARY.match, words)
    )
    is_empty, is_summary = times.where(set(words).__contains__), times.where(summaries.__contains__)
    timeless = np.flatnonzero(is_empty)
    for column in numbers.take(timeless).columns if len(timeless) else ():
        is_empty[timeless] &= Labels.of(column).where(is_blank)
    if len(timeless) and not is_empty.all():
        last = len(times) - 1 - is_empty[::-1].argmin()
        is_summary[last] |= not times.texts[times.codes[last]]  # totals without a label
    return is_empty, is_summary


def is_cut_short(table: Table) -> bool:
    """Whether the last line has no line end, and a last cell that is only the start of one."""
    column = table.columns[-1]
    if not table.is_unfinished or column not in table.loaded:
        return False
    cells = Labels.of(table.loaded[column])
    last, others = cells.texts[cells.codes[-1]], cells.take(slice(-1)).texts
    is_label = sensor_rank(column) is not None or not table.is_numeric(column)
    if last in others or len(cells) < (4 if is_label else 12) or not (last or is_label):
        return False
    is_shortest = len(last) < min(len(text) for text in others if text or not others[1:])
    starts_another = any(text.startswith(last) for text in others)
    if is_label:
        return starts_another or (is_shortest and has_date(others[0]))
    return is_shortest and (starts_another or all("." in text for text in others))


def roughly_numbers(cells: pa.Table) -> NDArray[np.float64]:
    """Cells as (column, row) numbers for judging by, with NaN for all that is not a finite one."""
    numbers = np.array([_as_numbers(column) for column in cells.columns])
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _as_numbers(cells: pa.ChunkedArray) -> NDArray[np.float64]:
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy())
    labels = Labels.of(cells)
    numbers = pd.to_numeric([text.replace(",", ".") for text in labels.texts], errors="coerce")
    return np.asarray(numbers, float)[labels.codes]

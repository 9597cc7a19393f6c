"""A long table of anyone's forecasts, as a source of forecasts to score."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from roadcast.errors import RoadcastError
from roadcast.evaluation.forecasts import Bounds, Forecasts, in_blocks
from roadcast.forecasting.alignment import spelled_as_in
from roadcast.network import Clock, Floats, Network, describe_span
from roadcast.network.clock import Integers
from roadcast.sources.cells.formats import tables_in
from roadcast.sources.cells.labels import Labels
from roadcast.sources.cells.numerals import numbers_in
from roadcast.sources.cells.stamps import parse_stamps
from roadcast.sources.cells.table import Table
from roadcast.sources.files.finding import File, Frame
from roadcast.sources.grid.slots import Placement, place
from roadcast.sources.options import ReadOptions

LONGEST_LEAD_DAYS = 366


@dataclass(frozen=True)
class TableForecasts:
    """A table's rows in order of issue, on the data's clock. Values are in the data's unit."""

    name: str
    data: Network
    level: float  # that its interval promises
    sensors: pd.Index
    sensor: Integers  # each row's position in `sensors`
    issued: Integers
    step: Integers
    values: Floats  # (row, column): the forecast, then its lower and upper bounds if given

    @classmethod
    def read(cls, name: str, source: File | Frame, data: Network, level: float) -> Self:
        """From the columns sensor, issued, time and forecast, and optionally lower and upper."""
        table, *other_sheets = tables_in(source, ReadOptions())
        if other_sheets:
            raise RoadcastError(f"{name} has several sheets of rows; put the forecasts on one.")
        labels, numbers = _columns(table)
        cells = table.load(labels, numbers)
        ids = table.ids_in(cells[labels[0]])
        sensors = spelled_as_in(data, ids.texts)
        if not data.sensors.index.isin(sensors).any():
            raise RoadcastError(
                f"No sensor in {name} (such as {ids.texts[0]!r}) is one of the data's (such as "
                f"{data.ids[0]!r}); check that both use the same ids."
            )
        issued, step = _leads(table, cells[labels[1]], cells[labels[2]], data.clock)
        values = numbers_in(cells.select(numbers), table.row, None, table.decimal)
        values = np.where(np.isinf(values), np.float32(np.nan), values)
        sensor = ids.codes.astype(np.int64)
        rows = np.lexsort((sensor, step, issued))
        _refuse_conflicts(table, rows, [issued, step, sensor], values)
        return cls(name, data, level, sensors, sensor[rows], issued[rows], step[rows], values[rows])

    @property
    def horizon(self) -> int:
        return int(self.step.max())

    def check_not_totals(self) -> None:
        """Totals cannot be scored as they stand, since gaps in the truth cannot be left out."""
        clock, slots = self.data.clock, np.unique(self.issued + self.step)
        calendar = clock.calendar(range(slots[0], slots[-1] + 1))
        if clock.slots_per_day > 1 and not calendar.slot_of_day[slots - slots[0]].any():
            raise RoadcastError(
                f"{self.name} has only midnights, as a table of totals does; give the forecasts "
                "of each sensor and step, which are then added up."
            )

    def stream(self, scored: Network, issues: Integers, horizon: int) -> Iterator[Forecasts]:
        """Forecasts from these slots, for the sensors and in the unit of `scored`."""
        factor = np.float32(self.data.measure.factor_to(scored.measure, scored.clock.step))
        column_of = scored.sensors.index.get_indexer(self.sensors)
        for run in in_blocks(issues, horizon, len(scored.sensors)):
            rows = np.arange(*np.searchsorted(self.issued, [run[0], run[-1] + 1]))
            wanted = np.isin(self.issued[rows], run) & (self.step[rows] <= horizon)
            rows = rows[wanted & (column_of[self.sensor[rows]] >= 0)]
            shape = self.values.shape[1], len(run), horizon, len(scored.sensors)
            planes = np.full(shape, np.nan, np.float32)
            window, column = np.searchsorted(run, self.issued[rows]), column_of[self.sensor[rows]]
            planes[:, window, self.step[rows] - 1, column] = self.values[rows].T * factor
            yield Forecasts(run, planes[0], partial(self._interval, planes))

    def _interval(self, planes: Floats, level: float) -> Bounds | None:
        return (planes[1], planes[2]) if len(planes) == 3 and level == self.level else None


def _columns(table: Table) -> tuple[list[str], list[str]]:
    """The table's own spelling of its three columns of labels, and of its columns of numbers."""
    wanted = ["sensor", "issued", "time", "forecast"]
    if table.find("lower") or table.find("upper"):
        wanted += ["lower", "upper"]
    found = [column for name in wanted if (column := table.find(name))]
    if lacking := [name for name in wanted if not table.find(name)]:
        raise RoadcastError(
            f"{table.name} has no column {lacking[0]!r}; a table of forecasts has sensor, issued, "
            "time and forecast, and may have both lower and upper."
        )
    if not table.head.num_rows:
        raise RoadcastError(f"{table.name} has no rows; give some forecasts.")
    return found[:3], found[3:]


def _leads(
    table: Table, issued: pa.ChunkedArray, time: pa.ChunkedArray, clock: Clock
) -> tuple[Integers, Integers]:
    """Each row's issue slot, and how many steps ahead its time is."""
    issue_labels, time_labels = Labels.of(issued), Labels.of(time)
    issues = _placed(table, issue_labels, clock).slots[issue_labels.codes]
    times = _placed(table, time_labels, clock)
    steps = times.slots[time_labels.codes] - issues
    for is_wrong, fault in (
        (
            times.into_slot[time_labels.codes] != 0,
            f"is not the start of one of the data's steps of {describe_span(clock.step)}; "
            "forecast at the data's step, or aggregate the data with --step",
        ),
        (steps < 1, "is not after its issue time; 'issued' is the time of the last reading used"),
        (steps > LONGEST_LEAD_DAYS * clock.slots_per_day, "is over a year ahead; check the dates"),
    ):
        if is_wrong.any():
            row = int(is_wrong.argmax())
            text = time_labels.texts[time_labels.codes[row]]
            raise RoadcastError(f"{table.row(row)} has the time {text}, which {fault}.")
    return issues, steps


def _placed(table: Table, times: Labels, clock: Clock) -> Placement:
    return place(parse_stamps(times, table.row), clock, marks_ends=False)


def _refuse_conflicts(table: Table, order: Integers, keys: list[Integers], values: Floats) -> None:
    """A row may be repeated, but a cell with two different forecasts cannot be scored."""
    same_cell = np.logical_and.reduce([np.diff(key[order]) == 0 for key in keys])
    first, second = order[:-1][same_cell], order[1:][same_cell]
    differs = ~np.isclose(values[first], values[second], equal_nan=True).all(axis=1)
    if differs.any():
        raise RoadcastError(
            f"{table.row(int(second[differs][0]))} gives a second forecast for the same sensor, "
            "issue time and time; keep one forecaster to a table, and give times their UTC "
            "offsets where the clocks go back."
        )

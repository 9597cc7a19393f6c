"""Laying observations on one grid of time by sensor, and accounting for those that collide."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roadcast.errors import RoadcastError
from roadcast.network import Clock, Floats, Network, describe_span, in_sensor_order
from roadcast.network.clock import DAY, Integers
from roadcast.sources.grid.slots import Placement, in_second_hour, place
from roadcast.sources.layout.observations import Observations
from roadcast.sources.wording import counted

MOST_CELLS = 2_500_000_000  # 10 GB; 10,000 sensors for a year of 5 minutes are 1.05 billion
MOST_SLOTS = 20_000_000
MOST_CONFLICTS = 0.2  # of all readings
CELLS_AT_ONCE = 1 << 20
LONG_SILENCE = 300 * DAY
MOST_EMPTY_CELLS = 50_000_000  # that a stray date may add to the grid
IMPOSSIBLE_SILENCE = 15 * 365 * DAY

Cells = tuple[Integers, Floats]  # positions in the flattened grid, and their values


@dataclass(frozen=True)
class _Placed:
    """One table's observations, with their rows and columns in the grid."""

    part: Observations
    placement: Placement
    columns: Integers  # for each of the part's ids
    start: int
    width: int

    def cells(self, stamps: NDArray[np.bool_], later: bool = False) -> Iterator[Cells]:
        """The readings at these stamps, a block of rows at a time to keep memory flat."""
        part, slots = self.part, self.placement.later if later else self.placement.slots
        row_starts = (slots - self.start) * self.width
        rows = max(CELLS_AT_ONCE // part.values.shape[1], 1)
        for first in range(0, len(part.values) if stamps.any() else 0, rows):
            block = slice(first, first + rows)
            values, time = part.values[block], part.time[block]
            sensor = part.sensor[block] if len(part.sensor) > 1 else part.sensor
            wanted = ~np.isnan(values) & stamps[time]
            yield (row_starts[time] + self.columns[sensor])[wanted], values[wanted]

    def readings(self) -> Iterator[Cells]:
        """Every reading at a time that happened, each occurrence of a repeated hour in its own."""
        twice = self.placement.slots != self.placement.later
        yield from self.cells(~twice & ~self.placement.never_happened)
        if twice.any():
            earlier, values = _gathered(self.cells(twice))
            later, _ = _gathered(self.cells(twice, later=True))
            ends = self.part.stamps.wall[self.part.time[[0, -1], 0]]
            order = slice(None, None, -1 if ends[0] > ends[1] else 1)
            earlier, later, values = earlier[order], later[order], values[order]
            yield np.where(in_second_hour(earlier, values), later, earlier), values


def assemble(parts: Sequence[Observations], clock: Clock, notes: list[str]) -> Network:
    ids = pd.Index(in_sensor_order(sensor for part in parts for sensor in part.ids), name="sensor")
    placements = [place(part.stamps, clock, part.marks_ends) for part in parts]
    start = min(int(placement.slots.min()) for placement in placements)
    slots = max(int(placement.slots.max()) for placement in placements) + 1 - start
    last_repeat = max(int(placement.later.max()) for placement in placements) + 1 - start
    if slots > MOST_SLOTS or slots * len(ids) > MOST_CELLS:
        raise RoadcastError(
            f"{len(ids):,} sensors for {slots:,} steps of {describe_span(clock.step)} are beyond "
            f"the limits of {MOST_CELLS:,} cells and {MOST_SLOTS:,} steps; read a shorter span."
        )
    tables = [
        _Placed(part, placement, ids.get_indexer(pd.Index(part.ids)), start, len(ids))
        for part, placement in zip(parts, placements, strict=True)
    ]

    readings = np.full((last_repeat, len(ids)), np.nan, np.float32)
    grid, given = readings.reshape(-1), 0
    for table in tables:
        for cells, values in table.readings():
            grid[cells] = values
            given += len(cells)
    if given > (filled := _count(grid)):
        conflicted, extra = _settle_conflicts(grid, tables)
        if len(conflicted) > max(MOST_CONFLICTS * filled, 1):
            slot, sensor = divmod(int(conflicted[0]), len(ids))
            raise RoadcastError(
                f"{len(conflicted):,} of {filled:,} readings are given again with other values, "
                f"as {ids[sensor]!r} is at {clock.time(start + slot)}; name every column that "
                "tells rows apart, as in --sensor-column site,lane or --time-column date,hour."
            )
        if repeats := given - filled - extra:
            notes.append(f"Counted {counted(repeats, 'repeated reading')} once.")
        if len(conflicted):
            notes.append(f"Took the mean of {counted(len(conflicted), 'conflicting repeat')}.")
    _fill_from_skipped_hour(grid, tables, notes)
    _note_placement(parts, placements, notes)

    while len(readings) > slots and np.isnan(readings[-1]).all():
        readings = readings[:-1]  # the data ended in an hour that was yet to be repeated
    return Network(readings, start, clock, pd.DataFrame(index=ids))


def refuse_stray_dates(parts: Sequence[Observations], step: int) -> None:
    """Name a date that lies far from all the others, before it can stretch the grid."""
    days, counts = np.unique(
        np.concatenate([part.stamps.wall // DAY for part in parts]), return_counts=True
    )
    silences = np.diff(days, prepend=days[0]) * DAY
    sensors = len({sensor for part in parts for sensor in part.ids})
    spell = np.cumsum(silences > np.clip(MOST_EMPTY_CELLS * step / sensors, 2 * DAY, LONG_SILENCE))
    sizes = np.bincount(spell, counts)
    is_slight = (np.bincount(spell) == 1) | (sizes < 0.01 * sizes.sum())
    era = np.cumsum(silences > IMPOSSIBLE_SILENCE)
    main = spell == sizes.argmax()
    stray = (is_slight[spell] & (sizes[spell] < sizes.max())) | (era != era[main][0])
    for part in parts if stray.any() else ():
        is_stray = np.isin(part.stamps.wall // DAY, days[stray])
        if is_stray.any():
            row = int(is_stray[part.time].any(axis=1).argmax())
            day = part.stamps.wall[part.time[row, 0]] // DAY
            date, first, last = np.array([day, *days[main][[0, -1]]], "M8[D]")
            raise RoadcastError(
                f"{part.row(row)} is dated {date}, far from the rest ({first} to {last}); "
                "correct or remove it."
            )


def _settle_conflicts(grid: Floats, tables: Sequence[_Placed]) -> tuple[Integers, int]:
    """Give each disputed cell the mean of its distinct values, which no order of rows changes.

    Returns those cells, and how many values they had beyond one each.
    """
    cells, values = _gathered(
        (cells[differs], values[differs])
        for table in tables
        for cells, values in table.readings()
        for differs in [grid[cells] != values]
    )
    claims = pd.DataFrame({"cell": np.tile(cells, 2), "value": np.append(values, grid[cells])})
    claims = claims.drop_duplicates().astype({"value": float})
    means = claims.groupby("cell")["value"].mean()
    grid[means.index] = means
    return means.index.to_numpy(), len(claims) - len(means)


def _fill_from_skipped_hour(grid: Floats, tables: Sequence[_Placed], notes: list[str]) -> None:
    cells, values = _gathered(c for t in tables for c in t.cells(t.placement.never_happened))
    is_free = np.isnan(grid[cells])
    grid[cells[is_free]] = values[is_free]
    if len(cells):
        notes.append(
            f"Of {counted(len(cells), 'reading')} in an hour that the clocks skipped, moved "
            f"{is_free.sum():,} to the empty hour after it and left out {(~is_free).sum():,}."
        )


def _note_placement(
    parts: Sequence[Observations], placements: Sequence[Placement], notes: list[str]
) -> None:
    if any(p.at_last_minute for p in placements) or any(part.marks_ends for part in parts):
        notes.append("Times mark the end of each interval, and were moved to its start.")
    if off_grid := sum(np.count_nonzero(p.into_slot) for p in placements if not p.at_last_minute):
        notes.append(f"Moved {counted(off_grid, 'time')} between steps to the start of a step.")
    if twice := sum(int((p.slots != p.later).sum()) for p in placements):
        notes.append(
            f"The clocks went back over {counted(twice, 'time')}; a sensor's second reading at "
            "such a time, if it has one, is taken as the later."
        )


def _gathered(blocks: Iterator[Cells]) -> Cells:
    cells, values = zip((np.empty(0, np.int64), np.empty(0, np.float32)), *blocks, strict=True)
    return np.concatenate(cells), np.concatenate(values)


def _count(grid: Floats) -> int:
    blocks = (grid[first : first + CELLS_AT_ONCE] for first in range(0, len(grid), CELLS_AT_ONCE))
    return sum(int(np.count_nonzero(~np.isnan(block))) for block in blocks)

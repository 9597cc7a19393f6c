"""Laying observations on one grid of time by sensor, and accounting for those that collide."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roadcast.errors import RoadcastError
from roadcast.network import Clock, Floats, Measure, Network, describe_span, in_sensor_order
from roadcast.network.clock import DAY, Integers
from roadcast.sources.grid.slots import Placement, in_second_hour, place
from roadcast.sources.grid.steps import adds_up
from roadcast.sources.layout.observations import Observations
from roadcast.sources.layout.sensor_columns import overlooked
from roadcast.sources.wording import counted, offering_to_skip

MOST_CELLS = 2_500_000_000  # 10 GB; 10,000 sensors for a year of 5 minutes are 1.05 billion
MOST_SLOTS = 20_000_000
MOST_CONFLICTS = 0.2  # of all readings
FEW_CONFLICTS = 0.02  # past this share, a column that explains them must not be overlooked
CELLS_AT_ONCE = 1 << 20
LONG_SILENCE = 300 * DAY
MOST_EMPTY_CELLS = 50_000_000  # that a stray date may add to the grid
SPARSEST = 20_000  # cells for each reading, in a grid larger than that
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

    def cells(
        self, stamps: NDArray[np.bool_] | None = None, later: bool = False
    ) -> Iterator[Cells]:
        """The readings at these stamps or at all, a block of rows at a time to keep memory flat."""
        part, slots = self.part, self.placement.later if later else self.placement.slots
        stamps = np.ones(len(slots), bool) if stamps is None else stamps
        row_starts = (slots - self.start) * self.width
        rows = max(CELLS_AT_ONCE // part.values.shape[1], 1)
        for first in range(0, len(part.values) if stamps.any() else 0, rows):
            block = slice(first, first + rows)
            values, time = part.values[block], part.time[block]
            if not stamps[time].any():
                continue
            sensor = part.sensor[block] if len(part.sensor) > 1 else part.sensor
            wanted = ~np.isnan(values) & stamps[time]
            yield (row_starts[time] + self.columns[sensor])[wanted], values[wanted]

    def copy_rows(self, empty: Floats) -> NDArray[np.bool_]:
        """Copy each row of a wide table that has a slot to itself. Returns those rows' stamps."""
        part, slots = self.part, self.placement.slots - self.start
        columns, time = self.columns[part.sensor[0]], part.time[:, 0]
        if len(part.sensor) > 1 or part.time.shape[1] > 1 or len(set(columns)) < len(columns):
            return np.zeros(len(slots), bool)
        copied: NDArray[np.bool_] = np.bincount(slots[time], minlength=len(empty))[slots] == 1
        copied &= (self.placement.slots == self.placement.later) & ~self.placement.never_happened
        rows = max(CELLS_AT_ONCE // len(columns), 1)
        for first in range(0, len(time), rows):
            block = np.flatnonzero(copied[time[first : first + rows]]) + first
            empty[slots[time[block], None], columns] = part.values[block]
        return copied

    def readings(self, besides: NDArray[np.bool_] | None = None) -> Iterator[Cells]:
        """Every reading at a time that happened, each occurrence of a repeated hour in its own."""
        twice = self.placement.slots != self.placement.later
        once = ~twice & ~self.placement.never_happened
        yield from self.cells(once if besides is None else once & ~besides)
        if twice.any():
            earlier, values = _gathered(self.cells(twice))
            later, _ = _gathered(self.cells(twice, later=True))
            ends = self.part.stamps.wall[self.part.time[[0, -1], 0]]
            order = slice(None, None, -1 if ends[0] > ends[1] else 1)
            earlier, later, values = earlier[order], later[order], values[order]
            yield np.where(in_second_hour(earlier, values), later, earlier), values


def assemble(parts: Sequence[Observations], clock: Clock, notes: list[str]) -> Network:
    ids, start, slots, tables = _placed(parts, clock)
    placements = [table.placement for table in tables]
    last_repeat = max(int(placement.later.max()) for placement in placements) + 1 - start
    readings = np.full((last_repeat, len(ids)), np.nan, np.float32)
    grid, copied = readings.reshape(-1), tables[0].copy_rows(readings)
    given = _count(grid) if copied.any() else 0
    for table in tables:
        for cells, values in table.readings(copied if table is tables[0] else None):
            grid[cells] = values
            given += len(cells)
    if given > (filled := _count(grid)):
        conflicted, extra = _settle_conflicts(grid, tables)
        if len(conflicted) > max(FEW_CONFLICTS * filled, 1):
            slot, sensor = divmod(int(conflicted[0]), len(ids))
            part = next(part for part in parts if ids[sensor] in part.ids)
            layout = part.layout
            remedy = overlooked(part.rows, layout.sensor or [], layout.rest, layout.values or [])
            if remedy or len(conflicted) > MOST_CONFLICTS * filled:
                raise RoadcastError(
                    f"{len(conflicted):,} of {filled:,} readings are given again with other "
                    f"values, as {ids[sensor]!r} is at {clock.time(start + slot)}; "
                    f"{remedy or 'add a column that tells them apart, or read each table alone'}."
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


def tally(
    parts: Sequence[Observations], clock: Clock, measure: Measure, notes: list[str]
) -> Network:
    """Count the vehicles in each slot, or average their speeds."""
    ids, start, slots, tables = _placed(parts, clock, exactly=True)
    cells, values = _gathered(block for table in tables for block in table.cells())
    size = slots * len(ids)
    totals = np.bincount(cells, values, size).reshape(-1, len(ids))
    is_counted = values > 0 if measure.quantity == "speed" else None
    counts = np.bincount(cells, is_counted, size).reshape(totals.shape)
    if adds_up(measure):
        # An empty slot had no traffic, unless its sensor saw none all day, or none before or after.
        day = clock.calendar(range(start, start + len(totals))).day
        saw_any = pd.DataFrame(counts).groupby(day).transform("any").to_numpy(bool)
        so_far = counts.cumsum(axis=0)
        readings = np.where(saw_any & (so_far > 0) & (so_far - counts < so_far[-1]), totals, np.nan)
    else:
        readings = totals / np.where(counts > 0, counts, np.nan)
    notes.append(
        f"Gathered {counted(len(cells), 'row')} into steps of {describe_span(clock.step)}."
    )
    return Network(readings.astype(np.float32), start, clock, pd.DataFrame(index=ids))


def _placed(
    parts: Sequence[Observations], clock: Clock, exactly: bool = False
) -> tuple["pd.Index[str]", int, int, list[_Placed]]:
    """The grid's ids, first slot and number of slots, and each table's place in it."""
    ids = pd.Index(in_sensor_order(sensor for part in parts for sensor in part.ids), name="sensor")
    placements = [place(part.stamps, clock, part.marks_ends, exactly) for part in parts]
    start = min(int(placement.slots.min()) for placement in placements)
    slots = max(int(placement.slots.max()) for placement in placements) + 1 - start
    span = f"{len(ids):,} sensors for {slots:,} steps of {describe_span(clock.step)}"
    if slots > MOST_SLOTS or slots * len(ids) > MOST_CELLS:
        raise RoadcastError(
            f"{span} are beyond the limits of {MOST_CELLS:,} cells and {MOST_SLOTS:,} steps; "
            "read a shorter span."
        )
    if slots * len(ids) > max(MOST_EMPTY_CELLS, SPARSEST * sum(p.values.size for p in parts)):
        raise RoadcastError(
            f"{span}, from {clock.time(start)} to {clock.time(start + slots - 1)}, are beyond the "
            f"limit of {SPARSEST:,} cells for each reading; check the dates."
        )
    tables = [
        _Placed(part, placement, ids.get_indexer(pd.Index(part.ids)), start, len(ids))
        for part, placement in zip(parts, placements, strict=True)
    ]
    return ids, start, slots, tables


def refuse_stray_dates(
    parts: Sequence[Observations], step: int, skip: bool, notes: list[str]
) -> None:
    """Name or `skip` a date far from all the others, before it can stretch the grid."""
    walls = np.concatenate([part.stamps.wall for part in parts])
    days, counts = np.unique(walls // DAY, return_counts=True)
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
        rows = is_stray[part.time].any(axis=1)
        if skip and rows.any():
            part.values[rows] = np.nan
            part.stamps.wall[is_stray] = walls[np.isin(walls // DAY, days[main])][0]  # now empty
            notes.append(f"Left out {counted(rows.sum(), 'row')} dated far from the rest.")
        elif rows.any():
            row = int(rows.argmax())
            day = part.stamps.wall[part.time[row, 0]] // DAY
            date, first, last = np.array([day, *days[main][[0, -1]]], "M8[D]")
            problem = f"is dated {date}, far from the rest ({first} to {last}); correct it."
            raise RoadcastError(offering_to_skip(f"{part.rows.where(row)} {problem}"))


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

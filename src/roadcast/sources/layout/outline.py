"""What options, earlier data and the first rows settle of a table's layout. There are three:

long      a row for each sensor and time; with no id column, the table is one sensor's
wide      a column for each sensor
day rows  a row for each sensor and day, and a column for each time of day
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Self

from roadcast.errors import RoadcastError
from roadcast.network import Measure, Network, Quantity, ReadChoices
from roadcast.sources.cells.table import Table
from roadcast.sources.layout.exports import Export, recognise
from roadcast.sources.layout.time_columns import GIVEN, TimeColumns, find_times, slot_columns
from roadcast.sources.options import ReadOptions
from roadcast.sources.wording import listing, option


@dataclass(frozen=True)
class Precedent:
    """How earlier data from this source was read. It applies only where it fits."""

    choices: ReadChoices = field(default_factory=ReadChoices)
    quantity: Quantity | None = None
    ids: Collection[str] = ()

    @classmethod
    def of(cls, like: Network | None) -> Self:
        return cls() if like is None else cls(like.read_with, like.measure.quantity, set(like.ids))


@dataclass(frozen=True)
class Layout:
    export: Export
    time: TimeColumns
    slots: Mapping[str, int]  # in day rows, each column's seconds since midnight
    sensor: list[str] | None  # the columns that make up the id; None until they are known
    values: list[str] | None  # likewise the columns of readings; none if rows are to be counted
    rest: list[str]  # the columns that have no role yet
    is_wide: bool = False  # whether each column of readings is a sensor
    is_chosen: bool = False  # whether the user named the columns of readings
    measure: Measure = field(default_factory=Measure)
    is_per_vehicle: bool = False
    is_as_named: bool = True  # whether names alone would find the same ids in a shorter table
    no_readings: Mapping[str, str] = field(default_factory=dict)  # what these columns are instead


def outline(table: Table, options: ReadOptions, precedent: Precedent) -> tuple[Table, Layout]:
    """The layout as far as it is known before the table is loaded, and the table with its times."""
    export = recognise(table)

    def stated(name: str, declared: str | None) -> list[str] | None:
        if given := getattr(options, name):
            return table.require(given, f"--{name.replace('_', '-')}")
        fallbacks = filter(None, (getattr(precedent.choices, name), declared))
        return next(filter(None, map(table.find_all, fallbacks)), None)

    if named := stated("time_column", export.time):
        time = TimeColumns.named(table, named)
    else:
        table, time = find_times(table, options)
    if options.start and (time.date != [GIVEN] or time.clock):
        raise RoadcastError(f"{table.name} has times in {listing(time.columns)}; drop --start.")

    name = options.value or (None if options.measure.quantity else precedent.choices.value)
    values = table.find_all(name) if name else None
    slots = {} if values and options.value else _day_row_slots(table, time, options, precedent)
    was_wide = precedent.choices.layout == "wide" and any(c in precedent.ids for c in table.columns)
    is_matrix = bool(options.start) or (was_wide and options.layout is None)
    is_wide = is_matrix or options.layout == "wide"
    sensor = stated("sensor_column", export.sensor)
    if sensor is None and (is_matrix or export.sensor_named_in(table)):
        sensor = []
    if both := set(sensor or ()) & {*time.columns, *(values or ())}:
        raise RoadcastError(f"{both.pop()!r} is named for two purposes; change --sensor-column.")

    values = list(slots) or values
    taken = {*time.columns, *time.others, *(sensor or ()), *(values or ())}
    rest = [c for c in table.columns if c not in taken]
    rest = [c for c in rest if not c.startswith("Unnamed: ") or table.sample(c)]
    if not (table.heading.is_named or export.values or values or is_wide):
        varied = sorted(rest, key=lambda c: (not table.is_numeric(c), -len(set(table.sample(c)))))
        raise RoadcastError(
            f"{table.name} has no header; add one, or give the position of its readings, as in "
            f"{option('--value', [c.split()[-1] for c in varied[:1]])}, or else --layout wide."
        )
    return table, Layout(export, time, slots, sensor, values, rest, is_wide, bool(values))


def _day_row_slots(
    table: Table, time: TimeColumns, options: ReadOptions, precedent: Precedent
) -> dict[str, int]:
    is_daily = time.is_daily(table) and not options.start
    slots = slot_columns(table) if is_daily and options.layout in (None, "day-rows") else {}
    if options.layout == "day-rows" and not slots:
        raise RoadcastError(
            f"{table.name} is not in day rows; give it a column of dates and columns named "
            "00:00, 00:15 and so on, or drop --layout."
        )
    # One midnight row of a wide table whose sensors are numbered looks just like a day row.
    return {} if any(column in precedent.ids for column in slots) else slots

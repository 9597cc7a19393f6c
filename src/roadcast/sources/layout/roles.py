"""Which columns of a table hold what, in each of the three layouts.

long      a row for each sensor and time; with no id column, the table is one sensor's
wide      a column for each sensor
day rows  a row for each sensor and day, and a column for each time of day
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from roadcast.errors import RoadcastError
from roadcast.network import Measure, Network, Quantity, ReadChoices
from roadcast.sources.cells import headers
from roadcast.sources.cells.labels import Labels, joined
from roadcast.sources.cells.stamps import are_only_dates
from roadcast.sources.cells.table import Table
from roadcast.sources.layout import value_columns
from roadcast.sources.layout.exports import COUNT, NPMRDS, UNKNOWN, Export, recognise
from roadcast.sources.layout.rows import Rows
from roadcast.sources.layout.sensor_columns import (
    Series,
    likeliest_first,
    named_column,
    telling_apart,
)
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
    rest: list[str]
    measure: Measure = field(default_factory=Measure)
    is_wide: bool = False  # whether each column of readings is a sensor
    is_chosen: bool = False  # whether the user named the columns of readings
    is_per_vehicle: bool = False
    is_as_named: bool = True  # whether names alone would find the same ids in a shorter table
    no_readings: Mapping[str, str] = field(default_factory=dict)  # what these columns are instead


def outline(table: Table, options: ReadOptions, precedent: Precedent) -> tuple[Table, Layout]:
    """What the options, earlier data and the first rows settle, before the rest is loaded."""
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

    is_daily = len(time.date) > 1 or are_only_dates(table.sample(time.date[0]))
    could_be_days = is_daily and not time.clock and not options.start
    slots = slot_columns(table) if could_be_days and options.layout in (None, "day-rows") else {}
    if any(column in precedent.ids for column in slots):
        slots = {}  # one midnight row of a wide table whose sensors are numbered
    if options.layout == "day-rows" and not slots:
        raise RoadcastError(
            f"{table.name} is not in day rows; give it a column of dates and columns named "
            "00:00, 00:15 and so on, or drop --layout."
        )
    name = options.value or (None if options.measure.quantity else precedent.choices.value)
    values = table.find_all(name) if name else None
    if values and options.value and slots:
        slots = {}  # a day's total, say
    sensor = stated("sensor_column", export.sensor)
    was_wide = precedent.choices.layout == "wide" and any(c in precedent.ids for c in table.columns)
    is_wide = (options.layout or (was_wide and "wide")) == "wide" or bool(options.start)
    if sensor is None and (options.start or export.sensor_named_in(table)):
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
    return table, Layout(
        export, time, slots, sensor, values, rest, is_wide=is_wide, is_chosen=bool(values)
    )


def complete(layout: Layout, rows: Rows, options: ReadOptions, precedent: Precedent) -> Layout:
    """The layout with every column's role, judged by what the columns hold."""
    table = rows.table
    if layout.sensor is None:
        layout = _with_sensor(layout, rows, precedent)
    sensor = layout.sensor or []
    if layout.slots:
        is_stated = options.layout or precedent.choices.layout == "day-rows"
        if not (sensor or is_stated or _are_plainly_times(layout.slots)):
            raise RoadcastError(
                f"The numbered columns of {table.name} may be times of day or sensors; "
                "give --layout day-rows or --layout wide."
            )
        if options.value and not headers.is_only_a_quantity(options.value):
            raise RoadcastError(f"{table.name} is in day rows, so drop --value.")
        named = headers.measure_in(options.value or "")
        return replace(layout, measure=named if named.quantity else layout.export.slots)

    series = Series.under(rows, sensor)
    layout = replace(layout, is_per_vehicle=series.is_irregular)
    quantities = {headers.measure_in(column).quantity for column in layout.rest}
    is_counted = options.measure.quantity == "flow" or precedent.quantity == "flow"
    has_ties = series.readings < 0.7 * len(rows.sampled) and options.step and "speed" in quantities
    if (
        is_counted
        and (series.is_irregular or has_ties)
        and not (layout.values or "flow" in quantities)
    ):
        return replace(layout, values=[], measure=COUNT, is_per_vehicle=True)
    if layout.values is None:
        layout = _with_values(layout, rows, options, precedent)

    values = layout.values or []
    declared = layout.export.measures_in(table)
    measures = {declared.get(column) or headers.measure_in(column) for column in values}
    is_wide = layout.is_wide or len(values) > 1
    units = sorted({each.unit for each in measures if each.unit} & {"mph", "km/h"})
    if options.value:
        units = units if len(units) > 1 else sorted({m.quantity for m in measures if m.quantity})
    if len(units) > 1:
        raise RoadcastError(f"{table.name} mixes {' and '.join(units)}; read each by itself.")
    return replace(
        layout, measure=measures.pop() if len(measures) == 1 else Measure(), is_wide=is_wide
    )


def _with_sensor(layout: Layout, rows: Rows, precedent: Precedent) -> Layout:
    """The best named column, a site's lanes or directions, and whatever else the series need."""
    table = rows.table
    free = [
        c
        for c in layout.rest
        if c not in precedent.ids and headers.plain(c) not in headers.COORDINATES
    ]
    subdivisions = sorted(filter(headers.is_subdivision, free))
    candidates = likeliest_first(rows, [c for c in free if c not in subdivisions], precedent.ids)
    if layout.is_wide:  # where a sensor may well be called Junction
        candidates = [
            c
            for c in candidates
            if not table.is_numeric(c) or headers.sensor_rank(c) in (0, 1, None)
        ]
    named = named_column(rows, candidates, precedent.ids)
    sensor = list(named)
    for column in subdivisions:
        ids = [Labels.of(cells) for cells in rows.cells([*sensor, column]).columns]
        if len(joined(ids, "_").texts) > (len(joined(ids[:-1], "_").texts) if sensor else 1):
            sensor.append(column)
    numeric = layout.values or [c for c in layout.rest if table.is_numeric(c)]
    sensor = telling_apart(rows, sensor, candidates, numeric)
    for column in sensor:
        kinds = {
            headers.measure_in(t).quantity
            for t in rows.labels(column).texts[:9]
            if headers.is_only_a_quantity(t)
        }
        if len(kinds - {None}) > 1:
            raise RoadcastError(
                f"{table.name} mixes quantities, as {column!r} says; keep one's rows."
            )
    rest = [c for c in layout.rest if c not in sensor]
    return replace(layout, sensor=sensor, rest=rest, is_as_named=sensor == named)


def _with_values(layout: Layout, rows: Rows, options: ReadOptions, precedent: Precedent) -> Layout:
    table, export = rows.table, layout.export
    if declared := export.measures_in(table):
        lacks_speed = all(each.quantity != "speed" for each in declared.values())
        if export is NPMRDS and lacks_speed and options.measure.quantity == "speed":
            options = replace(options, quantity=None, unit=None)  # the segments' lengths give it
        return replace(
            layout, values=value_columns.choose(table, declared, options, precedent.quantity, True)
        )

    numeric = [
        c for c in layout.rest if table.is_numeric(c) and c not in precedent.choices.left_out
    ]
    quantities = {headers.measure_in(column).quantity for column in numeric} - {None}
    is_long = (
        bool(layout.sensor)
        or options.layout == "long"
        or any(map(headers.is_subdivision, layout.rest))
    )
    is_one_site = len(quantities) > (export is UNKNOWN) or any(
        map(headers.is_only_a_quantity, numeric)
    )
    are_lanes = len(numeric) > 1 and all(
        headers.is_subdivision(re.sub(r"\d+", "", c)) for c in numeric
    )
    is_wide = layout.is_wide or (not options.value and (are_lanes or not (is_long or is_one_site)))
    describes = headers.is_no_sensor if is_wide else headers.is_bookkeeping
    numeric = [c for c in numeric if c in precedent.ids or not describes(c)]
    numeric = [c for c in numeric if c not in map(table.find, export.marks)]
    if not numeric:
        spare = [c for c in layout.rest if table.is_numeric(c)]
        remedy = f"give {option('--value', spare[-1:])} if that is one" if spare else "add one"
        raise RoadcastError(
            f"{table.name} has no column of readings among {listing(table.columns)}; {remedy}."
        )
    new = [c for c in numeric if c not in precedent.ids] if len(numeric) > 1 else []
    others = value_columns.no_readings(rows, new, () if is_wide else layout.sensor or ())
    others = others if len(others) < len(numeric) else {}
    values = [c for c in numeric if c not in others]
    if is_wide and options.value is None:
        if not layout.is_wide and new:
            value_columns.refuse_other_kinds(rows, values)
        is_wide = export is UNKNOWN or len(values) > 1
        return replace(layout, values=values, is_wide=is_wide, no_readings=others)
    offered = {column: headers.measure_in(column) for column in values}
    values = value_columns.choose(table, offered, options, precedent.quantity, is_long)
    return replace(layout, values=values, no_readings=others)


def _are_plainly_times(slots: Mapping[str, int]) -> bool:
    name = next(iter(slots))
    return ":" in name or headers.plain(name).strip("0123456789") in ("h", "hr", "hour", "am")

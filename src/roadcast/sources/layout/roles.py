"""The role of each column that a table's outline leaves open, judged by what the column holds."""

import re
from dataclasses import replace

from roadcast.errors import RoadcastError
from roadcast.network import Measure
from roadcast.sources.cells import headers
from roadcast.sources.cells.headers import is_only_a_quantity, is_subdivision, measure_in
from roadcast.sources.cells.table import Table
from roadcast.sources.layout import sensor_columns, value_columns
from roadcast.sources.layout.exports import COUNT, NPMRDS, UNKNOWN
from roadcast.sources.layout.outline import Layout, Precedent
from roadcast.sources.layout.rows import Rows
from roadcast.sources.layout.sensor_columns import Series
from roadcast.sources.options import ReadOptions
from roadcast.sources.wording import listing, option


def complete(layout: Layout, rows: Rows, options: ReadOptions, precedent: Precedent) -> Layout:
    """The layout with its columns of ids and of readings, and what those measure."""
    if layout.sensor is None:
        layout = _with_sensor(layout, rows, precedent)
        is_open = not (options.layout or precedent.ids) and bool(layout.values or layout.rest[1:])
        if is_open and all(map(is_subdivision, layout.sensor or ())):
            sensor_columns.refuse_moves(rows, layout.sensor or [], layout.rest, bool(layout.slots))
    if layout.slots:
        return _as_day_rows(layout, rows.table, options, precedent)
    series = Series.under(rows, layout.sensor or [])
    if layout.values is None and _counts_vehicles(layout, rows, series, options, precedent):
        return replace(layout, values=[], measure=COUNT, is_per_vehicle=True)
    if layout.values is None:
        layout = _with_values(layout, rows, options, precedent)

    values, declared = layout.values or [], layout.export.measures_in(rows.table)
    measures = {declared.get(column) or measure_in(column) for column in values}
    units = {measure.unit or "" for measure in measures} & {"mph", "km/h"}
    quantities = {str(measure.quantity) for measure in measures if measure.quantity}
    if len(mixed := quantities if options.value and len(quantities) > 1 else units) > 1:
        raise RoadcastError(
            f"{rows.table.name} mixes {' and '.join(sorted(mixed))}; read each alone."
        )
    measure = measures.pop() if len(measures) == 1 else Measure()
    is_wide = layout.is_wide or len(values) > 1
    return replace(layout, measure=measure, is_wide=is_wide, is_per_vehicle=series.is_irregular)


def _with_sensor(layout: Layout, rows: Rows, precedent: Precedent) -> Layout:
    """The best named column, a site's lanes or directions, and whatever else the series need."""
    free = [c for c in layout.rest if headers.plain(c) not in headers.COORDINATES]
    free = [c for c in free if c not in precedent.ids]
    candidates = sensor_columns.likeliest_first(rows, free, precedent.ids)
    named = sensor_columns.named_column(rows, candidates, precedent.ids)
    sensor = sensor_columns.with_subdivisions(rows, named, sorted(filter(is_subdivision, free)))
    numeric = layout.values or [c for c in layout.rest if rows.table.is_numeric(c)]
    sensor = sensor_columns.telling_apart(rows, sensor, candidates, numeric)
    sensor_columns.refuse_lookalikes(rows, sensor, layout.time)
    rest = [c for c in layout.rest if c not in sensor]
    if layout.is_wide and sensor and Series.under(rows, sensor).sensors == 1:
        # The columns are the sensors, and one of them may be a dead one called Junction.
        sensor, rest = [], rest if headers.sensor_rank(sensor[0]) in (0, 1) else layout.rest
    return replace(layout, sensor=sensor, rest=rest, is_as_named=sensor == named)


def _as_day_rows(
    layout: Layout, table: Table, options: ReadOptions, precedent: Precedent
) -> Layout:
    name, first = table.name, next(iter(layout.slots))
    word = headers.plain(first).strip("0123456789")
    are_plainly_times = ":" in first or word in ("h", "hr", "hour", "am")
    is_stated = options.layout or precedent.choices.layout == "day-rows"
    if not ((layout.sensor and table.heading.is_named) or is_stated or are_plainly_times):
        raise RoadcastError(
            f"The numbered columns of {name} may be times of day or sensors; "
            "give --layout day-rows or --layout wide."
        )
    if options.value and not is_only_a_quantity(options.value):
        raise RoadcastError(f"{name} is in day rows, so drop --value.")
    return replace(
        layout, measure=measure_in(options.value) if options.value else layout.export.slots
    )


def _counts_vehicles(
    layout: Layout, rows: Rows, series: Series, options: ReadOptions, precedent: Precedent
) -> bool:
    """Whether flow is wanted of rows that are a vehicle each, and so hold no count."""
    if (options.measure.quantity or precedent.quantity) != "flow":
        return False
    held = [measure_in(c).quantity for c in layout.rest if rows.table.is_numeric(c)]
    # Times to the minute look regular, but many vehicles then share each.
    share_times = options.step and "speed" in held and series.readings < 0.7 * len(rows.sampled)
    return bool(series.is_irregular or share_times) and "flow" not in held and held != [None]


def _with_values(layout: Layout, rows: Rows, options: ReadOptions, precedent: Precedent) -> Layout:
    table, export = rows.table, layout.export
    if declared := export.measures_in(table):
        lacks_speed = all(each.quantity != "speed" for each in declared.values())
        if export is NPMRDS and lacks_speed and options.measure.quantity == "speed":
            options = replace(options, quantity=None, unit=None)  # the segments' lengths give it
        values = value_columns.choose(table, declared, options, precedent.quantity, is_long=True)
        return replace(layout, values=values)

    numeric = [c for c in layout.rest if table.is_numeric(c) or value_columns.starts_late(rows, c)]
    is_long = bool(layout.sensor) or options.layout == "long"
    is_long |= any(map(is_subdivision, layout.rest))
    if not any(column in precedent.ids for column in numeric):
        is_long |= value_columns.is_one_count_among_others(rows, numeric)
    is_wide = layout.is_wide or (not options.value and _are_sensors(numeric, layout, is_long))
    describes = headers.is_no_sensor if is_wide else headers.is_bookkeeping
    passed_over = {*precedent.choices.left_out, *map(table.find, export.marks)}
    values = [c for c in numeric if c in precedent.ids or not (describes(c) or c in passed_over)]
    if not values:
        remedy = f"give {option('--value', numeric[-1:])} if that is one" if numeric else "add one"
        raise RoadcastError(
            f"{table.name} has no column of readings among {listing(table.columns)}; {remedy}."
        )
    unproven = [c for c in values if c not in precedent.ids] if len(values) > 1 else []
    others = value_columns.no_readings(rows, unproven, [] if is_wide else layout.sensor or [])
    if len(others) < len(values):  # the last readings are never left out on such evidence
        values, layout = [c for c in values if c not in others], replace(layout, no_readings=others)
    if options.value or not is_wide:
        offered = {column: measure_in(column) for column in values}
        values = value_columns.choose(table, offered, options, precedent.quantity, is_long)
    elif unproven and not layout.is_wide:
        value_columns.refuse_other_kinds(rows, values)
    return replace(layout, values=values, is_wide=is_wide and export is UNKNOWN)


def _are_sensors(columns: list[str], layout: Layout, is_long: bool) -> bool:
    """Whether each column is a sensor or a lane, and not something that a sensor measures."""
    if len(columns) > 1 and all(is_subdivision(re.sub(r"\d+", "", c)) for c in columns):
        return True
    quantities = {measure_in(column).quantity for column in columns} - {None}
    most = 1 if layout.export is UNKNOWN else 0  # a known export names a quantity for one site only
    return not (is_long or len(quantities) > most or any(map(is_only_a_quantity, columns)))

"""A table's readings, each with its sensor and time, whatever the layout was."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from roadcast.errors import RoadcastError
from roadcast.network import Floats, Measure
from roadcast.network.clock import DAY
from roadcast.sources.cells.headers import LATITUDE, LONGITUDE, without_unit
from roadcast.sources.cells.labels import Codes, Labels, joined
from roadcast.sources.cells.numerals import Notation, is_blank, numbers_in
from roadcast.sources.cells.stamps import Stamps, has_date, parse_stamps
from roadcast.sources.cells.table import Table
from roadcast.sources.layout.exports import UNKNOWN
from roadcast.sources.layout.roles import Layout, Precedent, find_layout
from roadcast.sources.options import ReadOptions
from roadcast.sources.wording import listing

_SUMMARY = re.compile(r"(grand )?(totals?|sum|summe|gesamt|average|mean)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Observations:
    """`time` and `sensor` broadcast against `values`, so no layout has to be melted.

    In a long table all three are one column. In a wide one `sensor` is one row, and in day rows
    `time` has a column for each time of day.
    """

    name: str
    values: Floats
    time: Codes  # positions in `stamps`
    sensor: Codes  # positions in `ids`
    stamps: Stamps
    ids: list[str]  # [""] where the table does not name its one sensor
    measure: Measure
    row: Callable[[int], str]
    marks_ends: bool  # whether a stamp on a slot's boundary is the end of its interval
    zone: str | None  # where the column's type names one
    learned: dict[str, str]  # options that a later file may be too short to reveal
    places: pd.DataFrame | None  # latitude and longitude by id, where the rows carry them
    left_out: Counter[tuple[str, str]]  # by what was left out, and why
    notes: list[str]


def observe(table: Table, options: ReadOptions, precedent: Precedent) -> Observations:
    layout = find_layout(table, options, precedent)
    observed = table.find(layout.export.observed) if layout.export.observed else None
    located = [c for names in (LATITUDE, LONGITUDE) if layout.sensor and (c := table.find(*names))]
    labels = [*layout.time.columns, *layout.sensor, *layout.subdivisions, *located]
    numbers = dict.fromkeys(filter(None, [*layout.values, observed]))
    cells = table.load([c for c in dict.fromkeys(labels) if c not in numbers], list(numbers))

    times = layout.time.texts(cells)
    is_empty, is_summary = _rows_without_readings(times, cells.select(layout.values), layout)
    skipped = is_empty | is_summary
    if skipped.all():
        raise RoadcastError(f"{table.name} has no rows of data; export it again.")
    if skipped.any():
        cells, times = cells.filter(~skipped), times.take(~skipped)

    def row(position: int) -> str:
        return table.row(int(np.flatnonzero(~skipped)[position]))

    usual = precedent.choices.date_order or layout.export.date_order
    stamps = parse_stamps(times, row, options.date_order, usual)
    time = times.codes[:, None]
    if layout.seconds:
        stamps, time = _spread_over_day(stamps, time, layout)
    marks_ends = _marks_ends(layout, times, options, precedent)

    id_columns, named = _sensor_ids(table, cells, layout, row)
    is_row_key = min(len(named.texts), len(times.texts)) > max(len(times) / 2, 10)
    if is_row_key and not (options.sensor_column or precedent.ids or layout.seconds):
        raise RoadcastError(
            f"Most rows of {table.name} have a time and a {listing(id_columns)} of their own, so "
            "that is no sensor's id; give --sensor-column, or --layout wide."
        )
    ids = named.texts if id_columns else [layout.export.sensor_named_in(table) or ""]
    sensor = named.codes[:, None]
    if layout.is_wide:
        ids = [without_unit(column) for column in layout.values]
        sensor = np.arange(len(ids), dtype=np.int32)[None, :]

    notation = Notation(table.separator, options.decimal, precedent.choices.decimal)
    values = numbers_in(cells.select(layout.values), row, notation)
    left_out = Counter({("row", "of totals or repeated headers"): int(is_summary.sum())})
    if observed:
        share = numbers_in(cells.select([observed]), row, notation)
        left_out["value", "marked 0% observed"] = _drop(values, (share == 0) & ~np.isnan(values))
    left_out["value", "below zero, as -1 is for no value"] = _drop(values, values < 0)
    left_out["value", "written as infinite"] = _drop(values, np.isinf(values))

    learned: dict[str, str] = {"date_order": stamps.date_order} if stamps.date_order else {}
    if len(id_columns) > len(layout.sensor):
        learned["sensor_column"] = ",".join(id_columns)
    if marks_ends and not layout.seconds:
        learned |= {"stamps": "end", "time_column": ",".join(layout.time.columns)}
    zone = getattr(cells[layout.time.date[0]].type, "tz", None)
    return Observations(
        name=table.name,
        values=values,
        time=time,
        sensor=sensor,
        stamps=stamps,
        ids=ids,
        measure=layout.measure,
        row=row,
        marks_ends=marks_ends,
        zone=zone if zone and "/" in zone else None,
        learned=learned,
        places=_places(cells.select(located), named) if len(located) == 2 else None,
        left_out=left_out,
        notes=[_describe(layout, id_columns, stamps), *layout.notes],
    )


def _rows_without_readings(
    times: Labels, values: pa.Table, layout: Layout
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Blank rows and footers, then totals and repeats of the header. The rest must have a time."""
    header = layout.time.date[0]
    is_summary = times.where(lambda text: _SUMMARY.match(text) or text.startswith(header))
    is_empty = times.where(lambda text: not text[:1].isdigit() and not has_date(text))
    timeless = np.flatnonzero(is_empty)
    for column in values.take(timeless).columns if len(timeless) else ():
        is_empty[timeless] &= Labels.of(column).where(is_blank)
    if len(timeless) and not is_empty.all():
        last = len(times) - 1 - is_empty[::-1].argmin()
        is_summary[last] |= not times.texts[times.codes[last]]  # totals without a label
    return is_empty, is_summary


def _spread_over_day(stamps: Stamps, day: Codes, layout: Layout) -> tuple[Stamps, Codes]:
    count = len(layout.seconds)
    wall = (stamps.wall[:, None] + np.array(layout.seconds)).ravel()
    spread = Stamps(wall, np.full(len(wall), np.nan), stamps.date_order)
    return spread, (day * count + np.arange(count)).astype(np.int32)


def _sensor_ids(
    table: Table, cells: pa.Table, layout: Layout, row: Callable[[int], str]
) -> tuple[list[str], Labels]:
    """The columns that make up each row's id, and the ids."""
    columns = list(layout.sensor)
    if columns:
        ids = joined([table.ids_in(cells[column]) for column in columns], "_")
        if "" in ids.texts:
            raise RoadcastError(
                f"{row(int(ids.where(lambda text: not text).argmax()))} has no sensor id in "
                f"{listing(columns)}; fill it in or remove the row."
            )
    else:
        ids = Labels(np.zeros(cells.num_rows, np.int32), [""])
    for column in sorted(layout.subdivisions):
        part = Labels.of(cells[column])
        finer = joined([ids, part], "_")
        if len(finer.texts) > len(ids.texts):
            ids = finer
            columns.append(column)
    return columns, ids


def _marks_ends(layout: Layout, times: Labels, options: ReadOptions, precedent: Precedent) -> bool:
    if options.stamps:
        return options.stamps == "end"
    if layout.seconds:
        return max(layout.seconds) == DAY
    columns = ",".join(layout.time.columns)
    if precedent.choices.stamps and precedent.choices.time_column in (None, columns):
        return precedent.choices.stamps == "end"
    counts_to_24 = any(" 24:00" in text or "T24:00" in text for text in times.texts)
    return counts_to_24 or layout.time.is_named_as_end


def _drop(values: Floats, unwanted: NDArray[np.bool_]) -> int:
    values[unwanted] = np.nan
    return int(np.count_nonzero(unwanted))


def _places(coordinates: pa.Table, ids: Labels) -> pd.DataFrame:
    """Each sensor's place as its last row gives it, where that is on the globe and not 0, 0."""
    last_rows = np.zeros(len(ids.texts), np.int64)
    np.maximum.at(last_rows, ids.codes, np.arange(len(ids)))
    latitude, longitude = (
        pd.to_numeric([t.replace(",", ".") for t in Labels.of(column).per_row()], errors="coerce")
        for column in coordinates.take(last_rows).columns
    )
    places = pd.DataFrame({"latitude": latitude, "longitude": longitude}, ids.texts, dtype=float)
    return places.query("0 < abs(latitude) <= 90 and abs(longitude) <= 180")


def _describe(layout: Layout, id_columns: list[str], stamps: Stamps) -> str:
    kind = "day rows" if layout.seconds else "a wide table" if layout.is_wide else "a long table"
    order = f", {stamps.date_order}" if stamps.date_order else ""
    found = [f"times from {listing(layout.time.columns)}{order}"]
    found += [f"sensors from {listing(id_columns)}"] if id_columns else []
    found += [] if layout.seconds or layout.is_wide else [f"readings from {listing(layout.values)}"]
    return (
        f"Read as {kind if layout.export is UNKNOWN else layout.export.name}: {'; '.join(found)}."
    )

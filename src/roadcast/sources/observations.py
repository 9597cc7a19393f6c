"""A table's readings, each with its sensor and time, whatever the layout was."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from roadcast.errors import RoadcastError
from roadcast.network import Floats, Measure
from roadcast.network.clock import DAY
from roadcast.sources.exports import UNKNOWN
from roadcast.sources.headers import listing
from roadcast.sources.labels import Codes, Labels, joined, unguard_formula
from roadcast.sources.layouts import Layout, Precedent, find_layout
from roadcast.sources.numerals import is_blank, numbers_in
from roadcast.sources.options import ReadOptions
from roadcast.sources.stamps import Stamps, parse_stamps
from roadcast.sources.table import Table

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
    notes: list[str]


def observe(table: Table, options: ReadOptions, precedent: Precedent) -> Observations:
    layout = find_layout(table, options, precedent)
    observed = table.find(layout.export.observed) if layout.export.observed else None
    labels = list(dict.fromkeys([*layout.time.columns, *layout.sensor, *layout.subdivisions]))
    cells = table.load(labels, list(dict.fromkeys(filter(None, [*layout.values, observed]))))
    notes = list(layout.notes)

    times = layout.time.texts(cells)
    skipped = _rows_without_readings(times, cells.select(layout.values), layout, notes)
    if skipped.all():
        raise RoadcastError(f"{table.name} has no rows of data; export it again.")
    if skipped.any():
        cells, times = cells.filter(~skipped), times.take(~skipped)

    def row(position: int) -> str:
        return table.row(int(np.flatnonzero(~skipped)[position]))

    usual = precedent.options.get("date_order", layout.export.date_order)
    stamps = parse_stamps(times, row, options.date_order, usual)
    learned = {"date_order": stamps.date_order} if stamps.date_order else {}
    if stamps.date_order and not options.date_order:
        notes.append(f"Read dates {stamps.date_order}.")
    time = times.codes[:, None]
    if layout.seconds:
        stamps, time = _spread_over_day(stamps, time, layout)

    if layout.is_wide:
        ids, sensor = layout.values, np.arange(len(layout.values), dtype=np.int32)[None, :]
    else:
        columns, named = _sensor_ids(cells, layout, row)
        if len(columns) > len(layout.sensor):
            learned["sensor_column"] = ",".join(columns)
        ids = named.texts if columns else [layout.export.sensor_named_in(table) or ""]
        sensor = named.codes[:, None]
        notes.append(_describe(layout, columns))

    decimal = options.decimal or precedent.options.get("decimal") if table.separator else "point"
    values = numbers_in(cells.select(layout.values), row, table.separator, decimal)
    if observed:
        share = numbers_in(cells.select([observed]), row, table.separator, decimal)
        _drop(values, (share == 0) & ~np.isnan(values), "that were 0% observed", notes)
    _drop(values, values < 0, "below zero, such as -1, which mean no value", notes)
    _drop(values, np.isinf(values), "that were infinite", notes)

    marks_ends = _marks_ends(layout, times, options, precedent)
    if marks_ends and not layout.seconds:
        learned["stamps"] = "end"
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
        notes=notes,
    )


def _rows_without_readings(
    times: Labels, values: pa.Table, layout: Layout, notes: list[str]
) -> NDArray[np.bool_]:
    """Blank rows, totals, footers and repeats of the header. Any other row must have a time."""
    header = layout.time.date[0]
    skipped = times.where(lambda text: _SUMMARY.match(text) or text.startswith(header))
    timeless = np.flatnonzero(times.where(lambda text: not text[:1].isdigit()) & ~skipped)
    is_empty = np.ones(len(timeless), bool)
    for column in values.take(timeless).columns if len(timeless) else ():
        is_empty &= Labels.of(column).where(is_blank)
    filled = timeless[~is_empty]
    if len(filled) and not times.texts[times.codes[filled[-1]]]:
        is_last = np.isin(np.arange(filled[-1], len(times)), timeless).all()
        skipped[filled[-1]] = is_last  # an unlabelled row of totals
    if skipped.any():
        notes.append(f"Left out {skipped.sum():,} rows of totals or repeated headers.")
    dateless = times.where(lambda text: not re.search(r"\d:\d|\d{4}", text))
    skipped[timeless[is_empty & dateless[timeless]]] = True
    return skipped


def _spread_over_day(stamps: Stamps, day: Codes, layout: Layout) -> tuple[Stamps, Codes]:
    count = len(layout.seconds)
    wall = (stamps.wall[:, None] + np.array(layout.seconds)).ravel()
    spread = Stamps(wall, np.full(len(wall), np.nan), stamps.date_order)
    return spread, (day * count + np.arange(count)).astype(np.int32)


def _sensor_ids(
    cells: pa.Table, layout: Layout, row: Callable[[int], str]
) -> tuple[list[str], Labels]:
    """The columns that make up each row's id, and the ids."""
    columns = list(layout.sensor)
    if columns:
        ids = joined([Labels.of(cells[column]).map(unguard_formula) for column in columns], "_")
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
    counts_to_24 = pd.Series(times.texts).str.contains(r"[ T]24:00").any()
    remembered = precedent.options.get("stamps")
    return bool(counts_to_24) or (
        remembered == "end" if remembered else layout.time.is_named_as_end
    )


def _drop(values: Floats, unwanted: NDArray[np.bool_], which: str, notes: list[str]) -> None:
    if count := np.count_nonzero(unwanted):
        values[unwanted] = np.nan
        notes.append(f"Left out {count:,} values {which}.")


def _describe(layout: Layout, sensor: list[str]) -> str:
    kind = "day rows" if layout.seconds else "a long table"
    found = [f"times from {listing(layout.time.columns)}"]
    found += [f"sensors from {listing(sensor)}"] if sensor else []
    found += [] if layout.seconds else [f"readings from {listing(layout.values)}"]
    return (
        f"Read as {kind if layout.export is UNKNOWN else layout.export.name}: {'; '.join(found)}."
    )

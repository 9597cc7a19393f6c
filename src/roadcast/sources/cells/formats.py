"""The tables in a file of any format, or in a data frame."""

import csv
import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

import pandas as pd
import pyarrow as pa

from roadcast.errors import RoadcastError
from roadcast.sources.cells.arrays import hdf5_cells, npz_cells
from roadcast.sources.cells.delimited import columns_of, delimited_table
from roadcast.sources.cells.heading import Heading
from roadcast.sources.cells.numerals import is_number
from roadcast.sources.cells.stamps import has_date
from roadcast.sources.cells.table import HEAD_ROWS, Table
from roadcast.sources.files.finding import HDF5, JSON_LINES, PARQUET, WORKBOOKS, File, Frame
from roadcast.sources.options import ReadOptions

_DAMAGE = (
    OSError,
    ValueError,
    KeyError,
    EOFError,
    csv.Error,
    zipfile.BadZipFile,
    zlib.error,
    pa.ArrowException,
)


def tables_in(source: File | Frame, options: ReadOptions) -> list[Table]:
    """One table, or one for each sheet of data in a workbook."""
    if not isinstance(source, File):
        return [Table.holding("The table", _arrow(source))]
    try:
        source.check_expansion()
        if source.ending in WORKBOOKS:
            return list(_sheets(source, options))
        cells = _typed_cells(source, options)
        if cells is None:
            return [delimited_table(source.name, source.stream, options)]
        return [Table.holding(source.name, cells)]
    except RoadcastError:
        raise
    except _DAMAGE as error:
        raise _unreadable(source, error) from None


def _unreadable(file: File, error: Exception) -> RoadcastError:
    cause = str(error).partition("\n")[0][:120]
    return RoadcastError(f"Cannot read {file.name} ({cause}); check that it is whole and readable.")


def _typed_cells(file: File, options: ReadOptions) -> pa.Table | None:
    """The cells of a format that knows their types, or None for delimited text."""
    with file.stream() as stream:
        if file.ending in PARQUET:
            from pyarrow.parquet import ParquetFile  # slow to import

            return ParquetFile(stream).read()
        if file.ending in JSON_LINES | {".json"}:
            return _json_cells(file.name, stream.read())
        if file.ending in HDF5:
            return hdf5_cells(file.name, stream)
        if file.ending == ".npz":
            return npz_cells(file.name, stream, options.measure.quantity)
    return None


def _json_cells(name: str, content: bytes) -> pa.Table:
    # Arrow's own JSON reader would turn times with offsets into UTC, and lose the local hour.
    text = content.decode(json.detect_encoding(content)).strip()
    lines = (json.loads(line) for line in re.split("[\r\n]", text) if line.strip())
    rows = json.loads(text) if text.startswith("[") else list(lines)
    if not rows or not all(isinstance(row, dict) for row in rows):
        raise RoadcastError(f"{name} is not a list of rows; write one JSON object for each row.")
    return _arrow(pd.DataFrame(rows))


def _arrow(frame: Frame) -> pa.Table:
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    if not isinstance(frame, pd.DataFrame):
        cells = pa.table(frame)  # Arrow cannot yet pick rows from the text views that Polars uses
        views = [
            field.with_type(pa.string()) if pa.types.is_string_view(field.type) else field
            for field in cells.schema
        ]
        return cells.cast(pa.schema(views))
    levels = [frame.index.get_level_values(n) for n in range(frame.index.nlevels)]
    levels = [level for level in levels if level.name is not None or level.dtype.kind not in "iu"]
    levels = [level for level in levels if level.name not in frame.columns]
    names = ["" if level.name is None else str(level.name) for level in levels]
    names += [" ".join(map(str, c)) if isinstance(c, tuple) else str(c) for c in frame.columns]
    return pa.table([*map(_array, levels), *(_array(cells) for _, cells in frame.items())], names)


def _array(cells: "pd.Series[Any] | pd.Index[Any]") -> pa.Array:
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):  # mixed, or over 64 bits
        return pa.array([None if pd.isna(cell) else str(cell) for cell in cells], pa.string())


def _sheets(file: File, options: ReadOptions) -> Iterator[Table]:
    """The sheets that hold dates in rows, or else the first. The rest become their remarks."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with file.stream() as stream, CalamineWorkbook.from_filelike(stream) as book:
            sheets, unclear = {}, set()
            for title in book.sheet_names:
                sheet = book.get_sheet_by_name(title, load_merged_cells=False)
                rows = sheet.to_python(skip_empty_area=False)
                sheets[title] = [[_text(cell, options) for cell in row] for row in rows]
                if any(isinstance(cell, str) and is_number(cell) for row in rows for cell in row):
                    unclear.add(title)  # a number kept as text is in some locale's notation
    except CalamineError as error:
        raise _unreadable(file, error) from None
    data = [title for title, rows in sheets.items() if _is_dated(rows)] or list(sheets)[:1]
    remarks = "\n".join(",".join(row) for t in sheets if t not in data for row in sheets[t])
    for title in data:
        name = f"{file.name}/{title}" if len(data) > 1 else file.name
        heading = Heading.find(sheets[title][:HEAD_ROWS], name)
        cells = columns_of(sheets[title][heading.rows :], heading.names)
        table = Table.holding(name, cells, replace(heading, remarks=heading.remarks + remarks))
        yield replace(table, decimal=None) if title in unclear else table


def _is_dated(rows: Sequence[Sequence[str]]) -> bool:
    dated = [any(map(has_date, row)) for row in rows[:HEAD_ROWS] if any(row)]
    return 2 * sum(dated) >= len(dated) > 0


def _text(cell: object, options: ReadOptions) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, float):  # a fourth decimal shows that the mark does not group thousands
        text = re.sub(r"\.\d{3}$", r"\g<0>0", str(cell))
        return text.replace(".", ",") if options.decimal == "comma" else text
    if isinstance(cell, timedelta):  # how a sheet holds 24:00
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(cell)

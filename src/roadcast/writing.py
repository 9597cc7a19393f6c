"""Writing a table in the format that its file's ending names."""

import csv
import io
import json
import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from roadcast.errors import RoadcastError
from roadcast.files import check_writable, replacing

ENDINGS = (".csv", ".tsv", ".parquet", ".json", ".jsonl", ".ndjson", ".geojson")
ROWS_AT_ONCE = 100_000
JSON_DECIMALS = 10

# A spreadsheet runs a cell that starts like this. A signed number is harmless.
_FORMULA = re.compile(r"'*(?:[=@\t\r]|[+-](?!\d+(?:\.\d+)?$))")


def write_table(
    table: pd.DataFrame | Iterable[pd.DataFrame],
    target: str | os.PathLike[str] | TextIO,
    *,
    coordinates: pd.DataFrame | None = None,
) -> None:
    """Write one frame, or several with the same columns, one after another.

    A stream gets CSV. A file gets the format of its ending, perhaps under .gz, and is replaced
    only once it is whole. A named index is written as the first column. GeoJSON places each row
    by its `sensor` in `coordinates`, which has latitude and longitude, as `Network.sensors` does.
    """
    frames = map(_with_index, [table] if isinstance(table, pd.DataFrame) else table)
    if not isinstance(target, str | os.PathLike):
        target.writelines(block.decode() for block in delimited_blocks(frames, ","))
        return
    path = Path(target)
    ending = check_table_path(path)
    compression = "gzip" if path.suffix.lower() == ".gz" else None
    with replacing(path) as scratch, pa.output_stream(scratch, compression) as stream:
        if ending == ".parquet":
            _write_parquet(frames, stream)
            return
        if ending in (".csv", ".tsv"):
            blocks = delimited_blocks(frames, "," if ending == ".csv" else "\t")
        elif ending == ".geojson":
            features = _listed(geojson_features(frames, coordinates))
            blocks = chain([b'{"type":"FeatureCollection","features":'], features, [b"}\n"])
        elif ending == ".json":
            blocks = _listed(map(json_rows, _blocks(frames)))
        else:
            blocks = (("\n".join(json_rows(block)) + "\n").encode() for block in _blocks(frames))
        for block in blocks:
            stream.write(block)


def check_table_path(path: Path) -> str:
    """The ending that picks the format. Fails now, rather than after the work, if it cannot."""
    name = path.name.lower()
    ending = Path(name.removesuffix(".gz")).suffix
    if ending not in ENDINGS or name.endswith(".parquet.gz"):
        raise RoadcastError(
            f"Cannot tell a format from {path.name}; end it in {', '.join(ENDINGS)}."
        )
    check_writable(path)
    return ending


def guard_formula(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would otherwise run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguard_formula(text: str) -> str:
    """The text as it was before `guard_formula`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.index.name is None:
        return frame
    return pd.concat([frame.index.to_frame(index=False), frame.reset_index(drop=True)], axis=1)


def _blocks(frames: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    for frame in frames:
        rows = max(ROWS_AT_ONCE * 10 // max(frame.shape[1], 10), 1)
        yield from (frame.iloc[first : first + rows] for first in range(0, len(frame), rows))


def _write_parquet(frames: Iterator[pd.DataFrame], stream: IO[bytes]) -> None:
    from pyarrow.parquet import ParquetWriter  # slow to import

    first = pa.Table.from_pandas(next(frames, pd.DataFrame()), preserve_index=False)
    with ParquetWriter(stream, first.schema, compression="zstd") as writer:
        writer.write_table(first)
        for frame in frames:
            writer.write_table(pa.Table.from_pandas(frame, first.schema, preserve_index=False))


def delimited_blocks(frames: Iterable[pd.DataFrame], separator: str) -> Iterator[bytes]:
    for position, frame in enumerate(frames):
        if position == 0:
            yield separator.join(_field(str(name), separator) for name in frame).encode() + b"\n"
        for block in _blocks([frame]):
            # Arrow's CSV writer quotes every text or none, so the lines are joined here.
            fields = [_fields(cells, separator) for _, cells in block.items()]
            lines = pc.binary_join_element_wise(*fields, separator, null_handling="replace")
            whole = pa.ListArray.from_arrays([0, len(lines)], lines)
            yield pc.binary_join(whole, "\n")[0].as_buffer().to_pybytes() + b"\n"


def _fields(cells: "pd.Series[Any]", separator: str) -> pa.Array:
    if cells.dtype.kind in "fiub":
        return pa.array(cells, from_pandas=True).cast(pa.string())
    codes, distinct = pd.factorize(cells)
    if isinstance(distinct, pd.DatetimeIndex):
        texts = _iso(distinct)
    else:
        texts = [_field(str(cell), separator) for cell in distinct]
    return pa.array(texts, pa.string()).take(pa.array(codes, mask=codes < 0))


def _field(text: str, separator: str) -> str:
    line = io.StringIO()
    csv.writer(line, delimiter=separator).writerow([guard_formula(text), ""])
    return line.getvalue().removesuffix(f"{separator}\r\n")


def _iso(times: pd.DatetimeIndex) -> list[str]:
    return [time.isoformat() for time in times.to_pydatetime()]


def json_rows(frame: pd.DataFrame) -> list[str]:
    """Each row as a JSON object. Times keep their local hour, and a float32 its shortest digits."""
    if frame.empty:
        return []
    pieces = []
    for position, (name, cells) in enumerate(frame.items()):
        pieces += [f"{',' if position else '{'}{json.dumps(str(name))}:", _json_values(cells)]
    rows = pc.binary_join_element_wise(
        *pieces, "}", "", null_handling="replace", null_replacement="null"
    )
    texts: list[str] = rows.to_numpy(False).tolist()
    return texts


def _json_values(cells: "pd.Series[Any]") -> pa.Array:
    if cells.dtype.kind in "iub":
        return pa.array(cells, from_pandas=True).cast(pa.string())
    if cells.dtype.kind == "f":
        numbers = cells.to_numpy(na_value=np.nan)
        numbers = numbers if numbers.dtype == np.float32 else numbers.round(JSON_DECIMALS)
        texts = pa.array(numbers, mask=~np.isfinite(numbers)).cast(pa.string())
        # A whole number keeps its point, so that a reader gives the column one type.
        is_whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < 1e9)
        return pc.binary_join_element_wise(texts, pc.if_else(is_whole, ".0", ""), "")
    codes, distinct = pd.factorize(cells)
    values = _iso(distinct) if isinstance(distinct, pd.DatetimeIndex) else distinct.tolist()
    encoded = pa.array([json.dumps(value, default=str) for value in values], pa.string())
    return encoded.take(pa.array(codes, mask=codes < 0))


def geojson_features(
    frames: Iterable[pd.DataFrame], sensors: pd.DataFrame | None
) -> Iterator[list[str]]:
    places = (pd.DataFrame() if sensors is None else sensors).reindex(
        columns=["longitude", "latitude"]
    )
    points = {
        sensor: json.dumps({"type": "Point", "coordinates": [longitude, latitude]})
        for sensor, longitude, latitude in places.dropna().itertuples()
    }
    if not points:
        raise RoadcastError(
            "GeoJSON needs the sensors' coordinates; give --sensors a table with latitude and "
            "longitude, or write CSV."
        )
    for block in _blocks(frames):
        if "sensor" not in block:
            raise RoadcastError("GeoJSON needs a row for each sensor; write this table as CSV.")
        yield [
            f'{{"type":"Feature","geometry":{points.get(sensor, "null")},"properties":{row}}}'
            for sensor, row in zip(block["sensor"], json_rows(block), strict=True)
        ]


def _listed(blocks: Iterable[list[str]]) -> Iterator[bytes]:
    yield b"["
    for position, items in enumerate(blocks):
        yield (("," if position else "") + "\n" + ",\n".join(items)).encode()
    yield b"\n]\n"

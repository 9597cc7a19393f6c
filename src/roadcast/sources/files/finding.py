"""The files at a path: the file itself, or those in a folder or an archive."""

import os
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, Protocol, runtime_checkable

import pandas as pd
import pyarrow as pa

from roadcast.errors import RoadcastError

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
ZIPPED = {".xlsx", ".xlsm", ".xlsb", ".ods", ".npz"}
PARQUET = {".parquet", ".pq"}
JSON_LINES = {".jsonl", ".ndjson"}
HDF5 = {".h5", ".hdf5", ".hdf"}
TEXT = {".csv", ".tsv", ".txt", ".tab", ".dat"}
TABLE_ENDINGS = WORKBOOKS | PARQUET | JSON_LINES | HDF5 | TEXT | {".json", ".npz", ".zip"}
# Agencies' tables shrink up to about 100 times. A file is refused past both of these.
MOST_EXPANSION = 200
HARMLESS_BYTES = 256 << 20
_PROSE = re.compile(r"(readme|licen[cs]e|contents|source|notes?|metadaten_\w+)\b", re.IGNORECASE)


@runtime_checkable
class ArrowStream(Protocol):
    """A Polars or Arrow table, or any other that speaks Arrow's interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Frame = pd.DataFrame | ArrowStream
Location = str | os.PathLike[str]


@dataclass(frozen=True)
class File:
    """A file on disk, or a member of a zip archive."""

    path: Path
    member: str | None = None

    @property
    def name(self) -> str:
        return str(self.path / self.member if self.member else self.path)

    @property
    def ending(self) -> str:
        """The ending under any compression: '.csv' for 'flow.CSV.gz'."""
        path = PurePath(self.name.lower())
        return (path.with_suffix("") if path.suffix in COMPRESSIONS else path).suffix

    def stream(self) -> pa.NativeFile:
        compression = COMPRESSIONS.get(PurePath(self.name).suffix.lower())
        if self.member is None:
            return pa.input_stream(self.path, compression)
        with zipfile.ZipFile(self.path) as archive:
            return pa.input_stream(pa.py_buffer(archive.read(self.member)), compression)

    def check_expansion(self) -> None:
        """Refuse a file that expands hugely, before any of it is held in memory."""
        packed, unpacked = self.path.stat().st_size, 0
        if self.member or self.ending in ZIPPED:
            with zipfile.ZipFile(self.path) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
        limit = max(MOST_EXPANSION * packed, HARMLESS_BYTES)
        if unpacked <= limit and PurePath(self.name).suffix.lower() in COMPRESSIONS:
            with self.stream() as stream:
                while unpacked <= limit and (block := stream.read_buffer(1 << 20)):
                    unpacked += len(block)
        if unpacked > limit:
            raise RoadcastError(
                f"{self.path} expands to over {limit >> 20:,} MiB, beyond the limit of "
                f"{MOST_EXPANSION} times its size; if it is sound, unpack it and read that."
            )


def files_at(location: Location, notes: list[str]) -> list[File]:
    """The file itself, or the tables anywhere inside a folder or a zip archive."""
    path = Path(location).expanduser()
    if not path.exists():
        raise RoadcastError(f"{path} does not exist; check the path.")
    if path.is_dir():
        inside = {str(p.relative_to(path)): File(p) for p in sorted(path.rglob("*")) if p.is_file()}
    elif path.suffix.lower() == ".zip":
        try:
            with zipfile.ZipFile(path) as archive:
                inside = {m: File(path, m) for m in sorted(archive.namelist()) if m[-1] != "/"}
        except zipfile.BadZipFile:
            raise RoadcastError(f"{path} is not a whole zip archive; fetch it again.") from None
    else:
        return [File(path)]

    files = []
    for name, file in inside.items():
        parts = PurePath(name).parts
        if any(part.startswith((".", "__", "~$")) for part in parts) or _PROSE.match(parts[-1]):
            continue
        if file.ending == ".zip" and file.member is None:
            files += files_at(file.path, notes)
        elif file.ending in TABLE_ENDINGS or len(inside) == 1:
            files.append(file)
        else:
            notes.append(f"Left out {name}, whose ending is not a table's.")
    if not files:
        raise RoadcastError(f"{path} holds no tables; put CSV, Excel or Parquet files in it.")
    return files


def stem(name: str) -> str:
    """A file's name without its folder and endings."""
    path = PurePath(name)
    return PurePath(path.stem).stem if path.suffix.lower() in COMPRESSIONS else path.stem

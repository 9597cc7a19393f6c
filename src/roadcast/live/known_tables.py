"""Known tables on their way in, through the reader, and on their way back out."""

import logging
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import Field, TypeAdapter, ValidationError

from roadcast.errors import RoadcastError
from roadcast.live.posts import MOST_CELLS
from roadcast.network import Known, Network
from roadcast.network.known import EVERY_SENSOR, TIMES
from roadcast.progress import logger
from roadcast.sources import KnownData, with_known
from roadcast.sources.files.finding import File

MOST_FIELDS = 100  # distinct ones, in a post's JSON

_NAME = "The post"
_WRITABLE = np.array(["1900", "2200"], "M8[s]").astype(int).tolist()
_Number = Annotated[float, Field(gt=-1e18, lt=1e18)]  # a whole one must fit in 64 bits
_ROWS = TypeAdapter(Annotated[list[dict[str, str | bool | _Number | None]], Field(fail_fast=True)])


@dataclass(frozen=True)
class _Body(File):
    """A post's body, which the reader takes for a file."""

    content: bytes = b""
    is_csv: bool = False

    @property
    def ending(self) -> str:
        return ".csv" if self.is_csv else ".json"

    def stream(self) -> pa.NativeFile:
        return pa.BufferReader(self.content)

    def check_expansion(self) -> None:
        """It is not compressed."""


def read_post(body: bytes, is_csv: bool, like: Network) -> tuple[Known, list[str]]:
    """The table in a body, and what the reader has to say of it."""
    if not is_csv and not _count_rows(body):
        return Known.blank(like.clock), []
    table, notes = read_quietly(_Body(Path(_NAME), content=body, is_csv=is_csv), like)
    if _NAME.casefold() in table.names:  # a file's bare times would be an event of its name
        raise RoadcastError('The post has only times and places; add an input, such as "open": 0.')
    return table, notes


def read_quietly(tables: KnownData, like: Network) -> tuple[Known, list[str]]:
    """As `read_known`, but its notes and warnings are returned. A feed would repeat them hourly."""
    warnings, reader = list[str](), threading.get_ident()

    def divert(record: logging.LogRecord) -> bool:
        if record.thread == reader:
            warnings.append(record.getMessage())
        return record.thread != reader

    logger.addFilter(divert)
    try:
        read = with_known(replace(like, known=None, notes=()), tables)
    finally:
        logger.removeFilter(divert)
    return read.known or Known.blank(like.clock), [*read.notes, *warnings]


def as_posted(known: Known, sensors: Sequence[str] = ()) -> pd.DataFrame:
    """A row for each span and sensor, with a column for each input, in order of start.

    Of `sensors`, if any are named, and of the whole network.
    """
    rows, keys = known.rows, [*TIMES[:2], "sensor", "published"]
    rows = rows[rows.sensor.isin([*sensors, EVERY_SENSOR])] if sensors else rows
    # One span can have several labels of an input, and each then needs a row of its own.
    repeats = rows.groupby([*keys, "input"]).cumcount()
    rows = rows.assign(repeat=repeats).set_index([*keys, "repeat"])
    inputs = {
        name: (own.label.where(own.label != "") if known.labels(str(name)) else own.value)
        for name, own in rows.groupby("input")
    }
    spans = rows.index.unique().sort_values()
    if len(spans) * len(inputs) > MOST_CELLS:
        raise RoadcastError(f"That is over {MOST_CELLS:,} cells; ask for a shorter span.")
    table = pd.DataFrame({name: each.reindex(spans) for name, each in inputs.items()}, spans)
    table = table.reset_index("repeat", drop=True).reset_index()
    for name in TIMES:
        seconds = table[name].clip(*_WRITABLE)  # as 9999-12-31 stands for no end in many lists
        is_given = (seconds == table[name]) | (name == "start")
        table[name] = known.clock.moments(seconds.to_numpy()).where(is_given)
    return table.assign(sensor=table.sensor.where(table.sensor != EVERY_SENSOR))


def _count_rows(body: bytes) -> int:
    """Checks the JSON's shape first, as a table of its fields could be far larger than it."""
    try:
        rows = _ROWS.validate_json(body)
    except ValidationError as invalid:
        place = invalid.errors()[0]["loc"]
        fault = "The body is not a JSON list"
        if place:
            fault = f"Row {int(place[0]) + 1} is not an object of texts and numbers"
        form = '[{"timestamp": "2024-03-31 08:00", "rain": 2.1}]'
        raise RoadcastError(f"{fault}; send rows like {form}.") from None
    if len({field for row in rows for field in row}) > MOST_FIELDS:
        raise RoadcastError(f"The rows have over {MOST_FIELDS} different fields; keep fewer.")
    return len(rows)

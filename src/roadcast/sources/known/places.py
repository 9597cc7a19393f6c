"""Which sensors each row of a known table is about."""

import re

import numpy as np
import pandas as pd

from roadcast.network import Network
from roadcast.network.known import EVERY_SENSOR
from roadcast.network.network import bare_id, by_bare_id
from roadcast.sources.cells.headers import ANY_ID, SOME_ID, plain, sensor_rank
from roadcast.sources.cells.labels import Labels, joined
from roadcast.sources.known.columns import Columns

_SENSOR_HEADER = re.compile(r"(sensor|detector)(s|ids?)?")
_EVERY = ("", "all", "*")
_SEPARATORS = (r"\s*[;|\n]\s*", r"\s*,\s*", r"\s+")  # in turn, as an id may hold the later ones


class Spelling:
    """Matches ids to a network's, whatever a spreadsheet did to their zeros and case."""

    def __init__(self, network: Network) -> None:
        self.ids = set(network.ids)
        self._alike = by_bare_id(network.ids)

    def match(self, text: str) -> str | None:
        if text in self.ids:
            return text
        alike = self._alike.get(bare_id(text), [])
        return alike[0] if len(alike) == 1 else None

    def listed_in(self, text: str, separators: tuple[str, ...] = _SEPARATORS) -> list[str]:
        """The ids in a cell. One that matches none stays as it was written."""
        if sensor := self.match(text):
            return [sensor]
        if not separators:
            return [text]
        parts = filter(None, (part.strip("[]'\"") for part in re.split(separators[0], text)))
        found = [sensor for part in parts for sensor in self.listed_in(part, separators[1:])]
        return found if self.ids.intersection(found) else [text]


def names_a_place(header: str) -> bool:
    """Whether a column says where its rows are: a station, a detector, a street."""
    is_end_of_stretch = plain(header) in ("from", "to", "von", "bis")
    return is_end_of_stretch or _could_hold_ids(header)


def _could_hold_ids(header: str) -> bool:
    """A bare 'ID' only numbers the rows, though its numbers may match some sensors'."""
    return sensor_rank(header.removesuffix("s")) not in (None, ANY_ID, SOME_ID)


def sensor_columns(columns: Columns, free: list[str], network: Network) -> list[str]:
    """`sensor`, or else the columns that hold the network's ids under another name."""
    if named := [c for c in free if _SENSOR_HEADER.fullmatch(plain(c))]:
        return named[:1]
    # Open-Meteo lists its own places above the table, numbered from 0 as sensors may be.
    free = [c for c in free if not columns.table.heading.remarks.startswith(f"{c},latitude")]
    as_in_readings = columns.table.find_all(network.read_with.sensor_column or "sensor")
    spelling = Spelling(network)
    for choice in filter(None, [as_in_readings, *([c] for c in free if _could_hold_ids(c))]):
        texts = ids_in(columns, choice).texts
        if any(spelling.ids.intersection(spelling.listed_in(text)) for text in texts):
            return choice
    return []


def ids_in(columns: Columns, chosen: list[str]) -> Labels:
    if not chosen:
        return Labels(np.zeros(len(columns.rows), np.int32), [EVERY_SENSOR])
    return joined([columns.table.ids_in(columns.cells[column]) for column in chosen], "_")


def sensors_by_row(ids: Labels, network: Network) -> "pd.Series[str]":
    """Indexed by row, with an entry for each sensor that the row lists."""
    spelling = Spelling(network)
    listed = [
        [EVERY_SENSOR]
        if text.casefold() in _EVERY and not spelling.match(text)
        else spelling.listed_in(text)
        for text in ids.texts
    ]
    return pd.Series(listed).take(ids.codes).reset_index(drop=True).explode().astype("str")

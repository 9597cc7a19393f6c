"""Posted readings, checked whole before any is stored."""

import csv
import io
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, StrictFloat, StrictInt, StringConstraints, TypeAdapter, ValidationError
from typing_extensions import TypedDict  # pydantic cannot read the one in Python 3.11

from roadcast.errors import RoadcastError
from roadcast.network import Floats, Network, describe_span
from roadcast.network.choices import StampSide
from roadcast.network.clock import Integers
from roadcast.sources import slots_of
from roadcast.sources.cells.labels import tidy_id
from roadcast.sources.cells.numerals import is_blank
from roadcast.writing import unguard_formula

MOST_CELLS = 20_000_000  # a batch's times by its sensors
FURTHEST_DAYS = 3650  # from the end of the model's data

Short = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Number = Annotated[StrictFloat, Field(allow_inf_nan=False, gt=-1e30, lt=1e30)]


class Reading(TypedDict):
    """A value in the model's unit. Null, or a value below zero, is no reading."""

    sensor: Short | StrictInt
    time: Short | StrictInt
    value: Number | None


READINGS = TypeAdapter(Annotated[list[Reading], Field(fail_fast=True)])
_WANTED = {"sensor": "an id of 1 to 200 characters", "time": "a time", "value": "a number"}


@dataclass(frozen=True)
class Batch:
    """Readings on a grid of the slots and sensors that they name."""

    slots: Integers  # ascending
    sensors: list[str]
    values: Floats  # (slot, sensor), NaN where none was given

    @classmethod
    def of(cls, rows: list[Reading], like: Network, stamps: StampSide | None = None) -> Self:
        """Rows placed as a file's would be for a model fitted on `like`. The last repeat wins."""
        slots = _slots([str(row["time"]) for row in rows], like, stamps)
        ids = np.array([tidy_id(str(row["sensor"])) for row in rows], object)
        if (ids == "").any():
            raise RoadcastError(f"Row {(ids == '').argmax() + 1} has a blank sensor; give its id.")
        distinct, row = np.unique(slots, return_inverse=True)
        column, sensors = pd.factorize(ids)
        check_size(len(distinct), len(sensors))
        values = np.array([row["value"] for row in rows], np.float32)
        grid, given = np.full((len(distinct), len(sensors)), np.nan, np.float32), values >= 0
        grid[row[given], column[given]] = values[given]
        return cls(distinct, sensors.tolist(), grid)

    @property
    def readings(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.values)))

    def since(self, slot: int) -> Self:
        first = np.searchsorted(self.slots, slot)
        return replace(self, slots=self.slots[first:], values=self.values[first:])


def check_size(slots: int, sensors: int) -> None:
    if slots * sensors > MOST_CELLS:
        raise RoadcastError(
            f"{slots:,} times by {sensors:,} sensors is over the limit of {MOST_CELLS:,} cells; "
            "take a shorter span at a time."
        )


def parse_rows(body: bytes, is_csv: bool) -> list[Reading]:
    try:
        return READINGS.validate_python(_csv_rows(body)) if is_csv else READINGS.validate_json(body)
    except ValidationError as invalid:
        error = invalid.errors()[0]
    form = 'send {"sensor", "time", "value"}'
    match error["loc"]:
        case (int(row), str(field), *_) if error["type"] == "missing":
            raise RoadcastError(f"Row {row + 1} has no {field}; {form}.")
        case (int(row), str(field), *_):
            given = repr(error["input"])[:60]
            raise RoadcastError(f"Row {row + 1} has the {field} {given}; give {_WANTED[field]}.")
        case (int(row),):
            raise RoadcastError(f"Row {row + 1} is not an object; {form}.")
    raise RoadcastError(f"The body is not a JSON list ({error['msg']}); {form} for each reading.")


def _csv_rows(body: bytes) -> list[dict[str, Any]]:
    try:
        lines = csv.reader(io.StringIO(body.decode("utf-8-sig"), newline=""), skipinitialspace=True)
        header, *rows = [line for line in lines if line] or [[]]
    except (UnicodeError, csv.Error) as error:
        raise RoadcastError(f"The CSV cannot be read ({error}); send it as UTF-8.") from None
    names = [name.strip().lower() for name in header]
    if not set(names) >= _WANTED.keys():
        raise RoadcastError("The CSV's header lacks a column; start with sensor,time,value.")
    for number, row in enumerate(rows, 1):
        if len(row) != len(names):
            raise RoadcastError(f"Row {number} has {len(row)} fields; give {len(names)}.")
    sensor, time, value = map(names.index, _WANTED)
    return [
        {"sensor": unguard_formula(row[sensor]), "time": row[time], "value": _number(row[value])}
        for row in rows
    ]


def _number(text: str) -> float | str | None:
    try:
        return None if is_blank(text) else float(text)
    except ValueError:
        return text  # for validation to refuse, with its row


def _slots(times: list[str], like: Network, stamps: StampSide | None) -> Integers:
    clock, order = like.clock, like.read_with.date_order

    def refuse(rows: np.ndarray, problem: str) -> None:
        if rows.any():
            raise RoadcastError(f"Row {rows.argmax() + 1} has {times[rows.argmax()]!r}, {problem}.")

    slots = slots_of(times, clock, date_order=order, stamps=stamps or like.read_with.stamps)
    is_far = slots - like.stop > FURTHEST_DAYS * clock.slots_per_day
    refuse(is_far, "over ten years after the model's data; correct it, or fit again")
    if recorded := like.read_with.recorded_step:
        # Finer readings would overwrite each other, where a file's would be aggregated.
        finer, span = replace(clock, step=recorded), describe_span(clock.step)
        seconds = slots_of(times, finer, date_order=order) * finer.step
        refuse(seconds % clock.step > clock.phase, f"inside a slot; aggregate to {span} first")
    return slots

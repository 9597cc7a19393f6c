"""The rows of a post's body, in JSON or CSV, checked whole before any is stored."""

import csv
import io
import sys
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any

from pydantic import Field, StrictFloat, StrictInt, StringConstraints, TypeAdapter, ValidationError
from typing_extensions import TypedDict  # pydantic cannot read the one in Python 3.11

from roadcast.errors import RoadcastError
from roadcast.sources.cells.numerals import is_blank
from roadcast.writing import unguard_formula

ROWS_CHECKED_AT_ONCE = 10_000  # of a CSV, so that they are never all held twice

Short = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Number = Annotated[StrictFloat, Field(allow_inf_nan=False, gt=-1e30, lt=1e30)]


class Reading(TypedDict):
    """A value in the model's unit. Null, or a value below zero, is no reading."""

    sensor: Short | StrictInt
    time: Short | StrictInt
    value: Number | None


READINGS = TypeAdapter(Annotated[list[Reading], Field(fail_fast=True)])
_WANTED = {"sensor": "an id of 1 to 200 characters", "time": "a time", "value": "a number"}


def parse_rows(body: bytes, is_csv: bool) -> list[Reading]:
    """The body's rows, or an error that names the first bad one."""
    rows: list[Reading] = []
    try:
        if not is_csv:
            return READINGS.validate_json(body)
        unchecked = _csv_rows(body)
        while some := list(islice(unchecked, ROWS_CHECKED_AT_ONCE)):
            rows += READINGS.validate_python(some)
        return rows
    except ValidationError as invalid:
        error = invalid.errors()[0]
    form = 'send {"sensor", "time", "value"}'
    match error["loc"]:
        case (int(row), str(field), *_) if error["type"] == "missing":
            raise RoadcastError(f"Row {len(rows) + row + 1} has no {field}; {form}.")
        case (int(row), str(field), *_):
            given = repr(error["input"])[:60]
            raise RoadcastError(
                f"Row {len(rows) + row + 1} has the {field} {given}; give {_WANTED[field]}."
            )
        case (int(row),):
            raise RoadcastError(f"Row {len(rows) + row + 1} is not an object; {form}.")
    raise RoadcastError(f"The body is not a JSON list ({error['msg']}); {form} for each reading.")


def _csv_rows(body: bytes) -> Iterator[dict[str, Any]]:
    try:
        text = io.TextIOWrapper(io.BytesIO(body), "utf-8-sig", newline="")
        lines = filter(None, csv.reader(text, skipinitialspace=True))
        names = [name.strip().lower() for name in next(lines, [])]
        if not set(names) >= _WANTED.keys():
            raise RoadcastError("The CSV's header lacks a column; start with sensor,time,value.")
        sensor, time, value = map(names.index, _WANTED)
        for number, row in enumerate(lines, 1):
            if len(row) != len(names):
                raise RoadcastError(f"Row {number} has {len(row)} fields; give {len(names)}.")
            yield {
                # Interned, as each id and time comes many times.
                "sensor": sys.intern(unguard_formula(row[sensor])),
                "time": sys.intern(row[time]),
                "value": _number(row[value]),
            }
    except (UnicodeError, csv.Error) as error:
        raise RoadcastError(f"The CSV cannot be read ({error}); send it as UTF-8.") from None


def _number(text: str) -> float | str | None:
    try:
        return None if is_blank(text) else float(text)
    except ValueError:
        return text  # for validation to refuse, with its row

"""What the OpenAPI description cannot learn from the routes' signatures."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, TypeAdapter

from roadcast.live.bodies import Reading
from roadcast.live.formats import MEDIA_TYPES, Format
from roadcast.network.known import TIMES

REFUSALS = {
    401: "The token is missing or wrong.",
    403: "The request comes from another site's page, or for another host.",
    404: "There is no such sensor, frozen forecast or known input.",
    408: "The body came too slowly.",
    413: "The body is too large.",
    415: "The body is a form.",
    422: "A parameter or a row cannot be used.",
    429: "Too much is being posted at once.",
    503: "The store failed, and nothing was changed.",
}
_SCHEMAS: dict[Format, dict[str, Any]] = {
    "json": {"type": "array", "items": {"type": "object"}},
    "csv": {"type": "string"},
    "geojson": {"type": "object"},
}
_KNOWN_ROW = {
    "type": "object",
    "description": "It has `timestamp`, or `start` and `end`. Any other field is an input.",
    "properties": {
        **{name: {"type": ["string", "null"]} for name in ("timestamp", *TIMES)},
        "sensor": {"type": ["string", "integer", "null"], "description": "Null for all."},
        "open": {"type": ["number", "null"], "minimum": 0, "maximum": 1},
    },
    "additionalProperties": {"type": ["number", "string", "boolean", "null"]},
}


def _body(row: dict[str, Any], example: dict[str, object]) -> dict[str, Any]:
    as_csv = f"{','.join(example)}\n{','.join(map(str, example.values()))}\n"
    content = {
        MEDIA_TYPES["json"]: {"schema": {"type": "array", "items": row}, "example": [example]},
        MEDIA_TYPES["csv"]: {"schema": _SCHEMAS["csv"], "example": as_csv},
    }
    return {"requestBody": {"required": True, "content": content}}


READINGS_BODY = _body(
    TypeAdapter(Reading).json_schema(),
    {"sensor": "773869", "time": "2012-06-21T08:00:00", "value": 61.5},
)
KNOWN_BODY = _body(
    _KNOWN_ROW,
    {"sensor": "773869", "start": "2012-06-21T22:00:00", "end": "2012-06-22T05:00:00", "open": 0},
)


class Refusal(BaseModel):
    """One line that says what is wrong, and what to do."""

    detail: str


def answers(*refusals: int, tables: Iterable[Format] = ()) -> dict[int | str, dict[str, Any]]:
    """A route's `responses`: the statuses that it refuses with, and the formats of its table."""
    found: dict[int | str, dict[str, Any]] = {
        status: {"model": Refusal, "description": REFUSALS[status]} for status in refusals
    }
    if content := {MEDIA_TYPES[form]: {"schema": _SCHEMAS[form]} for form in tables}:
        found[200] = {"content": content}
    return found

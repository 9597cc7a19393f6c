"""What the OpenAPI description cannot learn from the routes' signatures."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, TypeAdapter

from roadcast.live.bodies import Reading
from roadcast.live.formats import MEDIA_TYPES, Format

REFUSALS = {
    401: "The token is missing or wrong.",
    403: "The request comes from another site's page, or for another host.",
    404: "There is no such sensor or frozen forecast.",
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
_EXAMPLE = {"sensor": "773869", "time": "2012-06-21T08:00:00", "value": 61.5}

POST_BODY = {
    "requestBody": {
        "required": True,
        "content": {
            MEDIA_TYPES["json"]: {
                "schema": {"type": "array", "items": TypeAdapter(Reading).json_schema()},
                "example": [_EXAMPLE],
            },
            MEDIA_TYPES["csv"]: {
                "schema": _SCHEMAS["csv"],
                "example": f"{','.join(_EXAMPLE)}\n{','.join(map(str, _EXAMPLE.values()))}\n",
            },
        },
    }
}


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

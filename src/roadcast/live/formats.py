"""Tables as HTTP responses, written just as `roadcast forecast` writes its files."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, Literal

import pandas as pd
from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from roadcast.writing import delimited_blocks, geojson_features, json_rows

Format = Literal["json", "csv", "geojson"]
MEDIA_TYPES: dict[Format, str] = {
    "json": "application/json",
    "csv": "text/csv",
    "geojson": "application/geo+json",
}
PIECES_SENT_WHOLE = 4


def wanted_format(request: Request, asked: Format | None) -> Format:
    """The format that the query names, or else the `Accept` header; JSON by default."""
    accepted = request.headers.get("accept", "")
    return asked or next((name for name, kind in MEDIA_TYPES.items() if kind in accepted), "json")


def table_response(
    tables: Iterable[pd.DataFrame], form: Format, sensors: pd.DataFrame | None = None
) -> Response:
    """The tables as one. A long answer is written as it is sent, and so never held whole."""
    if form == "json":
        pieces = _joined("[", map(json_rows, tables), "]")
    elif form == "csv":
        pieces = delimited_blocks(tables, ",")
    else:
        opening = '{"type":"FeatureCollection","features":['
        pieces = _joined(opening, geojson_features(tables, sensors), "]}")
    first = list(islice(pieces, PIECES_SENT_WHOLE))  # any refusal comes now, before the headers
    if len(first) < PIECES_SENT_WHOLE:
        return Response(b"".join(first), media_type=MEDIA_TYPES[form])
    return StreamingResponse(chain(first, pieces), media_type=MEDIA_TYPES[form])


def rows_response(rows: list[str]) -> Response:
    """A JSON list of rows that are already JSON."""
    return Response(f"[{','.join(rows)}]", media_type=MEDIA_TYPES["json"])


def json_response(value: Any, status: int = 200) -> Response:
    """With null for NaN, which JSON lacks."""
    return Response(to_json(value, inf_nan_mode="null"), status, media_type=MEDIA_TYPES["json"])


def _joined(opening: str, blocks: Iterable[list[str]], closing: str) -> Iterator[bytes]:
    yield opening.encode()
    for position, items in enumerate(filter(None, blocks)):
        yield (("," if position else "") + ",".join(items)).encode()
    yield closing.encode()

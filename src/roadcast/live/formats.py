"""Tables as HTTP responses, written just as `roadcast forecast` writes its files."""

from typing import Any, Literal

import pandas as pd
from fastapi import Request, Response
from pydantic_core import to_json

from roadcast.writing import delimited_blocks, geojson_features, json_rows

Format = Literal["json", "csv", "geojson"]
MEDIA_TYPES: dict[Format, str] = {
    "json": "application/json",
    "csv": "text/csv",
    "geojson": "application/geo+json",
}


def wanted_format(request: Request, asked: Format | None) -> Format:
    accepted = request.headers.get("accept", "")
    return asked or next((name for name, kind in MEDIA_TYPES.items() if kind in accepted), "json")


def table_response(
    table: pd.DataFrame, form: Format, sensors: pd.DataFrame | None = None
) -> Response:
    if form == "json":
        return rows_response(json_rows(table))
    if form == "csv":
        return Response(b"".join(delimited_blocks([table], ",")), media_type=MEDIA_TYPES[form])
    features = ",".join(
        feature for block in geojson_features([table], sensors) for feature in block
    )
    collection = f'{{"type":"FeatureCollection","features":[{features}]}}'
    return Response(collection, media_type=MEDIA_TYPES[form])


def rows_response(rows: list[str]) -> Response:
    return Response(f"[{','.join(rows)}]", media_type=MEDIA_TYPES["json"])


def json_response(value: Any, status: int = 200) -> Response:
    """With null for NaN, which JSON lacks."""
    return Response(to_json(value, inf_nan_mode="null"), status, media_type=MEDIA_TYPES["json"])

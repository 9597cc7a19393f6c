"""The HTTP interface that scripts call."""

from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from prometheus_client import CONTENT_TYPE_LATEST

from roadcast.errors import RoadcastError
from roadcast.live import alerts as episodes
from roadcast.live.batch import Batch, parse_rows
from roadcast.live.corridor import travel_times
from roadcast.live.formats import (
    Format,
    json_response,
    rows_response,
    table_response,
    wanted_format,
)
from roadcast.live.guard import limited_body
from roadcast.live.metrics import Metrics
from roadcast.live.service import Service
from roadcast.network.clock import HOUR

MOST_ROWS = 1_000_000  # in one answer


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _chosen(
    sensor: Annotated[list[str] | None, Query(description="An id; may be repeated.")] = None,
    sensors: Annotated[str | None, Query(description="Ids with commas between.")] = None,
) -> list[str]:
    return (sensor or []) + (sensors.split(",") if sensors else [])


Running = Annotated[Service, Depends(_service)]
Chosen = Annotated[list[str], Depends(_chosen)]
Time = Annotated[str | None, Query(description="ISO 8601; local unless it has an offset.")]

_EXAMPLE = {"sensor": "773869", "time": "2012-06-21T08:00:00", "value": 61.5}
_BODIES = {
    "application/json": {"schema": {"type": "array", "items": {}}, "example": [_EXAMPLE]},
    "text/csv": {
        "schema": {"type": "string"},
        "example": f"{','.join(_EXAMPLE)}\n{','.join(map(str, _EXAMPLE.values()))}\n",
    },
}

router = APIRouter()


@router.post("/readings", openapi_extra={"requestBody": {"required": True, "content": _BODIES}})
async def post_readings(
    request: Request, service: Running, stamps: Literal["start", "end"] | None = None
) -> dict[str, Any]:
    """Store a batch, whole or not at all. The answer comes once it is on disk."""
    metrics: Metrics = request.app.state.metrics
    body, is_csv = await limited_body(request), "csv" in request.headers.get("content-type", "")

    def ingest() -> dict[str, Any]:
        return service.ingest(Batch.of(parse_rows(body, is_csv), service.tracker.network, stamps))

    with metrics.ingest_seconds.time(), metrics.batches.labels("refused").count_exceptions():
        receipt = await run_in_threadpool(ingest)
    metrics.batches.labels("stored").inc()
    for outcome in ("accepted", "held", "expired"):
        metrics.readings.labels(outcome).inc(receipt[outcome])
    return receipt


@router.get("/readings")
def readings(
    request: Request,
    service: Running,
    chosen: Chosen,
    since: Time = None,
    until: Time = None,
    format: Literal["json", "csv"] | None = None,
) -> Response:
    """Stored readings as they are posted; by default the hour up to the data's clock."""
    clock = service.clock
    shift = int(service.tracker.network.read_with.stamps == "end")
    last = (service.store.now or 0) if until is None else _slot(service, until) - shift
    first = last + 1 - max(HOUR // clock.step, 1)
    network = service.readings(
        range(first if since is None else _slot(service, since) - shift, last + 1), chosen or None
    )
    rows, columns = np.nonzero(~np.isnan(network.readings))
    if len(rows) > MOST_ROWS:
        raise RoadcastError(f"That is over {MOST_ROWS:,} readings; ask for a shorter span.")
    table = {
        "sensor": network.sensors.index[columns],
        "time": clock.times(network.start + shift + rows),
        "value": network.readings[rows, columns],
    }
    return table_response(pd.DataFrame(table), wanted_format(request, format))


@router.get("/forecast")
async def forecast(
    request: Request,
    service: Running,
    chosen: Chosen,
    issued: Time = None,
    format: Format | None = None,
) -> Response:
    """The forecast from the data so far, or the frozen copy that was `issued` earlier."""
    snapshot = service.ready or await run_in_threadpool(service.snapshot)
    form = wanted_format(request, format)
    if len(chosen) == 1 and form == "json" and issued is None:
        return rows_response(snapshot.json_rows(chosen[0]))

    def render() -> Response:
        table = snapshot.table if issued is None else service.frozen(_slot(service, issued))
        if snapshot.columns(chosen):
            table = table[table["sensor"].isin(chosen)]
        return table_response(table, form, snapshot.sensors)

    return await run_in_threadpool(render)


@router.get("/sensors")
def sensors(request: Request, service: Running, format: Format | None = None) -> Response:
    """Each sensor's health, the basis of its forecast, its last trusted reading and its place."""
    snapshot = service.snapshot()
    return table_response(snapshot.health, wanted_format(request, format), snapshot.sensors)


@router.get("/alerts")
def alerts(
    request: Request, service: Running, since: Time = None, format: Format | None = None
) -> Response:
    """The open alerts, newest first, and those that have ended `since` a time."""
    found = service.alerts(None if since is None else _slot(service, since))
    table = episodes.to_frame(found, service.clock)
    return table_response(table, wanted_format(request, format), service.snapshot().sensors)


@router.get("/accuracy")
def accuracy(service: Running) -> Response:
    """The last day's frozen forecasts beside the baselines, and how a week's alerts turned out."""
    return json_response(service.accuracy())


@router.get("/travel-time")
def travel_time(
    service: Running,
    chosen: Chosen,
    km: Annotated[list[float] | None, Query(description="Each gap between sensors.")] = None,
) -> dict[str, Any]:
    """Minutes along the sensors, in the order given, for a departure at each slot from now."""
    return travel_times(service.snapshot(), chosen, km or [])


@router.get("/healthz")
async def healthz(service: Running) -> dict[str, Any]:
    """200 while the server runs. `status` is ok, stale, or waiting for the first post."""
    return service.status()


@router.get("/metrics", response_class=Response)
def metrics(request: Request) -> Response:
    """For Prometheus."""
    return Response(request.app.state.metrics.exposition(), media_type=CONTENT_TYPE_LATEST)


def _slot(service: Service, time: str) -> int:
    # An offset's plus sign, left unescaped in a URL, arrives as a space.
    return service.clock.slot(time[:16] + time[16:].replace(" ", "+"))

"""The HTTP interface that scripts call."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from prometheus_client import CONTENT_TYPE_LATEST

from roadcast.errors import RoadcastError
from roadcast.live.bodies import parse_rows
from roadcast.live.corridor import travel_times
from roadcast.live.formats import (
    MEDIA_TYPES,
    Format,
    json_response,
    rows_response,
    table_response,
    wanted_format,
)
from roadcast.live.guard import SMALL_BYTES, limited_body
from roadcast.live.known_tables import as_posted
from roadcast.live.metrics import Metrics
from roadcast.live.openapi import KNOWN_BODY, READINGS_BODY, answers
from roadcast.live.posts import Post
from roadcast.live.queues import alert_table, queues_of
from roadcast.live.service import Service
from roadcast.network.clock import HOUR
from roadcast.network.known import LAST_SLOT
from roadcast.network.spans import steps_in

MOST_ROWS = 1_000_000  # in one answer

# Rows take many times the memory of their text, so large bodies are read one at a time.
_large_bodies = ThreadPoolExecutor(1, "large-bodies")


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
Horizon = Annotated[str | None, Query(description="Only this far ahead, such as 1h or 12 steps.")]

router = APIRouter(responses=answers(401, 403, 422, 503))


@router.post("/readings", openapi_extra=READINGS_BODY, responses=answers(408, 413, 415, 429))
async def post_readings(
    request: Request,
    service: Running,
    stamps: Literal["start", "end"] | None = None,
    unit: Annotated[str | None, Query(description="By default, the model's.")] = None,
) -> dict[str, Any]:
    """Store a batch, whole or not at all. The answer comes once it is on disk."""
    metrics: Metrics = request.app.state.metrics
    body = await limited_body(request)

    def ingest(body: bytes, is_csv: bool) -> dict[str, Any]:
        post = Post.of(parse_rows(body, is_csv), service.tracker.network, stamps, unit)
        return service.ingest(post)

    with metrics.ingest_seconds.time(), metrics.batches.labels("refused").count_exceptions():
        receipt = await _in_turn(ingest, body, request)
    metrics.batches.labels("stored").inc()
    for outcome in ("accepted", "held", "expired"):
        metrics.readings.labels(outcome).inc(receipt[outcome])
    return receipt


@router.get("/readings", responses=answers(tables=("json", "csv")))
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
    return table_response([pd.DataFrame(table)], wanted_format(request, format))


@router.post("/known", openapi_extra=KNOWN_BODY, responses=answers(408, 413, 415, 429))
async def post_known(request: Request, service: Running) -> dict[str, Any]:
    """Store a table of weather, events or closures. The answer comes once it is on disk."""
    return await _in_turn(service.ingest_known, await limited_body(request), request)


@router.get("/known", responses=answers(tables=("json", "csv")))
def known(
    request: Request,
    service: Running,
    chosen: Chosen,
    since: Time = None,
    until: Time = None,
    format: Literal["json", "csv"] | None = None,
) -> Response:
    """The known inputs that are stored, as they are posted; by default, all."""
    first = -LAST_SLOT if since is None else _slot(service, since)
    stop = LAST_SLOT if until is None else _slot(service, until) + 1
    table = as_posted(service.ledger.known_or_blank.between(first, stop), chosen)
    return table_response([table], wanted_format(request, format))


@router.delete("/known", status_code=204, responses=answers(404))
def delete_known(service: Running, input: Annotated[str, Query(description="Its name.")]) -> None:
    """Delete every row of one input."""
    service.forget_known(input)


@router.get("/known/notes")
def known_notes(service: Running) -> list[str]:
    """Which of the model's inputs the current forecast goes without, and which labels are new."""
    return service.snapshot().known_notes


@router.get("/forecast", responses=answers(404, tables=MEDIA_TYPES))
async def forecast(
    request: Request,
    service: Running,
    chosen: Chosen,
    issued: Time = None,
    horizon: Horizon = None,
    total: Annotated[str | None, Query(description="Add up whole days, such as 1d.")] = None,
    group: Annotated[str | None, Query(description="Add up the sensors, under this name.")] = None,
    format: Format | None = None,
) -> Response:
    """The forecast from the data so far, or the frozen copy that was `issued` earlier."""
    snapshot = service.ready or await run_in_threadpool(service.snapshot)
    form = wanted_format(request, format)
    steps, columns = _steps(service, horizon), sorted(set(snapshot.columns(chosen)))
    if total or group:
        if issued or horizon or (group and form == "geojson"):
            raise RoadcastError(
                "Totals are of the whole current forecast, and a group has no place; "
                "drop issued, horizon or format=geojson."
            )
        table = await run_in_threadpool(snapshot.totals, total, group, chosen)
        return await run_in_threadpool(table_response, [table], form, snapshot.sensors)
    if len(columns) == 1 and form == "json" and issued is None:
        return rows_response(snapshot.json_rows(chosen[0])[:steps])

    def render() -> Response:
        if issued is None or _slot(service, issued) == snapshot.slot:
            everyone = range(len(snapshot.sensors))
            tables = snapshot.tables(columns or everyone, steps or snapshot.horizon)
            return table_response(tables, form, snapshot.sensors)
        table = service.frozen(_slot(service, issued))
        table = table[table["sensor"].isin(chosen)] if chosen else table
        table = table[table["step"] <= steps] if steps else table
        return table_response([table], form, snapshot.sensors)

    return await run_in_threadpool(render)


@router.get("/sensors", responses=answers(tables=MEDIA_TYPES))
def sensors(request: Request, service: Running, format: Format | None = None) -> Response:
    """Each sensor's health, the basis of its forecast, its last trusted reading and its place."""
    snapshot = service.snapshot()
    return table_response([snapshot.health], wanted_format(request, format), snapshot.sensors)


@router.get("/alerts", responses=answers(tables=MEDIA_TYPES))
def alerts(
    request: Request, service: Running, since: Time = None, format: Format | None = None
) -> Response:
    """The open alerts, newest first, and those that have ended `since` a time."""
    found = service.alerts(None if since is None else _slot(service, since))
    snapshot = service.snapshot()
    table = alert_table(found, snapshot)
    return table_response([table], wanted_format(request, format), snapshot.sensors)


@router.get("/queues")
def queues(service: Running) -> Response:
    """The open alerts, joined along the roads: the active first, and then by how unusual."""
    snapshot = service.snapshot()
    found = queues_of(snapshot.open_alerts, snapshot)
    return json_response([queue.to_dict(service.clock) for queue in found])


@router.get("/accuracy")
def accuracy(service: Running, horizon: Horizon = None) -> Response:
    """The frozen forecasts beside the baselines, and how a week's alerts turned out."""
    return json_response(service.accuracy(_steps(service, horizon)))


@router.get("/travel-time", responses=answers(404))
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


async def _in_turn(
    ingest: Callable[[bytes, bool], dict[str, Any]], body: bytes, request: Request
) -> dict[str, Any]:
    is_csv = "csv" in request.headers.get("content-type", "")
    if len(body) > SMALL_BYTES:
        return await asyncio.wrap_future(_large_bodies.submit(ingest, body, is_csv))
    return await run_in_threadpool(ingest, body, is_csv)


def _slot(service: Service, time: str) -> int:
    # An offset's plus sign, left unescaped in a URL, arrives as a space.
    time = time[:16] + time[16:].replace(" ", "+")
    if time[:4].isdecimal() and not 1900 <= int(time[:4]) <= 2200:  # beyond what pandas 2 holds
        raise RoadcastError(f"The time {time[:40]!r} is out of range; give one from 1900 to 2200.")
    if service.clock.timezone is None and time.upper().endswith(("Z", "+00:00")):
        raise RoadcastError(f"{time[:40]!r} is in UTC, but the model has no zone; give local time.")
    return service.clock.slot(time)


def _steps(service: Service, horizon: str | None) -> int | None:
    """As many of the steps that are asked for as the model forecasts."""
    if horizon is None:
        return None
    return min(steps_in(horizon, service.clock.step, "horizon"), service.tracker.horizon)

"""The page, its files, and the data that it asks for."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query, Response
from fastapi.responses import FileResponse

from roadcast.live.dashboard import charts
from roadcast.live.dashboard.colours import scales
from roadcast.live.dashboard.layout import layout_of
from roadcast.live.formats import json_response
from roadcast.live.queues import queues_of
from roadcast.live.routes import Running
from roadcast.live.snapshot import NotFoundError
from roadcast.network import Floats
from roadcast.network.known import CLOSED_SHARE
from roadcast.report import document, style
from roadcast.report.unusual import departure
from roadcast.scoring.onsets import quiet_steps

ASSETS = Path(__file__).with_name("assets")
QUEUES_LISTED = 25
FAULTS_LISTED = 100
POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data: blob:"

router = APIRouter(include_in_schema=False)


@router.get("/")
def page() -> Response:
    return FileResponse(ASSETS / "dashboard.html", headers={"Content-Security-Policy": POLICY})


@router.get("/assets/{name}")
def asset(name: str) -> Response:
    files = [*ASSETS.iterdir(), document.charting_library(), *document.ASSETS.iterdir()]
    if path := next((file for file in files if file.name == name), None):
        # Named outright, as Windows may call a script plain text, which no browser would run.
        kind = "text/javascript" if path.suffix == ".js" else None
        return FileResponse(path, media_type=kind, headers={"Cache-Control": "no-cache"})
    raise NotFoundError("There is no such file; reload the page.")


@router.get("/dashboard/status")
async def status(service: Running) -> Response:
    """As /healthz, but behind the token, so that the page learns at once if that has changed."""
    return json_response(service.status())


@router.get("/dashboard/network")
def network(service: Running) -> Response:
    """What changes only with the sensors or the model."""
    snapshot = service.snapshot()
    return json_response(
        {
            "ids": snapshot.sensors.index.tolist(),
            "names": snapshot.roads.names,
            "scales": scales(snapshot.measure, service.tracker.familiar.readings),
            **layout_of(snapshot.roads),
        }
    )


@router.get("/dashboard/overview")
def overview(service: Running) -> Response:
    """The lists, the time of each step from now, and what is known of those steps."""
    snapshot, clock = service.snapshot(), service.clock
    # An alert ends half an hour after its last sign, and is shown for as long again.
    lately = service.alerts(snapshot.slot - 2 * quiet_steps(clock.step))
    going_on = queues_of(snapshot.open_alerts, snapshot)
    elsewhere = {sensor for queue in going_on for sensor in queue.sensors} | {*snapshot.closed}
    ended = [each for each in lately if each.ended is not None and each.sensor not in elsewhere]
    listed = (going_on + queues_of(ended, snapshot))[:QUEUES_LISTED]
    faulty = snapshot.health.query("health != 'ok'")[["sensor", "health"]]
    slots = range(snapshot.slot, snapshot.slot + snapshot.horizon + 1)
    known = charts.timeline(service, snapshot, slots, snapshot.sensors.index)
    return json_response(
        {
            "times": style.plotted(clock.times(slots)),
            "spells": [spell._asdict() for spell in known.spells],
            "strips": [{"name": n, "values": _rounded(each)} for n, each in known.strips.items()],
            "closed": snapshot.closed,
            "notes": snapshot.known_notes,
            "queues": [queue.to_dict(clock) for queue in listed],
            "unlisted": max(len(going_on) - QUEUES_LISTED, 0),
            "sensors": len(snapshot.sensors),
            "reporting": int(np.isfinite(snapshot.at_step(0)[0]).sum()),
            "health": snapshot.health_counts,
            "faulty": faulty.head(FAULTS_LISTED).to_dict("records"),
        }
    )


@router.get("/dashboard/step")
def step(service: Running, step: Annotated[int, Query(ge=0)]) -> Response:
    """The map's numbers for one step, by sensor."""
    snapshot = service.snapshot()
    step = min(step, snapshot.horizon)
    (values, usual), (shares,) = snapshot.at_step(step), snapshot.open_shares(range(step, step + 1))
    is_closed = shares < CLOSED_SHARE
    values = np.where(is_closed, np.float32(np.nan), values)
    return json_response(
        {
            "reading": _rounded(values),
            "usual": _rounded(usual),
            "departure": _rounded(100 * departure(values, usual)),
            "watched": snapshot.watched.tolist(),
            "open": _rounded(np.where(is_closed, 0, shares)),
        }
    )


@router.get("/dashboard/sensor")
def sensor(service: Running, id: str) -> Response:
    """A sensor's chart, and that of the road through it."""
    snapshot = service.snapshot()
    (column,) = snapshot.columns([id])
    return json_response(
        {
            **snapshot.health.iloc[column][["basis", "health"]],
            "closed": id in snapshot.closed,
            "figure": charts.sensor_figure(service, snapshot, column),
            "corridor": charts.corridor(service, snapshot, column),
        }
    )


def _rounded(values: Floats) -> Any:
    return values.astype(float).round(3).tolist()

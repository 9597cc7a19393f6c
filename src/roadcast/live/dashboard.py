"""The control room's page, and the figures that it draws."""

from pathlib import Path

import numpy as np
from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from roadcast.live import alerts
from roadcast.live.formats import json_response
from roadcast.live.routes import Running
from roadcast.live.snapshot import NotFoundError, Snapshot
from roadcast.report import document, figures, style

ASSETS = Path(__file__).with_name("assets")
LISTED = 100
MAP_HEIGHT = 560
FULL_COLOUR = 40  # percent from the usual
POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data: blob:"

router = APIRouter(include_in_schema=False)


@router.get("/")
def page() -> Response:
    return FileResponse(ASSETS / "dashboard.html", headers={"Content-Security-Policy": POLICY})


@router.get("/assets/{name}")
def asset(name: str) -> Response:
    files = [document.charting_library(), *document.ASSETS.iterdir(), *ASSETS.iterdir()]
    if path := next((file for file in files if file.name == name), None):
        return FileResponse(path, headers={"Cache-Control": "no-cache"})
    raise NotFoundError("There is no such file; reload the page.")


@router.get("/dashboard/overview")
def overview(service: Running) -> Response:
    snapshot = service.snapshot()
    departures, faulty = _departures(snapshot), snapshot.health.query("health != 'ok'")
    figure = figures.network_figure(
        snapshot.sensors,
        snapshot.graph,
        departures[0],
        MAP_HEIGHT,
        colorscale=style.BELOW_OR_ABOVE,
        colorbar=style.colour_bar(f"{snapshot.measure.quantity or 'reading'} against usual (%)"),
        cmin=-FULL_COLOUR,
        cmax=FULL_COLOUR,
        opacity=np.where(snapshot.watched, 1, 0.25).tolist(),
    )
    for axis in ("xaxis", "yaxis"):
        figure["layout"][axis]["visible"] = False  # a control room knows its own roads
    listed = alerts.to_frame(snapshot.open_alerts, service.clock)
    listed["expected_start"] = style.plotted(listed.pop("started").fillna(listed["expected_start"]))
    columns = ["sensor", "kind", "state", "expected_start", "probability"]
    return json_response(
        {
            "figure": figure,
            "departures": departures.tolist(),
            "times": style.plotted(service.clock.times(snapshot.slot + np.arange(len(departures)))),
            "lowest": snapshot.block.sensors[departures.sum(axis=0).argmin()],
            "alert_count": len(listed),
            "alerts": listed[columns].head(LISTED).to_dict("records"),
            "health": snapshot.health_counts,
            "faulty": faulty[["sensor", "health"]].head(LISTED).to_dict("records"),
        }
    )


@router.get("/dashboard/sensor")
def sensor(service: Running, id: str) -> Response:
    snapshot = service.snapshot()
    (column,) = snapshot.columns([id])
    rows = snapshot.table[column * snapshot.horizon :][: snapshot.horizon]
    slots = range(snapshot.slot - figures.HORIZONS_SHOWN * snapshot.horizon, snapshot.slot + 1)
    readings = service.readings(slots, [id]).to_frame()[id]
    figure = figures.outlook_figure(readings, rows, snapshot.measure, snapshot.level)
    return json_response({"figure": figure, **rows.iloc[0][["basis", "health"]]})


def _departures(snapshot: Snapshot) -> np.ndarray:
    """Whole percent from the usual, by (step, sensor). Now is set against the next slot's."""
    block = snapshot.block
    usual = np.vstack([block.usual[0, :1], block.usual[0]])
    # The floor keeps one car on an empty road from looking like a surge.
    floor = max(0.1 * float(usual.mean()), 1e-6)
    return np.asarray(100 * (snapshot.from_now - usual) / usual.clip(min=floor)).round().astype(int)

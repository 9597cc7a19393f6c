"""The charts of one sensor, and of the road through it."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from roadcast.errors import RoadcastError
from roadcast.live.corridor import travel_times
from roadcast.live.service import Service
from roadcast.live.snapshot import Snapshot
from roadcast.network.known import CLOSED_SHARE
from roadcast.report import figures, style
from roadcast.report.timeline import Timeline
from roadcast.report.unusual import departure

MOST_DAYS_SHOWN = 2  # of readings before the forecast
CORRIDOR_STEPS = 72  # at most, to either side of now


def sensor_figure(service: Service, snapshot: Snapshot, column: int) -> style.Figure:
    """Trusted readings and the forecast. Rejected readings are marked along the top."""
    slots, sensor = _past_slots(snapshot), snapshot.sensors.index[[column]]
    trusted, usual = (each[:, 0] for each in service.hindsight.of(slots, sensor))
    posted = service.readings(slots, sensor.tolist()).readings[:, 0]
    times = service.clock.times(slots)
    past = pd.DataFrame({"actual": trusted, "usual": usual}, times)
    past.loc[times[-1], ["lower", "upper", "forecast"]] = trusted[-1]  # where the fan opens
    ahead = next(snapshot.tables([column], snapshot.horizon)).set_index("time")
    table = pd.concat([past, ahead[["lower", "upper", "forecast", "usual"]]])
    figure = figures.forecast_figure(table, snapshot.measure, snapshot.level)
    is_open = snapshot.open_shares(range(1 - len(slots), 1), [column])[:, 0] >= CLOSED_SHARE
    if (rejected := np.isnan(trusted) & ~np.isnan(posted) & is_open).any():
        marks = {
            "name": "rejected",
            "x": style.plotted(times[rejected]),
            "y": [float(table.max().max())] * rejected.sum(),
            "text": [f"{value:g}" for value in posted[rejected]],
            "mode": "markers",
            "marker": {"symbol": "x", "color": style.GREY, "size": 7},
            "hovertemplate": "rejected %{text}<extra></extra>",
        }
        figure["data"].append(marks)
    _mark_the_present(figure, times[-1])
    shown = range(slots.start, slots.stop + snapshot.horizon)
    timeline(service, snapshot, shown, sensor).draw_on(figure)
    return figure


def timeline(service: Service, snapshot: Snapshot, slots: range, sensors: pd.Index) -> Timeline:
    """What is now known about these sensors in these slots."""
    if snapshot.known is None:
        return Timeline(service.clock, slots, [], {})
    weightiest = service.tracker.weightiest_inputs
    return Timeline.of(snapshot.known, slots, sensors, snapshot.slot, weightiest)


def corridor(service: Service, snapshot: Snapshot, column: int) -> dict[str, Any] | None:
    """Readings and forecasts by time and sensor along the road, and the minutes that it takes."""
    road, slots, block = snapshot.roads.corridor(column), _past_slots(snapshot), snapshot.block
    if len(road) < 2:
        return None
    slots, ahead = slots[-CORRIDOR_STEPS:], CORRIDOR_STEPS
    trusted, usual = service.hindsight.of(slots, snapshot.sensors.index[road])
    values = np.vstack([trusted, block.forecast[0, :ahead][:, road]])
    usual = np.vstack([usual, block.usual[0, :ahead][:, road]])
    steps = range(1 - len(slots), len(values) + 1 - len(slots))
    values[snapshot.open_shares(steps, road) < CLOSED_SHARE] = np.nan
    times = service.clock.times(snapshot.slot + np.array(steps))
    ids, trip = snapshot.sensors.index[road].tolist(), None
    with suppress(RoadcastError):  # a road with no speeds or no length has no travel time
        trip = travel_times(snapshot, ids, [])
    trace = {
        "type": "heatmap",
        "x": style.plotted(times),
        "y": list(map(style.literal, ids)),
        "showscale": False,
        "hoverongaps": False,
    }
    title = "direction of travel →" if snapshot.roads.is_directed else "sensor"
    sensors = style.axis(title, type="category", showgrid=False)
    figure = style.figure([trace], figures.time_axis(), sensors, hovermode="closest")
    _mark_the_present(figure, times[len(slots) - 1])
    return {
        "figure": figure,
        "sensors": ids,
        "reading": values.T.astype(float).round(3).tolist(),
        "departure": (100 * departure(values, usual)).T.astype(float).round().tolist(),
        "trip": trip,
    }


def _past_slots(snapshot: Snapshot) -> range:
    day = snapshot.block.clock.slots_per_day
    length = min(figures.HORIZONS_SHOWN * snapshot.horizon, max(MOST_DAYS_SHOWN * day, 14))
    return range(snapshot.slot - length, snapshot.slot + 1)


def _mark_the_present(figure: style.Figure, time: pd.Timestamp) -> None:
    figures.mark_time(figure, time)
    figure["layout"]["xaxis"] |= {"tickangle": 0, "nticks": 5, "title": None}  # for a small card

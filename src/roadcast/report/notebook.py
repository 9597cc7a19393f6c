"""A forecast as a chart in a notebook."""

import pandas as pd
import plotly.graph_objects as go

from roadcast.errors import RoadcastError
from roadcast.forecasting.alignment import Time
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.intervals import DEFAULT_LEVEL
from roadcast.network import Network
from roadcast.report.figures import HORIZONS_SHOWN, outlook_figure
from roadcast.report.style import literal


def plot(
    forecaster: Forecaster,
    network: Network,
    sensor: str | None = None,
    *,
    at: Time | None = None,
    level: float = DEFAULT_LEVEL,
) -> go.Figure:
    """A Plotly figure of one sensor's recent readings, forecast, interval and usual values.

    The sensor is the first unless named. With `at`, the readings that followed are shown too.
    """
    sensor = network.ids[0] if sensor is None else str(sensor)
    if sensor not in network.sensors.index:
        raise RoadcastError(f"No sensor has the id {sensor!r}; use one such as {network.ids[0]!r}.")
    table = forecaster.forecast(network, at=at, level=level)
    issue, horizon = forecaster.issues(network, at)[-1], forecaster.horizon
    shown = forecaster.aligned(network.select([sensor]))
    shown = shown.between(issue - HORIZONS_SHOWN * horizon, issue + horizon + 1)
    measure = forecaster.network.measure
    factor = shown.measure.factor_to(measure, shown.clock.step)
    readings = pd.Series(shown.readings[:, 0] * factor, shown.times)
    drawn = go.Figure(outlook_figure(readings, table[table["sensor"] == sensor], measure, level))
    return drawn.update_layout(title=literal(sensor), height=420, margin_t=80, template="none")

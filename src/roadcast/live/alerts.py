"""One alert for each episode of congestion, or of zeros that may be a closed road."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from roadcast.forecasting.block import Basis, ForecastBlock
from roadcast.health import Fault
from roadcast.network import Clock

LIKELY = 0.5  # the chance of congestion at some step that raises an alert
QUIET_SECONDS = 1800  # without a sign, after which an episode has ended


class Alert(NamedTuple):
    """Times are slots."""

    sensor: str
    kind: Literal["congestion", "zeros"]
    raised: int
    expected: int  # when it is expected to start, as last forecast before it did
    probability: float  # likewise
    started: int | None
    latest: int  # its last sign, forecast or observed
    ended: int | None = None


def updated(
    alerts: Iterable[Alert], block: ForecastBlock, speeds: "pd.Series[float]"
) -> list[Alert]:
    """The open `alerts` after one more forecast, and any new ones. `speeds` mark congestion."""
    now, quiet = int(block.issues[0]), max(QUIET_SECONDS // block.clock.step, 1)
    signs = {(sign.sensor, sign.kind): sign for sign in _signs(block, speeds)}
    result = []
    for alert in alerts:
        if now - alert.latest > quiet:
            alert = alert._replace(ended=alert.latest + 1)
        elif sign := signs.pop((alert.sensor, alert.kind), None):
            if alert.started is None and sign.started is None:
                alert = sign._replace(raised=alert.raised)
            else:
                alert = alert._replace(started=alert.started or now, latest=now)
        result.append(alert)
    return [*result, *signs.values()]


def to_frame(alerts: Sequence[Alert], clock: Clock) -> pd.DataFrame:
    """The newest first."""
    frame = pd.DataFrame(alerts, columns=Alert._fields).sort_values(
        ["raised", "sensor", "kind"], ascending=[False, True, True], ignore_index=True
    )
    state = np.where(frame["started"].isna(), "expected", "active")
    frame.insert(2, "state", np.where(frame["ended"].isna(), state, "ended"))
    for name in ("raised", "expected", "started", "ended"):
        slots = frame[name].astype(float)
        frame[name] = clock.times(np.array(slots.fillna(0), np.int64)).where(slots.notna())
    return frame.drop(columns="latest").rename(columns={"expected": "expected_start"})


def record(ended: Iterable[Alert], horizon: int, clock: Clock) -> dict[str, Any]:
    """How finished alerts turned out. A warning came true if congestion began within a horizon."""
    congestion = [alert for alert in ended if alert.kind == "congestion"]
    warnings = sum(alert.started != alert.raised for alert in congestion)
    leads = [alert.started - alert.raised for alert in congestion if alert.started is not None]
    in_time = [lead for lead in leads if 0 < lead <= horizon]
    return {
        "warnings": warnings,
        "episodes": len(leads),
        "precision": len(in_time) / warnings if warnings else None,
        "recall": len(in_time) / len(leads) if leads else None,
        "median_lead_minutes": float(np.median(in_time)) * clock.step / 60 if in_time else None,
    }


def _signs(block: ForecastBlock, speeds: "pd.Series[float]") -> Iterator[Alert]:
    now, ids = int(block.issues[0]), block.sensors.tolist()
    for sensor in np.flatnonzero(block.health[0] == Fault.ZERO):
        yield Alert(ids[sensor], "zeros", now, now, 1.0, now, now)
    threshold = speeds.reindex(block.sensors).to_numpy()
    chance = block.chance_below(threshold)[0]
    # A dark sensor's usual jam could be neither confirmed nor called off.
    watched = np.isin(block.basis[0], [Basis.LIVE, Basis.STALE])
    congested = watched & (block.persistence[0, 0] < threshold)
    for sensor in np.flatnonzero(congested):
        yield Alert(ids[sensor], "congestion", now, now, 1.0, now, now)
    highest = chance.max(axis=0).clip(max=0.99)  # no forecast is certain
    steps = (chance >= LIKELY).argmax(axis=0) + 1
    for sensor in np.flatnonzero(watched & ~congested & (highest >= LIKELY)):
        expected, probability = now + int(steps[sensor]), round(float(highest[sensor]), 2)
        yield Alert(ids[sensor], "congestion", now, expected, probability, None, now)

"""One alert for each episode at a sensor: congestion, zeros, or a lasting departure."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from roadcast.evaluation.congestion import LIKELY, signs
from roadcast.forecasting.block import ForecastBlock
from roadcast.health import Fault
from roadcast.live import departures
from roadcast.network import Clock, Measure
from roadcast.report.unusual import worse_side
from roadcast.scoring.onsets import Onsets, quiet_steps

Kind = Literal["congestion", "zeros", "low", "high"]
State = Literal["active", "expected", "clearing", "ended"]


class Alert(NamedTuple):
    """Times are slots."""

    sensor: str
    kind: Kind
    raised: int
    expected: int  # when it is expected to start, as last forecast before it did
    probability: float  # likewise
    started: int | None
    latest: int  # its last sign, forecast or observed
    ended: int | None = None
    seen: int | None = None  # its last observed sign

    @classmethod
    def observed(cls, sensor: str, kind: Kind, now: int, since: int) -> "Alert":
        """An alert for something that has been read from slot `since` up to `now`."""
        return cls(sensor, kind, now, since, 1.0, since, now, seen=now)

    def state(self, now: int) -> State:
        """Clearing is the time between its last sign and its end, when it may yet come back."""
        if self.ended is not None:
            return "ended"
        if self.seen == now:
            return "active"
        return "expected" if self.started is None and self.latest == now else "clearing"


def updated(
    alerts: Sequence[Alert],
    block: ForecastBlock,
    earlier: ForecastBlock,
    speeds: "pd.Series[float]",
    measure: Measure,
) -> list[Alert]:
    """The open `alerts` after one more forecast, and any new ones.

    Args:
        alerts: Those that were open when the last slot closed.
        block: The present forecast.
        earlier: A forecast whose steps end at the present, with their truth.
        speeds: The speed below which each sensor is congested.
        measure: What the readings are.
    """
    now, quiet = int(block.issues[0]), quiet_steps(block.clock.step)
    going_on = {(each.sensor, each.kind) for each in alerts if now - each.latest <= quiet}
    found = [*_zeros(block), *_congestion(block, speeds)]
    # A jam is a departure too, and needs no second alert.
    explained = {sign.sensor for sign in found if sign.started is not None}
    explained |= {sensor for sensor, kind in going_on if kind == "congestion"}
    found += [
        sign
        for sign in _departures(earlier, now, measure, going_on)
        if sign.sensor not in explained
    ]
    new = {(sign.sensor, sign.kind): sign for sign in found}
    result = []
    for alert in alerts:
        if now - alert.latest > quiet:
            alert = alert._replace(ended=alert.latest + 1)
        elif sign := new.pop((alert.sensor, alert.kind), None):
            if alert.started is None and sign.started is None:
                alert = sign._replace(raised=alert.raised)
            else:
                seen = sign.seen or alert.seen
                alert = alert._replace(started=alert.started or now, latest=now, seen=seen)
        result.append(alert)
    return [*result, *new.values()]


def called_off(alerts: Sequence[Alert], closed: set[str], now: int) -> list[Alert]:
    """The `alerts` once those at `closed` sensors have ended, or were never raised if new."""
    return [
        alert._replace(ended=alert.ended or now) if alert.sensor in closed else alert
        for alert in alerts
        if alert.sensor not in closed or alert.raised < now
    ]


def to_frame(alerts: Sequence[Alert], clock: Clock, now: int) -> pd.DataFrame:
    """A row for each alert as it stands in slot `now`, in the order given."""
    frame = pd.DataFrame(alerts, columns=Alert._fields).drop(columns=["latest", "seen"])
    frame.insert(2, "state", np.array([alert.state(now) for alert in alerts], object))
    for name in ("raised", "expected", "started", "ended"):
        slots = frame[name].astype(float)
        frame[name] = clock.times(np.array(slots.fillna(0), np.int64)).where(slots.notna())
    return frame.rename(columns={"expected": "expected_start"})


def record(ended: Iterable[Alert], horizon: int, clock: Clock) -> dict[str, Any]:
    """How finished congestion alerts turned out, scored as `evaluate` scores them."""
    jams = [alert for alert in ended if alert.kind == "congestion"]
    started = np.array([alert.started for alert in jams], float)
    onsets = Onsets.of([alert.raised for alert in jams], started, horizon)
    return {
        "warnings": onsets.warnings,
        "episodes": onsets.onsets,
        "precision": onsets.precision,
        "recall": onsets.recall,
        "median_lead_minutes": onsets.lead_steps * clock.step / 60,
    }


def _zeros(block: ForecastBlock) -> Iterator[Alert]:
    now = int(block.issues[0])
    for sensor in block.sensors[block.health[0] == Fault.ZERO].tolist():
        yield Alert.observed(sensor, "zeros", now, now)


def _congestion(block: ForecastBlock, speeds: "pd.Series[float]") -> Iterator[Alert]:
    now, ids, found = int(block.issues[0]), block.sensors.tolist(), signs(block, speeds)
    congested, chance = found.congested[0], found.chance[0]
    for sensor in np.flatnonzero(congested):
        yield Alert.observed(ids[sensor], "congestion", now, now)
    highest = chance.max(axis=0).clip(max=0.99)  # no forecast is certain
    steps = (chance >= LIKELY).argmax(axis=0) + 1
    for sensor in np.flatnonzero(found.warned[0]):
        expected, probability = now + int(steps[sensor]), round(float(highest[sensor]), 2)
        yield Alert(ids[sensor], "congestion", now, expected, probability, None, now)


def _departures(
    earlier: ForecastBlock, now: int, measure: Measure, going_on: set[tuple[str, Kind]]
) -> Iterator[Alert]:
    ids, since = earlier.sensors.tolist(), int(earlier.issues[0]) + 1
    sides: dict[Kind, int] = {"low": -1, "high": 1}
    for kind, side in sides.items():
        if worse_side(measure) != -side:
            has_departed, is_still_there = departures.lasting(earlier, side)
            for sensor in np.flatnonzero(is_still_there):
                if has_departed[sensor] or (ids[sensor], kind) in going_on:
                    yield Alert.observed(ids[sensor], kind, now, since)

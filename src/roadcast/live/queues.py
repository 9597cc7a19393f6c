"""Alerts at neighbouring sensors, joined into one queue and ranked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roadcast.live.alerts import Alert, Kind, State, to_frame
from roadcast.live.snapshot import Snapshot
from roadcast.network import Clock
from roadcast.report.unusual import departure

STATES: tuple[State, ...] = get_args(State)  # the most pressing first
EVERYDAY = 0.35  # a jam is an everyday one if its speed is within this share of the usual
FAR_BELOW = 0.5  # unless two of its sensors are this far below theirs
MOST_SENSORS_SKIPPED = 1  # inside a queue: one may be dead, or just above the threshold
TREND = 0.05  # the change in the departure from usual that counts as one

Trend = Literal["worsening", "steady", "easing"]


@dataclass(frozen=True)
class Queue:
    """Its figures are those of its sensors in its own state: forecast, if it is expected."""

    id: str  # from its oldest alert, so it lasts while the queue grows and its head moves
    kind: Kind
    state: State
    head: str  # the sensor furthest downstream or, where that is not known, the worst
    sensors: list[str]  # from downstream to upstream
    in_state: int  # how many of them are in its state; the rest are clearing or expected
    km: float  # along the road, from sensor to sensor; NaN with no coordinates
    since: int  # the slot in which it started or is expected to; when it ended, if it has
    probability: float
    value: float  # the mean reading
    usual: float
    worst: str  # the sensor that is furthest off its usual
    worst_value: float
    worst_usual: float
    severity: float  # the sum, over its sensors, of how far each is off beyond an everyday jam
    trend: Trend | None
    everyday: bool

    def to_dict(self, clock: Clock) -> dict[str, Any]:
        """As `GET /queues` gives it."""
        numbers = {name: round(x, 2) for name, x in vars(self).items() if isinstance(x, float)}
        return vars(self) | numbers | {"since": clock.time(self.since).isoformat()}


def queues_of(alerts: Sequence[Alert], snapshot: Snapshot) -> list[Queue]:
    """The queues of these alerts: by state, the unusual before the everyday, the worst first."""
    known = snapshot.sensors.index.get_indexer(pd.Index([each.sensor for each in alerts])) >= 0
    # A warning that lapsed with nothing seen is no queue.
    shown = [
        alert
        for alert, is_known in zip(alerts, known, strict=True)
        if is_known and (alert.started is not None or alert.state(snapshot.slot) == "expected")
    ]
    figures = _Figures(snapshot)
    found = [figures.queue(group) for group in _groups(shown, snapshot)]
    return sorted(found, key=_rank)


def alert_table(alerts: Sequence[Alert], snapshot: Snapshot) -> pd.DataFrame:
    """A row for each alert, the newest first. An open one names the head of its queue."""
    heads = {
        (sensor, queue.kind): queue.head
        for queue in queues_of(snapshot.open_alerts, snapshot)
        for sensor in queue.sensors
    }
    alerts = sorted(alerts, key=lambda alert: (-alert.raised, alert.sensor, alert.kind))
    queues = [None if each.ended else heads.get((each.sensor, each.kind)) for each in alerts]
    table = to_frame(alerts, snapshot.block.clock, snapshot.slot)
    return table.assign(queue=np.array(queues, object))


def _groups(alerts: Sequence[Alert], snapshot: Snapshot) -> Iterator[list[Alert]]:
    """Alerts of one kind that follow each other along a road, from downstream to upstream."""
    columns = snapshot.columns([alert.sensor for alert in alerts])
    addresses = [snapshot.roads.addresses[column] for column in columns]
    placed = [(alert.kind, *address) for alert, address in zip(alerts, addresses, strict=True)]
    group: list[Alert] = []
    last = ("", 0, 0)
    for member in sorted(range(len(alerts)), key=placed.__getitem__, reverse=True):
        here = placed[member]
        if group and (here[:2] != last[:2] or last[2] - here[2] > MOST_SENSORS_SKIPPED + 1):
            yield group
            group = []
        group.append(alerts[member])
        last = here
    if group:
        yield group


class _Figures:
    """Works out a queue's figures from arrays that all queues share."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, earlier = snapshot, snapshot.earlier
        self._readings = pd.DataFrame(earlier.truth[0]).ffill().to_numpy()
        self._shares = departure(self._readings, earlier.usual[0])
        self._is_directed = snapshot.roads.is_directed

    def queue(self, alerts: list[Alert]) -> Queue:
        snapshot, kind = self._snapshot, alerts[0].kind
        state = min((alert.state(snapshot.slot) for alert in alerts), key=STATES.index)
        core = [alert for alert in alerts if alert.state(snapshot.slot) == state]
        columns = np.array(snapshot.columns([alert.sensor for alert in core]))
        if state == "expected":
            steps = np.array([alert.expected for alert in core]) - snapshot.slot - 1
            values = snapshot.block.forecast[0, steps, columns]
            usual = snapshot.block.usual[0, steps, columns]
            shares = values / usual - 1
        else:
            values, usual = self._readings[-1, columns], snapshot.earlier.usual[0, -1, columns]
            shares = self._shares[-1, columns]
        side = 1 if kind == "high" else -1
        worse = np.nan_to_num(side * shares)
        worst = worse.argmax()
        head = columns[0 if self._is_directed else worst]
        is_as_usual = bool(worse.mean() < EVERYDAY and (worse >= FAR_BELOW).sum() < 2)
        oldest = min(alerts, key=lambda alert: (alert.raised, alert.sensor))
        return Queue(
            f"{kind}-{oldest.raised}-{oldest.sensor}",
            kind,
            state,
            head=snapshot.sensors.index[head],
            sensors=list(dict.fromkeys(alert.sensor for alert in alerts)),
            in_state=len(core),
            km=float(snapshot.roads.gaps(columns.tolist()).sum()),
            since=_since(core, state),
            probability=max(alert.probability for alert in core) if state == "expected" else 1.0,
            value=_mean(values),
            usual=_mean(usual),
            worst=snapshot.sensors.index[columns[worst]],
            worst_value=float(values[worst]),
            worst_usual=float(usual[worst]),
            severity=float((worse - EVERYDAY).clip(min=0).sum()),
            trend=self._trend(columns, side) if state == "active" and kind != "zeros" else None,
            everyday=kind == "congestion" and is_as_usual,
        )

    def _trend(self, columns: NDArray[np.int64], side: int) -> Trend | None:
        """From a quarter of an hour ago, or the last slot, to now."""
        shares = self._shares[:, columns]
        change = side * _mean(shares[-1] - shares[max(len(shares) // 2 - 1, 0)])
        if len(shares) < 2 or np.isnan(change):
            return None
        return "worsening" if change > TREND else "easing" if change < -TREND else "steady"


def _rank(queue: Queue) -> tuple[int, bool, float, int]:
    return STATES.index(queue.state), queue.everyday, -queue.severity, -queue.in_state


def _since(alerts: list[Alert], state: State) -> int:
    if state == "ended":
        return max(alert.latest for alert in alerts) + 1
    return min(alert.started or alert.expected for alert in alerts)


def _mean(values: NDArray[np.floating]) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else float("nan")

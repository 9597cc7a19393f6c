"""Telling another system when alerts open, change or end."""

import json
import time
from typing import cast

import httpx
from pydantic_core import to_json

from roadcast.errors import RoadcastError
from roadcast.live.alerts import Alert, Kind
from roadcast.live.guard import is_loopback
from roadcast.live.queues import alert_table, queues_of
from roadcast.live.service import Service
from roadcast.progress import logger
from roadcast.writing import json_rows

ANSWER_SECONDS = 10
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 1, 300


def check_url(url: str) -> httpx.URL:
    """The address of a webhook, or an error that says how to write one."""
    try:
        if (parsed := httpx.URL(url)).scheme in ("http", "https") and parsed.host:
            return parsed
    except httpx.InvalidURL:
        pass
    raise RoadcastError("--webhook is not a URL; give one like https://example.org/alerts.")


class Webhook:
    """A chore that posts whatever differs from what the receiver last accepted.

    So nothing queues up while the receiver is down, and a retry or a restart loses nothing.
    """

    def __init__(self, service: Service, url: str) -> None:
        self._service, self._url = service, check_url(url)
        self._sent_revision: int | None = None
        self._retry_at, self._wait = 0.0, FIRST_RETRY_SECONDS

    def __call__(self) -> None:
        service, revision = self._service, self._service.revision
        if revision == self._sent_revision or time.monotonic() < self._retry_at:
            return
        if service.status()["status"] == "waiting":  # the alerts of old data are no news
            return
        snapshot = service.snapshot()
        sent = service.remembered("webhook") or {"slot": snapshot.slot, "states": {}}
        # An alert's end is dated back to its last sign, which may precede the last delivery.
        since = min(sent["slot"], snapshot.slot) - service.clock.slots_per_day
        alerts = service.alerts(since)
        states = {_key(alert): alert.state(snapshot.slot) for alert in alerts}
        changed = [
            alert
            for alert in alerts
            if states[_key(alert)] != sent["states"].get(_key(alert))
            and (
                alert.ended is None or _key(alert) in sent["states"] or alert.raised >= sent["slot"]
            )
        ]
        # A correction or a closure can take back an alert, which the receiver must not keep open.
        changed += [_taken_back(key, snapshot.slot) for key in sent["states"] if key not in states]
        if changed:
            queues = queues_of(snapshot.open_alerts, snapshot)
            message = {
                "time": service.clock.time(snapshot.slot).isoformat(),
                "alerts": list(map(json.loads, json_rows(alert_table(changed, snapshot)))),
                "queues": [queue.to_dict(service.clock) for queue in queues],
            }
            if not self._deliver(to_json(message, inf_nan_mode="null")):
                return
        still_open = {key: state for key, state in states.items() if state != "ended"}
        service.remember("webhook", {"slot": snapshot.slot, "states": still_open})
        self._sent_revision = revision

    def _deliver(self, body: bytes) -> bool:
        try:
            answer = httpx.post(
                self._url,
                content=body,
                headers={"Content-Type": "application/json"},
                timeout=ANSWER_SECONDS,
                trust_env=not is_loopback(self._url.host),  # which no proxy could reach
            )
            problem = None if answer.is_success else f"status {answer.status_code}"
        except httpx.HTTPError as error:
            problem = type(error).__name__  # never the URL, which often holds a secret
        self._service.problems["webhook"] = problem and f"The webhook failed ({problem})."
        if problem is None:
            self._wait = FIRST_RETRY_SECONDS
            return True
        logger.warning("The webhook failed (%s); trying again in %d s.", problem, self._wait)
        self._retry_at = time.monotonic() + self._wait
        self._wait = min(2 * self._wait, LONGEST_RETRY_SECONDS)
        return False


def _key(alert: Alert) -> str:
    return f"{alert.raised} {alert.kind} {alert.sensor}"


def _taken_back(key: str, now: int) -> Alert:
    raised, kind, sensor = key.split(" ", 2)
    return Alert(sensor, cast(Kind, kind), int(raised), int(raised), 0.0, None, now, ended=now)

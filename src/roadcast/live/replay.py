"""Feeding recorded readings to a running server, as its detectors would have."""

import time
from typing import Any

import httpx
import numpy as np

from roadcast.errors import RoadcastError
from roadcast.live.guard import is_loopback
from roadcast.network import Clock, Measure, Network
from roadcast.progress import logger, progress

RETRIES = 30  # a second apart. Posting twice does no harm.


def replay(
    network: Network, url: str, speed: float, since: str | None = None, token: str | None = None
) -> None:
    """Post a slot at a time, `speed` times faster than it happened; at 0, without pause.

    It starts at `since`, or else after the server's clock if the data goes on past that.
    """
    with _client(url, token) as client:
        status = _status(client)
        clock, measure = Clock(**status["clock"]), Measure(status["quantity"], status["unit"])
        if clock.step != network.clock.step:
            raise RoadcastError(
                f"The server's step is {clock.step} s and the data's {network.clock.step} s; "
                "aggregate the data with --step."
            )
        factor = network.measure.factor_to(measure, clock.step)
        stated = {"stamps": "start"}
        if network.measure.unit:  # or else the server checks that the values can be in its own
            stated["unit"] = measure.unit or network.measure.unit
        if since is not None:
            network = network.since(since)
        elif (after := network.clock.slot(status["data_time"]) + 1) < network.stop:
            network = network.between(after, network.stop)
        logger.info("Replaying %s.", network)
        ids, began = np.array(network.ids, object), time.monotonic()
        with progress("replaying", len(network)) as advance:
            for row, stamp in enumerate(network.times):
                if speed:
                    time.sleep(max(began + row * clock.step / speed - time.monotonic(), 0))
                values = network.readings[row] * factor
                _post(client, slot_rows(ids, stamp.isoformat(), values), stated)
                advance(1)


def slot_rows(ids: np.ndarray, stamp: str, values: np.ndarray) -> list[dict[str, Any]]:
    """One slot's batch. With no reading in it, a null still tells the server that time passed."""
    present = np.isfinite(values)
    pairs = list(zip(ids[present], values[present].tolist(), strict=True)) or [(ids[0], None)]
    return [{"sensor": sensor, "time": stamp, "value": value} for sensor, value in pairs]


def _client(url: str, token: str | None) -> httpx.Client:
    headers = {b"Authorization": f"Bearer {token}".encode()} if token else {}
    try:
        local = is_loopback(httpx.URL(url).host)  # which no proxy could reach
        return httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=not local)
    except httpx.InvalidURL:
        raise RoadcastError(f"{url} is not a URL; give one like http://127.0.0.1:8000.") from None


def _status(client: httpx.Client) -> dict[str, Any]:
    try:
        status: dict[str, Any] = client.get("healthz").raise_for_status().json()
        return {name: status[name] for name in ("clock", "quantity", "unit", "data_time")}
    except (httpx.HTTPError, ValueError, KeyError, TypeError):
        raise RoadcastError(
            f"No roadcast server answers at {client.base_url}; start one with `roadcast serve`, "
            "and give --to as http://HOST:PORT."
        ) from None


def _post(client: httpx.Client, rows: list[dict[str, Any]], stated: dict[str, str]) -> None:
    for _ in range(RETRIES):
        try:
            answer = client.post("readings", params=stated, json=rows)
        except httpx.TransportError:
            pass  # perhaps it is restarting
        else:
            if answer.is_success:
                return
            if answer.status_code != 429 and not answer.is_server_error:
                raise RoadcastError(f"The server refused {rows[0]['time']}: {answer.text[:300]}")
        time.sleep(1)
    raise RoadcastError(f"The server stopped answering at {rows[0]['time']}; check it, and rerun.")

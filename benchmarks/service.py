"""Measure the live service, as a process of its own on this machine's loopback.

    python benchmarks/service.py FOLDER week|kills|reads|large

The models are fitted at quick effort and kept in FOLDER. METR-LA's last week is the feed.
"""

import http.client
import json
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

import roadcast
from roadcast.live.replay import slot_rows
from roadcast.network import Network

DAY = 288
NUMBERS, LABELS = ["forecast", "lower", "upper", "usual"], ["sensor", "basis", "health"]
ROADCAST = [sys.executable, "-m", "roadcast"]
READS_PER_SECOND, READ_SECONDS, READERS = 500, 20, 20


def week(folder: Path) -> None:
    model, feed = metr_la(folder)
    since, output = feed.times[0].isoformat(), folder / "expected.parquet"
    command = ["forecast", model, "metr-la", "--since", since, "-o", output]
    subprocess.run([*ROADCAST, *command], check=True)
    expected = (table for _, table in pd.read_parquet(output).groupby("issued"))
    seconds, worst, memory = [], 0.0, []
    with tempfile.TemporaryDirectory() as state, server(model, state) as (client, _):
        for slot, table in zip(feed.slots, expected, strict=True):
            taken, answer = step(client, feed, slot, "/forecast")
            seconds.append(taken)
            worst = max(worst, difference(answer, table))
            if (slot + 1 - feed.start) % DAY == 0:
                memory.append(resident_megabytes(client))
        print(f"{len(feed)} slots; greatest difference {worst:.1e}; daily memory (MB) {memory}")
        print("post, then the whole forecast:", spread(seconds))
        print("alerts:", client.get("/accuracy").json()["alerts"])


def kills(folder: Path, count: int = 20) -> None:
    model, feed = metr_la(folder)
    forecaster, chance = roadcast.load(model), random.Random(0)
    acknowledged, lost, worst = feed.start, 0, 0.0
    with tempfile.TemporaryDirectory() as state:
        for life in range(count + 1):
            with server(model, state) as (client, process):
                if life:
                    stop = feed.clock.slot(client.get("/healthz").json()["data_time"]) + 1
                    table = forecaster.forecast(feed.between(feed.start, stop))
                    worst = max(worst, difference(client.get("/forecast"), table))
                    lost += missing(client, feed.between(feed.start, acknowledged))
                threading.Timer(chance.uniform(0.2, 1.0), process.kill).start()
                with suppress(httpx.TransportError):
                    while acknowledged < feed.stop:
                        post(client, body(feed, acknowledged))
                        acknowledged += 1
    slots = acknowledged - feed.start
    print(f"{count} kills in {slots} slots; {lost} readings lost; greatest difference {worst:.1e}")


def reads(folder: Path) -> None:
    """Reads leave on a fixed schedule, and are timed from when they were due."""
    model, feed = metr_la(folder)
    ids = feed.ids
    with tempfile.TemporaryDirectory() as state, server(model, state) as (client, _):
        began = time.perf_counter() + 0.5

        def read(reader: int) -> list[tuple[float, int]]:
            connection, found = http.client.HTTPConnection("127.0.0.1", client.base_url.port), []
            for number in range(reader, READS_PER_SECOND * READ_SECONDS, READERS):
                due = began + number / READS_PER_SECOND
                time.sleep(max(due - time.perf_counter(), 0))
                connection.request("GET", f"/forecast?sensor={ids[number % len(ids)]}")
                answer = connection.getresponse()
                answer.read()
                found.append((time.perf_counter() - due, answer.status))
            return found

        with ThreadPoolExecutor(READERS) as pool:
            readers = pool.map(read, range(READERS))
            for slot in feed.slots[:READ_SECONDS]:
                time.sleep(1)
                post(client, body(feed, slot))
            seconds, statuses = np.concatenate(list(readers)).T
        print(f"{len(seconds)} reads, {(statuses != 200).sum()} errors:", spread(seconds))


def large(folder: Path, sensors: int = 10_000) -> None:
    """The last slots of a day, when the most readings are replayed, and the first of the next."""
    network, model = roadcast.simulate(sensors, days=5), folder / "large.roadcast"
    feed = network.between(network.stop - DAY - 80, network.stop - DAY + 40)
    if not model.exists():
        roadcast.fit(network.between(network.start, feed.start), effort="quick").save(model)
    for path in ("/forecast?sensor=R1-01", "/forecast"):
        with tempfile.TemporaryDirectory() as state, server(model, state) as (client, _):
            seconds = [step(client, feed, slot, path)[0] for slot in feed.slots]
            print(f"post, then {path}: {spread(seconds)}; {resident_megabytes(client)} MB")


def metr_la(folder: Path) -> tuple[Path, Network]:
    network, model = roadcast.read("metr-la"), folder / "metr-la.roadcast"
    start = network.stop - 7 * DAY
    if not model.exists():
        roadcast.fit(network.between(network.start, start), effort="quick").save(model)
    return model, network.between(start, network.stop)


@contextmanager
def server(model: Path, state: str) -> Iterator[tuple[httpx.Client, subprocess.Popen[str]]]:
    command = [*ROADCAST, "serve", str(model), "--state", state, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stderr.readline().split()[-1]
            with httpx.Client(base_url=url, trust_env=False, timeout=120) as client:
                yield client, process
        finally:
            process.kill()


def body(feed: Network, slot: int) -> bytes:
    stamp, values = feed.clock.time(slot).isoformat(), feed.readings[slot - feed.start]
    return json.dumps(slot_rows(np.array(feed.ids, object), stamp, values)).encode()


def post(client: httpx.Client, content: bytes) -> None:
    headers = {"Content-Type": "application/json"}
    client.post("/readings", content=content, headers=headers).raise_for_status()


def step(client: httpx.Client, feed: Network, slot: int, path: str) -> tuple[float, httpx.Response]:
    content = body(feed, slot)
    began = time.perf_counter()
    post(client, content)
    answer = client.get(path).raise_for_status()
    return time.perf_counter() - began, answer


def difference(answer: httpx.Response, expected: pd.DataFrame) -> float:
    served = pd.DataFrame(answer.json())
    assert (served[LABELS].to_numpy() == expected[LABELS].to_numpy()).all()
    assert served["issued"][0] == expected["issued"].iloc[0].isoformat()
    return float(np.abs(served[NUMBERS].to_numpy(np.float32) - expected[NUMBERS].to_numpy()).max())


def missing(client: httpx.Client, posted: Network) -> int:
    rows = pd.DataFrame(client.get("/readings", params={"since": str(posted.times[0])}).json())
    stored = rows.astype({"time": "M8[s]"}).pivot(index="time", columns="sensor", values="value")
    stored = stored.reindex(index=posted.times, columns=posted.ids).to_numpy(np.float32)
    return int(((stored != posted.readings) & ~np.isnan(posted.readings)).sum())


def resident_megabytes(client: httpx.Client) -> int:
    found = re.search(r"^process_resident_memory_bytes (.+)$", client.get("/metrics").text, re.M)
    return round(float(found[1]) / 1e6) if found else 0


def spread(seconds: list[float]) -> str:
    median, high, most = 1000 * np.quantile(seconds, [0.5, 0.95, 1])
    return f"median {median:.1f} ms, 95th percentile {high:.1f} ms, longest {most:.0f} ms"


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(exist_ok=True)
    {each.__name__: each for each in (week, kills, reads, large)}[sys.argv[2]](Path(sys.argv[1]))

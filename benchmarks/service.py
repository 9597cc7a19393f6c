"""Measure the live service, as a process of its own on this machine's loopback.

    python benchmarks/service.py FOLDER models|week|days|kills|reads|large|waits|posts

The models are fitted at quick effort and kept in FOLDER, by `models` or else when first needed.
METR-LA's last week is the feed, but `large` and `waits` simulate 10,000 sensors.
"""

import http.client
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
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
CHECKED_EVERY = 7  # slots of the week, which comes round to every time of day
CHORES_SECONDS = 0.8  # in which the server finishes what it does between posts


def models(folder: Path) -> None:
    for model, _ in (metr_la(folder), simulated(folder)):
        shares = roadcast.load(model).anchor.fitted_share
        print(f"{model.name}: the fitted model's mean share of the blend is {shares.mean():.2f}")


def week(folder: Path) -> None:
    model, feed = metr_la(folder)
    since, output = feed.times[0].isoformat(), folder / "expected.parquet"
    command = ["forecast", model, "metr-la", "--since", since, "-o", output]
    command += ["--every", str(CHECKED_EVERY)]
    subprocess.run([*ROADCAST, *command], check=True)
    expected = (table for _, table in pd.read_parquet(output).groupby("issued"))
    seconds, worst, memory, most_queues, outside = [], 0.0, [], 0, 0
    with tempfile.TemporaryDirectory() as state, server(model, state) as (client, _):
        for slot in feed.slots:
            if (slot + 1 - feed.start) % DAY == 0:
                memory.append(resident_megabytes(client))
            if (slot - feed.start) % CHECKED_EVERY:
                post(client, body(feed, slot))
                continue
            client.get("/alerts")  # as the server has long done, when a real feed's post comes
            taken, answer = step(client, feed, slot, "/forecast")
            seconds.append(taken)
            worst = max(worst, difference(answer, next(expected)))
            queues = client.get("/queues").json()
            queued = {sensor for queue in queues for sensor in queue["sensors"]}
            active = {row["sensor"] for row in client.get("/alerts").json() if row["started"]}
            most_queues, outside = max(most_queues, len(queues)), outside + len(active - queued)
        print(f"{len(seconds)} slots; greatest difference {worst:.1e}; daily memory (MB) {memory}")
        print("post, then the whole forecast:", spread(seconds))
        print(f"at most {most_queues} queues; {outside} alerts that had started were in none")
        print("alerts:", client.get("/accuracy").json()["alerts"])


def days(folder: Path, slots: int = 36) -> None:
    """`pretrained`, a week ahead at five minutes, with a dashboard that asks at every slot."""
    network, history = roadcast.read("metr-la"), folder / "history.parquet"
    start = network.stop - 7 * DAY
    feed = network.between(start, start + slots)
    network.between(start - 28 * DAY, start).to_frame().to_parquet(history)
    options = ["--history", str(history), "--unit", "mph", "--horizon", "7d"]
    shown = ["overview", "step?step=2016", f"sensor?id={network.ids[0]}"]
    with tempfile.TemporaryDirectory() as state:
        with server("pretrained", state, *options) as (client, _):
            began, seconds = metric(client, "process_cpu_seconds_total"), []
            for slot in feed.slots:
                seconds.append(step(client, feed, slot, "/forecast?horizon=1h")[0])
                for path in [*(f"/dashboard/{each}" for each in shown), "/accuracy?horizon=12"]:
                    client.get(path).raise_for_status()
            each = (metric(client, "process_cpu_seconds_total") - began) / slots
            print(f"post, then the next hour: {spread(seconds)}; {each:.2f} s of CPU a slot in all")
            for path in ("/accuracy", "/forecast"):
                began, answer = metric(client, "process_cpu_seconds_total"), client.get(path)
                taken = metric(client, "process_cpu_seconds_total") - began
                print(f"{path}: {len(answer.content) / 1e6:.1f} MB, {taken:.2f} s of CPU")
            stored = sum(file.stat().st_size for file in Path(state).iterdir()) / 1e6
            print(f"{resident_megabytes(client)} MB resident; {stored:.0f} MB in the state folder")
        with server("pretrained", state) as (client, _):
            seen = roadcast.read(history, unit="mph")
            seen = replace(seen, readings=np.vstack([seen.readings, feed.readings]))
            expected = roadcast.load("pretrained").forecast(seen, horizon="7d")
            worst = difference(client.get("/forecast"), expected)
            print(f"after a restart, the greatest difference from the library is {worst:.1e}")


def posts(folder: Path, count: int = 8) -> None:
    """Posts of nearly the largest size, all at once."""
    model, feed = metr_la(folder)
    rows = roadcast.read("metr-la").between(feed.start - 16 * DAY, feed.start).to_frame()
    rows = rows.rename_axis("time").melt(var_name="sensor", ignore_index=False).round(1)
    content = rows.to_csv().encode()[: 30 * 2**20].rpartition(b"\n")[0]
    with tempfile.TemporaryDirectory() as state, server(model, state) as (client, process):
        before = resident_megabytes(client)

        def send(_: int) -> int:
            headers = {"Content-Type": "text/csv"}
            return client.post("/readings", content=content, headers=headers).status_code

        with ThreadPoolExecutor(count) as pool:
            statuses = sorted(pool.map(send, range(count)))
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        print(
            f"{len(content) >> 20} MiB each: {statuses}; {before} MB, then {int(peak[1]) // 1000}"
        )


def kills(folder: Path, count: int = 12) -> None:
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


def large(folder: Path) -> None:
    """From sending a slot's readings to holding the forecast from them, from 17:20 to 01:00."""
    model, feed = simulated(folder)
    slots, one_sensor = iter(feed.slots), f"/forecast?sensor={feed.ids[0]}"
    with tempfile.TemporaryDirectory() as state, server(model, state) as (client, _):
        for name, count, path, pause in (
            ("the first slots", 8, one_sensor, 0),
            ("one sensor", 36, one_sensor, CHORES_SECONDS),
            ("one sensor, with no pause between slots", 24, one_sensor, 0),
            ("one sensor, from 23:00 to 00:25", 18, one_sensor, CHORES_SECONDS),
            ("every sensor", 6, "/forecast", CHORES_SECONDS),
        ):
            seconds = []
            for _ in range(count):
                time.sleep(pause)
                seconds.append(step(client, feed, next(slots), path)[0])
            print(f"post to forecast, {name}: {spread(seconds)}")
        print(f"{resident_megabytes(client)} MB resident")


def waits(folder: Path, frozen: int = 48) -> None:
    """How long posts take while the server scores its forecasts, and takes up a new model."""
    fitted, feed = simulated(folder)
    model, newer, history = (folder / name for name in ("served", "newer", "history.parquet"))
    shutil.copy(fitted, model)
    forecaster = roadcast.load(model)
    replace(forecaster, record=replace(forecaster.record, seconds=0)).save(newer)
    feed.between(feed.start, feed.start + 2 * DAY).to_frame().to_parquet(history)
    os.sync()  # or the store's first writes would queue behind these files
    slots, options = iter(feed.slots[2 * DAY :]), ["--history", str(history), "--unit", "km/h"]
    with tempfile.TemporaryDirectory() as state, server(model, state, *options) as (client, _):

        def swap() -> None:
            old = client.get("/healthz").json()["model_digest"]
            newer.replace(model)
            while (status := client.get("/healthz").json())["model_digest"] == old:
                assert status["model_problem"] is None, status
                time.sleep(0.1)

        for _ in range(frozen):
            post(client, body(feed, next(slots)))
        for name, work in (
            ("nothing else", lambda: time.sleep(8)),
            ("/accuracy", lambda: client.get("/accuracy").raise_for_status()),
            ("a new model", swap),
        ):
            time.sleep(CHORES_SECONDS)
            print(f"during {name}", posts_during(work, client, feed, slots))
    model.unlink()


def posts_during(
    work: Callable[[], object], client: httpx.Client, feed: Network, slots: Iterator[int]
) -> str:
    """A slot comes each second, and in between one of its readings is sent again and again."""
    whole, single, began = [], [], time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work)
        while not working.done():
            content = body(feed, next(slots))
            repeat, due = content.partition(b"}")[0] + b"}]", time.perf_counter() + 1
            whole.append(post(client, content))
            while time.perf_counter() < due and not working.done():
                single.append(post(client, repeat))
                time.sleep(0.02)
        working.result()
    taken = time.perf_counter() - began
    return f"({taken:.1f} s): a slot's post: {spread(whole)}; one reading's: {spread(single)}"


def simulated(folder: Path) -> tuple[Path, Network]:
    network, model = roadcast.simulate(10_000, days=7), folder / "large.roadcast"
    start = network.start + 4 * DAY - 80
    if not model.exists():
        roadcast.fit(network.between(network.start, start), effort="quick").save(model)
    return model, network.between(start, network.stop)


def metr_la(folder: Path) -> tuple[Path, Network]:
    network, model = roadcast.read("metr-la"), folder / "metr-la.roadcast"
    start = network.stop - 7 * DAY
    if not model.exists():
        roadcast.fit(network.between(network.start, start), effort="quick").save(model)
    return model, network.between(start, network.stop)


@contextmanager
def server(
    model: Path | str, state: str, *options: str
) -> Iterator[tuple[httpx.Client, subprocess.Popen[str]]]:
    command = [*ROADCAST, "serve", str(model), "--state", state, "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line for line in process.stderr if line.startswith("Serving")).split()[-1]
            with httpx.Client(base_url=url, trust_env=False, timeout=120) as client:
                yield client, process
        finally:
            process.kill()


def body(feed: Network, slot: int) -> bytes:
    stamp, values = feed.clock.time(slot).isoformat(), feed.readings[slot - feed.start]
    return json.dumps(slot_rows(np.array(feed.ids, object), stamp, values)).encode()


def post(client: httpx.Client, content: bytes) -> float:
    began, headers = time.perf_counter(), {"Content-Type": "application/json"}
    client.post("/readings", content=content, headers=headers).raise_for_status()
    return time.perf_counter() - began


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


def metric(client: httpx.Client, name: str) -> float:
    found = re.search(rf"^{name} (.+)$", client.get("/metrics").text, re.M)
    return float(found[1]) if found else 0


def resident_megabytes(client: httpx.Client) -> int:
    return round(metric(client, "process_resident_memory_bytes") / 1e6)


def spread(seconds: list[float]) -> str:
    median, high, most = 1000 * np.quantile(seconds, [0.5, 0.95, 1])
    return f"median {median:.1f} ms, 95th percentile {high:.1f} ms, longest {most:.0f} ms"


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(exist_ok=True)
    parts = (models, week, days, kills, reads, large, waits, posts)
    {each.__name__: each for each in parts}[sys.argv[2]](Path(sys.argv[1]))

"""The service as its users meet it: a process of its own, over HTTP and in a browser."""

import io
import random
import socket
import threading
import time
from contextlib import suppress
from dataclasses import replace

import httpx
import pandas as pd
import pytest
from playwright.sync_api import expect

import roadcast
from browser import AWKWARD_ID, visiting
from roadcast.cli.serving import serve_demo
from roadcast.errors import RoadcastError
from roadcast.live.guard import MOST_BYTES
from roadcast.live.replay import replay
from roadcast.live.server import listen
from roadcast.writing import write_table
from serving import in_this_process, rows_of, running
from support import assert_same_forecasts


def served(client):
    table = pd.DataFrame(client.get("/forecast").json())
    return table.astype(dict.fromkeys(["forecast", "lower", "upper", "usual"], "float32")).astype(
        dict.fromkeys(["issued", "time"], "M8[s]")
    )


@pytest.fixture(scope="module")
def server(fitted, freeway, tmp_path_factory):
    """Seeded to the model's end, then fed until the morning rush. Tests leave its data alone."""
    folder, start = tmp_path_factory.mktemp("server"), fitted.record.stop
    fitted.save(folder / "model")
    write_table(freeway.between(0, start + 4).to_frame(), folder / "history.csv")
    options = ["--state", folder, "--history", folder / "history.csv", "--stale-after", 0.1]
    with running("serve", folder / "model", *options) as client:
        assert client.get("/healthz").json()["status"] == "waiting"
        client.network = freeway.between(0, start + 30)
        replay(client.network, str(client.base_url), speed=0)
        yield client


def test_the_forecast_is_the_library_s_in_every_format(server, fitted):
    assert_same_forecasts(served(server), fitted.forecast(server.network))
    rows = server.get("/forecast").json()
    assert server.get("/forecast?sensor=R1-02").json() == rows[12:24]
    assert server.get("/forecast?sensors=R1-01,R1-02").json() == rows[:24]
    as_csv = server.get("/forecast", headers={"Accept": "text/csv"}).text
    assert pd.read_csv(io.StringIO(as_csv)).to_dict("records") == rows
    feature = server.get("/forecast?format=geojson").json()["features"][0]
    assert (feature["properties"], feature["geometry"]["type"]) == (rows[0], "Point")
    earlier = server.network.times[-3].isoformat()
    frozen = server.get("/forecast", params={"issued": earlier}).json()
    assert (frozen[0]["issued"], frozen[0].keys()) == (earlier, rows[0].keys())


def test_readings_come_back_as_they_can_be_posted(server):
    stop, revision = server.network.stop, server.get("/healthz").json()["revision"]
    rows = server.get("/readings").json()
    posted = rows_of(server.network, stop - 4, stop)
    assert rows == [row | {"value": pytest.approx(row["value"])} for row in posted]
    as_csv = server.get("/readings?format=csv&sensor=R1-01&since=2024-01-16").content
    for body in ({"json": rows}, {"json": []}, {"content": as_csv}):
        kind = "text/csv" if "content" in body else "application/json"
        assert server.post("/readings", headers={"Content-Type": kind}, **body).status_code == 200
    assert server.get("/healthz").json()["revision"] == revision
    assert server.get("/readings?sensor=nowhere").json() == []


def test_the_other_pages_answer(server):
    assert {each["health"] for each in server.get("/sensors").json()} >= {"ok"}
    assert server.get("/alerts").json()[0]["kind"] == "congestion"
    assert server.get("/accuracy").json()["forecasts"] == 26
    assert server.get("/travel-time?sensors=R1-01,R1-04").json()["trips"][0]["minutes"] > 0
    assert 'roadcast_readings_total{outcome="accepted"}' in server.get("/metrics").text
    assert "/forecast" in server.get("/openapi.json").json()["paths"]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/forecast?sensor=nowhere", 404),
        ("/forecast?issued=2020-01-01", 404),
        ("/forecast?format=xml", 422),
        ("/readings?since=yesterday", 422),
        ("/readings?since=0001-01-01", 422),
        ("/alerts?since=9999-12-31", 422),
        ("/readings?since=2024-01-17T00:00Z", 422),
        ("/forecast?horizon=soon", 422),
        ("/travel-time?sensor=R1-01", 422),
        ("/assets/store.py", 404),
    ],
)
def test_a_bad_question_gets_one_line(server, path, status):
    answer = server.get(path)
    assert answer.status_code == status
    assert "; " in answer.json()["detail"]


@pytest.mark.parametrize(
    ("headers", "value", "status"),
    [
        ({}, "fast", 422),
        ({"Origin": "https://foreign.example"}, 1, 403),
        ({"Origin": "null"}, 1, 403),
        ({"Host": "foreign.example"}, 1, 403),
        ({"Content-Type": "text/plain"}, 1, 415),
        pytest.param({}, "9" * MOST_BYTES, 413, id="too large"),
    ],
)
def test_a_refused_post_changes_nothing(server, headers, value, status):
    before = server.get("/readings").json()
    rows = [before[0] | {"value": 5}, before[1] | {"value": value}]
    assert server.post("/readings", json=rows, headers=headers).status_code == status
    assert server.get("/readings").json() == before


def test_only_loopback_is_offered_without_a_token(server):
    with pytest.raises(RoadcastError, match="ROADCAST_TOKEN"):
        listen("0.0.0.0", 0, token="")
    with pytest.raises(RoadcastError, match="another host= or port="):
        listen("127.0.0.1", server.base_url.port, token=None)


def test_replay_says_when_there_is_no_server(freeway):
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        with pytest.raises(RoadcastError, match="No roadcast server"):
            replay(freeway, f"http://127.0.0.1:{unserved.getsockname()[1]}", speed=0)


def test_behind_a_token_a_grid_of_sensors_follows_the_feed(freeway, start, tmp_path):
    network = replace(freeway, sensors=pd.DataFrame(index=[AWKWARD_ID, *freeway.ids[1:]]))
    roadcast.fit(network.between(0, start), "persistence").save(tmp_path / "model")
    with running("serve", tmp_path / "model", "--state", tmp_path, "--token", "s3cret") as client:
        for key, status in (("", 401), ("Bearer wrong", 401), ("Bearer s3cret", 200)):
            client.headers["Authorization"] = key
            assert client.get("/forecast").status_code == status
        assert "'=</script>" in client.get("/forecast?format=csv").text
        login = {"username": "operator", "password": "s3cret", "send": "always"}
        with visiting(str(client.base_url), http_credentials=login) as page:
            expect(page.locator("#feed")).to_have_text("Waiting", timeout=30_000)
            rows = rows_of(network, start)
            client.post("/readings", json=[rows[0] | {"value": 0}, *rows[1:]])
            expect(page.locator("#warning")).to_be_hidden(timeout=30_000)
            page.locator("#unusual a").first.click()
            expect(page.locator("#sensor")).to_have_text(AWKWARD_ID)
            page.evaluate("void (window.fetch = async () => new Response('', { status: 401 }))")
            expect(page.locator("#feed")).to_have_text("Signed out", timeout=30_000)


def test_a_killed_server_keeps_all_that_it_acknowledged(model_file, fitted, freeway, start):
    chance, acknowledged = random.Random(0), start
    for life in range(3):
        with running("serve", model_file, "--state", model_file.parent) as client:
            if life:
                stored = freeway.clock.slot(client.get("/healthz").json()["data_time"]) + 1
                assert stored in (acknowledged, acknowledged + 1)
                rows = client.get("/readings?since=2024-01-01").json()
                assert len(rows) == len(rows_of(freeway, start, stored))
                assert_same_forecasts(served(client), fitted.forecast(freeway.between(0, stored)))
            doomed = acknowledged + 3
            with suppress(httpx.TransportError):
                for slot in range(acknowledged, freeway.stop - 1):
                    if slot == doomed:
                        threading.Timer(chance.uniform(0, 0.05), client.process.kill).start()
                    client.post("/readings", json=rows_of(freeway, slot)).raise_for_status()
                    acknowledged = slot + 1


def test_the_live_demo_feeds_itself(model_file, fitted, freeway, start, monkeypatch):
    network, answers = freeway.between(0, start + 6), []

    def serve_until_fed(service, listener):
        with in_this_process(service, listener=listener) as client:
            for _ in range(1000):
                if service.snapshot().slot == network.stop - 1:
                    break
                time.sleep(0.03)
            answers.extend([served(client), client.get("/healthz").json()["status"]])

    monkeypatch.setattr("roadcast.live.server.serve", serve_until_fed)
    monkeypatch.setattr("roadcast.cli.serving.DEMO_SPEED", 0)
    serve_demo(model_file, network, start + 3, port=0)
    assert_same_forecasts(answers[0], fitted.forecast(network))
    assert answers[1] == "ok"

"""What the server does with clients that are slow, or send too much at once."""

import socket
import threading
import time
from contextlib import ExitStack

import numpy as np
import pytest

import roadcast
from roadcast.forecasting.forecaster import Forecaster
from roadcast.live import guard, server
from serving import in_this_process, rows_of
from support import assert_same_forecasts, edited, tend


@pytest.fixture
def client(service):
    with in_this_process(service) as client:
        yield client


def connect(client, sent):
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), timeout=20)
    connection.sendall(sent)
    return connection


def half_a_post(client, body=b"["):
    head = "POST /readings HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000000\r\n\r\n"
    return connect(client, head.encode() + body)


def until_status(status, request):
    for _ in range(200):
        if (answer := request()).status_code == status:
            return answer
        time.sleep(0.02)
    raise AssertionError(f"Still {answer.status_code}, not {status}")


def test_a_body_that_never_ends_gets_408(client, monkeypatch):
    monkeypatch.setattr(guard, "UPLOAD_SECONDS", 0.05)
    with half_a_post(client) as connection:
        assert connection.recv(1000).startswith(b"HTTP/1.1 408")


@pytest.mark.parametrize("after_a_request", [False, True])
def test_headers_that_never_end_lose_their_connection(client, monkeypatch, after_a_request):
    monkeypatch.setattr(server, "HEADER_SECONDS", 0.3)
    whole = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with connect(client, whole * after_a_request) as connection:
        if after_a_request:
            assert connection.recv(12) == b"HTTP/1.1 200"
        connection.sendall(whole[:30])
        assert b"HTTP" not in connection.makefile("rb").read()  # which returns once it is closed


def test_one_post_too_many_gets_429_until_there_is_room(client, freeway, start):
    def post():
        return client.post("/readings", json=rows_of(freeway, start))

    with ExitStack() as waiting:
        for _ in range(guard.MOST_POSTS_AT_ONCE):
            waiting.enter_context(half_a_post(client))
        assert until_status(429, post).headers["Retry-After"] == "1"
        assert client.get("/healthz").status_code == 200
    assert until_status(200, post).json()["accepted"] > 0


def test_large_posts_share_a_budget_that_small_ones_pass(client, freeway, start, monkeypatch):
    def post_a_day():
        return client.post("/readings", json=rows_of(freeway, start, start + 96))

    monkeypatch.setattr(guard, "SMALL_BYTES", 10_000)
    monkeypatch.setattr(guard, "MOST_BYTES_AT_ONCE", 300_000)
    with half_a_post(client, b" " * 290_000):
        time.sleep(0.2)
        assert "Large posts" in until_status(429, post_a_day).json()["detail"]
        assert client.post("/readings", json=rows_of(freeway, start)).status_code == 200
    until_status(200, post_a_day)


def test_scoring_for_the_dashboard_lets_posts_through(service, freeway, start, monkeypatch):
    for slot in range(start, start + 3):
        service.post(rows_of(freeway, slot))
    replayed, posted = service.tracker.replayed, []

    def interrupted(slots):
        blocks = replayed(slots)

        def after_a_post():
            post = threading.Thread(target=service.post, args=[rows_of(freeway, start + 3)])
            post.start()
            post.join(20)
            posted.append(service.store.now)
            yield from blocks

        return after_a_post()

    monkeypatch.setattr(service.tracker, "replayed", interrupted)
    assert service.accuracy()["forecasts"] == 2
    monkeypatch.undo()
    assert posted == [start + 3]
    steps = service.accuracy()["by_step"]
    assert [step["cells"] > 0 for step in steps[:4]] == [True, True, True, False]


@pytest.mark.parametrize("late", [0, 2, 150])
def test_a_new_model_lets_posts_through_and_misses_none(
    service, model_file, freeway, start, monkeypatch, late
):
    network = freeway.between(start, start + 200)
    service.seed(network.between(start, network.stop - 1))
    newer = roadcast.fit(freeway.between(freeway.start, start), "blend")
    newer.save(model_file)
    corrected, posted = edited(network, np.s_[-1 - late, :5], 33), []
    having_seen = Forecaster.having_seen

    def interrupted(forecaster, stored):
        if forecaster.name == "blend" and stored.stop > network.stop - 10 and not posted:
            rows = rows_of(corrected, network.stop - 1 - late, network.stop)
            post = threading.Thread(target=service.post, args=[rows])
            post.start()
            post.join(20)
            posted.append(service.store.now)
        return having_seen(forecaster, stored)

    monkeypatch.setattr(Forecaster, "having_seen", interrupted)
    tend(service)
    assert posted == [network.stop - 1]
    assert_same_forecasts(service.snapshot().table, newer.forecast(corrected))


def test_the_description_matches_the_answers(client):
    spec = client.get("/openapi.json").json()
    answers = spec["paths"]["/forecast"]["get"]["responses"]
    assert answers["200"]["content"].keys() == {
        "application/json",
        "text/csv",
        "application/geo+json",
    }
    for status, query in (("404", "sensor=nowhere"), ("422", "format=xml")):
        name = answers[status]["content"]["application/json"]["schema"]["$ref"].split("/")[-1]
        assert spec["components"]["schemas"][name]["properties"]["detail"]["type"] == "string"
        refusal = client.get(f"/forecast?{query}")
        assert (refusal.status_code, type(refusal.json()["detail"])) == (int(status), str)
    assert "HTTPValidationError" not in spec["components"]["schemas"]

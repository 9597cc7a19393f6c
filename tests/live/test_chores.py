"""The watched folder and the webhook."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

import roadcast
from roadcast.errors import RoadcastError
from roadcast.live import watch, webhook
from serving import rows_of
from support import assert_same_forecasts, edited


def test_new_and_growing_exports_are_taken_in(
    restart, fitted, freeway, start, tmp_path, monkeypatch
):
    monkeypatch.setattr(watch, "LOOK_SECONDS", 0)
    folder = tmp_path / "drop"
    folder.mkdir()

    def started():
        service = restart()
        return service, watch.Watcher(
            service, folder, lambda path: roadcast.read(path, like=freeway)
        )

    service, look = started()
    for stop in (start + 4, start + 9):
        freeway.between(start, stop).to_frame().to_csv(folder / "today.csv", sep=";")
        (folder / "next.csv.part").write_text("timestamp;R1-01\n2024-01-18 00:00;5")
        look()
        assert service.store.now != stop - 1  # it may still be being written
        look()
        assert_same_forecasts(service.snapshot().table, fitted.forecast(freeway.between(0, stop)))

    service.post([rows_of(freeway, start)[0] | {"value": 12.5}])
    (folder / "notes.txt").write_text("Back on Monday.")
    service, look = started()
    look(), look()
    assert 12.5 in service.readings(range(start, start + 1)).readings
    assert "notes.txt was not read" in service.status()["watch_problem"]
    (folder / "notes.txt").unlink()
    look()
    assert service.status()["watch_problem"] is None


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if server.status == 200:
                server.messages.append(body)
            self.send_response(server.status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.messages = 200, []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_each_change_of_an_alert_is_delivered_once(restart, receiver, freeway, start, monkeypatch):
    monkeypatch.setattr(webhook, "FIRST_RETRY_SECONDS", 0)
    night = edited(freeway.between(start, start + 12), np.s_[1:4, 0], [20, 22, 21])
    url = f"http://127.0.0.1:{receiver.server_port}/secret"
    service = restart()
    send = webhook.Webhook(service, url)
    for slot in night.slots:
        if slot == start + 3:
            service = restart()
            send = webhook.Webhook(service, url)
        service.post(rows_of(night, slot))
        if slot == start + 1:
            receiver.status = 503
            send()
            assert service.status()["webhook_problem"] == "The webhook failed (status 503)."
            receiver.status = 200
        send(), send()
    told = [row for each in receiver.messages for row in each["alerts"] if row["sensor"] == "R1-01"]
    assert [row["state"] for row in told] == ["active", "clearing", "ended"]
    assert receiver.messages[0]["queues"][0]["head"] == "R1-01"
    assert service.status()["webhook_problem"] is None
    with pytest.raises(RoadcastError, match="not a URL"):
        webhook.Webhook(service, "example/alerts")


def test_an_alert_that_a_closure_explains_is_delivered_as_ended(service, receiver, freeway, start):
    send = webhook.Webhook(service, f"http://127.0.0.1:{receiver.server_port}")
    service.post(rows_of(edited(freeway, np.s_[:, 0], 0), start))
    send()
    service.ingest_known(b"sensor,start,end,open\nR1-01,2024-01-17,,0", is_csv=True)
    send()
    told = [row for each in receiver.messages for row in each["alerts"] if row["sensor"] == "R1-01"]
    assert [row["state"] for row in told if row["kind"] == "zeros"] == ["active", "ended"]

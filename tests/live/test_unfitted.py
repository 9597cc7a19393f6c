"""`serve pretrained`, and horizons of days."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

import roadcast
from roadcast.errors import RoadcastError
from roadcast.live import unfitted
from roadcast.live.posts import Post
from roadcast.live.service import Service, Settings
from roadcast.writing import write_table
from serving import in_this_process, running
from support import assert_same_forecasts, edited, small_network, tend

DAY = 48
WEEK = 7 * DAY


@pytest.fixture(scope="module")
def road():
    return small_network(sensors=4, days=12, step_minutes=30)


def started(state, history=None, horizon=None):
    path = unfitted.model_file(state, history, horizon)
    service = Service(path, state, Settings(keep_days=2, horizon=horizon))
    if history is not None:
        service.seed(history)
    return closing(service)


def feed(service, network, start, stop):
    service.ingest(Post.of_network(network.between(start, stop)))
    tend(service)


def assert_as_the_library(service, network, horizon):
    expected = roadcast.load("pretrained").forecast(network, horizon=horizon)
    assert_same_forecasts(service.snapshot().table, expected, tolerance=0.01)


def test_it_follows_the_feed_and_restarts_from_its_state(road, tmp_path):
    with pytest.raises(RoadcastError, match="needs a day of readings"):
        unfitted.model_file(tmp_path, None, None)
    history = road.between(0, road.start + 2 * DAY)
    with started(tmp_path, history, "7d") as service:
        assert_as_the_library(service, history, "7d")
        for start in range(history.stop, road.stop, 5 * DAY):
            feed(service, road, start, start + 5 * DAY)
        assert service.store.first > road.start
    for again, horizon, steps in [(None, None, WEEK), (history, "1d", DAY)]:
        with started(tmp_path, again, horizon) as service:
            assert_as_the_library(service, road, steps)
    with started(tmp_path, None, "8d") as service:
        assert_as_the_library(service, road.between(service.store.first, road.stop), "8d")
    zoned = replace(history, clock=replace(history.clock, timezone="Europe/Paris"))
    with pytest.raises(RoadcastError, match="the history has Europe/Paris"):
        unfitted.model_file(tmp_path, zoned, None)


def test_a_jam_is_known_from_the_first_day(road, tmp_path):
    stop = road.start + DAY + 4
    network = edited(road.between(0, stop), np.s_[-1, 0], 20)
    with started(tmp_path, network.between(0, stop - 1)) as service:
        feed(service, network, stop - 1, stop)
        assert ("R1-01", "congestion", stop - 1) in [each[:3] for each in service.alerts()]


def test_a_week_is_frozen_whole_once_a_day_and_scored_to_its_end(road, tmp_path):
    first = road.start + 3 * DAY
    with started(tmp_path, road.between(0, first + 1), "7d") as service:
        issued = service.snapshot().table
        for slot in (first + 1, first + 2):
            feed(service, road, slot, slot + 1)
        assert_same_forecasts(service.frozen(first), issued, tolerance=0)
        assert service.frozen(first + 1)["step"].max() == 6
        service.settings = replace(service.settings, keep_days=35)
        feed(service, road, first + 3, first + WEEK + 1)
        scores = service.accuracy()
        truth = road.between(first + 1, first + WEEK + 1).readings
        errors = np.abs(issued["forecast"].to_numpy().reshape(4, WEEK).T - truth)
        assert scores["forecasts"] == 1
        assert scores["by_step"][-1]["mae"] == pytest.approx(np.nanmean(errors[-1]), rel=1e-4)
        with in_this_process(service) as client:
            assert len(client.get("/forecast?horizon=2h").json()) == 4 * 4
            assert len(client.get("/forecast?sensor=R1-01").json()) == WEEK
            assert len(client.get("/accuracy?horizon=1d").json()["by_step"]) == DAY
            assert len(client.get("/dashboard/overview").json()["times"]) == WEEK + 1


def test_the_command_reads_its_history_with_the_reading_options(road, tmp_path):
    write_table(road.between(0, road.start + 2 * DAY).to_frame(), tmp_path / "history.csv")
    options = ["--history", tmp_path / "history.csv", "--unit", "km/h", "--step", "1h"]
    options += ["--timezone", "Europe/Paris", "--horizon", "2d", "--state", tmp_path / "state"]
    with running("serve", "pretrained", *options) as client:
        status = client.get("/healthz").json()
    assert (status["model"], status["horizon"], status["unit"]) == ("pretrained", 48, "km/h")
    assert status["data_time"] == "2024-01-09T23:00:00+01:00"

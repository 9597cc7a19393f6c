"""Alerts and travel times."""

from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import roadcast
from roadcast.errors import RoadcastError
from roadcast.live import alerts
from roadcast.live.corridor import travel_times, trip_slots
from roadcast.live.posts import Post
from roadcast.live.queues import alert_table, queues_of
from roadcast.live.service import Service
from roadcast.network.graph import from_weights
from roadcast.network.roads import Roads
from serving import rows_of
from support import edited, small_network

ROAD = [f"R1-{place:02d}" for place in range(1, 13)]


def feed(service, network):
    for slot in network.slots:
        service.post(rows_of(network, slot))


def test_an_episode_is_one_alert_though_it_flickers(service, freeway, start):
    night = freeway.between(start, start + 16)
    night = edited(night, np.s_[2:7, 0], [20, 22, 105, 21, 25])
    feed(service, edited(night, np.s_[14:, 1], 0))
    found = {alert.sensor: alert for alert in service.alerts(start)}
    assert [alert.sensor for alert in service.alerts(start)].count("R1-01") == 1
    assert (found["R1-01"].started, found["R1-01"].ended) == (start + 2, start + 7)
    assert (found["R1-02"].kind, found["R1-02"].ended) == ("zeros", None)


def test_an_alert_is_clearing_as_soon_as_its_jam_has_gone(service, freeway, start):
    night, states = edited(freeway.between(start, start + 8), np.s_[1:3, 0], [20, 22]), []
    for slot in night.slots[1:]:
        service.post(rows_of(night, slot))
        states += [each.state(slot) for each in service.alerts(start) if each.sensor == "R1-01"]
    assert states[:3] == ["active", "active", "clearing"]
    assert states[-1] == "ended"


def test_neighbours_join_in_a_queue_and_the_unusual_one_leads(freeway, start, tmp_path):
    speeds = np.random.default_rng(0).uniform(99, 101, (12, 96, 24))
    speeds[:, 28:36, [3, 4, 5, 7, 8]] -= 60  # every morning, but for R1-07 in its midst
    speeds[9, 30:33, 13:16] = [[40, 41, 42], [30, 31, 32], [10, 11, 12]]
    network = edited(freeway, ..., speeds.reshape(-1, 24))
    roadcast.fit(network.between(0, start), "climatology").save(tmp_path / "model")
    with closing(Service(tmp_path / "model", tmp_path)) as service:
        for slot in range(start + 26, start + 33):
            service.ingest(Post.of(rows_of(network, slot), network))
        snapshot = service.snapshot()
    first, *rest = queues_of(snapshot.open_alerts, snapshot)
    assert (first.head, first.sensors[:3]) == ("R2-04", ["R2-04", "R2-03", "R2-02"])
    assert (first.state, first.trend, first.everyday) == ("active", "worsening", False)
    assert (first.value, first.since, first.km) == (11, start + 30, pytest.approx(1.8, rel=0.1))
    assert (first.worst, first.worst_value) == ("R2-02", 10)
    (rush,) = rest
    assert (rush.sensors, rush.everyday) == (["R1-09", "R1-08", "R1-06", "R1-05", "R1-04"], True)
    active = alert_table(snapshot.open_alerts, snapshot).query("state == 'active'")
    assert set(active["queue"]) == {first.head, rush.head}


@pytest.mark.parametrize(("factor", "kind"), [(0.45, "low"), (1.8, "high")])
def test_a_lasting_departure_in_flow_is_an_alert_and_a_blip_is_not(tmp_path, factor, kind):
    network = small_network(sensors=6, days=10, step_minutes=15, quantity="flow")
    noon = network.stop - 48
    network.readings[-48:-36, 2] *= factor
    network.readings[-46, 4] *= factor
    roadcast.fit(network.between(0, noon - 48), "climatology").save(tmp_path / "model")
    with closing(Service(tmp_path / "model", tmp_path)) as service:
        service.seed(network.between(0, noon))
        for slot in range(noon, noon + 16):
            service.ingest(Post.of(rows_of(network, slot), network))
        (alert,) = service.alerts(noon)
    assert (alert.sensor, alert.kind, alert.started, alert.ended) == (
        "R1-03",
        kind,
        noon,
        noon + 12,
    )


def test_a_dense_graph_is_traced_into_its_two_carriageways():
    east = [0, 1, 2, 3, 3, 2, 1, 0]
    sensors = pd.DataFrame({"longitude": np.divide(east, 100), "latitude": [0] * 4 + [1e-4] * 4})
    # Each sensor is linked to all that follow, around the turn at either end.
    source, target = np.nonzero(1 - np.eye(8))
    weight = 1 / ((target - source) % 8) - 0.2 * (source % 4 == 3)
    roads = Roads.of(sensors, from_weights(source, target, weight, 8))
    assert roads.chains == [[0, 1, 2, 3], [4, 5, 6, 7]]
    named = Roads.of(sensors.assign(Direction=["east"] * 4 + ["west"] * 4), None)
    assert sorted(map(sorted, named.chains)) == roads.chains


def test_the_rush_hour_is_announced_before_it_starts(service, freeway, start):
    tables = []
    for slot in range(start + 16, start + 28):
        service.post(rows_of(freeway, slot))
        tables.append(alerts.to_frame(service.alerts(), freeway.clock, slot))
    expected = pd.concat(tables).query("state == 'expected'")
    assert len(expected) > 0
    assert (expected["expected_start"] > expected["raised"]).all()
    assert expected["probability"].between(0.5, 0.99).all()


def test_a_warning_comes_true_only_within_the_horizon(freeway):
    ended = [
        alerts.Alert("a", "congestion", 100, 102, 0.6, started, 120, 121)
        for started in (100, 102, 113, None)
    ]
    assert alerts.record(ended, 12, freeway.clock) == {
        "warnings": 3,
        "episodes": 3,
        "precision": 1 / 3,
        "recall": 1 / 3,
        "median_lead_minutes": 30,
    }


def test_a_trip_meets_the_speeds_of_the_time_that_it_gets_there():
    reach = np.array([[2.0, 100.0], [2.0, 1.0], [2.0, 4.0]])
    np.testing.assert_allclose(trip_slots(np.array([3.0, 2.5]), reach), [2.5, np.nan, np.nan])
    np.testing.assert_allclose(trip_slots(np.array([1.0, 1.0]), reach), [0.51, 1.125, 0.75])
    assert np.isnan(trip_slots(np.array([3.0, 9.0]), reach)).all()


def test_travel_time_is_withheld_on_a_dark_corridor(service, freeway, start):
    feed(service, freeway.between(start, start + 1))
    found = travel_times(service.snapshot(), ROAD, [])
    assert found["km"] == pytest.approx(9.9, rel=0.05)
    assert found["trips"][0]["minutes"] == pytest.approx(60 * found["km"] / 107, rel=0.1)
    assert travel_times(service.snapshot(), ROAD[:2], [4.0])["km"] == 4
    with pytest.raises(RoadcastError, match="length is unknown"):
        travel_times(service.snapshot(), ROAD, [4.0])
    feed(service, edited(freeway.between(start + 1, start + 14), np.s_[:, 3:7], np.nan))
    found = travel_times(service.snapshot(), ROAD, [])
    assert found["trips"] == []
    assert "recent readings" in found["withheld"]

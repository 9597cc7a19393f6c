"""Alerts and travel times."""

import numpy as np
import pytest

from roadcast.errors import RoadcastError
from roadcast.live import alerts
from roadcast.live.corridor import travel_times, trip_slots
from serving import rows_of
from support import edited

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


def test_the_rush_hour_is_announced_before_it_starts(service, freeway, start):
    feed(service, freeway.between(start, start + 26))
    expected = alerts.to_frame(service.alerts(), freeway.clock).query("state == 'expected'")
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
    assert trip_slots(np.array([3.0, 2.5]), reach) == pytest.approx(2.5)
    assert trip_slots(np.array([3.0, 9.0]), reach) is None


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

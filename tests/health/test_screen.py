import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import roadcast
from roadcast.health import FAULTS, Screen
from roadcast.network import Measure
from support import edited, network_of, small_network

NOON = 9 * 288 + 144


def judged(network, measure=None):
    screen = Screen.fresh(network.clock, measure or network.measure, len(network.sensors))
    return np.array(FAULTS)[screen.judge(network.readings, network.start)]


@pytest.fixture(scope="module", params=["speed", "flow"])
def network(request):
    return small_network(12, 10, 5, quantity=request.param)


def test_jams_and_quiet_nights_are_not_faults(network):
    flagged = ~np.isin(judged(network), ["ok", "silent"])
    assert flagged.mean() < 1e-4


@pytest.mark.parametrize(
    ("value", "fault"),
    [(np.nan, "silent"), (0, "zero"), (61, "stuck"), (-5, "out-of-range"), (9999, "out-of-range")],
)
def test_an_hour_of_fault_is_found_without_knowing_the_quantity(network, value, fault):
    faults = judged(edited(network, np.s_[NOON : NOON + 12, 0], value), Measure())[:, 0]
    assert faults[[NOON - 1, NOON + 11, NOON + 12]].tolist() == ["ok", fault, "ok"]


def test_a_jam_in_travel_time_is_not_a_fault():
    seconds = np.random.default_rng(0).normal(72, 2, 14 * 288)
    seconds[-100:-76] *= 5
    assert (judged(network_of(seconds, step=300, unit="s")) == "ok").all()


def test_a_spike_is_found_and_the_reading_after_it_is_not():
    flow = small_network(12, 10, 5, quantity="flow")
    night = NOON - 120
    faults = judged(edited(flow, np.s_[night, 0], np.nanmax(flow.readings[:, 0])))
    assert faults[night : night + 2, 0].tolist() == ["spike", "ok"]


def test_zero_is_a_real_count_on_a_quiet_lane_but_never_a_speed():
    by_hour = np.tile(np.where(np.arange(288) < 72, 0.2, 8), 10)
    quiet = network_of(np.random.default_rng(0).poisson(by_hour), step=300)
    zeros = quiet.readings == 0
    assert (judged(quiet)[zeros] == "ok").mean() > 0.98
    assert (judged(quiet, Measure("speed"))[zeros] == "zero").all()


def test_a_lane_that_shuts_every_night_is_learned_and_a_dead_one_is_not():
    counts = np.random.default_rng(0).poisson(100, (19, 288, 2))
    counts[:, 264:, 0] = counts[:, :60, 0] = counts[3:, :, 1] = 0
    faults = judged(network_of(counts.reshape(-1, 2), step=300))[14 * 288 :]
    assert (faults[:, 0] == "ok").mean() > 0.97
    assert (faults[:, 1] == "zero").all()


def test_a_holiday_at_a_fifth_of_the_traffic_is_not_a_fault():
    flow = small_network(12, 10, 5, quantity="flow")
    quiet = np.random.default_rng(0).binomial(np.nan_to_num(flow.readings[-288:]).astype(int), 0.2)
    quiet = np.where(np.isnan(flow.readings[-288:]), np.nan, quiet)
    assert np.isin(judged(edited(flow, np.s_[-288:], quiet))[-288:], ["ok", "silent"]).mean() > 0.99


@given(st.integers(1, 335))
def test_verdicts_depend_only_on_the_past_however_it_is_fed(cut):
    network = edited(small_network(), np.s_[200:230, 1], 0)
    screen = Screen.fresh(network.clock, network.measure, 5)
    before = screen.judge(network.readings[:cut], network.start)
    after = screen.judge(network.readings[cut:], network.start + cut)
    assert np.array_equal(np.array(FAULTS)[np.vstack([before, after])], judged(network))


def test_inspection_tells_a_gap_in_the_feed_from_a_silent_detector():
    network = network_of(np.random.default_rng(0).uniform(50, 60, (100, 2)))
    network = edited(edited(network, np.s_[10:30], np.nan), np.s_[90:, 1], np.nan)
    inspection = roadcast.inspect(network)
    assert inspection.gaps == [range(network.start + 10, network.start + 30)]
    assert inspection.health["silent"].tolist() == [0, 9]
    assert inspection.suspects["status"].to_dict() == {"s1": "silent"}
    assert inspection.to_dict()["readings"] == 150

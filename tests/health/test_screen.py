import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import roadcast
from roadcast.health import FAULTS, Fault, Screen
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


@pytest.mark.parametrize("row", [0, 1, 7])
@pytest.mark.parametrize("absurd", [65535, 9999, 48213])
def test_an_absurd_reading_on_the_first_day_is_flagged_and_changes_nothing(row, absurd):
    flow = edited(small_network(quantity="flow"), np.s_[200, 0], 12_000)
    faults = judged(edited(flow, np.s_[row, 0], absurd), Measure())
    assert faults[[row, 200], 0].tolist() == ["out-of-range"] * 2
    assert np.array_equal(faults[row + 2 :], judged(flow, Measure())[row + 2 :])


def test_a_height_that_slipped_through_on_one_day_does_not_widen_the_range():
    counts = np.random.default_rng(0).poisson(50, 24 * 5)
    counts[0] = counts[100] = 900
    assert judged(network_of(counts))[[0, 100], 0].tolist() == ["ok", "out-of-range"]


def holding_feed(days=14, sensors=20):
    """Speeds that are only updated in slots when a vehicle passes."""
    random = np.random.default_rng(0)
    hour = np.arange(days * 288) / 12 % 24
    traffic = np.where((hour > 7) & (hour < 20), 1.5, 0.15)[:, None] * np.ones(sensors)
    spells = random.gamma(3, 1 / 3, (days * 24, sensors)).repeat(12, axis=0)
    speeds = random.normal(50, 5, traffic.shape).round(1)
    passed = pd.DataFrame(np.where(random.poisson(traffic * spells) > 0, speeds, np.nan))
    return network_of(passed.ffill(), step=300, unit="km/h")


def test_holding_the_last_value_is_a_habit_of_the_feed():
    feed = holding_feed()
    assert (feed.readings[1:] == feed.readings[:-1]).mean() > 0.5
    assert (judged(feed) == "stuck").mean() < 0.005
    assert roadcast.inspect(feed).suspects.empty


def test_a_frozen_detector_is_still_found_in_such_a_feed():
    assert judged(edited(holding_feed(), np.s_[-300:, 0], 47))[-1, 0] == "stuck"


def test_a_screen_of_format_1_carries_on_with_its_range():
    flow = small_network(quantity="flow")
    screen = Screen.fresh(flow.clock, flow.measure, 5)
    screen.judge(flow.readings, flow.start)
    old = Screen.from_format_1(flow.clock, flow.measure, screen.habits[..., :6], screen.runs[:, :8])
    quiet_then_usual = np.vstack([flow.readings[:96] / 20, flow.readings[96:]])
    assert not (old.judge(quiet_then_usual, flow.stop) == Fault.RANGE).any()

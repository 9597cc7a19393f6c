import numpy as np
import pandas as pd
import pytest

import roadcast
from roadcast.health import FAULTS, Screen, is_sound
from support import MONDAY, network_of

HOURS = np.arange(24)
PROFILE = 30 + 700 * np.exp(-((HOURS - 8) ** 2) / 6) + 800 * np.exp(-((HOURS - 16) ** 2) / 14)


def street(*spells, per_hour=1):
    """Counts from (days, share of the usual traffic) spells. A share of None is a trickle of 2."""
    means = [
        np.tile(np.full(24, 2) if share is None else PROFILE * share, days)
        for days, share in spells
    ]
    counts = np.random.default_rng(0).poisson(np.concatenate(means).repeat(per_hour) / per_hour)
    return network_of(counts, step=3600 // per_hour)


def judged_by_day(network):
    screen = Screen.fresh(network.clock, network.measure, 1)
    return screen.judge(network.readings, network.start).reshape(-1, network.clock.slots_per_day)


def date(days):
    return pd.Timestamp(MONDAY) + pd.Timedelta(days=days)


@pytest.mark.parametrize("per_hour", [1, 12])
@pytest.mark.parametrize("share", [0.4, 2.5])
def test_a_change_is_named_with_its_date_and_size(share, per_hour):
    inspection = roadcast.inspect(street((28, 1), (10, share), per_hour=per_hour))
    (change,) = inspection.level_changes.itertuples()
    assert (change.sensor, change.since, change.current) == ("s0", date(28), True)
    assert change.ratio == pytest.approx(share, rel=0.05)
    assert inspection.health["status"].tolist() == ["level-change"]
    assert inspection.suspects.empty
    assert inspection.to_dict()["level_changes"][0]["since"] == "2024-02-05"


def test_a_new_level_settles_and_is_named_only_once():
    inspection = roadcast.inspect(street((28, 1), (70, 0.4)))
    assert inspection.level_changes["current"].tolist() == [False]
    assert inspection.health["status"].tolist() == ["ok"]


def test_a_quiet_weekend_and_slow_growth_are_no_change():
    growth = [(7, 1.02**week) for week in range(30)]
    assert roadcast.inspect(street((28, 1), (3, 0.5), *growth)).level_changes.empty


@pytest.mark.parametrize("per_hour", [1, 4, 12])
@pytest.mark.parametrize("constant", [False, True])
def test_a_closure_with_a_trickle_is_trusted_but_not_ok(constant, per_hour):
    network = street((28, 1), (60, None), per_hour=per_hour)
    if constant:
        network.readings[28 * 24 * per_hour :] = 2
    faults = judged_by_day(network)
    assert is_sound(faults[28]).mean() > 0.6  # until morning, it could be a dead or stuck detector
    assert (np.array(FAULTS)[faults[29:]] == "level-change").all()


@pytest.mark.parametrize("per_hour", [1, 12])
@pytest.mark.parametrize("days_open_before", [0, 28])
def test_a_reopening_is_believed(days_open_before, per_hour):
    network = street((days_open_before, 1), (42, None), (14, 1), per_hour=per_hour)
    reopened = judged_by_day(network)[-14:]
    # With no traffic ever seen there, the first readings cannot be told from a glitch.
    assert (~is_sound(reopened)).sum() <= (0 if days_open_before else 3 * per_hour)
    change = roadcast.inspect(network).level_changes.iloc[-1]
    assert change["since"] == date(days_open_before + 42)
    assert change["ratio"] == pytest.approx(PROFILE.mean() / 2, rel=0.25)


def test_a_closure_of_two_days_is_over_when_the_traffic_is_back():
    inspection = roadcast.inspect(street((28, 1), (2, None), (2, 1)))
    assert inspection.health["status"].tolist() == ["ok"]
    assert inspection.level_changes["current"].tolist() == [False]


def test_hours_of_nonsense_are_not_a_reopening():
    network = street((28, 1))
    network.readings[-12:, 0] = np.random.default_rng(0).integers(8000, 30000, 12)
    assert not is_sound(judged_by_day(network)[-1, -12:]).any()


@pytest.mark.parametrize(("before", "during"), [(28, 10), (28, 70), (0, 40)])
def test_known_works_are_no_change_and_hide_no_fault_or_later_change(before, during):
    counts = street((before, 1), (during, 0.3), (28, 1), (10, 0.4)).to_frame()
    counts.iloc[24 * before + 128 : 24 * before + 138] = 0
    end = date(before + during) - pd.Timedelta("1min")
    works = pd.DataFrame({"start": [date(before)], "end": [end], "open": 0.3})
    inspection = roadcast.inspect(roadcast.read(counts, known=works))
    assert inspection.level_changes["since"].tolist() == [date(before + during + 28)]
    zeros, *others = inspection.health.loc["s0", ["zero", "spike", "out-of-range"]]
    assert zeros >= (10 if before else 5)  # with no habits yet, it takes longer to be sure
    assert others == [0, 0]

import numpy as np
import pytest

import roadcast
from roadcast.evaluation.baselines import Baselines
from roadcast.evaluation.truth import Truth
from support import edited, network_of


def forecasts(network, rows, horizon):
    baselines = Baselines(Truth.of(network, "impossible"), horizon)
    return baselines.forecasts(network.start + np.array(rows))


def test_last_week_goes_back_as_many_weeks_as_the_lead_needs():
    found = forecasts(network_of(np.arange(24 * 40)), [400], horizon=336)
    week = np.arange(401 - 168, 401)
    assert found["last_week"].ravel().tolist() == [*week, *week]
    assert found["persistence"].item() == 400


def test_last_week_follows_the_local_clock_across_its_change():
    network = network_of(np.zeros(24 * 20), start="2024-03-18", timezone="Europe/Berlin")
    network = edited(network, np.s_[:, 0], network.times.hour)
    found = forecasts(network, [24 * 14], horizon=48)["last_week"]
    assert found.ravel().tolist() == network.times.hour[24 * 14 + 1 :][:48].tolist()


def test_each_baseline_falls_back_on_a_simpler_one():
    readings = np.tile(10.0 + np.arange(24), (3, 10)).T * [1, 3, np.nan]
    readings[30, 0] = np.nan
    found = forecasts(network_of(readings), [5, 30 + 167], horizon=1)
    assert found["last_week"][0, 0].tolist() == [15, 45, 30]  # no day has finished yet
    assert found["last_week"][1, 0, :2] == pytest.approx([16, 48])


def test_nothing_from_the_future():
    network = network_of(np.random.default_rng(0).poisson(50, (24 * 30, 2)))
    for row in (24 * 9 - 1, 24 * 9, 24 * 9 + 7):
        scrambled = edited(network, np.s_[row + 1 :], 999)
        honest, tempted = (forecasts(each, [row - 30, row], 300) for each in (network, scrambled))
        assert all(map(np.array_equal, honest.values(), tempted.values()))


def test_baselines_do_not_depend_on_the_model(fitted, freeway):
    other = roadcast.fit(freeway, "persistence", until="2024-01-12", keep_suspect=True)
    first, second = (
        roadcast.evaluate(each, freeway, since="2024-01-19").to_frame() for each in (fitted, other)
    )
    assert first.drop("model").equals(second.drop("model"))


def test_baselines_without_history_are_owned_up_to(fitted, freeway):
    assert not any("easy to beat" in each for each in roadcast.evaluate(fitted, freeway).caveats)
    only_new = roadcast.evaluate(fitted, freeway.since("2024-01-19"))
    assert any("easy to beat" in each for each in only_new.caveats)

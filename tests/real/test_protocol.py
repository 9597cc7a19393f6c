"""The standard protocol's check values, on the real benchmarks."""

import numpy as np
import pandas as pd
import pytest

import roadcast
from roadcast.evaluation import runs
from roadcast.evaluation.planning import PlanningProtocol
from roadcast.evaluation.protocol import Protocol, standard_shares
from roadcast.forecasting.fit import fit_with
from roadcast.forecasting.options import FitOptions
from roadcast.scoring.metrics import Errors
from roadcast.training.loop import Run
from support import assert_same_forecasts


@pytest.fixture(scope="module", params=["metr-la", "pems08"])
def network(request, real_networks):
    return roadcast.read(request.param)


def test_windows_cells_and_the_last_hour_copied_forward(network):
    windows, cells, first, copied = {
        "metr-la": (6850, 14_955_041, "2012-06-04 04:10", 6.79634),
        "pems08": (3566, 7_250_061, "2016-08-19 13:50", 34.66076),
    }[network.benchmark]
    protocol = Protocol(network, standard_shares(network))
    assert len(protocol.split.test) == windows
    assert network.clock.time(protocol.split.test[0]) == pd.Timestamp(first)
    parts = []
    for block in protocol.forecast_blocks(roadcast.fit(protocol.before_test, "persistence")):
        last_hour = network.readings[block.issues[:, None] - network.start + np.arange(-11, 1)]
        parts.append(Errors.of(np.nan_to_num(last_hour), block.truth))
    errors = Errors.joined(parts)
    assert (errors.cells, errors.mae) == (cells, pytest.approx(copied, abs=1e-5))


def test_the_baselines(network):
    expected = {
        "metr-la": [5.13964, 4.24149, 4.419, 4.186],
        "pems08": [25.28065, 25.26746, 26.74, 22.12],
    }[network.benchmark]
    listed = roadcast.benchmark(network, "persistence:repeat-zeros,persistence").to_list()
    found = [run["mae"] for run in listed]
    protocol = Protocol(network, standard_shares(network))
    for name in ("climatology:daytype", "climatology:weekday"):
        options = FitOptions(name, track="window", screening="zeros")
        model = fit_with(protocol.before_test, options, network.start + round(0.7 * len(network)))
        parts = [Errors.of(each.forecast, each.truth) for each in protocol.forecast_blocks(model)]
        found.append(Errors.joined(parts).mae)
    assert found[:2] == pytest.approx(expected[:2], abs=2e-5)
    assert [float(f"{mae:.4g}") for mae in found[2:]] == expected[2:]


def test_a_brief_fit_beats_stid_s_published_score(network):
    protocol = Protocol(network, standard_shares(network))
    options = FitOptions("anchornet", "quick", run=Run(budget=0.4))
    model = fit_with(protocol.before_test, options, protocol.border)
    blocks = model.forecast_blocks(network, protocol.split.test[::7])
    scored = ((x.forecast, protocol.truth.targets(x.issues, 12).values) for x in blocks)
    errors = Errors.joined([Errors.of(*each) for each in scored])
    assert errors.mae < {"metr-la": 3.12, "pems08": 13.8}[network.benchmark]

    # The same run, forecast live from data that stops at the issue time, around midnight too.
    midnight = network.clock.first_slot(network.clock.day(protocol.split.test[1000]))
    backtest = model.forecast(
        network, since=network.clock.time(midnight - 14), at=network.clock.time(midnight + 100)
    )
    for time in network.clock.times(midnight + np.array([-13, -6, -1, 0, 100])):
        live = model.forecast(network.until(time))
        assert_same_forecasts(backtest[backtest["issued"] == time], live, 0.01)


def test_only_pems08_holds_weekly_copies(network, tmp_path):
    trial = runs.Trial(Protocol(network, standard_shares(network)), "last_week")
    run = runs.run(trial, tmp_path).to_dict()
    share = {"metr-la": 0, "pems08": 0.235}[network.benchmark]
    assert run["copied_cells"] / run["cells"] == pytest.approx(share, abs=0.001)


@pytest.mark.parametrize(
    ("name", "holidays", "cells", "day", "week"),
    [
        ("berlin", "DE-BE", 61_773, 56.8, 57.3),
        ("paris-bikes", "FR", 65_296, 20.6, 20.8),
        ("glasgow", "GB-SCT", 63_659, 6.22, 6.24),
    ],
)
def test_planning_check_values(real_networks, tmp_path, name, holidays, cells, day, week):
    """The values come from a separate implementation, which fills last week's gaps its own way."""
    protocol = PlanningProtocol.of(roadcast.read(real_networks / name, holidays=holidays))
    found = runs.run(runs.Trial(protocol, "last_week"), tmp_path).to_dict()
    assert found["cells"] == cells
    assert (found["day_mae"], found["week_mae"]) == pytest.approx((day, week), rel=0.004)

"""What every registered model must do."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch

import roadcast
from roadcast.forecasting import forecaster, predict
from roadcast.models.registry import MODELS, model_type
from roadcast.training import loop
from support import assert_same_forecasts, edited, small_network, some_issues, untrained

NETWORK = small_network(days=9)
FITTED_ROWS = 5 * 48 + 17  # part of the way through a day
TRAINING = NETWORK.between(NETWORK.start, NETWORK.start + FITTED_ROWS)
TIMES = NETWORK.times

fit = partial(roadcast.fit, effort="quick", device="cpu")


@pytest.fixture(scope="module", params=list(MODELS))
def model(request):
    return fit(TRAINING, request.param)


@pytest.mark.parametrize("row", [100, FITTED_ROWS - 1, 7 * 48 - 1, 7 * 48 + 20])
def test_scrambling_the_future_changes_no_forecast(model, row):
    future = np.random.default_rng(0).choice([0, 5, 120, np.nan], NETWORK.readings[row + 1 :].shape)
    scrambled = edited(NETWORK, np.s_[row + 1 :], future)
    honest, tempted = (model.forecast(each, since=TIMES[row - 30]) for each in (NETWORK, scrambled))
    so_far = honest["issued"] <= TIMES[row]
    assert_same_forecasts(honest[so_far], tempted[so_far], tolerance=0)


def test_a_backtest_equals_the_live_forecast(model):
    backtest = model.forecast(NETWORK, since=TIMES[200])
    for time in TIMES[[200, FITTED_ROWS - 1, 6 * 48 - 1, 6 * 48, -1]]:
        live = model.forecast(NETWORK.until(time))
        assert_same_forecasts(backtest[backtest["issued"] == time], live)


def test_a_model_moved_forward_needs_only_the_later_readings(model):
    moved = model.advanced(NETWORK.until(TIMES[350]))
    assert_same_forecasts(moved.forecast(NETWORK.since(TIMES[351])), model.forecast(NETWORK))


def test_shuffled_rows_and_columns_change_nothing(model):
    table = NETWORK.to_frame().sample(frac=1, random_state=0).iloc[:, ::-1].reset_index()
    long = table.melt("timestamp", var_name="sensor").dropna().sample(frac=1, random_state=1)
    for shuffled in (table, long):
        assert_same_forecasts(model.forecast(roadcast.read(shuffled)), model.forecast(NETWORK), 0)


def test_scores_do_not_depend_on_batch_size(model, monkeypatch):
    whole = roadcast.evaluate(model, NETWORK).to_frame()
    monkeypatch.setattr(loop, "TOKENS_PER_PASS", 35)
    monkeypatch.setattr(predict, "TOKENS_PER_BLOCK", 110)
    monkeypatch.setattr(forecaster, "CELLS_AT_ONCE", 400)
    pd.testing.assert_frame_equal(roadcast.evaluate(model, NETWORK).to_frame(), whole, rtol=1e-5)


def test_a_saved_model_forecasts_the_same_after_a_move(model, tmp_path):
    model.save(tmp_path / "here.roadcast")
    moved = (tmp_path / "here.roadcast").rename(tmp_path / "there")
    assert_same_forecasts(roadcast.load(moved).forecast(NETWORK), model.forecast(NETWORK), 0)


def test_the_same_seed_gives_the_same_model(model):
    assert_same_forecasts(fit(TRAINING, model.name).forecast(NETWORK), model.forecast(NETWORK), 0)


def test_new_and_retired_sensors(model):
    newcomer = pd.DataFrame({"A-new": 40.0 + np.arange(len(NETWORK)) % 3}, TIMES)
    table = NETWORK.to_frame().iloc[:, 1:]
    without, beside = (model.forecast(roadcast.read(x)) for x in (table, table.join(newcomer)))
    new = beside["sensor"] == "A-new"
    assert_same_forecasts(beside[~new], without)
    assert set(beside["basis"][new]) == {"new"}
    assert beside["forecast"][new].between(20, 70).all()
    assert set(without["basis"][without["sensor"] == NETWORK.ids[0]]) == {"usual"}


@pytest.mark.parametrize(
    "network",
    [
        edited(edited(TRAINING, np.s_[:, 0], 55), np.s_[:, 1], np.nan),
        replace(TRAINING.select(TRAINING.ids[:1]), graph=None),
    ],
    ids=["constant and empty sensors", "one sensor and no graph"],
)
def test_awkward_networks(model, network):
    table = fit(network, model.name, horizon=5).forecast(network)
    assert len(table) == 5 * len(network.sensors)
    assert np.isfinite(table[["forecast", "lower", "upper", "usual"]]).all(axis=None)
    assert table.eval("0 <= lower <= forecast <= upper").all()


@pytest.mark.parametrize(
    "name", [f"{name}:{setting}" for name in MODELS for setting in model_type(name).settings]
)
def test_every_named_setting_forecasts_and_has_gradients(name):
    built, windows = untrained(name)
    batch, targets = windows.batch(some_issues()), windows.targets(some_issues())
    assert built(batch).forecast.isfinite().sum() == targets.values.numel()
    for stage in built.train().recipe(100):
        loss = stage.losses[0](batch, targets)
        gradients = torch.autograd.grad(loss, stage.parameters, materialize_grads=True)
        assert 0 < torch.cat([gradient.flatten() for gradient in gradients]).norm() < np.inf

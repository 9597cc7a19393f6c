import numpy as np
import pytest

from roadcast import RoadcastError
from roadcast.scoring.means import Mean, geh_under_5, pinball
from roadcast.scoring.metrics import Errors, RunningErrors, mape_floor
from roadcast.scoring.onsets import Onsets
from roadcast.scoring.regimes import Regimes
from roadcast.scoring.splits import Split, parse_shares


def cells(*values):
    return np.array(values, np.float32).reshape(1, 1, -1)


def test_errors_by_hand():
    errors = Errors.of(cells(12, 16, 3, 99), cells(10, 20, 0, np.nan))
    assert errors.pooled() == pytest.approx(
        {"mae": 3, "rmse": (29 / 3) ** 0.5, "mape": 20, "wape": 30, "cells": 3, "mape_excluded": 1}
    )


def test_cells_are_pooled_rather_than_batch_means_averaged():
    sparse, full = Errors.of(cells(9, 0), cells(0, np.nan)), Errors.of(cells(1, 2), cells(0, 0))
    assert Errors.joined([sparse, full]).mae == 4


def test_steps_are_scored_apart():
    errors = Errors.of(np.zeros((1, 2, 1), np.float32), np.array([[[1], [5]]], np.float32))
    assert [step["mae"] for step in errors.to_dict()["by_step"]] == [1, 5]


def test_the_split_of_metr_la():
    split = Split.of(range(34272), (70, 10, 20), 12)
    assert tuple(map(len, (split.training, split.validation, split.test))) == (23974, 3425, 6850)
    assert (split.training[0], split.test[-1]) == (11, 34272 - 13)


@pytest.mark.parametrize("text", ["70/30", "70/10/10", "0.7/0.1/0.2", "100/0/0"])
def test_a_bad_split_is_refused(text):
    with pytest.raises(RoadcastError, match="70/10/20"):
        parse_shares(text)


def test_pinball_is_the_mean_quantile_loss_of_both_bounds():
    truth = cells(5, 15, 26)
    expected = [(0.9 * 5 + 0.1 * 15) / 2, (0.1 * 5 + 0.1 * 5) / 2, (0.1 * 16 + 0.9 * 6) / 2]
    assert pinball(cells(10), cells(20), truth, 80).ravel() == pytest.approx(expected)


def test_geh():
    # GEH is 4.82 at 1,000 against 1,158, and 5.12 against 1,168.
    passed = geh_under_5(cells(1158, 1168, 0), cells(1000, 1000, 0))
    share = Mean()
    share.add(passed, np.ones_like(passed))
    assert (passed.ravel().tolist(), share.value) == ([True, False, True], pytest.approx(2 / 3))


def test_regimes_take_rapid_over_peak_over_stable():
    regimes = Regimes(calm=1, rapid=10, peak=100, peak_is_low=False)
    labels = regimes.label(cells(120, 120, 50, 50), before=cells(100, 120, 50, 45))
    found = {name: np.flatnonzero(mask).tolist() for name, mask in labels.items()}
    assert found == {"rapid": [0], "peak": [1], "stable": [2]}


def test_regime_thresholds_are_quartiles():
    readings = np.cumsum([1, 1, 2, 3, 4, 5]).astype(np.float32)[:, None]
    assert Regimes.of(readings, peak_is_low=False) == Regimes(2, 4, 11, False)


def test_onsets_by_hand():
    congested, warned = np.zeros((2, 30, 1), bool)
    congested[[10, 11, 13, 22, 29]] = True  # a jam with a lull, an unforeseen one, an open one
    warned[[2, 8, 9]] = True  # a false alarm, and a warning that is repeated
    assert Onsets.replayed(congested, warned, horizon=3, step=900) == Onsets(2, 2, 0.5, 0.5, 2)


def test_a_warning_that_comes_true_too_late_is_false_at_any_horizon():
    raised, started = [0, 0, 0, 0], [None, 0, 12, 13]
    assert Onsets.of(raised, started, horizon=2016) == Onsets(3, 3, 1 / 3, 1 / 3, 12)


def test_mape_is_the_same_in_percent_and_as_a_fraction():
    truth, forecast = cells(0, 0.5, 1, 20, 30, 40), cells(1, 1, 2, 25, 30, 30)
    for unit in np.float32([1, 0.01, 0.0001]):
        errors = Errors.of(forecast * unit, truth * unit, mape_floor(truth[0] * unit))
        assert (errors.mape, errors.mape_excluded) == (pytest.approx(150 / 4), 2)
    assert mape_floor(cells(230, 400)[0]) == 1  # as in published results


def test_running_errors_keep_both_margins():
    truth = np.arange(6, dtype=np.float32).reshape(3, 2, 1)
    running = RunningErrors()
    for windows in (truth[:2], truth[2:]):
        running.add(Errors.of(np.zeros_like(windows), windows))
    assert running.by_step.absolute.tolist() == [[6, 9]]
    assert running.by_window.absolute.tolist() == [[1], [5], [9]]

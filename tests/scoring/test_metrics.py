import numpy as np
import pytest

from roadcast import RoadcastError
from roadcast.scoring.metrics import Errors
from roadcast.scoring.onsets import Onsets
from roadcast.scoring.regimes import Regimes
from roadcast.scoring.shares import Mean, geh_under_5, pinball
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
    congested[[10, 11, 12, 22, 23]] = True
    warned[[2, 8, 9, 10]] = True  # a false alarm, two warnings, and one made during the jam
    assert Onsets.of(congested, warned, horizon=3) == Onsets(2, 3, pytest.approx(2 / 3), 0.5, 2)

import numpy as np
import pytest
from scipy.signal import lfilter

from roadcast.scoring.metrics import Errors
from roadcast.scoring.significance import compare, t_interval


def errors(values):
    values = np.asarray(values, np.float32).reshape(len(values), -1, 1)
    return Errors.of(np.zeros_like(values), values)


def test_intervals_cover_the_true_gap_between_autocorrelated_errors():
    random, windows, covered, naive = np.random.default_rng(0), 4000, [], []
    for seed in range(200):
        difference = 0.1 + lfilter([1], [1, -0.6], random.normal(size=windows))
        gap = compare(errors(20 + difference), errors(np.full(windows, 20)), 500, seed).overall
        covered.append(gap.low < 0.1 < gap.high)
        naive.append(abs(difference.mean() - 0.1) < 1.96 * difference.std() / windows**0.5)
    assert 0.9 <= np.mean(covered) <= 0.98
    assert np.mean(naive) < 0.8


def test_the_gap_is_the_difference_of_pooled_scores_overall_and_by_step():
    random = np.random.default_rng(1)
    first = random.uniform(1, 2, (3566, 2))
    first[random.random(3566) < 0.4, 0] = np.nan
    second = first + random.normal([0.3, 0], 0.1, first.shape)
    comparison = compare(errors(first), errors(second))
    assert comparison.overall.difference == pytest.approx(np.nanmean(first - second), abs=1e-6)
    assert [gap.significant for gap in comparison.by_step] == [True, False]
    assert comparison.block == 15  # the paper's, for this many windows


def test_too_few_windows_prove_nothing():
    assert not compare(errors(np.ones(20)), errors(np.full(20, 2))).overall.significant


def test_unpaired_cells_are_refused():
    with pytest.raises(ValueError, match="same cells"):
        compare(errors([1, np.nan]), errors([1, 1]))


def test_t_interval():
    assert t_interval(range(10)) == pytest.approx((4.5, 2.262157 * 3.027650 / 10**0.5))

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import roadcast
from plain_memd import modes_of, residual_of
from roadcast import RoadcastError
from roadcast.anchors.memd import hammersley_directions
from roadcast.anchors.memd.grouping import cluster


def counts(seed, shape, mean=200):
    return np.random.default_rng(seed).poisson(mean, shape).astype(float)


@pytest.mark.parametrize(
    "windows",
    [
        counts(0, (4, 12, 30)),
        counts(1, (8, 12, 2), mean=1),
        counts(2, (20, 12, 1), mean=3),
        counts(3, (2, 30, 4)),
        counts(4, (4, 5, 3)),
    ],
    ids=["wide", "tied", "one sensor", "long", "short"],
)
def test_it_agrees_with_plain_splines(windows):
    directions = hammersley_directions(12, windows.shape[2])
    trend, residual = roadcast.decompose(windows, directions=12)
    modes, residue = roadcast.modes(windows, directions=12)
    assert residual.any()
    for index, window in enumerate(windows):
        assert residual[index] == pytest.approx(residual_of(window, directions), abs=1e-9)
        plain = np.reshape(modes_of(window, directions)[0], (-1, *window.shape))
        assert modes[index, : len(plain)] == pytest.approx(plain, abs=1e-9)
        assert not modes[index, len(plain) :].any()
    assert trend + residual == pytest.approx(windows, abs=1e-9)
    assert modes.sum(1) + residue == pytest.approx(windows, abs=1e-9)


@pytest.mark.parametrize("shape", [np.full(12, 0.1), np.arange(12.0), np.repeat([5.0, 60], 6), [3]])
def test_a_window_that_does_not_oscillate_is_all_trend(shape):
    window = np.outer(shape, [1, 2, 3])[None]
    trend, residual = roadcast.decompose(window)
    assert (np.array_equal(trend, window), residual.any()) == (True, False)


def test_a_pure_alternation_is_one_mode():
    wave = np.outer(np.tile([1.0, -1], 6), [1, 2, 3])
    modes, residue = roadcast.modes(50 + wave[None])
    assert modes == pytest.approx(wave[None, None])
    assert residue == pytest.approx(50)


@given(st.integers(0, 999))
def test_offsets_scales_and_other_windows_change_nothing(seed):
    windows = np.random.default_rng(seed).normal(size=(3, 12, 6))
    residual = roadcast.decompose(windows, directions=16)[1]
    moved = roadcast.decompose(7 * windows[1:2] + np.arange(6) * 100, directions=16)[1]
    assert moved == pytest.approx(7 * residual[1:2], abs=1e-8)


def test_directions_stay_spread_out_in_hundreds_of_dimensions():
    directions = hammersley_directions(64, 307)
    cosines = np.abs(directions @ directions.T)
    assert np.diag(cosines) == pytest.approx(1)
    assert np.linalg.matrix_rank(directions) == 64
    assert cosines[np.triu_indices(64, 1)].mean() < 0.06  # random directions give 0.046


@pytest.mark.parametrize(
    ("rates", "groups", "expected"),
    [
        ([0.7, 0.3, 0.1], 2, [0, 1, 1]),
        ([0.7, 0.6, 0.1], 2, [0, 0, 1]),
        ([0.1, 0.7, 0.65, 0.4], 3, [2, 0, 0, 1]),
        ([0.5, 0.5], 2, [0, 0]),
        ([0.5, 0.2], 4, [0, 1]),
    ],
)
def test_grouping_by_hand(rates, groups, expected):
    assert cluster(np.array(rates), groups).tolist() == expected


@pytest.mark.parametrize(
    ("windows", "message"),
    [(np.ones((12, 3)), "window\\[None\\]"), (np.full((1, 12, 3), np.nan), "fill their gaps")],
)
def test_bad_windows_are_refused(windows, message):
    with pytest.raises(RoadcastError, match=message):
        roadcast.decompose(windows)

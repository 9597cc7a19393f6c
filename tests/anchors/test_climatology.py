import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roadcast.anchors.climatology import Climatology
from roadcast.anchors.levels import Level, backing_off
from roadcast.anchors.medians import cell_medians
from roadcast.anchors.persistence import carry_forward
from roadcast.network import Clock

SIX_HOURLY = Clock(6 * 3600, holidays="US")
START = SIX_HOURLY.slot("2024-01-08")  # a Monday; the next Monday is a holiday


def absorbed(days, levels):
    climatology = Climatology.empty(SIX_HOURLY, levels, len(levels) - 1, days.shape[-1])
    climatology.absorb(flat(days), START)
    return climatology


def flat(days):
    return days.reshape(-1, days.shape[-1]).astype(np.float32)


def random_days(seed, count=22):
    """(day, slot, sensor), with a fifth missing after the first two days."""
    random = np.random.default_rng(seed)
    days = random.uniform(10, 90, (count, 4, 2))
    days[2:][random.random(days[2:].shape) < 0.2] = np.nan
    return days


def on(usual, day):
    return usual.mean[-1, 4 * day : 4 * day + 4]


@pytest.mark.parametrize(
    ("key", "like_a_monday"),
    [
        ("daytype", [d for d in range(22) if d % 7 < 5]),
        ("working", [d for d in range(22) if d % 7 < 5 and d != 7]),
        ("weekday", [0, 7, 14, 21]),
        ("holiday", [0, 14, 21]),
    ],
)
def test_mean_spread_and_support_of_each_key(key, like_a_monday):
    days = random_days(0)
    usual = absorbed(days, (Level(key),)).lookup(range(START, START + 4))
    assert usual.mean[0] == pytest.approx(np.nanmean(days[like_a_monday], 0), rel=1e-5)
    assert usual.spread == pytest.approx(np.nanstd(days[like_a_monday], 0), abs=0.02)
    assert np.array_equal(usual.support, (~np.isnan(days[like_a_monday])).sum(0))


def test_an_empty_cell_backs_off_to_the_time_of_day_then_the_sensor():
    days = np.full((2, 4, 2), np.nan)
    days[:, 0, 0], days[0, 1, 0] = [10, 30], 50
    usual = absorbed(days, backing_off("weekday")).lookup(range(START, START + 12))
    assert on(usual, 1)[:3, 0].tolist() == [30, 50, 30]  # its own, any day's, the sensor's
    assert on(usual, 2)[0, 0] == 20
    assert np.isnan(usual.mean[..., 1]).all()


def test_shrinkage_decay_and_smoothing_by_hand():
    days = np.array([[10, 20, 30, 40], [50, 60, 70, 80]], float)[..., None]

    def first_slot(*levels):
        return absorbed(days, levels).lookup(range(START, START + 1)).mean[-1, 0, 0]

    assert first_slot(Level("any"), Level("weekday", shrinkage=3)) == (10 + 3 * 30) / 4
    assert first_slot(Level("any", half_life=1)) == pytest.approx((5 + 50) / 1.5)
    near, far = np.exp(-0.5), np.exp(-2)
    smoothed = (30 + near * 40 + far * 50) / (1 + near + far)
    assert first_slot(Level("any", smoothing_minutes=360)) == pytest.approx(smoothed)


@given(st.integers(0, 1000), st.integers(1, 2), st.sampled_from([np.inf, 3.0]))
def test_leaving_out_weighs_the_other_days_around_a_ring(seed, lag, half_life):
    days, level = random_days(seed, 9), Level("any", half_life=half_life)
    days[:] = np.where(np.isnan(days) & (np.arange(9) % 2 == 0)[:, None, None], 50, days)
    usual = absorbed(days, (level,)).left_out(flat(days), START, lag)
    for day in range(lag - 1, 10 - lag):
        others = days[(day - np.arange(lag, 10 - lag)) % 9]  # the most recent first
        weights = level.decay ** np.arange(len(others))[:, None, None] * ~np.isnan(others)
        expected = np.nansum(others * weights, 0) / weights.sum(0)
        assert on(usual, day) == pytest.approx(expected, rel=1e-4)


@given(st.integers(0, 1000), st.integers(1, 3))
def test_kept_current_means_all_days_up_to_the_lag(seed, lag):
    days = random_days(seed, 9)
    current = absorbed(days[:2], (Level("any"),))
    usual = current.follow(flat(days[2:]), START + 8, range(START, START + 36), lag, 1)
    for day in range(9):
        expected = np.nanmean(days[: max(day - lag + 1, 2)], 0)
        assert on(usual, day) == pytest.approx(expected, rel=1e-5)


def test_a_cell_with_no_reading_backs_off_to_a_mean_that_is_known_by_then():
    """Two steps before midnight, the day's last reading is still to come."""
    day = np.array([np.nan, 10, 20, 90], np.float32)[:, None]
    empty = Climatology.empty(SIX_HOURLY, (Level("any"),), 0, 1)
    for horizon, mean in ((1, 40), (2, 15), (3, 10)):
        usual = empty.follow(day, START, range(START + 4, START + 8), 1, horizon)
        assert usual.mean[0, :, 0].tolist() == [mean, 10, 20, 90]


def test_the_lag_covers_a_horizon_longer_than_a_day():
    climatology = Climatology.empty(SIX_HOURLY, (Level("any"),), 0, 1)
    assert [climatology.lag(horizon) for horizon in (4, 5, 12)] == [1, 2, 3]


def test_median_and_mad():
    days = np.full((22, 4, 1), 7.0)
    days[[0, 7, 14, 21], 0, 0] = [1, 2, 10, np.nan]
    median, mad = cell_medians(
        flat(days), SIX_HOURLY.calendar(range(START, START + 88)), "weekday", 4
    )
    assert (median[0, 0, 0], mad[0, 0, 0], median[1, 0, 0], mad[1, 0, 0]) == (2, 1, 7, 0)


def test_persistence_carries_the_last_value_observed():
    readings = np.array([[np.nan, np.nan], [3, np.nan], [np.nan, 0]], np.float32)
    filled = carry_forward(readings, np.array([9, np.nan], np.float32))
    np.testing.assert_array_equal(filled, [[9, np.nan], [3, np.nan], [3, 0]])

import numpy as np
import pytest

from roadcast.anchors.diary import Diary
from roadcast.forecasting.resampling import noise_within_hours, resampled, slot_weights
from roadcast.network import Clock
from support import network_of


def diary_of(network):
    return Diary.of(network.readings, network.start, network.clock)


def test_an_hour_is_the_mean_of_the_readings_that_it_has():
    readings = [1, 2, 3, 6, np.nan, 10, np.nan, 20, *[np.nan] * 4, 7]
    diary = diary_of(network_of(readings, step=900, start="1970-01-03 22:00"))
    assert (diary.first_day, diary.days) == (2, 2)
    np.testing.assert_equal(diary.means[0].ravel()[21:27], [np.nan, 3, 15, np.nan, 7, np.nan])


def test_a_coarse_reading_fills_its_hours():
    diary = diary_of(network_of([1, 2, 3], step=8 * 3600))
    assert diary.means[0, 0].tolist() == [1] * 8 + [2] * 8 + [3] * 8


def test_every_local_day_has_24_hours():
    autumn = diary_of(network_of(np.arange(25), start="2024-10-27", timezone="Europe/Berlin"))
    spring = diary_of(network_of(np.arange(23), start="2024-03-31", timezone="Europe/Berlin"))
    assert autumn.means[0].tolist() == [[0, 1, 2.5, *range(4, 25)]]
    np.testing.assert_equal(spring.means[0], [[0, 1, np.nan, *range(2, 23)]])


def test_a_later_diary_wins_where_it_has_a_mean_and_old_days_drop_out():
    earlier = Diary(10, np.arange(4, dtype=np.float32).repeat(24).reshape(1, 4, 24))
    later = Diary(12, np.array([np.nan, 30, 40], np.float32).repeat(24).reshape(1, 3, 24))
    joined = earlier.followed_by(later, days=1)
    assert (joined.first_day, joined.means[0, :, 0].tolist()) == (11, [1, 2, 30, 40])


@pytest.mark.parametrize("minutes", [5, 15, 45, 60, 180])
def test_slots_recover_a_smooth_day_from_its_hourly_means(minutes):
    def mean_between(first, stop):  # of 100 + 50 sin(t / 2), with t in hours
        return 100 + 100 * (np.cos(first / 2) - np.cos(stop / 2)) / (stop - first)

    clock = Clock(minutes * 60)
    slots, hours = range(clock.slots_per_day, 2 * clock.slots_per_day), np.arange(72)
    found = resampled(mean_between(hours, hours + 1)[:, None], *slot_weights(slots, clock))
    starts = np.array(slots) * minutes / 60
    assert found[:, 0] == pytest.approx(mean_between(starts, starts + minutes / 60), abs=1.7)


def test_the_noise_of_counts_is_that_of_a_poisson_distribution():
    counts = np.random.default_rng(0).poisson([20, 500], (3000, 2)).astype(np.float32)
    reach = noise_within_hours(counts, np.array([2999]), 2999)
    assert reach[0] == pytest.approx([1.28, 1.28], rel=0.06)

"""The day network's inputs, against the same quantities written plainly."""

import numpy as np
import pytest
import torch

from roadcast.anchors.diary import Diary
from roadcast.forecasting.anchor import shipped
from roadcast.models.days.almanac import CALENDAR_FACTS, RECENT_DAYS, SCHOOL, Almanac
from roadcast.models.days.features import DayBatch
from roadcast.models.days.gaps import median_of
from roadcast.network import Clock

MONDAY = 4 + 7 * 2800  # 2023-09-04, in days from 1970
WEEK = np.outer([10, 11, 12, 13, 14, 6, 4], 5 + np.sin(np.arange(24) / 4)).astype(np.float32)


def weeks(count, sensors=1):
    return np.tile(WEEK, (sensors, count, 1))


def batch_of(means, holidays=None):
    """From the end of the last day, to the week after it."""
    almanac = Almanac.of(Diary(MONDAY, means), Clock(3600, holidays=holidays))
    hour = np.array([(MONDAY + means.shape[1]) * 24])
    return DayBatch.of(almanac, np.array([0]), hour, np.arange(-1, 8)[None])


def usual_week(means, **options):
    batch = batch_of(means, **options)
    return (batch.usual[0, 2:] * batch.scale).numpy()


@pytest.mark.filterwarnings("ignore:All-NaN")
@pytest.mark.parametrize("length", range(1, 25))
def test_medians_across_gaps_are_numpys(length):
    random = np.random.default_rng(length)
    values = random.random((length, 40, 24), np.float32)
    values[random.random(values.shape) < np.linspace(0, 1, 24)] = np.nan
    medians, counts = median_of(values)
    np.testing.assert_array_equal(medians, np.nanmedian(values, axis=0))
    np.testing.assert_array_equal(counts, np.isfinite(values).sum(axis=0))


def test_the_usual_day_is_its_weekdays_median_drawn_toward_its_kinds():
    means = weeks(6)
    means[0, 14] *= 3  # one odd Monday
    kinds = [np.median(WEEK[:5], axis=0)] * 5 + [np.median(WEEK[5:], axis=0)] * 2
    assert usual_week(means) == pytest.approx((6 * WEEK + kinds) / 7, rel=0.02)


@pytest.mark.parametrize(("days", "factor"), [(1, 1), (2, 1), (3, 2.5), (20, 2.5)])
def test_the_usual_level_moves_on_the_third_day_of_a_change(days, factor):
    means = weeks(6)
    means[:, -days:] *= 2.5
    assert usual_week(means).sum() == pytest.approx(factor * WEEK.sum(), rel=0.21)


def test_a_holiday_is_expected_to_be_like_a_sunday():
    before_unity_day = weeks(4)  # which is on the coming week's Tuesday
    usual = usual_week(before_unity_day, holidays="DE")
    assert usual[1].tolist() == usual[6].tolist()


def test_the_networks_departure_is_its_sensors_mean_contrast():
    means = weeks(3, sensors=8)
    means[:4, -1] /= 2
    almanac = Almanac.of(Diary(MONDAY, means), Clock(3600))
    halved = 2 * (WEEK[6] / 2 - WEEK[6]) / (1.5 * WEEK[6] + 0.2 * WEEK[6].mean())
    assert almanac.departure[RECENT_DAYS + 20] == pytest.approx(4 * halved / (8 + 2), abs=1e-5)
    assert not almanac.departure[: RECENT_DAYS + 20].any()


def test_a_dip_a_year_ago_is_shown_on_the_same_weekday():
    means = weeks(60)
    means[0, 60 * 7 + 2 - 364] /= 2  # the coming Wednesday, last year
    last_year = batch_of(means).planes[0, 2:, 5].mean(dim=1)
    assert last_year.tolist() == pytest.approx([0, 0, -0.59, 0, 0, 0, 0], abs=0.01)


def test_the_long_run_is_the_median_of_the_weeks_before_the_last():
    means = weeks(30) * np.random.default_rng(0).uniform(1, 2, (1, 210, 24)).astype(np.float32)
    batch = batch_of(means)
    as_it_was, grown = (batch.planes[0, 2:, plane] * batch.scale for plane in (2, 3))
    expected = np.median(means.reshape(30, 7, 24)[5:29], axis=0)
    assert as_it_was.numpy() == pytest.approx(expected, rel=1e-5)
    assert float(grown.sum()) == pytest.approx(usual_week(means).sum(), rel=1e-3)


def test_school_holidays_are_seen_coming():
    facts = Almanac.of(Diary(MONDAY, weeks(7)), Clock(3600, holidays="DE-BE")).facts
    # Berlin's autumn break of 2023 ran for 13 days from 23 October, which is day 49.
    friday_before, third_day = facts[RECENT_DAYS + np.array([46, 51]), SCHOOL:CALENDAR_FACTS]
    assert friday_before[[0, 1, 3, 5, 6]] == pytest.approx([0, 1, 0, 5 / 7, 13 / 21])
    assert third_day[[0, 1, 3, 5, 6]] == pytest.approx([1, 1, 2 / 7, 1, 10 / 21])


def test_asking_for_more_days_changes_none():
    almanac = Almanac.of(Diary(MONDAY, weeks(3)), Clock(3600))
    sample = almanac, np.array([0]), np.array([(MONDAY + 20) * 24 + 9])
    few, many = (shipped()[0].days.predict(*sample, days) for days in (1, 16))
    torch.testing.assert_close(few, many[..., : few.shape[-1]], rtol=1e-4, atol=1e-4)

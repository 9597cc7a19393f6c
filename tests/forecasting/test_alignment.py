from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

import roadcast
from roadcast import RoadcastError
from roadcast.forecasting.alignment import issue_slots, last_real_slot, with_ids_of
from roadcast.network import Clock
from support import assert_same_forecasts, edited, network_of


def extended(network, rows, last_readings=np.nan):
    blank = np.full((rows, len(network.sensors)), np.nan, np.float32)
    blank[-1] = last_readings
    return replace(network, readings=np.vstack([network.readings, blank]))


def named(network, *ids):
    return replace(network, sensors=network.sensors.set_axis(pd.Index(ids, name="sensor")))


@pytest.fixture
def week():
    return network_of(np.ones((7 * 24, 20)))


@pytest.fixture
def now(monkeypatch):
    def set_to(time):
        monkeypatch.setattr(Clock, "now", lambda clock: pd.Timestamp(time, tz=clock.timezone))

    return set_to


@pytest.mark.parametrize(
    ("rows", "readings"), [(16, np.nan), (2000, 60), (2000, [60] + [np.nan] * 23)]
)
def test_blank_rows_and_a_stray_one_move_no_forecast(fitted, freeway, rows, readings, caplog):
    table = fitted.forecast(extended(freeway, rows, readings))
    assert_same_forecasts(table, fitted.forecast(freeway))
    assert ("2024-02-09 19:45" in caplog.text) == (rows == 2000)


def test_nor_do_they_move_a_fit_or_a_score(freeway):
    stray = extended(freeway, 2000, 60)
    model, clean = (roadcast.fit(each, "climatology") for each in (stray, freeway))
    assert_same_forecasts(model.forecast(freeway), clean.forecast(freeway))
    assert roadcast.evaluate(model, stray, since="2024-01-19").issues[-1] == freeway.stop - 2


@pytest.mark.parametrize(
    ("dark", "rows_before_end"),
    [
        (np.s_[-3:, 1:], 3),  # one sensor's clock runs fast
        (np.s_[-6:, 8:], 0),  # most sensors are down, but the feed is not
        (np.s_[-72:, 1:], 0),  # one has been the whole feed for days
        (np.s_[-10:-1], 0),  # back from an outage of hours
        (np.s_[-72:-6], 0),  # and from one of days
    ],
)
def test_the_end_is_where_the_feed_ends(week, dark, rows_before_end):
    assert last_real_slot(edited(week, dark, np.nan)) == week.stop - 1 - rows_before_end


def test_a_lone_row_after_days_is_believed_if_it_is_from_today(week, now):
    back = extended(week, 100, 1)
    assert last_real_slot(back) == week.stop - 1
    now(back.times[-1] + pd.Timedelta(hours=1))
    assert last_real_slot(back) == back.stop - 1


@pytest.mark.parametrize("timezone", [None, "Asia/Tokyo"])
def test_at_now_forecasts_from_the_interval_under_way(now, timezone):
    week = network_of(np.ones(7 * 24), timezone=timezone)
    for present, issued in [("15 00:20", "14 23"), ("14 23:20", "14 23"), ("20 08:59", "20 07")]:
        now(f"2024-01-{present}")
        assert issue_slots(week, "now")[0] == week.clock.slot(f"2024-01-{issued}:00")


def test_max_age_counts_from_the_end_of_the_last_real_reading(week, now):
    now("2024-01-15 00:30")
    assert issue_slots(week, max_age="30min")[0] == week.stop - 1
    now("2024-01-22 00:00")
    for at in (None, "now"):
        with pytest.raises(RoadcastError, match=r"2024-01-14 23:00:00, are 7 days old.*max_age"):
            issue_slots(extended(week, 168), at, max_age="30min")
    assert issue_slots(week, "2024-01-10", max_age="30min")


def test_ids_that_lost_their_zeros_give_the_same_forecasts(freeway):
    padded = named(freeway, *(f"{number:03}" for number in range(77, 101)))
    model = roadcast.fit(padded, "climatology", until="2024-01-16")
    stripped = named(freeway, *map(str, range(77, 101)))
    assert_same_forecasts(model.forecast(stripped), model.forecast(padded))


def test_ids_are_matched_only_where_one_match_is_possible():
    three = network_of(np.ones((1, 3)))
    matched = with_ids_of(named(three, "7", "007", "TE1"), named(three, "7", "07", "te1"))
    assert matched.ids == ["7", "007", "TE1"]
    with pytest.raises(RoadcastError, match="'7' could be the model's '007' or '07'"):
        with_ids_of(named(three, "07", "007", "1"), named(three, "7", "1", "2"))


def test_another_region_s_holidays_are_refused_but_rivals_keep_their_own():
    counts = np.random.default_rng(0).poisson(100, 21 * 24).astype(float)
    counts[7 * 24 : 8 * 24] /= 2  # Martin Luther King Day
    us, berlin, plain = (network_of(counts, unit="veh", holidays=x) for x in ("US", "DE-BE", None))
    with_us, without = (roadcast.fit(x, "climatology", until="2024-01-24") for x in (us, plain))
    assert_same_forecasts(with_us.forecast(plain), with_us.forecast(us))
    for model, own in ((with_us, "US"), (without, "none")):
        for use in (model.forecast, model.advanced, partial(roadcast.evaluate, model)):
            with pytest.raises(RoadcastError, match=f"holidays are {own}, not DE-BE"):
                use(berlin)
    together = roadcast.evaluate(with_us, us, against={"rival": without})
    assert together.errors["rival"].mae == roadcast.evaluate(without, plain).errors["model"].mae

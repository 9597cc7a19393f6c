from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest

import roadcast
from roadcast import RoadcastError
from roadcast.forecasting import remembering
from roadcast.forecasting.anchor import SHIPPED
from support import assert_same_forecasts, edited, network_of, small_network

VALUES = ["forecast", "lower", "upper", "usual"]
COUNTS = small_network(sensors=6, days=70, step_minutes=60, quantity="flow")
pretrained = roadcast.load("pretrained")


def first_sensor(table):
    return table[table["sensor"] == COUNTS.ids[0]]


def test_the_weights_are_small():
    assert SHIPPED.stat().st_size < 5e6


def test_a_week_ahead_beats_last_week_with_honest_intervals():
    scores = roadcast.evaluate(pretrained, COUNTS, horizon="7d", since="2024-02-12", every="23h")
    errors = scores.to_frame()["mae"]
    assert errors["model"] < 0.85 * errors["last_week"]
    assert 0.75 < scores.to_dict()["intervals"]["coverage"] < 0.85


def test_a_day_of_readings_is_enough_and_less_is_refused():
    day = COUNTS.until("2024-01-08 23:00")
    tuesday = pretrained.forecast(day, horizon="1d")["forecast"].to_numpy().reshape(6, 24).T
    assert np.nanmean(np.abs(tuesday - COUNTS.readings[24:48])) < 0.25 * np.nanmean(day.readings)
    with pytest.raises(RoadcastError, match=r"only 10\.0 hours have readings"):
        pretrained.forecast(COUNTS, at="2024-01-08 09:00")


@pytest.mark.parametrize("factor", [0.001, 50])
def test_the_unit_does_not_matter(factor):
    speeds = small_network(days=9)
    unlabelled = replace(speeds, measure=replace(speeds.measure, unit=None))
    rescaled = replace(unlabelled, readings=speeds.readings * factor)
    plain, other = (
        pretrained.forecast(each, horizon="2d")[VALUES] for each in (unlabelled, rescaled)
    )
    assert other.to_numpy() / factor == pytest.approx(plain.to_numpy(), rel=0.01)


@pytest.mark.parametrize("minutes", [5, 45, 60, 90, 1440])
@pytest.mark.parametrize("start", ["2024-03-20", "2024-10-16"], ids=["spring", "autumn"])
def test_any_step_reaches_two_weeks_across_a_clock_change_and_sees_no_future(minutes, start):
    per_day = 1440 // minutes
    readings = small_network(2, 12, minutes, quantity="flow").readings
    network = network_of(readings, 60 * minutes, start, timezone="Europe/Berlin")
    for row in (11 * per_day - 1, 11 * per_day + 130 // minutes):  # the clocks change at 02:00
        time, scrambled = network.times[row], edited(network, np.s_[row + 1 :], 3)
        model = pretrained.for_data(network, "14d")
        issues = range(network.start + row, min(network.start + row + 3, network.stop))
        backtest = next(model.forecast_blocks(scrambled, issues)).to_frame(80)[: 2 * 14 * per_day]
        live = model.forecast(network.between(network.start, network.start + row + 1))
        assert backtest[VALUES].to_numpy() == pytest.approx(live[VALUES].to_numpy(), rel=1e-3)
        assert live["issued"][0] == time
        assert live["forecast"].mean() == pytest.approx(np.nanmean(readings), rel=0.2)


def test_a_longer_horizon_leaves_the_near_steps_as_they_were():
    short, long = (
        roadcast.fit(COUNTS.until("2024-01-29"), effort="quick", horizon=each)
        for each in (6, "14d")
    )
    assert_same_forecasts(long.forecast(COUNTS, horizon=6), short.forecast(COUNTS), 0.05)


def test_thinning_scores_each_sensor_in_its_turn_on_the_forecast_that_it_would_have_had():
    model, issues = pretrained.for_data(COUNTS, "1d"), COUNTS.slots[-200:-30:7]
    (whole,), (thinned,) = (model.forecast_blocks(COUNTS, issues, thinning=n) for n in (1, 3))
    scored = ~np.isnan(thinned.truth)
    assert scored.any(axis=1).sum(axis=1).max() == 2
    assert scored.any(axis=(0, 1)).all()
    assert thinned.forecast[scored] == pytest.approx(whole.forecast[scored], rel=1e-4)


def test_there_is_no_seam_after_the_first_steps():
    speeds = small_network(sensors=12, days=10, step_minutes=5)
    table = pretrained.forecast(speeds, since="2024-01-17", every="1h", horizon="2h")
    forecasts = table["forecast"].to_numpy().reshape(-1, 24)
    moves = np.abs(np.diff(forecasts)).mean(axis=0)
    assert moves[11] < 1.2 * np.delete(moves, 11).max()


def test_a_closure_with_a_trickle_is_followed_and_named():
    trickle = np.random.default_rng(0).poisson(2, 96) + 1
    table = first_sensor(pretrained.forecast(edited(COUNTS, np.s_[-96:, 0], trickle), horizon="1d"))
    level = np.nanmean(COUNTS.readings[:, 0])
    assert table[["forecast", "usual"]].mean().max() < 0.02 * level
    assert set(table["health"]) == {"level-change"}


def test_a_reopening_is_followed_within_a_week():
    works = edited(COUNTS, np.s_[:-168, 0], np.round(0.3 * COUNTS.readings[:-168, 0]))
    reopened, open_throughout = (
        first_sensor(pretrained.forecast(x, horizon="7d")) for x in (works, COUNTS)
    )
    for column in ("forecast", "usual"):
        assert reopened[column].mean() == pytest.approx(open_throughout[column].mean(), rel=0.12)


@pytest.mark.parametrize("days_open", [1, 2, 4])
def test_a_road_shut_for_weeks_is_forecast_from_its_first_day_open(days_open):
    until = COUNTS.until(COUNTS.times[(63 + days_open) * 24 - 1])  # open from a Monday
    trickle = np.random.default_rng(0).poisson(2, 50 * 24) + 1
    reopened = edited(until, np.s_[13 * 24 : 63 * 24, 0], trickle)
    after, never_shut = (
        first_sensor(pretrained.forecast(x, horizon="1d")) for x in (reopened, until)
    )
    assert after["forecast"].mean() == pytest.approx(never_shut["forecast"].mean(), rel=0.25)


@pytest.mark.parametrize(("days", "hours_back"), [(45, 3), (420, 0)])
def test_after_a_long_silence_a_day_keeps_its_shape_and_level(days, hours_back):
    monday = COUNTS.readings[:24, 0]
    silence = np.full(((days + -days % 7) * 24, 6), np.nan)
    network = network_of(np.vstack([COUNTS.readings, silence, COUNTS.readings[:hours_back]]))
    table = pretrained.forecast(network, at=network.times[-1], horizon=24 - hours_back)
    errors = table["forecast"][: 24 - hours_back] - monday[hours_back:]
    assert errors.abs().mean() < 0.3 * monday.mean()


def test_the_last_slot_before_a_clock_change_has_its_hours():
    network = network_of(
        small_network(2, 4, 5).readings, 300, "2024-03-27", timezone="Europe/Berlin"
    )
    assert len(pretrained.forecast(network, at="2024-03-30 20:50", horizon=297)) == 2 * 297


def test_damaged_readings_do_not_reach_the_day_network_whole():
    model, issues = pretrained.for_data(COUNTS), range(COUNTS.stop - 30, COUNTS.stop - 29)
    doubled = edited(COUNTS, np.s_[-41:-29], 2 * COUNTS.readings[-41:-29])
    blocks = (
        next(model.forecast_blocks(x, issues, corrupt=lambda batch: batch))
        for x in (COUNTS, doubled)
    )
    np.testing.assert_array_equal(*(block.blended["days"] for block in blocks))


def test_intervals_recover_their_coverage_when_the_networks_own_word_is_wrong():
    model = pretrained.for_data(COUNTS, "3d")
    days = deepcopy(model.anchor.networks.days)
    for member in days.members:
        member.correction.head.bias[-2:] -= 0.5  # its reach shrinks by about half
    networks = replace(model.anchor.networks, days=days)
    overconfident = replace(model, anchor=replace(model.anchor, networks=networks))

    def coverage(network, since):
        scores = roadcast.evaluate(overconfident, network, since=since, every="11h")
        return scores.to_dict()["intervals"]["coverage"]

    assert coverage(COUNTS.until("2024-01-12"), "2024-01-09") < 0.7 < coverage(COUNTS, "2024-02-20")


def test_a_correction_of_past_readings_recalibrates_the_same_day():
    noise = np.random.default_rng(0).lognormal(0, 0.4, (200, 6))
    corrected = edited(COUNTS, np.s_[-250:-50], COUNTS.readings[-250:-50] * noise)
    pretrained.forecast(COUNTS)
    after_the_original = pretrained.forecast(corrected)
    remembering._by_owner.clear()
    assert_same_forecasts(after_the_original, pretrained.forecast(corrected), 0)


def test_a_sensor_that_never_reported_gets_the_others_mean():
    table = pretrained.forecast(edited(COUNTS, np.s_[:, 0], np.nan), horizon="2d")
    dead, others = np.split(table["forecast"].to_numpy().reshape(6, 48), [1])
    assert dead[0] == pytest.approx(others.mean(axis=0), rel=1e-5)


def test_a_new_sensor_brings_its_whole_history():
    others = COUNTS.select(COUNTS.ids[1:])
    as_new = first_sensor(pretrained.advanced(others, "7d").forecast(COUNTS))
    as_known = first_sensor(pretrained.forecast(COUNTS, horizon="7d"))
    assert as_new["usual"].to_numpy() == pytest.approx(as_known["usual"].to_numpy(), rel=1e-4)
    assert as_new["forecast"].to_numpy() == pytest.approx(as_known["forecast"].to_numpy(), rel=0.05)


@pytest.mark.parametrize("days", [9, 40])
def test_the_usual_follows_a_change_of_level_without_the_day_network(days):
    counts = small_network(sensors=2, days=80, step_minutes=5, quantity="flow")
    halved = np.s_[-288 * days :, 0]
    changed = edited(counts, halved, counts.readings[halved] / 2)
    before, after = (pretrained.forecast(each, at=counts.times[-130]) for each in (counts, changed))
    ratios = (after["usual"] / before["usual"]).groupby(after["sensor"]).mean()
    assert ratios.tolist() == pytest.approx([0.5, 1], abs=0.1)


@pytest.fixture(scope="module")
def next_hour():
    """Counts, and a model of their first two weeks that leans wholly on its own weights."""
    counts = small_network(sensors=10, days=19, step_minutes=5, quantity="flow")
    model = roadcast.fit(counts.until(counts.times[288 * 14 - 1]), effort="quick")
    return counts, replace(model, anchor=replace(model.anchor, fitted_share=np.ones(12, "f4")))


@pytest.mark.parametrize("change", ["noisier", "thinner"])
def test_the_next_hours_intervals_keep_their_promise_after_a_change(next_hour, change):
    counts, model = next_hour
    later = np.s_[288 * 14 :]
    noise = np.random.default_rng(0).lognormal(0, 0.35, counts.readings[later].shape)
    changed = edited(
        counts, later, counts.readings[later] * (noise if change == "noisier" else 0.4)
    )
    scores = roadcast.evaluate(model, changed, since=counts.times[288 * 17], every=13)
    assert 0.72 < scores.to_dict()["intervals"]["coverage"] < 0.9

    time = counts.times[288 * 17 + 52]
    backtest = model.forecast(changed, since=counts.times[288 * 16], every=20)
    assert_same_forecasts(backtest[backtest["issued"] == time], model.forecast(changed.until(time)))


def test_a_fit_on_too_little_is_the_pretrained_forecast():
    days = COUNTS.until("2024-01-09 23:00")
    model = roadcast.fit(days, horizon="7d")
    assert (model.name, model.record.kept) == ("anchornet", "pretrained")
    assert_same_forecasts(model.forecast(days), pretrained.forecast(days, horizon="7d"))


def test_a_fit_that_learns_nothing_keeps_the_pretrained_weights():
    week = COUNTS.until("2024-01-21 23:00")
    model = roadcast.fit(week, effort="quick", settings={"rate": 0, "matrix_rate": 0})
    assert model.record.kept == "pretrained"
    assert model.record.log.checks
    assert_same_forecasts(model.forecast(week), pretrained.forecast(week), tolerance=1)


def test_a_feed_stuck_throughout_the_tail_still_gets_the_pretrained_forecast():
    stuck = edited(COUNTS.until("2024-01-21 23:00"), np.s_[-130:], 777)
    assert roadcast.fit(stuck).record.kept == "pretrained"


def test_a_fit_takes_what_only_its_own_model_can_learn():
    """Each sensor repeats its upstream neighbour's noise a step later."""
    noise = np.random.default_rng(0).normal(0, 8, 24 * 30 + 6)
    echoes = np.column_stack([noise[6 - delay :][: 24 * 30] for delay in range(6)])
    network = replace(COUNTS, readings=(100 + echoes).astype(np.float32))
    model = roadcast.fit(
        network, horizon=1, settings={"million_tokens": 3, "epochs": 20, "width": 32}
    )
    scores = model.record.validation
    assert model.record.kept == "own"
    assert scores["model"]["mae"] < 0.8 * scores["pretrained"]["mae"]


def test_a_file_of_that_name_comes_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    roadcast.fit(COUNTS, "persistence").save("pretrained")
    assert roadcast.load("pretrained").name == "persistence"

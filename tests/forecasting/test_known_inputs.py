"""Effects are put into plain invented counts by hand, and must come back out."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import roadcast
from support import assert_same_forecasts

DAYS, FITTED = 77, 63 * 24
TIMES = pd.date_range("2024-03-04", periods=DAYS * 24, freq="h", name="timestamp")
IDS = list("abcdef")
RAIN, MATCH = 0.75, 1.6  # each multiplies the counts; a match only those of "a"


def spells(random, hours=8):
    return lfilter([np.sqrt(2 / hours)], [1, 1 / hours - 1], random.standard_normal(len(TIMES)))


RANDOM = np.random.default_rng(0)
WEATHER = pd.DataFrame({"rain": 2.0 * (spells(RANDOM) > 0.8), "noise": spells(RANDOM), "flat": 3.0})
WEATHER.insert(0, "timestamp", TIMES)
STARTS = TIMES[17::24][[3, 11, 16, 26, 30, 39, 48, 54, 65]]
EVENTS = pd.DataFrame({"start": STARTS, "end": STARTS + pd.Timedelta("3h"), "event": "match"})
PLAIN = np.outer(1.2 - np.cos(TIMES.hour / 24 * 2 * np.pi), 300 + 40 * np.arange(len(IDS)))
EXPECTED = PLAIN * np.where(WEATHER.rain, RAIN, 1)[:, None]
for start in STARTS:
    EXPECTED[TIMES.get_loc(start) :][:3, 0] *= MATCH
COUNTS = pd.DataFrame(RANDOM.poisson(EXPECTED), TIMES, IDS)


def network(counts=COUNTS, known=None):
    return roadcast.read(counts, unit="veh/h", known=known)


def fitted(known, model="climatology", **options):
    return roadcast.fit(network(COUNTS[:FITTED]), model, horizon=72, known=known, **options)


def error(table):
    rows = TIMES.get_indexer(table.time)
    return np.abs(table.forecast - EXPECTED[rows, pd.Index(IDS).get_indexer(table.sensor)]).mean()


def backtest(model, known, **options):
    span = {"since": TIMES[FITTED], "at": TIMES[-73], "every": 31}
    return model.forecast(network(), known=known, **span, **options)


@pytest.fixture(scope="module")
def model():
    return fitted([WEATHER, EVENTS], "anchornet", effort="quick")


def test_real_effects_are_recovered_and_no_others(model):
    effects = model.effects().set_index(["input", "sensor"]).effect
    assert model.inputs == ["event", "flat", "noise", "rain"]
    assert set(effects.index.unique("input")) == {"event", "rain"}
    assert effects["rain"].to_numpy() == pytest.approx(RAIN - 1, rel=0.1)
    assert effects["event"].drop("a").abs().max() < 0.03

    table = model.forecast(network(), known=[WEATHER, EVENTS], at=STARTS[-1] - pd.Timedelta("1D"))
    during = table[table.time.between(STARTS[-1], STARTS[-1] + pd.Timedelta("2h"))]
    assert error(during[during.sensor == "a"]) < 0.2 * (MATCH - 1) * PLAIN[18, 0]
    assert error(backtest(model, [WEATHER, EVENTS])) < 0.02 * PLAIN.mean()


def test_useless_inputs_change_nothing():
    assert_same_forecasts(
        backtest(fitted(WEATHER.drop(columns="rain")), WEATHER), backtest(fitted(None), None)
    )


def test_a_missing_input_falls_back_and_says_so(model, caplog):
    without = error(backtest(roadcast.load("pretrained"), None, horizon=72))
    assert error(backtest(model, None)) < 1.15 * without
    assert "'rain' is not given" in caplog.text

    at, caplog_start = TIMES[FITTED + 100], len(caplog.text)
    whole, short = (
        model.forecast(network(), known=[weather, EVENTS], at=at)
        for weather in (WEATHER, WEATHER[: FITTED + 125])
    )
    assert "'rain' is missing for 48 of the 72 steps" in caplog.text[caplog_start:]
    assert_same_forecasts(whole[whole.step <= 20], short[short.step <= 20])
    last_day = whole.step > 48
    widths = [
        ((each.upper - each.lower) / each.forecast)[last_day].mean() for each in (whole, short)
    ]
    assert widths[1] > 2 * widths[0]


def test_unseen_labels_and_inputs_are_named(model, caplog):
    at = STARTS[-1] - pd.Timedelta("1D")
    model.forecast(network(), known=[WEATHER.assign(fog=1), EVENTS.assign(event="Fair")], at=at)
    assert "'event' has 'fair', which training never saw" in caplog.text
    assert "not fitted with 'fog'" in caplog.text


def test_labels_in_place_of_numbers_are_named_and_not_used(model, caplog):
    mistaken = model.forecast(network(), known=WEATHER.assign(rain="heavy"), at=TIMES[FITTED])
    assert "'rain' has labels, but the model was fitted on numbers" in caplog.text
    assert_same_forecasts(mistaken, model.forecast(network(), at=TIMES[FITTED]))


def test_a_label_that_first_comes_after_the_fit_is_named(caplog):
    table = pd.DataFrame({"timestamp": TIMES, "show": np.where(TIMES[FITTED] == TIMES, "gig", "")})
    fitted(table).forecast(network(COUNTS[:FITTED]), known=table)
    assert "'show' has 'gig', which training never saw" in caplog.text


@pytest.mark.parametrize("others", [0, 25], ids=["labels", "free text"])
def test_matches_that_each_have_a_name_are_learned_as_one(others):
    named = EVENTS.assign(event=[f"City v {rival}" for rival in range(len(EVENTS))])
    before = pd.date_range("2023-01-01 17:00", periods=others, freq="7D")
    old = pd.DataFrame(
        {"start": before, "end": before + pd.Timedelta("3h"), "event": before.day_of_year}
    )
    model = fitted(pd.concat([old.assign(event="Town v " + old.event.astype(str)), named]))
    table = model.forecast(network(), known=named[-1:], at=STARTS[-1] - pd.Timedelta("1D"))
    during = table[(table.sensor == "a") & (table.time == STARTS[-1] + pd.Timedelta("1h"))]
    assert (during.forecast / during.usual).item() == pytest.approx(MATCH, rel=0.15)


def test_the_parts_add_up(model):
    works = pd.DataFrame({"start": [TIMES[-60]], "end": [TIMES[-50]], "sensor": "b", "open": 0.5})
    table = backtest(model, [WEATHER, EVENTS, works], parts=True)
    parts = table.filter(like="part_")
    assert list(parts) == [f"part_{x}" for x in ("usual", "level", "event", "rain", "open", "rest")]
    assert parts.sum(axis=1).to_numpy() == pytest.approx(table.forecast, abs=0.01)
    is_wet = table.time.isin(TIMES[WEATHER.rain > 0])
    assert (table.part_rain / table.usual)[is_wet].median() < -0.15


def test_the_level_part_holds_a_fresh_change_of_level():
    counts = pd.DataFrame(np.random.default_rng(1).poisson(PLAIN), TIMES, IDS)
    counts = counts[: -4 * 24].copy()  # up to a Wednesday's end
    counts.iloc[-40:, 0] //= 2
    table = roadcast.load("pretrained").forecast(network(counts), parts=True)
    totals = table.groupby("sensor")[["usual", "part_level", "part_rest"]].sum()
    assert totals.part_level["a"] < -0.3 * totals.usual["a"]
    assert totals.part_rest.abs().max() < 0.05 * totals.usual.min()


def forecasts_of_weather():
    """Each noon gives the next three days, more wrongly the further ahead."""
    random, tables = np.random.default_rng(2), []
    for row in range(12, len(TIMES) - 72, 24):
        table = WEATHER[["timestamp", "rain"]][row : row + 72].assign(published=TIMES[row])
        table["rain"] = table.rain.mask(random.random(72) < np.arange(72) / 200, 1.0)
        tables.append(table)
    return pd.concat(tables)


@pytest.mark.parametrize("weather", [WEATHER[: FITTED + 90], forecasts_of_weather()])
def test_a_backtest_equals_the_live_forecast_and_a_saved_model_moved_on(model, weather, tmp_path):
    table = model.forecast(network(), known=weather, since=TIMES[FITTED], at=TIMES[FITTED + 120])
    for row in (FITTED + 11, FITTED + 12, FITTED + 119):
        then = weather[weather.published <= TIMES[row]] if "published" in weather else weather
        live = model.forecast(network(COUNTS[: row + 1]), known=then)
        assert_same_forecasts(table[table.issued == TIMES[row]], live)

    model.advanced(network(COUNTS[: row - 5]), known=then).save(tmp_path / "model")
    later = then[then.timestamp >= TIMES[row - 5]] if "published" in weather else then
    moved = roadcast.load(tmp_path / "model")
    assert_same_forecasts(moved.forecast(network(COUNTS[row - 5 : row + 1]), known=later), live)


@pytest.mark.parametrize("days", [2, 20])
def test_a_closure_needs_no_history_and_leaves_no_trace(days):
    first, stop = FITTED - 24 * days, FITTED + 9
    counts = COUNTS.copy()
    counts.iloc[first:stop, 1] = 0
    works = pd.DataFrame({"start": [TIMES[first]], "end": [TIMES[stop]], "sensor": "b", "open": 0})
    pretrained = roadcast.load("pretrained")
    table = pretrained.forecast(network(counts[:FITTED]), known=works, horizon=24)
    table = table[table.sensor == "b"]
    assert (table.upper[:9] == 0).all()
    assert set(table.health) == {"ok"}
    assert table.forecast[9:].to_numpy() == pytest.approx(PLAIN[stop : FITTED + 24, 1], rel=0.15)
    told, untold = (roadcast.inspect(network(counts, each)).health for each in (works, None))
    assert told.loc["b", "zero"] == 0 < untold.loc["b", "zero"]


def test_a_closure_late_in_the_horizon_counts_live_too():
    start = TIMES[FITTED + 120]
    works = pd.DataFrame({"start": [start], "end": [TIMES[FITTED + 130]], "open": 0})
    table = roadcast.load("pretrained").forecast(
        network(COUNTS[:FITTED]), known=works, horizon="7d"
    )
    assert table.step[table.forecast == 0].unique().tolist() == list(range(121, 131))


@pytest.mark.parametrize("carried", [0.5, 1])
@pytest.mark.parametrize("is_late", [False, True])
def test_half_a_road_is_forecast_as_it_runs_and_reopens_as_it_was(carried, is_late):
    first, stop = FITTED - 24 * 10, FITTED + 24
    counts = pd.DataFrame(np.random.default_rng(1).poisson(PLAIN), TIMES, IDS)[:FITTED]
    counts.iloc[first:, 1] = (counts.iloc[first:, 1] * carried).astype(int)
    works = pd.DataFrame(
        {"start": [TIMES[first]], "end": [TIMES[stop]], "sensor": "b", "open": 0.5}
    )
    works = works.assign(published=TIMES[FITTED - 3]) if is_late else works
    table = roadcast.load("pretrained").forecast(network(counts), known=works, horizon=48)
    by_day = table.forecast[table.sensor == "b"].to_numpy().reshape(2, 24).sum(axis=1)
    assert by_day / PLAIN[:24, 1].sum() == pytest.approx([carried, 1], rel=0.05)


@pytest.mark.parametrize("past", ["missing", "published late"])
def test_a_season_that_the_readings_already_show_is_not_counted_twice(past):
    warmth = 2 * spells(np.random.default_rng(3), 30) + np.linspace(0, 1, len(TIMES)) * 30
    warmth[40 * 24 :] -= np.linspace(0, 40, len(TIMES) - 40 * 24)  # a cold season after the fit
    weather = pd.DataFrame({"timestamp": TIMES, "warmth": warmth})
    expected = PLAIN * np.exp(0.03 * warmth)[:, None]
    counts = pd.DataFrame(np.random.default_rng(1).poisson(expected), TIMES, IDS)
    model = roadcast.fit(network(counts[: 40 * 24]), effort="quick", horizon=72, known=weather)
    now = len(TIMES) - 7 * 24
    published = TIMES[:now].shift(1, "h").append(TIMES[[now - 1] * 7 * 24])
    given = weather[now:] if past == "missing" else weather.assign(published=published)
    table = model.forecast(network(counts[:now]), known=given)
    assert table.forecast.sum() == pytest.approx(expected[now : now + 72].sum(), rel=0.1)


def test_a_quiet_spell_everywhere_is_not_put_down_to_slight_works():
    counts = pd.DataFrame(np.random.default_rng(1).poisson(PLAIN), TIMES, IDS)[:FITTED]
    counts[-48:] //= 2
    works = pd.DataFrame({"start": [TIMES[FITTED - 48]], "end": [None], "sensor": "b", "open": 0.9})
    pretrained = roadcast.load("pretrained")
    told, untold = (pretrained.forecast(network(counts), known=each) for each in (works, None))
    assert told.forecast.to_numpy() == pytest.approx(untold.forecast.to_numpy(), rel=0.1)


def test_closures_need_to_know_speeds_from_counts_and_roads_from_the_network():
    works = pd.DataFrame({"start": [TIMES[-1]], "end": [None], "sensor": "b", "open": 0})
    speeds = pd.DataFrame(np.random.default_rng(0).normal(90, 3, PLAIN.shape), TIMES, IDS)
    with pytest.raises(roadcast.RoadcastError, match="look like speeds"):
        roadcast.load("pretrained").forecast(speeds, known=works)
    with pytest.raises(roadcast.RoadcastError, match="would close every road, as its 'route'"):
        network(known=works.drop(columns="sensor").assign(route="High Street"))


def test_a_closure_published_later_is_unknown_before():
    works = pd.DataFrame({"start": [TIMES[-9]], "end": [TIMES[-1]], "open": 0})
    table = roadcast.load("pretrained").forecast(
        network(), known=works.assign(published=TIMES[-12]), since=TIMES[-13], at=TIMES[-12]
    )
    lowest = table.groupby("issued").forecast.min()
    assert lowest.iloc[0] > 30
    assert lowest.iloc[1] == 0


def test_an_update_keeps_the_effects_and_learns_new_ones():
    rain = WEATHER[["timestamp", "rain"]]
    earlier = roadcast.fit(network(COUNTS[: 30 * 24]), "climatology", known=rain)
    for counts in (COUNTS, COUNTS[30 * 24 :]):
        updated = roadcast.fit(network(counts), start_from=earlier, known=[rain, EVENTS])
        assert set(updated.effects().input) == {"rain", "event"}
    with_little = roadcast.fit(network(), start_from=earlier, known=rain[-100:])
    assert set(with_little.effects().input) == {"rain"}


def test_a_lone_parsed_date_is_a_whole_day():
    works = pd.DataFrame({"date": TIMES[[FITTED]], "sensor": "a", "open": 0})
    assert (network(known=works).open_shares() == 0).sum() == 24
    holidays = pd.DataFrame({"start": TIMES[[0]], "end": TIMES[[48]]})
    assert len(roadcast.read(COUNTS, holidays=holidays).clock.holiday_dates) == 3


@pytest.mark.parametrize("days", [2, 3, 14])
def test_an_input_that_repeats_is_learned_only_if_it_has_an_effect(days):
    is_on = (np.arange(len(TIMES)) // 24 % days == 1) & (TIMES.hour >= 8) & (TIMES.hour < 16)
    market = pd.DataFrame({"timestamp": TIMES, "market": is_on.astype(int)})
    counts = np.random.default_rng(1).poisson(PLAIN * np.where(is_on, 1.3, 1)[:, None])
    model = roadcast.fit(network(pd.DataFrame(counts, TIMES, IDS), market), "climatology")
    assert model.effects().effect.tolist() == pytest.approx([0.3] * len(IDS), abs=0.04)
    assert fitted(market).effects().empty


@pytest.mark.parametrize(
    ("first", "carried", "hours"),
    [(-48, 1, 24), (0, 1, 24), (0, 1, 12), (48, 1, 24), (48, 0.5, 24)],
    ids=["before the data", "with it", "mornings", "two days in", "two days in, and felt"],
)
def test_works_with_no_weeks_before_them_invent_no_traffic(first, carried, hours):
    starts = pd.date_range(TIMES[0] + pd.Timedelta(hours=first), TIMES[24 * 24], freq="D")
    ends = starts + pd.Timedelta(hours=hours, seconds=-1)
    works = pd.DataFrame({"start": starts, "end": ends, "sensor": "b", "open": 0.5})
    expected = PLAIN[: 24 * 24].copy()
    expected[max(first, 0) :, 1] *= carried
    counts = pd.DataFrame(np.random.default_rng(1).poisson(expected), TIMES[: 24 * 24], IDS)
    planned = works[-1:].assign(sensor="c", end=ends[-1] + pd.Timedelta(hours=24 - hours))
    pretrained, known = roadcast.load("pretrained"), pd.concat([works, planned])
    table = pretrained.forecast(network(counts), known=known, horizon=48)
    shares = table.forecast.to_numpy().reshape(-1, 2, 24).sum(axis=2) / PLAIN[:24].sum(0)[:, None]
    assert shares[1] == pytest.approx([carried, 1], rel=0.06)
    if first <= 0:  # such works say nothing of what others will take
        assert shares[2] == pytest.approx([0.5, 1], rel=0.06)
    moved = pretrained.advanced(network(counts[: 4 * 24]), 48, known=known)
    assert_same_forecasts(moved.forecast(network(counts[4 * 24 :]), known=known), table, 0.05)


def test_later_works_at_a_new_sensor_change_no_earlier_forecast():
    counts = pd.DataFrame(np.random.default_rng(1).poisson(PLAIN), TIMES, IDS)[: 13 * 24] * 1.0
    counts.loc[: TIMES[7 * 24], ["c", "d", "e", "f"]] = np.nan
    counts.loc[TIMES[9 * 24] :, ["c", "d", "e"]] *= 1.3
    counts.loc[: TIMES[12 * 24], "f"] = np.nan
    starts = TIMES[[9 * 24, 12 * 24]]
    works = pd.DataFrame({"start": starts, "end": None, "sensor": ["b", "f"], "open": 0.5})
    model = roadcast.fit(network(counts[: 6 * 24]), "climatology")
    live = model.forecast(network(counts[: 11 * 24]), known=works)
    backtest = model.forecast(network(counts), known=works, since=TIMES[11 * 24 - 1], every="1d")
    assert_same_forecasts(backtest[: len(live)], live)

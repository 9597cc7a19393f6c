from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import roadcast
from roadcast import RoadcastError
from roadcast.network import Measure
from support import assert_same_forecasts, edited, network_of, small_network

COLUMNS = "sensor issued time step forecast lower upper usual basis health"


def test_the_long_table(fitted, freeway):
    table = fitted.forecast(freeway, since=freeway.times[-2])
    assert " ".join(table.columns) == COLUMNS
    assert len(table) == 2 * 24 * 12
    assert (table["time"] - table["issued"] == table["step"] * pd.Timedelta("15min")).all()
    assert table["issued"].unique().tolist() == freeway.times[-2:].tolist()


def test_the_saved_anchors_include_the_tail_and_follow_new_days():
    days = np.arange(1.0, 13)[:, None] * 10 + np.arange(24) % 2
    network = network_of(days.ravel())  # each day reads 10 more than the last
    model = roadcast.fit(network, "climatology:daytype", until="2024-01-17 23:00")
    assert model.forecast(network, at="2024-01-17 23:00")["usual"][0] == pytest.approx(420 / 8)
    assert model.forecast(network, at="2024-01-18 23:00")["usual"][0] == pytest.approx(530 / 9)


def test_an_hour_of_readings_is_enough(fitted, freeway):
    table = fitted.forecast(freeway.since(freeway.times[-4]))
    assert (table["forecast"] - fitted.forecast(freeway)["forecast"]).abs().mean() < 1


def test_one_late_reading_does_not_wipe_the_remembered_days(fitted, freeway):
    known = freeway.until("2024-01-17 00:00")
    sparse = edited(known.since(known.times[-60]), np.s_[1:-1], np.nan)
    assert_same_forecasts(fitted.forecast(sparse), fitted.forecast(known), 0)


def test_a_new_sensors_history_does_not_wipe_them_either(fitted, freeway):
    known = freeway.until("2024-01-17 00:00").to_frame()
    hour = known[-4:].reindex(known.index[-60:])
    table = fitted.forecast(hour.assign(newcomer=np.linspace(50, 60, 60)))
    assert_same_forecasts(table[table["basis"] != "new"], fitted.forecast(known))


def test_a_sensor_installed_after_the_fit_is_new(tmp_path):
    network = edited(edited(small_network(), np.s_[:, 2], np.nan), np.s_[-3:, 2], [14, 16, 15])
    roadcast.fit(network, "climatology", until=network.times[-9]).save(tmp_path / "model")
    table = roadcast.load(tmp_path / "model").forecast(network).set_index("sensor")
    assert (
        table["basis"].groupby("sensor").first().tolist() == ["live"] * 2 + ["new"] + ["live"] * 2
    )
    assert table.loc[network.ids[2], "forecast"].tolist() == pytest.approx([15] * 12)


def test_a_feed_frozen_throughout_the_validation_tail_is_refused():
    with pytest.raises(RoadcastError, match=r"No trusted reading lies after .* until="):
        roadcast.fit(edited(small_network(), np.s_[-100:], 88), "persistence")


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("time,site,volume", {"unit": "veh/h"}),
        ("time,site,speed (mph)", {"unit": "km/h"}),
        ("time,site,volume", {"encoding": "cp1251"}),
    ],
)
def test_a_model_reads_its_own_file_as_it_was_told_to(tmp_path, header, options):
    times = pd.date_range("2024-01-08", periods=300, freq="15min")
    rows = [
        f"{time},{'Мост' if 'encoding' in options else 'A'},{50 + i % 7}"
        for i, time in enumerate(times)
    ]
    (path := tmp_path / "data.csv").write_text("\n".join([header, *rows]), "cp1251")
    table = roadcast.fit(roadcast.read(path, **options), "persistence").forecast(path)
    assert (table["forecast"].tolist(), set(table["basis"])) == (pytest.approx([55] * 12), {"live"})


def test_data_in_another_unit_is_converted(fitted, freeway):
    in_mph = replace(freeway, readings=freeway.readings / 1.609344, measure=Measure("speed", "mph"))
    assert_same_forecasts(fitted.forecast(in_mph), fitted.forecast(freeway), 0.01)


def test_wall_clock_data_meets_a_model_with_a_time_zone():
    readings = np.random.default_rng(0).uniform(50, 60, 24 * 8)
    zoned = network_of(readings, start="2024-03-25", timezone="Europe/Berlin")
    model = roadcast.fit(zoned, "persistence", until="2024-03-29")
    wall = roadcast.read(zoned.to_frame().tz_localize(None))
    since = "2024-03-30"
    assert_same_forecasts(model.forecast(wall, since=since), model.forecast(zoned, since=since))


def test_implausible_zeros_stay_out_of_the_inputs_and_show_in_health():
    flow = replace(small_network(quantity="flow", days=8), measure=Measure())
    dead = edited(flow, np.s_[-20:, 0], 0)
    row = roadcast.fit(flow, "persistence").forecast(dead).iloc[0]
    assert (row["health"], row["basis"]) == ("zero", "usual")
    assert row["forecast"] == pytest.approx(flow.readings[-21, 0])


def test_wider_levels_nest(fitted, freeway):
    narrow, wide = (fitted.forecast(freeway, level=level) for level in (50, 95))
    assert (wide["lower"] < narrow["lower"]).all()
    assert (wide["upper"] > narrow["upper"]).all()


def test_chances_agree_with_the_interval(fitted, freeway):
    (block,) = fitted.forecast_blocks(freeway, fitted.issues(freeway))
    assert block.chance_below(block.interval(80)[1][0, 3])[0, 3] == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda model, data: model.forecast(small_network()), "step of 30 min .* 15 min"),
        (lambda model, data: model.forecast(data, at="2020-01-01"), "data starts at 2024"),
        (lambda model, data: model.forecast(data, since="2025-01-01"), "data ends at 2024"),
        (lambda model, data: model.forecast(data, at="2099-01-01"), "over ten years"),
        (lambda model, data: model.forecast(data, level=0.8), "percentage from 1 to 99"),
        (
            lambda model, data: roadcast.fit(data, "blend", until="2024-01-09 20:00"),
            "Too little history",
        ),
        (lambda model, data: roadcast.fit(data, horizon="15d"), "over 14 d"),
        (lambda model, data: model.forecast(data, horizon="1d"), "model forecasts 12"),
        (lambda model, data: roadcast.fit(data, horizon="20min"), "whole number of steps"),
        (lambda model, data: roadcast.fit(data, "lstm"), "Unknown model 'lstm'; use one of"),
        (lambda model, data: roadcast.fit(data, "climatology:x"), "has daytype, weekday"),
        (lambda model, data: roadcast.fit(data, settings={"width": "wide"}), "whole number"),
        (lambda model, data: roadcast.fit(data, settings={"dropout": 2}), "dropout cannot be"),
        (lambda model, data: roadcast.fit(data, settings={"depth": 2}), "no option 'depth'"),
        (lambda model, data: roadcast.fit(data, device="tpu"), "Unknown device"),
        (lambda model, data: roadcast.fit(data, settings={"rate": 1e30}), "loss became"),
    ],
)
def test_mistakes_get_one_clear_line(fitted, freeway, attempt, message):
    with pytest.raises(RoadcastError, match=message) as refusal:
        attempt(fitted, freeway)
    assert "\n" not in str(refusal.value)


def test_a_horizon_may_be_a_length_of_time(freeway):
    assert roadcast.fit(freeway, "persistence", horizon="90min").horizon == 6


def test_keeping_suspect_readings_uses_a_stuck_value_but_never_an_impossible_one():
    network = small_network()
    stuck = edited(edited(network, np.s_[-30:, 0], 33), np.s_[-1, 1], 999)
    for keep, expected in ((False, "usual"), (True, "live")):
        model = roadcast.fit(network.until(network.times[-40]), "persistence", keep_suspect=keep)
        first = model.forecast(stuck, horizon=1)
        assert first["health"][:2].tolist() == ["stuck", "out-of-range"]
        assert first["basis"][:2].tolist() == [expected, "stale"]


def test_a_stray_row_does_not_carry_an_advanced_model_forward(fitted, freeway):
    table = freeway.to_frame()
    table.loc[pd.Timestamp("2024-03-01")] = 90
    assert fitted.advanced(table).network.stop == freeway.stop

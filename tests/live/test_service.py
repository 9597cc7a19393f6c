import random
import sqlite3
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import roadcast
from roadcast.errors import RoadcastError
from roadcast.live.service import Service
from roadcast.live.snapshot import NotFoundError
from serving import in_this_process, rows_of
from support import assert_same_forecasts, edited, small_network, tend

DAY = 96


def assert_serves(service, forecaster, network):
    assert_same_forecasts(service.snapshot().table, forecaster.forecast(network))


def test_every_slot_equals_the_backtest_and_is_scored_alike(service, fitted, freeway, start):
    network = freeway.between(start, start + DAY + 1)
    served = []
    for slot in network.slots:
        rows = rows_of(network, slot)
        service.post(rows[:9])
        service.post(rows[9:])
        served.append(service.snapshot().table)
        if slot % 40 == 0:
            service.accuracy()  # scores that are kept must follow the later truth
    backtest = fitted.forecast(network, since=network.times[0]).groupby("issued")
    for table, (_, expected) in zip(served, backtest, strict=True):
        assert_same_forecasts(table, expected)
    accuracy = service.accuracy()
    expected = roadcast.evaluate(fitted, network, since=network.times[0]).to_dict()
    assert accuracy["cells"] == expected["cells"]
    assert accuracy["mae"] == pytest.approx(expected["mae"], rel=1e-4)
    assert accuracy["coverage"] == pytest.approx(expected["intervals"]["coverage"], abs=1e-3)
    persistence = expected["baselines"]["persistence"]["mae"]
    assert accuracy["baselines"]["persistence"]["mae"] == pytest.approx(persistence, rel=1e-4)
    onsets = expected["congestion_onsets"]
    assert accuracy["alerts"]["warnings"] == onsets["warnings"] > 0
    assert accuracy["alerts"]["precision"] == onsets["precision"] > 0.5
    assert accuracy["alerts"]["recall"] == onsets["recall"]


def test_work_done_between_posts_follows_later_readings(service, fitted, freeway, start):
    network = freeway.between(start, start + 8)
    for slot in network.slots:
        rows = rows_of(network, slot)
        service.post(rows[:20])
        tend(service)  # which freezes the forecast early
        if slot % 2:
            service.post(rows[20:])
        else:
            network = edited(
                network,
                np.s_[slot - start, [network.ids.index(x["sensor"]) for x in rows[20:]]],
                np.nan,
            )
        if slot == start + 5:
            network = edited(network, np.s_[3, 0], 25)
            service.post(rows_of(network, start + 3))
        snapshot = service.snapshot()
        kept, again = snapshot.earlier, snapshot.issue.earlier()
        np.testing.assert_allclose([kept.forecast, kept.truth], [again.forecast, again.truth], 1e-4)
    assert snapshot.kept_earlier is not None
    for slot in network.slots[-3:-1]:
        expected = fitted.forecast(network.between(start, slot + 1))
        assert_same_forecasts(service.frozen(slot), expected)


def test_the_charts_go_back_into_the_model_s_own_readings(service, fitted, freeway, start):
    service.post(rows_of(freeway, start))
    shown, _ = service.hindsight.of(range(start - 20, start + 1), freeway.sensors.index)
    np.testing.assert_allclose(shown, freeway.between(start - 20, start + 1).readings, 1e-5)


def test_order_and_repeats_change_nothing(service, fitted, freeway, start):
    network = freeway.between(start, start + 2 * DAY)
    rows = rows_of(network) * 2
    random.Random(0).shuffle(rows)
    for first in range(0, len(rows), 300):
        service.post(rows[first : first + 300])
    assert_serves(service, fitted, network)


@pytest.mark.parametrize("late", [2, DAY + 30, 2 * DAY + 80])
def test_a_correction_counts_however_late_but_not_in_the_frozen_copy(
    service, fitted, freeway, start, late
):
    network = freeway.between(start, freeway.stop)
    for first in range(start, network.stop, 8):
        service.post(rows_of(network, first, first + 8))
    frozen = service.frozen(network.stop - 9)
    corrected = edited(network, np.s_[-late:], 40.0)
    corrected.readings[-late:] += np.random.default_rng(0).random((late, 24), np.float32)
    service.post(rows_of(corrected, network.stop - late, network.stop))
    assert_serves(service, fitted, corrected)
    assert_same_forecasts(service.frozen(network.stop - 9), frozen, tolerance=0)
    with pytest.raises(NotFoundError):
        service.frozen(start + 7)


def test_discarded_days_still_shape_the_forecast_after_a_restart(restart, fitted, start):
    network = small_network(sensors=24, days=16, step_minutes=15).between(start, start + 7 * DAY)
    service = restart(keep_days=2)
    for first in range(start, network.stop, DAY // 2):
        service.post(rows_of(network, first, first + DAY // 2))
        tend(service)
    assert service.store.first > start
    assert service.post(rows_of(network, start))["expired"] > 0
    alerts, service = service.alerts(start), restart(keep_days=2)
    assert_serves(service, fitted, network)
    assert service.alerts(start) == alerts


def test_readings_that_the_model_was_fitted_on_can_be_replayed(service, fitted, freeway, start):
    assert_serves(service, fitted, freeway.between(freeway.start, start))
    for stop in range(start - 2 * DAY + 20, start + DAY, 37):
        network = freeway.between(start - 2 * DAY, stop)
        service.post(rows_of(network, stop - 37, stop))
        assert_serves(service, fitted, network)
    assert service.accuracy()["cells"] > 0


def test_history_is_converted_and_never_undoes_a_correction(service, fitted, freeway):
    in_mph = replace(freeway, measure=replace(freeway.measure, unit="mph"))
    service.seed(in_mph)
    assert_serves(service, fitted, in_mph)
    service.post([rows_of(freeway, freeway.stop - 1)[0] | {"value": 12.5}])
    service.seed(in_mph)
    assert 12.5 in service.readings(freeway.slots[-1:]).readings


def test_a_new_sensor_is_forecast_as_new(service, freeway, start):
    rows = rows_of(freeway, start)
    service.post([*rows, rows[0] | {"sensor": "0970"}])
    assert service.snapshot().health.set_index("sensor")["basis"]["0970"] == "new"
    with pytest.raises(RoadcastError, match="would be new"):
        service.post([rows[0] | {"sensor": f"typo {number}"} for number in range(5001)])
    assert len(service.store.sensors) == len(rows) + 1


def test_a_failed_write_changes_nothing(service, freeway, start, monkeypatch):
    def full_disk(*_):
        raise sqlite3.OperationalError("database or disk is full")

    service.post(rows_of(freeway, start))
    monkeypatch.setattr(service.store, "freeze", full_disk)
    with pytest.raises(sqlite3.OperationalError):
        service.post([*rows_of(freeway, start + 1), rows_of(freeway, start)[0] | {"sensor": "x"}])
    assert (service.store.now, service.store.counts_since(start + 1)) == (start, {})
    assert "x" not in service.store.sensors


def test_going_back_to_the_old_model_loses_no_absorbed_day(restart, model_file, fitted, start):
    network = small_network(sensors=24, days=17, step_minutes=15).between(start, start + 8 * DAY)
    service, old = restart(keep_days=2), model_file.read_bytes()
    service.seed(network)
    tend(service)
    roadcast.fit(network.between(start, start + 3 * DAY), "climatology").save(model_file)
    tend(service)
    assert len(list(service.store.folder.glob("settled-*"))) == 2
    model_file.write_bytes(old)
    tend(service)
    assert_serves(service, fitted, network)


def test_a_new_model_is_taken_up_and_a_bad_one_is_not(service, model_file, fitted, freeway, start):
    network = freeway.between(start, start + 30)
    service.post(rows_of(network, start, start + 20))
    service.post(rows_of(network, start + 20, start + 30))
    scored = service.accuracy()
    elsewhere = replace(freeway, sensors=freeway.sensors.set_axis(["R1-01", *map(str, range(23))]))
    for spoil, problem in [
        (lambda: roadcast.fit(small_network(), "persistence").save(model_file), "step"),
        (lambda: roadcast.fit(elsewhere, "persistence").save(model_file), "knows 1 of the 24"),
        (lambda: model_file.write_bytes(b"half a file"), "damaged"),
        (model_file.unlink, "no model file"),
    ]:
        spoil()
        tend(service)
        assert problem in service.status()["model_problem"]
        assert_serves(service, fitted, network)
    newer = roadcast.fit(freeway.between(freeway.start, start + 10), "climatology", horizon=4)
    newer.save(model_file)
    tend(service)
    assert service.status()["model_problem"] is None
    assert_serves(service, newer, network)
    assert service.accuracy()["by_step"] == scored["by_step"][:4]


def test_totals_are_the_library_s(weatherwise, showery, tmp_path):
    weatherwise.save(tmp_path / "model")
    network = showery.between(weatherwise.record.stop, weatherwise.record.stop + 40)
    service = Service(tmp_path / "model", tmp_path)
    service.seed(network)
    with in_this_process(service) as client:
        for query, asked in [
            ("total=1d", {"total": "1d"}),
            ("group=east&sensors=R1-01,R1-02", {"groups": {"east": ["R1-01", "R1-02"]}}),
        ]:
            served = pd.DataFrame(client.get(f"/forecast?{query}").json())
            expected = weatherwise.forecast(network, **asked)
            assert served["sensor"].tolist() == expected["sensor"].tolist()
            np.testing.assert_allclose(
                served[["forecast", "upper"]], expected[["forecast", "upper"]], 1e-4
            )
        for query in ("total=7d", "total=soon", "total=1d&horizon=1"):
            assert client.get(f"/forecast?{query}").status_code == 422


def test_a_history_s_holidays_count_in_the_forecast(service, fitted, freeway, start):
    history = freeway.between(start, start + 28)
    dates = (history.clock.day(start),)
    on_holiday = replace(history, clock=replace(history.clock, holiday_dates=dates))
    service.seed(on_holiday)
    assert_same_forecasts(service.snapshot().table, fitted.forecast(on_holiday))
    assert (service.snapshot().table["usual"] - fitted.forecast(history)["usual"]).max() > 10

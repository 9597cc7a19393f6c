"""A forecaster that is carried on slot by slot says what a backtest and a cold forecast do."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import roadcast
from roadcast.health import Screen
from roadcast.network import Known
from support import assert_same_forecasts, edited, network_of, small_network

pretrained = roadcast.load("pretrained")


def cold(model):
    """With nothing worked out yet."""
    return replace(model, memory=replace(model.memory))


def carried(model, network, slots):
    """Each slot's forecast, from only its own readings. Returns the last forecaster too."""
    tables = []
    for slot in slots:
        model = model.advanced(new := network.between(slot, slot + 1))
        tables.append(model.forecast(new))
    return model, tables


def assert_carries(model, network, slots):
    before = model.advanced(network.between(network.start, slots.start))
    backtest = model.forecast(
        network, since=network.clock.time(slots[0]), at=network.clock.time(slots[-1])
    )
    last, tables = carried(before, network, slots)
    for table, (_, expected) in zip(tables, backtest.groupby("issued"), strict=True):
        assert_same_forecasts(table, expected)
    assert_same_forecasts(
        tables[-1], cold(last).forecast(network.between(slots[-1], slots.stop)), 0
    )


@pytest.mark.parametrize("minutes", [5, 30])
def test_through_midnight_gaps_and_a_change_of_the_clocks(minutes):
    per_hour = 60 // minutes
    readings = small_network(3, 9, minutes).readings
    network = network_of(readings, 60 * minutes, "2024-10-19", "km/h", timezone="Europe/Berlin")
    midnight = network.clock.slot("2024-10-27")
    network = edited(network, np.s_[midnight - network.start - 40 :, 0], np.nan)
    network.readings[midnight - network.start - 5 :, 1] = 77  # stuck
    model = pretrained.for_data(network)
    assert_carries(model, network, range(midnight - 14, midnight + 3))
    assert_carries(model, network, range(midnight + 3 * per_hour - 2, midnight + 3 * per_hour + 2))


def test_with_weather_and_a_closure(weatherwise, showery):
    start, time = weatherwise.record.stop + 20, showery.clock.time
    closure = {"sensor": showery.ids[0], "start": time(start - 30), "end": time(start + 3)}
    dated = {**closure, "open": 0, "published": time(start + 2)}
    known = roadcast.read_known(pd.DataFrame([dated]), showery)
    network = replace(showery, known=Known.joined([showery.known, known]))
    assert_carries(weatherwise, network, range(start, start + 7))


@pytest.mark.parametrize("late", [1, 20, 150])
def test_a_late_or_restated_reading_counts(fitted, freeway, late):
    stop = fitted.record.stop + 200
    network = freeway.between(freeway.start, stop)
    as_first_sent = edited(edited(network, np.s_[-late, :8], np.nan), np.s_[-late, 8:16], 12)
    model = fitted.advanced(as_first_sent.between(network.start, stop - 2))
    model, (_, first) = carried(model, as_first_sent, range(stop - 2, stop))
    correction, expected = network.between(stop - late, stop), fitted.forecast(network)
    assert (first["forecast"] - expected["forecast"]).abs().max() > 0.01
    assert_same_forecasts(model.forecast(correction), expected)
    assert_same_forecasts(
        model.advanced(correction).forecast(network.since(network.times[-1])), expected
    )
    assert_same_forecasts(model.forecast(model.network), first, 0)  # and it is itself unchanged


def test_a_sensor_that_joins(fitted, freeway):
    start, table = fitted.record.stop + 50, freeway.to_frame()
    table["late"] = table.iloc[:, 0].where(table.index > freeway.clock.time(start))
    network = roadcast.read(table, unit="km/h")
    model, _ = carried(fitted.advanced(freeway.between(0, start)), freeway, [start])
    _, tables = carried(model, network, range(start + 1, start + 5))
    assert_same_forecasts(tables[-1], fitted.forecast(network.between(0, start + 5)))


def test_only_the_new_slots_are_screened(fitted, freeway, monkeypatch):
    start, judge, rows = fitted.record.stop + 50, Screen.judge, []
    model, _ = carried(fitted.advanced(freeway.between(0, start)), freeway, [start])
    monkeypatch.setattr(
        Screen, "judge", lambda x, *given: rows.append(len(given[0])) or judge(x, *given)
    )
    carried(model, freeway, [start + 1])
    assert rows == [1, fitted.horizon]


def test_training_on_renews_the_checks_of_the_intervals(fitted, freeway):
    anchor = replace(fitted.anchor, fitted_share=np.ones_like(fitted.anchor.fitted_share))
    model = replace(fitted, model=deepcopy(fitted.model), anchor=anchor)
    model.forecast(freeway)
    with torch.no_grad():
        model.model.members[0].head.weight[12:24] += 0.05
    expected = replace(model, model=deepcopy(model.model)).forecast(freeway)
    assert_same_forecasts(model.forecast(freeway), expected, 0)

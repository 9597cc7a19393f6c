from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import roadcast
from roadcast.evaluation.evaluate import open_entries, plan_backtest
from roadcast.evaluation.scores import Evaluation
from roadcast.network import Known
from roadcast.network.graph import from_weights
from roadcast.network.known import ALWAYS
from roadcast.report.details import Details
from roadcast.report.episodes import most_abnormal
from roadcast.report.sections import Sections
from support import network_of

SENSORS, TUESDAY = 20, 24 * 22


@pytest.fixture
def road():
    """Five weeks of hourly counts along one road, with quiet nights and half-empty weekends."""
    hours = np.arange(24 * 35)
    usual = np.where(hours % 24 < 5, 20, 1000) * np.where(hours // 24 % 7 > 4, 0.5, 1)
    counts = np.random.default_rng(0).poisson(usual[:, None], (len(hours), SENSORS))
    links = np.arange(SENSORS - 1), np.arange(1, SENSORS), np.ones(SENSORS - 1)
    return replace(network_of(counts, unit="veh/h"), graph=from_weights(*links, SENSORS))


def found(road):
    """Each episode's sensors and hours, leaving out the noise of the nights."""
    return [
        (sorted(set(each.sensors)), each.span.start - road.start, len(each.span))
        for each in most_abnormal(road, road.slots[24 * 14 :], 10)
        if each.usual.mean() > 100
    ]


def test_neighbours_and_consecutive_hours_make_one_episode_and_the_largest_comes_first(road):
    assert found(road) == []
    road.readings[TUESDAY + 8 : TUESDAY + 12, 3:5] *= 0.4
    road.readings[TUESDAY + 10 : TUESDAY + 14, 5] *= 0.2
    road.readings[TUESDAY + 8 : TUESDAY + 11, 9] *= 1.4
    road.readings[TUESDAY + 8, 15] *= 0.2  # too brief
    assert found(road) == [([3, 4, 5], TUESDAY + 8, 6), ([9], TUESDAY + 8, 3)]
    assert most_abnormal(road, road.slots, 1)[0].worst[0] == 5


def test_roadworks_go_on_through_the_night_and_a_holiday_needs_no_graph(road):
    road.readings[TUESDAY + 6 : TUESDAY + 66, 2] *= 0.2
    road.readings[TUESDAY + 176 : TUESDAY + 186, ::2] *= 0.5
    holiday = list(range(0, SENSORS, 2)), TUESDAY + 176, 10
    assert found(replace(road, graph=None)) == [holiday, ([2], TUESDAY + 6, 60)]


@pytest.mark.parametrize("reading", [0, 333, np.nan])
def test_a_fault_is_no_episode_even_before_it_is_caught(road, reading):
    road.readings[TUESDAY + 6 : TUESDAY + 23, 7] = reading
    assert found(road) == []


def test_too_few_like_days_show_nothing(road):
    road.readings[24 * 5 + 8 : 24 * 5 + 20] *= 0.3  # one of two Saturdays
    fortnight = road.between(road.start, road.start + 24 * 14)
    assert most_abnormal(fortnight, fortnight.slots[24 * 5 : 24 * 6], 10) == []


def test_an_episode_is_named_with_what_was_known_and_keeps_its_chart(road, monkeypatch):
    monkeypatch.setattr("roadcast.report.traces.TRACED_VALUES", 1)  # a day for each sensor
    road.readings[TUESDAY + 8 : TUESDAY + 20, 3] *= 0.25
    road.readings[TUESDAY + 56 : TUESDAY + 64, 3] *= 0.5
    rows = [("rain", hour, hour + 1, "", "", 0) for hour in range(len(road))]
    rows[TUESDAY + 56 : TUESDAY + 64] = [("rain", TUESDAY + 56, TUESDAY + 64, "", "", 4.5)]
    rows += [("event", TUESDAY + 6, TUESDAY + 15, sensor, sensor, 1) for sensor in ("s3", "s12")]
    rows += [("open", TUESDAY, TUESDAY + 24, sensor, "", 0.5) for sensor in ("s4", "s12")]
    rows = pd.DataFrame(rows, columns=["input", "start", "end", "sensor", "label", "value"])
    rows[["start", "end"]] = (rows[["start", "end"]] + road.start) * 3600
    model = roadcast.fit(road, "climatology", horizon=1, until="2024-01-21 23:00")
    road = replace(road, known=Known.of(road.clock, rows.assign(published=ALWAYS)))
    backtest = plan_backtest(open_entries(model), road, every="5d")
    details = Details(backtest)
    table = Sections(Evaluation.of(backtest, [details]), details).episodes()
    first, second = table.rows[:2]
    assert first[:3] == ["s3", "1 sensor", "Tue 30 Jan 2024 08:00, for 12 h"]
    assert first[3].startswith("-75%: 2")
    assert (first[4], second[4]) == ("partly closed at s4; event: s3", "high rain (4.5)")
    choices = details.traces.to_choices([3])
    shown = [choices["periods"][each]["times"] for each in choices["sensors"][0]["periods"]]
    assert set(table.times[:2]) <= set(np.concatenate(shown))

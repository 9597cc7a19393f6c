import numpy as np
import pandas as pd
import pytest

import roadcast
from support import edited, network_of

BOTH = {"both": ["s0", "s1"]}


def traffic(days, sensors, step=3600, unit="veh"):
    """Counts whose days depart together, and at each sensor too."""
    random, per_day = np.random.default_rng(0), 86400 // step
    day = 220 - 200 * np.cos(np.arange(per_day)[:, None] * 2 * np.pi / per_day)
    levels = random.normal(1, 0.03, (days, 1, 1)) + random.normal(0, 0.04, (days, 1, sensors))
    return network_of(random.poisson(day * levels).reshape(-1, sensors), step, unit=unit)


def off_by(network, errors, issued):
    """A table of the next 24 hours, each sensor's wrong by so much in every slot."""
    ahead = network.to_frame()[issued:][1:25].fillna(500) + errors
    table = ahead.rename_axis("time").reset_index().melt("time", var_name="sensor")
    return table.rename(columns={"value": "forecast"}).assign(issued=pd.Timestamp(issued))


@pytest.mark.parametrize(
    ("silent_hours", "groups", "mae", "cells"),
    [
        (0, None, (24 + 240) / 2, 2),
        (0, BOTH, 24 + 240, 1),
        (2, BOTH, 24 + 220, 1),  # the gap is dropped from the forecast too
        (3, BOTH, 24, 1),  # the sensor no longer counts
        (3, None, 24, 1),
    ],
)
def test_a_total_is_scored_on_the_readings_that_there_are(silent_hours, groups, mae, cells):
    network = edited(traffic(4, 2), np.s_[80 : 80 + silent_hours, 1], np.nan)
    table = off_by(network, [1, 10], "2024-01-10 23:00")
    evaluation = roadcast.evaluate(table, network, total="1d", groups=groups)
    assert (evaluation.errors["model"].mae, evaluation.cells.scored) == (mae, cells)
    assert evaluation.cells.left_out == (silent_hours == 3 and groups is None)
    assert ("No gap is filled" in str(evaluation)) == bool(silent_hours)


def test_a_day_that_has_begun_counts_its_readings_on_both_sides():
    network = traffic(4, 2)
    table = off_by(network, [1, 10], "2024-01-10 19:00")
    errors = roadcast.evaluate(table, network, total="1d", groups=BOTH).errors["model"]
    assert errors.mae == 4 * 11
    assert errors.wape == pytest.approx(100 * 44 / network.readings[48:72].sum())


def test_a_day_with_no_reading_left_to_forecast_is_not_scored():
    network = edited(traffic(4, 2), np.s_[71, 0], np.nan)
    evaluation = roadcast.evaluate(
        off_by(network, [1, 10], "2024-01-10 22:00"), network, total="1d"
    )
    assert (evaluation.errors["model"].mae, evaluation.cells.scored) == (10, 1)


def test_persistence_is_the_day_before():
    network = traffic(4, 2)
    table, days = off_by(network, 0, "2024-01-10 23:00"), network.readings.reshape(4, -1).sum(1)
    evaluation = roadcast.evaluate(table, network, total="1d", groups="all")
    assert evaluation.errors["persistence"].mae == abs(days[3] - days[2])


def test_a_table_that_is_already_of_totals_is_refused():
    network = traffic(4, 2)
    totals = roadcast.load("pretrained").forecast(network, at="2024-01-10 23:00", total="1d")
    with pytest.raises(roadcast.RoadcastError, match="as a table of totals does"):
        roadcast.evaluate(totals, network, total="1d")


@pytest.fixture(scope="module")
def seasons():
    network = traffic(120, 8, step=1800, unit="veh/h")
    history = network.until("2024-03-08 23:30")
    return roadcast.fit(history, "climatology", horizon="2d", device="cpu"), network


def test_the_totals_that_are_scored_are_those_that_are_forecast(seasons):
    model, network = seasons
    network, options = network.until("2024-03-20 23:30"), {"total": "2d", "groups": BOTH}
    table = model.forecast(network, since="2024-03-08 23:30", every="1d", **options)[:-2]
    by_day = network.to_frame()[BOTH["both"]].sum(axis=1).resample("D").sum() / 2
    truth = (by_day + by_day.shift(-1))[table["time"]].to_numpy()
    evaluation = roadcast.evaluate(model, network, against={"again": model}, **options)
    for key in ("model", "again"):
        mae, width = (table["forecast"] - truth).abs().mean(), (table.upper - table.lower).mean()
        assert evaluation.errors[key].mae == pytest.approx(mae, rel=1e-3)
        assert evaluation.intervals[key]["width"].value == pytest.approx(width, rel=1e-3)
    assert evaluation.heading.startswith(
        "Errors in 2-day total flow (veh) of groups, issued every 1 d"
    )


@pytest.mark.parametrize("groups", [None, "all"])
def test_intervals_of_totals_hold_their_level(seasons, groups):
    evaluation = roadcast.evaluate(*seasons, total="1d", groups=groups)
    # They allow for a level that drifts from a climatology's, which this one does not.
    assert 0.75 < evaluation.intervals["model"]["coverage"].value < 0.92


def test_the_report_shows_totals(seasons, tmp_path):
    model, network = seasons
    page, options = tmp_path / "totals.html", {"total": "1d", "groups": BOTH}
    roadcast.write_report(model, network.until("2024-03-22"), page, **options)
    text = page.read_text(encoding="utf-8")
    assert all(words in text for words in ("daily total flow (veh)", "Worst groups", "Calibration"))

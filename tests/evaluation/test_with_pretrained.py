"""`pretrained` stands wherever a model does."""

import numpy as np
import pytest

import roadcast
from roadcast import RoadcastError
from support import network_of, small_network

COUNTS = small_network(sensors=2, days=4, step_minutes=60, quantity="flow")


def test_it_is_scored_from_a_day_in_as_its_own_table_would_be():
    evaluation = roadcast.evaluate("pretrained", COUNTS, horizon="1d")
    assert (evaluation.issues[0], evaluation.horizon) == (COUNTS.start + 23, 24)
    table = roadcast.load("pretrained").forecast(COUNTS, since=COUNTS.times[23], horizon="1d")
    assert evaluation.errors["model"].mae == pytest.approx(
        roadcast.evaluate(table, COUNTS).errors["model"].mae
    )


def test_as_a_rival_it_takes_the_other_s_horizon_and_issue_times(tmp_path):
    model = roadcast.fit(COUNTS, "persistence", horizon=3, until=COUNTS.times[60])
    compared = roadcast.write_report(model, COUNTS, tmp_path / "report.html", against="pretrained")
    alone = roadcast.evaluate("pretrained", COUNTS, since=COUNTS.times[60], horizon=3)
    assert compared.errors["pretrained"].mae == pytest.approx(alone.errors["model"].mae)
    assert compared.verdicts["pretrained"] in (tmp_path / "report.html").read_text("utf-8")


def test_days_that_it_has_absorbed_are_not_scored_unflagged():
    advanced = roadcast.load("pretrained").advanced(COUNTS.until(COUNTS.times[60]))
    assert roadcast.evaluate(advanced, COUNTS).issues[0] == COUNTS.start + 60
    earlier = roadcast.evaluate(advanced, COUNTS, since=COUNTS.times[40])
    assert any("flatter" in caveat for caveat in earlier.caveats)


def test_a_slow_backtest_is_thinned_and_says_so(monkeypatch):
    monkeypatch.setattr("roadcast.evaluation.schedule.MOST_SENSOR_HOURS", 50)
    evaluation = roadcast.evaluate("pretrained", COUNTS)
    assert set(np.diff(evaluation.issues)) == {5}
    assert "To save time, forecasts were issued only every 5 h." in evaluation.caveats
    assert len(roadcast.evaluate("pretrained", COUNTS, every=1).issues) == 72


def test_it_warns_of_congestion_by_the_first_day_s_free_flow():
    speeds = small_network(sensors=12, days=3, step_minutes=5)
    assert roadcast.evaluate("pretrained", speeds).onsets.onsets > 0


def test_it_is_plotted():
    drawn = roadcast.plot(roadcast.load("pretrained"), COUNTS, horizon="2d")
    assert drawn.data[-1].x[-1] == "2024-01-13T23:00:00"


def test_it_runs_once_under_the_planning_protocol_and_never_on_the_window_track():
    network = network_of(np.random.default_rng(0).poisson(100, (24 * 42, 2)))
    (run,) = roadcast.benchmark(network, "pretrained", protocol="planning", seeds=3).to_list()
    assert run["week_mae"] < run["baselines"]["last_week"]["week_mae"]
    with pytest.raises(RoadcastError, match="window track"):
        roadcast.benchmark(network, "pretrained", track="window")

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import roadcast
from roadcast.evaluation.protocol import Protocol
from roadcast.evaluation.runs import Trial
from roadcast.sources import with_known
from support import edited, network_of

RANDOM = np.random.default_rng(0)
IS_WET = RANDOM.random(42 * 6).repeat(4) < 0.3
PLAIN = 600 - 400 * np.cos(np.arange(len(IS_WET)) * np.pi / 12)
COUNTS = network_of(RANDOM.poisson(np.outer(PLAIN * (1 - 0.4 * IS_WET), [1, 2])), unit="veh")
WEATHER = pd.DataFrame({"timestamp": COUNTS.times, "rain": 2.0 * IS_WET})
DATED = WEATHER.assign(published=COUNTS.times - pd.Timedelta("2D"))
HINDSIGHT = "'rain', so the forecasts used the weather that happened"


@pytest.fixture(scope="module")
def model():
    return roadcast.fit(COUNTS, "climatology", known=WEATHER, until=COUNTS.times[-100])


def test_weather_with_no_time_of_publication_is_owned_up_to(model, tmp_path):
    dated = roadcast.evaluate(model, COUNTS, known=DATED)
    undated = roadcast.write_report(model, COUNTS, tmp_path / "report.html", known=WEATHER)
    assert "the weather that happened" in (tmp_path / "report.html").read_text("utf-8")
    assert HINDSIGHT not in str(dated)
    assert HINDSIGHT in str(undated)
    assert dated.errors["model"].mae == pytest.approx(undated.errors["model"].mae)
    assert "is missing" not in str(undated)
    assert HINDSIGHT not in str(roadcast.evaluate(model, COUNTS, known=[WEATHER[:-100], DATED]))
    assert HINDSIGHT in str(roadcast.evaluate(model, COUNTS, known=[WEATHER, DATED], groups="all"))


def test_weather_published_too_late_is_not_used_and_that_is_said(model):
    late = WEATHER.assign(published=COUNTS.times + pd.Timedelta("1D"))
    timely, too_late, without = (
        roadcast.evaluate(model, COUNTS, known=each) for each in (DATED, late, None)
    )
    assert too_late.errors["model"].mae > 3 * timely.errors["model"].mae
    assert "'rain' was published after the issue time" in str(too_late)
    assert "'rain' is not given" in str(without)
    assert timely.errors["climatology"].mae == without.errors["climatology"].mae


def test_a_closed_road_s_zeros_are_scored(model):
    closed = edited(COUNTS, np.s_[-60:-20, 0], 0)
    works = pd.DataFrame({"start": COUNTS.times[[-60]], "end": COUNTS.times[[-20]], "open": 0})
    told, untold = (
        roadcast.evaluate(model, closed, known=each) for each in (works.assign(sensor="s0"), None)
    )
    assert told.cells.distrusted == 0 < untold.cells.distrusted
    assert "'open', so the forecasts used what happened" in str(told)


def test_a_benchmark_gives_known_inputs_to_the_open_track_alone():
    board = roadcast.benchmark(COUNTS, "climatology", protocol="planning", known=WEATHER)
    (run,) = board.to_list()
    assert run["known_inputs"] == ["rain"]
    assert run["week_mae"] < 0.4 * run["baselines"]["climatology"]["week_mae"]
    assert HINDSIGHT in repr(board)
    assert any(HINDSIGHT in caveat for caveat in run["caveats"])

    told, untold = (
        roadcast.benchmark(COUNTS, "climatology", track="window", known=each)
        for each in (WEATHER, None)
    )
    assert told.results[0].trial.key == untold.results[0].trial.key
    assert HINDSIGHT not in repr(told)


def test_a_kept_run_depends_on_its_known_inputs_and_a_fit_sees_none_from_the_test_period():
    tables = WEATHER, DATED, WEATHER.assign(rain=WEATHER["rain"].mask(WEATHER.index == 5, 9))
    protocols = [Protocol(with_known(COUNTS, each), (70, 10, 20)) for each in tables]
    protocols.append(replace(protocols[0], network=COUNTS))
    assert len({Trial(each, "climatology").key for each in protocols}) == 4
    seen = protocols[1].before_test
    assert seen.known.rows["end"].max() == seen.stop * 3600

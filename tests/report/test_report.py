from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import roadcast
from browser import AWKWARD_ID, visiting
from roadcast.cli import main
from roadcast.evaluation.evaluate import open_entries, plan_backtest
from roadcast.evaluation.scores import Evaluation
from roadcast.progress import logger
from roadcast.report import details
from roadcast.report.effects import effects_block
from roadcast.report.verdict import benchmark_verdict, verdict
from roadcast.writing import write_table
from support import edited, network_of

DRAWN = "[...document.querySelectorAll('.canvas')].every(canvas => canvas.on)"
PICKED = "document.querySelector('.card:has(select) .canvas').data.at(-1).y"


def test_the_report_works_offline_and_its_picker_shows_each_forecast(fitted, freeway, tmp_path):
    network = replace(freeway, sensors=freeway.sensors.rename({"R2-12": AWKWARD_ID}))
    evaluation = roadcast.write_report(fitted, network, tmp_path / "report.html")
    table = fitted.forecast(network, since="2024-01-16 23:45", at=network.times[-2])
    table = table[table["time"] <= network.times[-1]].drop_duplicates(["sensor", "time"])
    furthest = table.set_index("sensor")["forecast"]
    with visiting((tmp_path / "report.html").as_uri()) as page:
        page.wait_for_function(f"() => {DRAWN}")
        assert "better than the last reading" in page.inner_text(".verdict h2")
        assert f"{evaluation.errors['model'].mae:.2f} km/h" in page.inner_text(".figures")
        assert page.locator(".ytitle").count() == page.locator(".canvas").count() == 7
        for sensor in ("R1-03", AWKWARD_ID):
            page.select_option("[name=sensor]", sensor)
            assert page.evaluate(PICKED) == pytest.approx(furthest[sensor].tolist(), abs=0.01)


def test_details_add_up_to_the_scores_and_keep_the_worst_sensors(fitted, freeway, monkeypatch):
    monkeypatch.setattr("roadcast.forecasting.predict.CELLS_PER_BLOCK", 12_000)
    backtest = plan_backtest(open_entries(fitted), freeway)
    gathered = details.Details(backtest)
    blocks = []
    evaluation = Evaluation.of(backtest, [gathered, blocks.append])
    errors = np.concatenate([np.abs(each.subject.values - each.targets.values) for each in blocks])
    by_sensor = gathered.by_sensor["model"]
    assert by_sensor.to_numpy() == pytest.approx(np.nanmean(errors, axis=(0, 1)), rel=1e-3)
    assert gathered.coverage[80].value == evaluation.intervals["model"]["coverage"].value
    assert len(gathered.some_sensors(8)) <= 8
    assert set(by_sensor.nlargest(2).index) <= set(gathered.some_sensors(8))


def test_the_verdict_owns_up_to_a_loss_and_to_too_little_data(freeway):
    model = roadcast.fit(freeway, "persistence", until="2024-01-16")
    assert verdict(roadcast.evaluate(model, freeway)).title.endswith(
        "worse than the usual pattern and not clearly different from the last reading."
    )
    brief = verdict(roadcast.evaluate(model, freeway.until("2024-01-16 02:00")))
    assert "too short to test" in brief.title
    assert "not clearly" not in brief.title + brief.body


def test_flattered_scores_are_admitted_in_the_headline(fitted, freeway):
    in_training = verdict(roadcast.evaluate(fitted, freeway, since="2024-01-16", every="3h"))
    assert in_training.title.startswith("These scores flatter anchornet")


def test_a_benchmark_s_headline_names_the_winner_even_if_not_asked_for(freeway):
    board = roadcast.benchmark(freeway, "persistence")
    winner, runner_up, last = board.to_frame()["model"]
    assert last == "persistence"
    title = benchmark_verdict(board).title
    assert title.startswith(f"{winner} has the lowest error")
    standing = "significant" if board.to_frame()["p"][1] < 0.05 else "not significant"
    assert title.endswith(f"its lead over {runner_up} is {standing}.")
    brief = roadcast.benchmark(freeway.until("2024-01-11"), "persistence", split="80/15/5")
    assert "too short to test its lead" in benchmark_verdict(brief).title


def test_an_error_is_drawn_at_its_own_time_and_the_worst_periods_are_kept(monkeypatch):
    monkeypatch.setattr("roadcast.report.traces.TRACED_VALUES", 5 * 2 * 168)
    network = network_of(np.random.default_rng(0).poisson(100, (24 * 42, 2)))
    network = edited(network, np.s_[24 * 30 : 24 * 31, 1], 150)
    network = edited(network, np.s_[24 * 15 + 8, 0], 900)
    model = roadcast.fit(network, "climatology", horizon=24, until="2024-01-14 23:00")
    backtest = plan_backtest(open_entries(model), network, keep_suspect=True)
    gathered = details.Details(backtest)
    Evaluation.of(backtest, [gathered])
    assert gathered.by_period["s0"].idxmax() == network.times[24 * 15 + 6]  # six hours to a cell
    choices = gathered.traces.to_choices([0, 1])
    assert [each["periods"] for each in choices["sensors"]] == [[1], [3]]
    assert choices["periods"][1]["label"] == "Mon 22 Jan 2024 to Sun 28 Jan 2024"


def test_a_bare_network_with_a_dead_sensor_gets_a_report_without_a_map(tmp_path):
    counts = network_of(np.random.default_rng(0).poisson(50, (24 * 10, 2)))
    network = edited(counts, np.s_[150:, 1], np.nan)
    model = roadcast.fit(network, "climatology", until="2024-01-15")
    roadcast.write_report(model, network, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "1 of 2 sensors look faulty" in page
    assert "There is no map, as 2 of 2 sensors have no coordinates" in page


def test_a_table_and_a_data_frame_get_a_report_without_the_reader_s_notes(
    fitted, freeway, tmp_path
):
    table = fitted.forecast(freeway, since="2024-01-19", every=4).drop(columns=["lower", "upper"])
    roadcast.write_report(table, freeway.to_frame(), tmp_path / "report.html", against=fitted)
    page = (tmp_path / "report.html").read_text()
    assert "the table has no lower and upper" in page
    assert "wide table" not in page


@pytest.mark.parametrize(
    ("command", "heading"),
    [
        ("evaluate city.roadcast speeds.csv", "The forecasts are"),
        ("benchmark speeds.csv --models persistence,climatology --json", "Leaderboard"),
    ],
)
def test_commands_write_reports(command, heading, fitted, freeway, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logger, "handlers", [])
    write_table(freeway.to_frame(), "speeds.csv")
    fitted.save("city.roadcast")
    for report, status in (("speeds.csv", "2"), ("report.html", "0")):
        with pytest.raises(SystemExit, match=status):
            main([*command.split(), "--report", report, "--title", "Ring & road"])
    page = (tmp_path / "report.html").read_text()
    assert "<h1>Ring &amp; road</h1>" in page
    assert heading in page


def test_plot_draws_the_forecast_table(fitted, freeway):
    drawn = roadcast.plot(fitted, freeway.to_frame(), "R1-03", at="2024-01-18")
    traces = {trace.name: trace.y for trace in drawn.data}
    table = fitted.forecast(freeway, at="2024-01-18").query("sensor == 'R1-03'")
    for column in ("forecast", "lower", "usual"):
        assert traces[column][-12:] == pytest.approx(table[column].tolist())
    with pytest.raises(roadcast.RoadcastError, match="No sensor has the id"):
        roadcast.plot(fitted, freeway, "nowhere")


def test_plot_stacks_the_parts_and_shades_a_closure(weatherwise, showery):
    span = {"start": ["2024-02-13 14:00"], "end": ["2024-02-13 17:00"]}
    closure = pd.DataFrame(span | {"sensor": "R1-01", "open": 0})
    drawn = roadcast.plot(weatherwise, showery, "R1-01", known=closure, at="2024-02-13 08:00")
    traces = {trace.name: np.array(trace.y[-12:], float) for trace in drawn.data}
    parts = [trace.name for trace in drawn.data if trace.type == "bar"]
    assert parts == ["recent level", "event", "rain", "temperature", "closure", "the rest"]
    added = sum(traces[name] for name in ["usual", *parts])
    assert added == pytest.approx(traces["forecast"], abs=0.01)
    (shade,) = (shape for shape in drawn.layout.shapes if shape.label.text == "closed")
    assert (shade.x0, shade.x1) == ("2024-02-13T14:00:00", "2024-02-13T17:00:00")


def test_each_effect_is_told_where_it_is_felt_and_a_useless_input_is_named(showery):
    noise = pd.DataFrame({"timestamp": showery.times, "tide": 1.5})
    model = roadcast.fit(showery, "climatology", known=noise)
    table = effects_block(model)
    rows = {row[0]: row[1:] for row in table.rows}
    assert rows.keys() == {"event", "rain", "temperature"}
    assert rows["event"][::2] == ["match", "at R1-01, R1-02, R1-03"]
    assert rows["rain"][2].startswith("at all 6 sensors, and most at R1-0")
    assert int(rows["rain"][1][:-1]) == pytest.approx(-20, abs=4)  # the simulator's own effect
    at_the_stadium = model.effects().query("case == 'match' and sensor <= 'R1-03'")["effect"]
    assert rows["event"][1] == f"{at_the_stadium.median():+.0%}"
    assert table.note.endswith("not used: tide.")

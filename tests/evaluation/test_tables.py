"""Anyone's forecasts as a table, and comparisons between tables and models."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import roadcast
from roadcast import RoadcastError
from roadcast.cli import main
from roadcast.progress import logger
from roadcast.writing import write_table
from support import network_of

SINCE = "2024-01-18 12:00"
COUNTS = network_of([[10, 100], [20, 200], [30, 300], [40, np.nan]])


@pytest.fixture(scope="module")
def table(fitted, freeway):
    return fitted.forecast(freeway, since=SINCE)


def rows(*each):
    frame = pd.DataFrame(each, columns=["sensor", "issued", "time", "forecast"])
    return frame.assign(**{name: "2024-01-08 " + frame[name] for name in ("issued", "time")})


def test_a_table_by_hand():
    found = roadcast.evaluate(
        rows(
            ("s0", "01:00", "02:00", 33),
            ("s0", "01:00", "02:00", 33),
            ("s1", "01:10", "02:00", 290),
            ("s1", "01:00", "03:00", 400),
            ("gone", "01:00", "02:00", 5),
        ),
        COUNTS,
    ).to_dict()
    assert (found["cells"], found["mae"]) == (2, 6.5)
    assert found["baselines"]["persistence"]["mae"] == 55
    assert (found["left_out"]["no_forecast"], found["left_out"]["missing"]) == (2, 2)
    assert "intervals" not in found


def test_ids_that_were_read_as_numbers_still_match():
    network = replace(COUNTS, sensors=COUNTS.sensors.set_axis(["0970", "12"]))
    given = rows((970, "01:00", "02:00", 33), (12, "01:00", "02:00", 301))
    assert roadcast.evaluate(given, network).errors["model"].mae == 2


@pytest.mark.parametrize("ending", [None, "csv", "parquet"])
def test_a_model_s_table_scores_as_the_model_does(ending, table, fitted, freeway, tmp_path):
    given = table.sample(frac=1, random_state=0)
    if ending:
        write_table(given, given := tmp_path / f"forecasts.{ending}")
    theirs, ours = (
        roadcast.evaluate(given, freeway),
        roadcast.evaluate(fitted, freeway, since=SINCE),
    )
    pd.testing.assert_frame_equal(theirs.to_frame(), ours.to_frame())
    coverages = [each.intervals["model"]["coverage"].value for each in (theirs, ours)]
    assert coverages[0] == pytest.approx(coverages[1])


def test_rivals_are_scored_on_the_cells_that_all_forecast(table, fitted, freeway):
    some = table[table["issued"].dt.minute.isin([0, 15]) & (table["step"] <= 2)]
    some = some[some["sensor"] != "R1-03"]
    rivals = {"same": some, "biased": some.assign(forecast=some["forecast"] + 8)}
    evaluation = roadcast.evaluate(fitted, freeway, against=rivals)
    maes = {key: errors.mae for key, errors in evaluation.errors.items()}
    assert maes["model"] == pytest.approx(maes["same"], rel=1e-5)
    assert evaluation.cells.to_dict()["no_forecast"] == 2 * some["issued"].nunique()
    assert evaluation.verdicts["biased"].startswith("anchornet is better than biased: MAE")
    assert evaluation.versus["biased"].difference == pytest.approx(maes["model"] - maes["biased"])
    loser = roadcast.evaluate(rivals["biased"], freeway, against=fitted)
    assert loser.verdicts["anchornet"].startswith("anchornet is better than the table")


def test_a_gap_within_the_noise_is_not_called_significant(table, freeway):
    noisy = [
        table.assign(
            forecast=table["forecast"] + np.random.default_rng(seed).normal(size=len(table))
        )
        for seed in (0, 1)
    ]
    verdict = roadcast.evaluate(noisy[0], freeway, against=noisy[1]).verdicts["the table (2)"]
    assert "not clearly better" in verdict
    assert "the gap is not significant" in verdict


def test_a_rival_in_another_unit_is_converted_and_scored_after_its_own_data(fitted, freeway):
    in_mph = roadcast.read(freeway.to_frame() / 1.609344, unit="mph")
    rival = roadcast.fit(in_mph, "persistence", until=SINCE)
    evaluation = roadcast.evaluate(fitted, freeway, against=rival)
    assert freeway.clock.time(evaluation.issues[0]) == pd.Timestamp(SINCE)
    errors = evaluation.errors
    assert errors["persistence (2)"].mae == pytest.approx(errors["persistence"].mae, rel=1e-3)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (rows(("s0", "01:00", "02:00", 1)).drop(columns="issued"), "no column 'issued'"),
        (rows(("s0", "01:00", "02:00", 1)).assign(lower=0), "no column 'upper'"),
        (rows(("s0", "01:00", "02:00", 1))[:0], "no rows"),
        (rows(("0", "01:00", "02:00", 1)), "No sensor in the table"),
        (rows(("s0", "01:00", "01:00", 1)), "row 1 .* not after its issue time"),
        (rows(("s0", "01:00", "02:30", 1)), "not the start of one of the data's steps of 1 h"),
        (rows(("s0", "01:00Z", "02:00Z", 1)), "in UTC"),
        (rows(("s0", "01:00", "02:00", 1), ("s0", "01:00", "02:00", 2)), "row 2 gives a second"),
        (rows(("s0", "07:00", "08:00", 1)), "No issue time"),
        (rows(("s1", "02:00", "03:00", 1)), "nothing to score.* 1 with no reading"),
        (42, "Cannot score"),
    ],
)
def test_a_table_is_never_guessed_at(given, message):
    with pytest.raises(RoadcastError, match=message):
        roadcast.evaluate(given, COUNTS)


def test_against_on_the_command_line(table, fitted, freeway, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logger, "handlers", [])
    write_table(freeway.to_frame(), "speeds.csv")
    write_table(table.assign(forecast=table["usual"] + 5), "vendor.csv")
    fitted.save("city.roadcast")
    line = ["evaluate", "vendor.csv", "speeds.csv", "--against=city.roadcast"]
    line += ["--every=1h", "--horizon=2"]
    with pytest.raises(SystemExit, match="0"):
        main(line)
    assert "city.roadcast is better than vendor.csv" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="0"):
        main([*line, "--json"])
    found = json.loads(capsys.readouterr().out)
    assert found["against"]["city.roadcast"]["gap"]["low"] > 0
    assert (found["issues"], len(found["by_step"])) == (36, 2)

"""Small invented files, each of a kind that is easy to misread. cases.json says what is right."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from roadcast.sources import read

FOLDER = Path(__file__).with_name("cases")
CASES = json.loads((FOLDER / "cases.json").read_text("utf-8"))
REMEDIES = {"one-corrupt-date.csv": "--skip-bad-rows", "long-no-header.txt": "--value '5'"}


def keywords(flags):
    pairs = zip(flags, [*flags[1:], "--"], strict=False)
    return {
        flag[2:].replace("-", "_"): given.startswith("--") or given
        for flag, given in pairs
        if flag.startswith("--")
    }


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_each_case_reads_right(case, refusal):
    path, options = FOLDER / case["file"], keywords(case["options"])
    if remedy := REMEDIES.get(case["file"]):
        assert remedy in refusal(path, **options)
        options |= keywords(shlex.split(remedy))
    readings = read(path, **options).readings
    assert (readings.shape[1], np.isfinite(readings).sum()) == (case["sensors"], case["readings"])
    assert np.nansum(readings, dtype=float) == pytest.approx(case["sum"], abs=0.01)


@pytest.mark.parametrize(
    ("name", "options", "ids", "first"),
    [
        ("two-row-header.csv", {}, ["Mill Road NB", "Quay Street SB"], "2024-03-13"),
        ("am-pm-column.csv", {}, ["Mill Road"], "2024-03-13"),
        ("date-in-the-header.csv", {}, ["K12", "K13"], "2024-03-13"),
        ("total-rows.csv", {"value": "Trafikkmengde"}, ["1", "2"], "2022-05-17 07:00"),
        ("two-devices-one-street", {"value": "Car Total"}, ["90101", "90202"], "2022-05-17"),
        ("matrix-no-header.csv", {"start": "2012-05-01/5min"}, list("01234"), "2012-05-01"),
    ],
)
def test_ids_and_times(name, options, ids, first):
    network = read(FOLDER / name, **options)
    assert (network.ids, network.times[0]) == (ids, pd.Timestamp(first))


def test_a_total_can_be_asked_for():
    path = FOLDER / "total-in-german.csv"
    assert np.nansum(read(path, value="Gesamt").readings) == 50_319
    assert read(path, value="Nord,Ost,Gesamt").ids == ["Gesamt", "Nord", "Ost"]


@pytest.mark.parametrize(
    ("name", "heading"), [("total-in-german.csv", 1), ("row-counter-as-sensor.txt", 5)]
)
def test_a_short_later_file_keeps_the_same_sensors(file, name, heading):
    earlier = read(FOLDER / name)
    lines = (FOLDER / name).read_text().splitlines(keepends=True)
    assert read(file("".join(lines[: heading + 2])), like=earlier).ids == earlier.ids


def test_vehicles_are_counted(refusal):
    path = FOLDER / "row-per-vehicle.txt"
    assert "give --step 15min" in refusal(path, value="Speed")
    rows = pd.read_csv(path, skiprows=3, skipinitialspace=True)
    times = pd.to_datetime(rows["Date"] + " " + rows["Time"], format="%m/%d/%Y %I:%M:%S %p")
    network = read(path, quantity="flow", step="2min")
    counts = pd.crosstab(times.dt.floor("2min"), rows["Channel"]).asfreq("2min", fill_value=0)
    np.testing.assert_array_equal(np.nan_to_num(network.readings), counts)
    assert network.measure.unit == "veh"
    np.testing.assert_array_equal(read(path, like=network).readings, network.readings)


def test_a_whole_last_line_counts_without_its_line_end(file):
    lines = (FOLDER / "half-written-line.csv").read_text().splitlines()[:-1]
    assert np.isfinite(read(file("\n".join(lines))).readings).sum() == 96
    for cut in ("2024-03", "2024-03-15 00:00", "2024-03-15 00:00,51", "2024-03-15 00:00,512,"):
        assert read(file("\n".join([*lines, cut]))).readings.shape == (48, 2)

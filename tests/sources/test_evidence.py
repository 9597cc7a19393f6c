"""Columns are judged by what they hold, and names only break ties."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from roadcast.sources import read

NAN = np.nan
TIMES = pd.date_range("2024-03-13", periods=48, freq="h", name="time")


def counts(*names, mean=200, seed=0):
    random = np.random.default_rng(seed)
    levels = random.uniform(0.2, 2, (len(TIMES), len(names))) * mean
    return pd.DataFrame(random.poisson(levels), TIMES, list(names))


def test_totals_among_many_sensors():
    table = counts(*(f"K{n}" for n in range(40))).astype(float)
    table.iloc[::7, 3] = NAN
    totals = table.assign(Summa=table.sum(axis=1), Keskiarvo=table.mean(axis=1).round(1))
    totals.insert(12, "Silta", table[["K9", "K10", "K11"]].sum(axis=1))
    assert read(totals).ids == list(table)


def test_sensors_that_only_resemble_totals_stay():
    base = counts("A")["A"]
    scaled = pd.DataFrame({"A": base, "B": 2 * base, "C": 3 * base, "D": base})
    quiet = counts(*"ABCDEFGHIJKL", mean=0.3)[:12]
    for table in (scaled, quiet):
        assert read(table).ids == list(table)


def test_a_remark_or_a_second_reading_is_not_an_id():
    rows = counts("A", "B", "C").reset_index().melt("time", var_name="piste", value_name="määrä")
    rows["sää"] = np.random.default_rng(0).choice(["pouta", "sade"], len(rows))
    rows["raskaat"] = rows["määrä"] // 100
    assert read(rows, value="määrä").ids == ["A", "B", "C"]


def test_sparse_rows_are_offered_their_ids(refusal):
    rows = counts(*range(500, 510)).reset_index().melt("time", var_name="piste", value_name="arvo")
    assert "give --sensor-column 'piste'" in refusal(rows.sample(frac=0.25, random_state=0))


def test_a_device_beats_its_street_across_files(file, tmp_path):
    for device in (7, 8):
        rows = counts("volume", seed=device).assign(Street="Elm", City="Ulm", Gerät=f"G{device}")
        file(rows.to_csv(), f"{device}.csv")
    assert read(tmp_path).ids == ["G7_Elm", "G8_Elm"]


def test_a_direction_that_one_file_lacks_stays_in_the_id(file, tmp_path):
    north = counts("volume").assign(site=7, direction="N")
    file(north[:24].to_csv(), "a.csv")
    file(pd.concat([north[24:], north[24:].assign(direction="S", volume=1)]).to_csv(), "b.csv")
    assert read(tmp_path).ids == ["7_N", "7_S"]


def test_several_columns_of_readings_for_each_site(refusal):
    rows = pd.concat([counts("in", "out", seed=n).assign(site=n, speed=50) for n in (1, 2)])
    assert read(rows, value="in,out").ids == ["1_in", "1_out", "2_in", "2_out"]
    assert read(rows.drop(columns="speed"), layout="wide").ids == read(rows, value="in,out").ids
    assert "mixes flow and speed" in refusal(
        rows.rename(columns={"in": "flow"}), value="flow,speed"
    )


def test_rows_of_different_quantities_are_not_sensors(refusal):
    rows = counts("flow", "speed").reset_index().melt("time", var_name="kind").assign(site="A")
    assert "mixes quantities" in refusal(rows)


def test_weather_under_any_name(refusal):
    random = np.random.default_rng(0)
    table = counts("4001", "4002").assign(lämpö=random.integers(-9, 9, 48))
    assert read(table).ids == ["4001", "4002"]
    assert "--value '4001,4002'" in refusal(table.assign(sade=random.random(48).round(2)))


def test_hours_under_any_name():
    rows = pd.DataFrame({"päivä": TIMES.strftime("%F"), "tunti": TIMES.hour}).join(
        counts("A").reset_index(drop=True)
    )
    assert read(rows).times.tolist() == TIMES.tolist()


@pytest.mark.parametrize("hours", [range(1, 25), range(7, 19), range(0, 2400, 100)])
def test_numbers_that_could_be_hours_or_sensors(refusal, hours):
    rows = [(f"2024-03-{day}", hour, day + hour) for day in (13, 14, 15) for hour in hours]
    table = pd.DataFrame(rows, columns=["pvm", "tunti", "volume"])
    assert "--time-column 'pvm,tunti' or --sensor-column 'tunti'" in refusal(table)
    assert read(table, time_column="pvm,tunti").clock.step == 3600


def test_only_a_count_of_all_vehicles_rules_out_a_speed():
    table = counts("Speed", mean=50).assign(site="A", **{"Truck count": 0})
    assert_array_equal(read(table, quantity="speed").readings[:, 0], table["Speed"])


def test_irregular_counts_are_added_and_not_counted():
    seconds = np.random.default_rng(0).integers(0, 3600, 40)
    table = pd.DataFrame({"luku": 3}, TIMES[0] + pd.to_timedelta(seconds, "s"))
    assert read(table, unit="veh", step="1h").readings.tolist() == [[120]]


def test_a_column_of_months_settles_the_order_of_dates():
    rows = pd.DataFrame({"when": ["04/03/2024 08:00", "04/03/2024 09:00"], "Month": 3, "A": 1})
    assert read(rows).times[0] == pd.Timestamp("2024-03-04 08:00")


@pytest.mark.parametrize(("code", "options"), [(65535, {}), (9999, {}), (149, {"unit": "mph"})])
def test_a_recurring_impossible_value_is_no_reading(code, options):
    table = counts("A", "B", mean=25)
    table.iloc[::9, 0] = code
    assert_array_equal(read(table, **options).readings, table.where(table != code))


def test_counts_with_every_other_hour_missing_stay_hourly():
    times = pd.date_range("2024-03-01", periods=200, freq="h").delete(slice(101, 180, 2))
    table = pd.DataFrame({"volume": 100.0}, times)
    assert read(table).to_frame().dropna().index.equals(times)


def test_a_file_a_day_with_the_date_in_its_name(file, tmp_path):
    for day in (13, 14):
        file(f"site,0:00,6:00,12:00,18:00\nA,1,2,3,{day}\nB,4,5,6,7\n", f"counts_202403{day}.csv")
    network = read(tmp_path)
    assert (network.times[0], network.ids) == (pd.Timestamp("2024-03-13"), ["A", "B"])
    assert_array_equal(network.readings[:, 0], [1, 2, 3, 13, 1, 2, 3, 14])


@pytest.mark.parametrize(
    "heading",
    [
        ",Elm,,Oak,\ntime,N,S,N,S",
        "time,Elm,Elm,Oak,Oak\n,N,S,N,S",
        "site,Elm,Elm,Oak,Oak\nway,N,S,N,S\ntime,,,,",
        "time,Elm N,Elm S,Oak N,Oak S\n-,-,-,-,-",
    ],
)
def test_headers_of_several_rows(file, heading):
    network = read(file(f"{heading}\n2024-03-01,1,2,3,4\n2024-03-02,5,6,7,8\n"))
    assert network.ids == ["Elm N", "Elm S", "Oak N", "Oak S"]


def test_a_first_row_without_its_time_is_not_part_of_the_header(file, refusal):
    assert "row 2" in refusal(file("time,A,B\n,5,7\n2024-03-01,1,2\n2024-03-02,3,4\n"))


def test_numeric_ids_above_dead_sensors(file):
    path = file("time,401,402,403,404\n2024-03-01,1,,5,\n2024-03-02,0,,0,\n")
    assert read(path).ids == ["401", "402", "403", "404"]


def test_rows_that_end_at_their_last_value(file):
    path = file("time;A;B\n2024-03-01;1;\n2024-03-02;2\n2024-03-03;3\n2024-03-04;4;\n")
    assert_array_equal(read(path).readings[:, 0], [1, 2, 3, 4])


def test_a_workbook_s_text_is_as_ambiguous_as_a_csv_s(tmp_path, refusal):
    pd.DataFrame({"A": ["1.123", 987]}, TIMES[:2]).to_excel(path := tmp_path / "text.xlsx")
    assert "give --decimal" in refusal(path)
    assert_array_equal(read(path, decimal="comma").readings[:, 0], [1123, 987])
    pd.DataFrame({"A": [1.123, "987"]}, TIMES[:2]).to_excel(path)
    assert_allclose(read(path).readings[:, 0], [1.123, 987])


@pytest.mark.parametrize(
    "bad",
    [
        "A,soon,5",
        "A,2024-02-30 01:00,5",
        ",2024-03-13 01:00,5",
        "A,2024-03-13 01:00,many",
        "A,2024-03-13 01:00,5,5",
        "A,2099-03-13 01:00,5",
    ],
)
def test_unreadable_rows_are_left_out_when_asked(file, refusal, bad):
    table = counts("volume").reset_index().assign(site="A")[["site", "time", "volume"]]
    lines = table.to_csv(index=False).splitlines()
    path = file("\n".join([*lines[:9], bad, *lines[9:], ""]))
    assert "row 10" in refusal(path)
    assert "--skip-bad-rows" in refusal(path)
    network = read(path, skip_bad_rows=True, timezone="Europe/Berlin")
    assert_array_equal(network.readings[:, 0], table["volume"])
    assert any(note.startswith("Left out 1 row") for note in network.notes)


def test_no_option_is_ignored(file, refusal):
    assert "drop --start" in refusal(counts("A"), start="2024-01-01/1h")
    days = file("site,date,0:00,6:00,12:00,18:00\nA,2024-03-01,1,2,3,4\n")
    assert "drop --value" in refusal(days, value="cars")
    assert read(days, value="speed").measure.quantity == "speed"


def test_the_likeliest_column_is_offered_first(refusal):
    table = counts(*(f"class {letter}" for letter in "abcdefghijkl"), "Total Volume").assign(site=1)
    assert "as in --value 'Total Volume'" in refusal(table)


def test_every_column_s_role_is_noted():
    table = counts("volume").assign(rivi=range(48), site="A", sky="fair", loppu=TIMES.shift())
    notes = " ".join(read(table).notes)
    assert all(repr(column) in notes for column in ["time", *table])
    assert "'rivi' (a count of the rows)" in notes


@pytest.mark.parametrize(
    ("sites", "rows"),
    [(["Tori", "Silta"], slice(None)), ([501, 502], np.r_[:20, 26:48])],
    ids=["names", "numbers"],
)
def test_a_counter_that_moves_is_not_one_sensor(refusal, sites, rows):
    table = counts("määrä").assign(piste=np.repeat(sites, [22, 26])).iloc[rows]
    assert "give --sensor-column 'piste' if each is a site" in refusal(table)
    assert read(table, sensor_column="piste").ids == sorted(map(str, sites))


def test_a_spell_may_be_only_a_remark(refusal):
    table = counts("A").assign(vaihe=np.repeat(["ennen", "jälkeen"], [22, 26]))
    assert "or else --layout wide" in refusal(table)
    assert read(table, like=read(table, layout="wide")).ids == ["A"]
    assert read(counts("A").assign(päivä=np.repeat(["ke", "to"], 24))).ids == ["A"]


@pytest.mark.parametrize("nothing", [-1, "undefined"])
def test_a_dead_sensor_is_read_once_it_reports(nothing):
    table = counts("A", "B", "C")
    earlier = read(table.assign(B=nothing))
    assert np.isnan(earlier.readings[:, 1]).all()
    assert_array_equal(read(table, like=earlier).readings, table)


def test_a_sensor_that_opens_with_a_word_is_not_passed_over(refusal):
    table = counts("A", "B").astype(str)
    table.iloc[:30, 1] = "rikki"
    assert "column 'B' holds 'rikki'" in refusal(table)


def test_day_rows_with_no_header(file, refusal):
    days = counts("A").to_numpy().reshape(2, 24)
    path = file(pd.DataFrame(days, ["2024-03-13", "2024-03-14"]).to_csv(header=False))
    assert "--layout day-rows or --layout wide" in refusal(path)
    network = read(path, layout="day-rows")
    assert network.clock.step == 3600
    assert_array_equal(network.readings[:, 0], days.ravel())
    assert len(read(path, layout="wide").ids) == 24


@pytest.mark.parametrize(("name", "mean"), [("bike_count", 10), ("pyörät", 200)])
def test_weather_that_outnumbers_the_counts(refusal, name, mean):
    weather = counts("tuuli", "sade", "lämpö", mean=100, seed=1) / 9.7
    table = counts(name, mean=mean).join(weather)
    assert f"--value '{name}'" in refusal(table)
    assert len(read(table, layout="wide").ids) == 4

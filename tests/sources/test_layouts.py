import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from roadcast.network import Measure
from roadcast.sources import read

NAN = np.nan
LONG = """
    sensor,timestamp,speed
    10,2024-03-01 08:00,50
    0970,2024-03-01 08:00,61.5
    0970,2024-03-01 08:05,60
    10,2024-03-01 08:15,0
"""
TWO_QUANTITIES = """
    time,site,lat,lon,Volume,Speed (km/h)
    2024-03-01 08:00,A,52.5,13.4,10,80
    2024-03-01 08:15,A,52.5,13.4,12,70
"""


def day_rows(headers, sensor="site,"):
    rows = [f"{sensor}date,{','.join(headers)}"]
    for day in (1, 2):
        counts = ",".join(str(100 * day + n) for n in range(len(headers)))
        rows.append(f"{'07,' if sensor else ''}2024-03-0{day},{counts}")
    return "\n".join(rows)


def test_long_table(file):
    network = read(file(LONG))
    assert network.ids == ["10", "0970"]
    assert network.clock.step == 300
    assert network.times[0] == pd.Timestamp("2024-03-01 08:00")
    assert_array_equal(network.readings, [[50, 61.5], [NAN, 60], [NAN, NAN], [0, NAN]])
    assert network.readings.dtype == np.float32
    assert network.readings.flags.c_contiguous
    assert network.measure == Measure("speed")


def test_wide_table_leaves_out_columns_that_are_no_sensors(file):
    network = read(
        file("""
            ,Station Road,0970,Total,comment
            2024-03-01 08:00,1,2,3,fine
            2024-03-01 08:05,,4,4,wet
        """)
    )
    assert network.ids == ["0970", "Station Road"]
    assert_array_equal(network.readings, [[2, 1], [4, NAN]])
    assert "'Total', 'comment'" in " ".join(network.notes)


@pytest.mark.parametrize("melt", [False, True])
def test_order_of_rows_and_columns_means_nothing(melt):
    times = pd.date_range("2024-03-01", periods=30, freq="15min", name="time")
    wide = pd.DataFrame(np.arange(90.0).reshape(30, 3), times, ["a2", "a10", "b"])
    table = wide.reset_index()
    table = table.melt("time", var_name="detector") if melt else table
    shuffled = table.sample(frac=1, random_state=0).iloc[:, ::-1]
    pd.testing.assert_frame_equal(read(shuffled).to_frame(), read(wide).to_frame())


@pytest.mark.parametrize(
    "headers",
    [
        [f"{h}:00" for h in range(24)],
        [f"{h:02}:00-{h + 1:02}:00" for h in range(24)],
        [f"{h % 12 or 12}:00-{h % 12 + 1}:00{'AP'[11 <= h < 23]}M" for h in range(24)],
        [f"{h:02}:00" for h in range(1, 25)],
        [f"{h % 24:02}:00" for h in range(1, 25)],
        [f"hour_{h}" for h in range(1, 25)],
        [f"{h}-{h + 1}" for h in range(24)],
        [f"{h:02}00" for h in range(1, 25)],
        [f"vol_{h:02}_{m:02}" for h in range(24) for m in (0, 30)],
        [f"V{n:02}" for n in range(96)],
    ],
)
def test_day_rows(file, headers):
    network = read(file(day_rows(headers)))
    count = len(headers)
    assert (network.ids, network.clock.slots_per_day) == (["07"], count)
    assert network.times[0] == pd.Timestamp("2024-03-01")
    assert_array_equal(network.readings[:, 0], [*range(100, 100 + count), *range(200, 200 + count)])


def test_numbered_columns_without_ids_could_be_hours_or_sensors(file, refusal):
    path = file(day_rows([str(n) for n in range(24)], sensor=""))
    assert "--layout day-rows or --layout wide" in refusal(path)
    assert read(path, layout="wide").readings.shape == (2, 24)
    assert read(path, layout="day-rows").readings.shape == (48, 1)


def test_one_sensor_without_an_id_takes_its_file_name(file):
    path = file(
        "time,Speed (mph),status\n2024-03-01 08:00,50,ok\n2024-03-01 08:05,51,bad", "a3.csv"
    )
    network = read(path)
    assert (network.ids, network.measure) == (["a3"], Measure("speed", "mph"))


def test_several_quantities_are_listed(file, refusal):
    assert "'Volume', 'Speed (km/h)'; choose one with --value" in refusal(file(TWO_QUANTITIES))
    assert "has no occupancy" in refusal(file(TWO_QUANTITIES), quantity="occupancy")
    assert "no column 'sped'" in refusal(file(TWO_QUANTITIES), value="sped")


@pytest.mark.parametrize("choice", [{"value": "speed (km/h)"}, {"value": "speed"}, {"unit": "kph"}])
def test_a_quantity_is_chosen(file, choice):
    network = read(file(TWO_QUANTITIES), **choice)
    assert_array_equal(network.readings[:, 0], [80, 70])
    assert network.measure == Measure("speed", "km/h")
    assert network.sensors.loc["A"].tolist() == [52.5, 13.4]


def test_quantities_of_one_site_are_not_taken_for_sensors(file, refusal):
    assert "--value" in refusal(
        file("time,flow,speed\n2024-03-01 08:00,9,50\n2024-03-01 09:00,8,51")
    )


def test_a_quantity_picks_each_site_s_column(file):
    path = file("t,A flow,A speed,B flow,B speed\n2024-03-01,1,2,3,4\n2024-03-02,5,6,7,8")
    assert_array_equal(read(path, quantity="speed").readings, [[2, 4], [6, 8]])


def test_ids_are_found_under_any_name(file):
    rows = [f"{site},2024-03-0{day},{day}" for site in ("K1", "K2") for day in (1, 2)]
    assert read(file("\n".join(["mittari,aika,luku", *rows]))).ids == ["K1", "K2"]


def test_a_remark_on_a_few_repeated_rows_is_not_taken_for_an_id(refusal):
    times = pd.date_range("2024-03-01", periods=10, freq="h")
    dry = pd.DataFrame({"time": times, "weather": "dry", "volume": range(10)})
    table = pd.concat([dry, dry[:2].assign(weather="fog")])
    assert_array_equal(read(table).readings[:, 0], range(10))
    disputed = pd.concat([dry, dry[:2].assign(weather="fog", volume=99)])
    assert "give --sensor-column 'weather', or" in refusal(disputed)


def test_a_row_key_is_not_a_sensor_id(file):
    rows = [f"{n},2024-03-01 {n:02}:00,{n + 5}" for n in range(20)]
    assert read(file("\n".join(["id,time,count", *rows]))).readings.shape == (20, 1)


def test_directions_and_lanes_of_a_site_stay_apart(file, refusal):
    path = file("""
        site,direction,time,count
        7,N,2024-03-01 08:00,1
        7,S,2024-03-01 08:00,2
        7,N,2024-03-01 09:00,3
        7,S,2024-03-01 09:00,4
    """)
    assert read(path).ids == read(path, sensor_column="site,direction").ids == ["7_N", "7_S"]
    assert "--sensor-column 'site,direction'" in refusal(path, sensor_column="site")


def test_the_smallest_set_of_columns_names_the_sensors(file):
    def ids(*pairs):
        rows = [f"{pair},2024-03-0{day},{day}" for pair in pairs for day in (1, 2, 3)]
        return read(file("\n".join(["site_id,loop_id,time,n", *rows]))).ids

    assert ids("1,5", "2,6") == ["1", "2"]
    assert ids("1,5", "1,6", "2,7") == ["5", "6", "7"]
    assert ids("1,5", "1,6", "2,5") == ["1_5", "1_6", "2_5"]


def test_a_missing_column_lists_those_there_are(file, refusal):
    assert "give --sensor-column one of 'sensor', " in refusal(file(LONG), sensor_column="loop")


def test_repeats_count_once_and_conflicts_take_their_mean(file):
    network = read(file(LONG + "    0970,2024-03-01 08:00,61.5\n    0970,2024-03-01 08:05,70\n"))
    assert_array_equal(network.readings[:2, 1], [61.5, 65])
    assert "Counted 1 repeated reading once." in network.notes
    assert "Took the mean of 1 conflicting repeat." in network.notes


def test_an_empty_repeat_does_not_erase_a_reading(file):
    assert read(file(LONG + "    10,2024-03-01 08:00,\n")).readings[0, 0] == 50


def test_a_row_without_an_id_is_named(file, refusal):
    assert "row 4 has no sensor id" in refusal(
        file(LONG.replace("0970,2024-03-01 08:05", ",2024-03-01 08:05"))
    )

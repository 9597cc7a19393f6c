"""Aggregation to a longer step, and reading later data `like` earlier data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from roadcast.network import Measure
from roadcast.sources import read

NAN = np.nan


def series(values, start="2024-03-01", freq="5min", name="A", tz=None):
    times = pd.date_range(start, periods=len(values), freq=freq, tz=tz)
    return pd.DataFrame({"time": times, name: values})


@pytest.mark.parametrize(
    ("unit", "expected"),
    [("veh", [NAN, 90, NAN, 60]), ("veh/h", [NAN, 30, 25, 20]), ("mph", [NAN, 30, 25, 30])],
)
def test_counts_add_up_and_rates_average(unit, expected):
    table = series([10, 20, 30, 40, 20, NAN, 30, 0, 30, 30], start="2024-03-01 00:10")
    network = read(table, step="15min", unit=unit)
    assert network.times[0] == pd.Timestamp("2024-03-01")
    assert_array_equal(network.readings[:, 0], expected)


def test_a_day_s_rate_needs_more_than_its_night():
    night, day = [100] * 12, [900] * 12
    hours = [*night, *day, *night, *[NAN] * 12, NAN, *night[1:], *day]
    readings = read(series(hours, freq="h"), step="1d", unit="veh/h").readings[:, 0]
    assert_array_equal(readings, np.float32([500, NAN, (1100 + 10_800) / 23]))


def test_utc_times_need_a_zone_to_follow_local_ones(refusal):
    earlier = read(series([1] * 9, "2024-07-01"))
    later = series([1, 2, 3], "2024-07-02 06:00", tz="UTC")
    assert "--timezone" in refusal(later, like=earlier)
    assert read(later, like=earlier, timezone="Europe/Berlin").times[0].hour == 8
    local = later.assign(time=later["time"].dt.tz_convert("Europe/Berlin"))
    assert read(local, like=earlier).times[0] == pd.Timestamp("2024-07-02 08:00")


def test_a_day_s_count_has_all_its_25_hours():
    table = series([1] * 49, "2024-10-26", "h", tz="Europe/Berlin")
    assert_array_equal(read(table, step="1d", unit="veh").readings[:, 0], [24, 25])


def test_longer_steps_start_on_the_local_hour():
    network = read(series([1] * 24), step="1h", unit="veh", timezone="Asia/Kolkata")
    assert network.times.strftime("%R").tolist() == ["00:00", "01:00"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"step": "15min"}, "give --unit"),
        ({"step": "1min", "unit": "mph"}, "step of 5 min"),
        ({"step": "35min", "unit": "mph"}, "does not divide a day"),
        ({"step": "0min"}, "write it as 15min"),
        ({"step": "often"}, "write it as 15min"),
    ],
)
def test_impossible_steps(refusal, options, cause):
    assert cause in refusal(series([1] * 12), **options)


@pytest.mark.parametrize(("hours", "quarters"), [(48, 192), (480, 8), (6, 400)])
@pytest.mark.parametrize("stamps", ["start", "end"])
def test_counts_that_change_step_are_added_up(hours, quarters, stamps):
    hourly = series([60] * hours, freq="h")
    finer = series([15] * quarters, hourly["time"].iloc[-1] + pd.Timedelta("1h"), "15min")
    if stamps == "end":
        hourly["time"] += pd.Timedelta("1h")
        finer["time"] += pd.Timedelta("15min")
    network = read(pd.concat([hourly, finer]), unit="veh", stamps=stamps)
    assert (network.clock.step, network.times[0]) == (3600, pd.Timestamp("2024-03-01"))
    assert_array_equal(network.readings[:, 0], [60] * (hours + quarters // 4))


def test_a_change_of_step_needs_to_know_what_is_measured(refusal):
    table = pd.concat([series([60] * 480, freq="h"), series([15] * 8, "2024-03-21", "15min")])
    assert "give --unit" in refusal(table)
    assert_array_equal(read(table, unit="veh/h").readings[-3:, 0], [60, 15, 15])


def test_counts_of_sensors_with_different_steps_share_the_longer():
    tables = [series([1] * 90), series([3] * 30, freq="15min", name="B")]
    assert_array_equal(read(tables, unit="veh").readings, np.full((30, 2), 3))
    assert_array_equal(read(tables, unit="veh", step="30min").readings, np.full((15, 2), 6))
    assert_array_equal(read(tables, unit="veh", step="5min").readings, [[1, NAN]] * 90)


def test_scattered_gaps_are_no_change_of_step():
    random = np.random.default_rng(0)
    counts = np.where(random.random((2000, 20)) < 0.5, NAN, random.poisson(30, (2000, 20)))
    table = pd.DataFrame(counts, pd.date_range("2024-03-01", periods=2000, freq="5min"))
    assert_array_equal(read(table, unit="veh").readings, counts)


def test_a_sensor_with_a_longer_step_is_pointed_out():
    network = read([series([1] * 90), series([1] * 30, freq="15min", name="B")])
    assert "Sensors 'B' report less often than every 5 min." in network.notes


def test_like_supplies_the_clock_and_the_lone_sensor(refusal):
    earlier = read(series([1] * 9, name="speed"), timezone="Europe/Rome", holidays="IT", unit="mph")
    latest = series([5], "2024-03-02 08:00", name="speed")
    assert "only one time" in refusal(latest)
    network = read(latest, like=earlier)
    assert (network.clock, network.ids) == (earlier.clock, earlier.ids)
    assert network.measure == Measure("speed")


def test_like_overrides_neither_options_nor_a_plain_step():
    earlier = read(series([1] * 9), timezone="Europe/Rome")
    assert read(series([1] * 9, freq="h"), like=earlier).clock.step == 3600
    assert read(series([1] * 2, freq="h"), like=earlier).clock.step == 300
    assert read(series([1] * 9), like=earlier, timezone="UTC").clock.timezone == "UTC"


def test_like_repeats_choices_only_where_they_apply(file):
    text = "k;t;q;v\n7;{0} 08:00;1;2\n7;{0} 09:00;3;4"
    earlier = read(file(text.format("13/02/2024")), value="v", sensor_column="k", stamps="end")
    later = read(file(text.format("01/03/2024")), like=earlier)
    assert (later.ids, later.times[0]) == (["7"], pd.Timestamp("2024-03-01 07:00"))
    assert_array_equal(later.readings[:, 0], [2, 4])
    converted = read(later.to_frame(), like=earlier)
    pd.testing.assert_frame_equal(converted.to_frame(), later.to_frame())


def test_like_chooses_among_quantities():
    earlier = read(series([1] * 9), quantity="speed")
    table = series([50, 60], name="speed").assign(flow=9, site="A")
    assert_array_equal(read(table, like=earlier).readings[:, 0], [50, 60])


def test_like_aggregates_again():
    earlier = read(series([1] * 9), step="15min", unit="veh")
    assert_array_equal(read(series([2] * 6), like=earlier).readings[:, 0], [6, 6])
    assert_array_equal(read(series([2]), like=earlier).readings[:, 0], [NAN])
    assert_array_equal(read(earlier.to_frame(), like=earlier).readings, earlier.readings)


def test_one_midnight_row_of_numbered_sensors_is_not_a_day_row():
    times = pd.date_range("2024-03-01", periods=9, freq="h", name="time")
    table = pd.DataFrame(1.0, times, range(24))
    assert read(table[:1], like=read(table)).readings.shape == (1, 24)

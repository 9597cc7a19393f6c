import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from roadcast.errors import RoadcastError
from roadcast.network import Clock
from roadcast.sources import placement_of, read

NAN = np.nan


def series(times, values=None, name="A"):
    values = range(1, len(times) + 1) if values is None else values
    return pd.DataFrame({"time": times, name: values})


def at(day, *clock):
    return [f"{day} {time}" for time in clock]


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%dT%H:%M:%S.000",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%d.%m.%y %H:%M",
        "%d-%b-%Y %H:%M",
        "%A, %B %d, %Y %I:%M %p",
        "%Y%m%d%H%M",
    ],
)
def test_ways_to_write_a_time(pattern):
    times = pd.date_range("2024-03-12 11:00", periods=60, freq="30min")
    assert read(series(times.strftime(pattern))).times.tolist() == times.tolist()


@pytest.mark.parametrize(
    "times", [[45363.5, 45363.541666666], [1710244800, 1710248400], [1710244800e3, 1710248400e3]]
)
def test_times_as_numbers(times):
    assert read(series(times)).times.strftime("%F %R").tolist() == at(
        "2024-03-12", "12:00", "13:00"
    )


@pytest.mark.parametrize(
    "columns",
    [
        {"date": "2024-03-01", "time": ["7:00", "08:00:00"]},
        {"Date": "2024-03-01 00:00:00", "Time": ["07:00-08:00", "08:00-09:00"]},
        {"Datum": "01.03.2024", "Stunde": [7, 8]},
        {"date": "2024-03-01", "time": at("1899-12-30", "07:00:00", "08:00:00")},
        {"date": 20240301, "time": [700, 800]},
        {"year": 2024, "month": 3, "day": 1, "hour": [7, 8], "minute": 0},
        {"date": "2024-03-01", "to": ["08:00", "09:00"], "from": ["07:00", "08:00"]},
        {"date": "2024-03-01", "hour ending": [8, 9]},
        {"installed": "2001-01-01", "time": at("2024-03-01", "07:00", "08:00"), "hour": [7, 8]},
    ],
)
def test_time_in_several_columns(columns):
    network = read(pd.DataFrame({**columns, "A": [1, 2]}))
    assert network.ids == ["A"]
    assert network.times.tolist() == list(pd.to_datetime(at("2024-03-01", "07:00", "08:00")))


def test_numbered_intervals_need_a_whole_day(refusal):
    table = pd.DataFrame({"date": "2024-03-01", "interval": range(1, 97), "A": 5})
    assert read(table).times[-1] == pd.Timestamp("2024-03-01 23:45")
    assert "do not cover a day" in refusal(table[:20])


def test_day_or_month_first_is_never_guessed(refusal):
    table = series(at("01/02/2024", "08:00", "09:00"))
    assert "01 February 2024 or 02 January 2024; give --date-order" in refusal(table)
    assert read(table, date_order="month-first").times[0] == pd.Timestamp("2024-01-02 08:00")
    assert "year-first" in refusal(series(["24/03/13", "24/03/14", "24/03/15"]))


def test_dates_of_six_digits(refusal):
    table = pd.DataFrame({"Datum": [240313, 240314, 240315], "A": 1})
    assert "--date-order year-first" in refusal(table)
    assert read(table, date_order="year-first").times[0] == pd.Timestamp("2024-03-13")


def test_one_file_settles_the_date_order_of_another():
    tables = [series(at(day, "08:00", "09:00")) for day in ("12/02/2024", "13/02/2024")]
    assert read(tables).times[0] == pd.Timestamp("2024-02-12 08:00")


@pytest.mark.parametrize("bad", ["2024-02-30 08:10", "2024-03-01 25:00", "soon", ""])
def test_a_bad_time_is_named(refusal, bad):
    times = [*at("2024-03-01", "08:00", "08:05"), bad, "2024-03-01 08:15"]
    assert f"row 3 has {bad!r}" in refusal(series(times))


@pytest.mark.parametrize("stray", ["1970-01-01", "2099-12-31", "2025-03-01", "9999-12-31"])
def test_a_stray_date_is_named(refusal, stray):
    times = pd.date_range("2024-03-01", periods=50, freq="5min").astype(str).tolist()
    times[17] = f"{stray} 00:00:00"
    assert f"row 18 is dated {stray}" in refusal(series(times))


def test_a_late_date_is_named_before_it_fills_memory(refusal):
    times = pd.date_range("2024-01-01", periods=9, freq="min").append(
        pd.to_datetime(["2024-10-01"])
    )
    assert "row 10 is dated 2024-10-01" in refusal(pd.DataFrame(1.0, times, range(1000, 3000)))


def test_two_surveys_a_year_apart_are_not_strays():
    weeks = [pd.date_range(f"{year}-03-01", periods=168, freq="h") for year in (2023, 2024)]
    assert np.isfinite(read(series(weeks[0].append(weeks[1]))).readings).sum() == 336


def test_a_grid_beyond_the_limit_is_refused(refusal):
    times = ["2024-01-01 00:00:00", "2024-01-01 00:00:01", "2024-01-01 00:00:02", "2024-10-01"]
    assert "beyond the limits" in refusal(series(times))


@pytest.mark.parametrize(
    ("clock", "options"),
    [
        (["00:14", "00:29", "00:44"], {}),
        (["00:14:59", "00:29:59", "00:44:59"], {}),
        (["00:15", "00:30", "00:45"], {"stamps": "end"}),
        (["00:00:03", "00:14:58", "00:30:01"], {}),
    ],
)
def test_stamps_move_to_the_start_of_their_interval(clock, options):
    network = read(series(at("2024-03-01", *clock)), **options)
    assert network.times.strftime("%R").tolist() == ["00:00", "00:15", "00:30"]
    assert_array_equal(network.readings[:, 0], [1, 2, 3])


def test_hours_counted_to_24_end_their_interval():
    network = read(pd.DataFrame({"date": "2024-03-01", "hour": range(1, 25), "A": 5}))
    assert network.times.hour.tolist() == list(range(24))


@pytest.mark.parametrize("step", ["30s", "4min", "12min", "2h", "1D"])
def test_any_step_that_divides_a_day(step):
    times = pd.date_range("2024-03-01", periods=40, freq=step)
    assert read(series(times.delete([3, 9, 10]))).times.tolist() == times.tolist()


@pytest.mark.parametrize("zone", [None, "Asia/Kolkata"])
@pytest.mark.parametrize("first", ["08:00", "08:30"])
def test_slots_start_when_the_data_s_do(zone, first):
    times = pd.date_range(f"2024-03-01 {first}", periods=5, freq="h")
    assert read(series(times), timezone=zone).times.tz_localize(None).tolist() == times.tolist()


def test_sensors_that_keep_their_own_beat_share_a_step():
    times = pd.date_range("2024-03-01", periods=10, freq="5min")
    late = times + pd.Timedelta("2min")
    table = pd.DataFrame({"time": times.append(late), "site": ["A"] * 10 + ["B"] * 10, "n": 1})
    assert_array_equal(read(table).readings, np.ones((10, 2)))


def test_mixed_offsets_lose_nothing():
    times = pd.date_range("2024-10-27", periods=6, freq="h", tz="Europe/Paris")
    for table in (series([time.isoformat() for time in times]), series(times)):
        network = read(table)
        assert network.times.tolist() == times.tolist()
        assert network.times.hour.tolist() == [0, 1, 2, 2, 3, 4]


def test_utc_moves_to_the_stated_zone():
    network = read(series(at("2024-07-01", "06:00Z", "07:00Z")), timezone="Europe/Berlin")
    assert network.times.hour.tolist() == [8, 9]


@pytest.mark.parametrize("order", [1, -1])
def test_an_hour_that_happened_twice(order):
    table = series(at("2024-10-27", "01:30", "02:00", "02:30", "02:00", "02:30", "03:00"))
    network = read(table[::order], timezone="Europe/Berlin")
    assert_array_equal(network.readings[:, 0], [1, 2, 3, 4, 5, 6])


def test_repeated_rows_do_not_invent_the_second_hour():
    table = series(at("2024-10-27", "01:00", "02:00", "03:00"))
    network = read(pd.concat([table, table]), timezone="Europe/Berlin")
    assert_array_equal(network.readings[:, 0], [1, 2, NAN, 3])


def test_an_hour_that_never_happened():
    table = series(at("2024-03-31", "01:00", "02:00", "03:00", "04:00")).assign(B=[5, 6, NAN, 8])
    network = read(table, timezone="Europe/Berlin")
    assert_array_equal(network.readings, [[1, 5], [3, 6], [4, 8]])
    assert "moved 1 to the empty hour after it and left out 1." in " ".join(network.notes)
    assert len(read(table)) == 4


def test_placement_of_agrees_with_read():
    texts = at("13/03/2024", "08:14", "08:29", "08:44")
    network = read(series(texts), timezone="Europe/London")
    assert placement_of(texts, network.clock).slots.tolist() == list(network.slots)
    assert placement_of(network.times, network.clock).slots.tolist() == list(network.slots)


def test_placement_of_names_the_first_bad_row():
    with pytest.raises(RoadcastError, match="Row 2 has 'noon'"):
        placement_of(["2024-03-01 08:00", "noon", None], Clock(300))

"""Tables of weather, events and closures, judged by what they say of each hour."""

import zipfile
from datetime import date

import numpy as np
import pandas as pd
import pytest

import roadcast
from roadcast import RoadcastError, read, read_known
from roadcast.network import Clock, Network
from roadcast.sources import as_network, with_known

NAN = np.nan
RAIN = "timestamp,rain\n2024-03-13 00:00,0\n2024-03-13 01:00,1.5\n2024-03-13 02:00,12\n"
READINGS = "timestamp,007,A1\n2024-03-13 00:00,5,6\n2024-03-13 01:00,7,8\n2024-03-13 02:00,3,4\n"


def roads(timezone="Europe/Berlin", step=3600):
    clock, sensors = Clock(step, timezone), pd.DataFrame(index=pd.Index(["007", "A1", "Mill Lane"]))
    return Network(np.ones((30 * 24, 3), np.float32), clock.slot("2024-03-01"), clock, sensors)


def laid(known, name, start="2024-03-13", slots=4, label="", at="2030-01-01"):
    """(sensor, slot), as lists."""
    first, ids = known.clock.slot(start), roads().sensors.index
    found = known.laid(name, range(first, first + slots), ids, known.clock.slot(at), label)
    return found.values[:, found.column_of].T.astype(float).round(3)


def spans(known):
    """Each row's local start and end."""
    rows = known.rows.sort_values("start")
    start, end = (known.clock.moments(rows[c].to_numpy()) for c in ("start", "end"))
    return [f"{a:%d %H:%M} to {b:%d %H:%M}" for a, b in zip(start, end, strict=True)]


def same(actual, expected):
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    "text",
    [
        RAIN,
        "Zeit; RAIN \n13.03.2024 00:00;0\n13.03.2024 01:00;1,5\n13.03.2024 02:00;12\n",
        "Rain at the airport\n\nDate\tTime\tRain\n3/13/2024\t12:00 AM\ttrace\n"
        "3/13/2024\t1:00 AM\t1.5\n3/13/2024\t2:00 AM\t12\n3/13/2024\t3:00 AM\tn/a\nSource: ours\n",
        "year,month,day,hour,rain\n2024,3,13,0,0\n2024,3,13,1,1.5\n2024,3,13,2,12\n",
        "time,rain\n2024-03-13T01:00Z,12\n2024-03-12T23:00Z,0\n2024-03-13T00:00Z,1.5\n",
        "time (UTC),rain\n2024-03-12 23:00,0\n2024-03-13 00:00,1.5\n2024-03-13 01:00,12\n",
        "latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation\n"
        "52.5,13.4,38.0,7200,Europe/Berlin,CEST\n\n"
        "time,rain\n2024-03-13T01:00,0\n2024-03-13T02:00,1.5\n2024-03-13T03:00,12\n",
        "STATIONS_ID;MESS_DATUM;QN_8;  RAIN;eor\n 433;2024031223; 3; 0.0;eor\n"
        " 433;2024031300; 3; 1.5;eor\n 433;2024031301; 3; 12.0;eor\n 433;2024031302; 3;-999;eor\n",
        "station,time,rain\nx,2024-03-13 00:00,0\ny,2024-03-13 00:00,0\nx,2024-03-13 01:00,1\n"
        "y,2024-03-13 01:00,2\ny,2024-03-13 02:00,12\n",
        "end,rain\n2024-03-13 01:00,0\n2024-03-13 02:00,1.5\n2024-03-13 03:00,12\n",
        "location_id,latitude,longitude,elevation,utc_offset_seconds,timezone,short\n"
        "7,52.5,13.4,38,3600,CET,CET\n8,52.6,13.4,40,3600,CET,CET\n\nlocation_id,time,rain\n"
        "7,2024-03-13T00:00,0\n7,2024-03-13T01:00,1.5\n8,2024-03-13T02:00,12\n",
        "From,To,Rain\n2024-03-13 00:00,2024-03-13 01:00,0\n2024-03-13 01:00,2024-03-13 02:00,1.5\n"
        "2024-03-13 02:00,2024-03-13 03:00,12\n",
    ],
)
def test_weather_reads_alike_however_it_was_saved(file, text):
    known = read_known(file(text), roads())
    assert known.names == ["rain"]
    same(laid(known, "rain"), [[0, 1.5, 12, NAN]] * 3)


@pytest.mark.parametrize("zone", [None, "Europe/Berlin", "Asia/Tokyo"])
def test_a_frame_may_have_its_times_in_the_index(zone):
    times = pd.date_range("2024-03-13", periods=3, freq="h", tz=zone and "Europe/Berlin")
    frame = pd.DataFrame({"Rain": [0, 1.5, 12], "icy": [True, False, True]}, times)
    known = read_known(frame.tz_convert(zone) if zone else frame, roads())
    same(laid(known, "rain")[0], [0, 1.5, 12, NAN])
    same(laid(known, "icy")[0], [1, 0, 1, NAN])


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (["13", "14"], ["13 00:00 to 14 00:00", "14 00:00 to 15 00:00"]),
        (["13 00:00", "20 00:00"], ["13 00:00 to 14 00:00", "20 00:00 to 21 00:00"]),
        (["13 00:00"], ["13 00:00 to 13 01:00"]),
        (["13 08:00", "13 08:10"], ["13 08:00 to 13 08:10", "13 08:10 to 13 08:20"]),
        (
            ["13 08:00", "13 08:05", "14 10:00", "16 11:00", "17 09:00"],
            [
                "13 08:00 to 13 09:00",
                "13 08:05 to 13 09:05",
                "14 10:00 to 14 11:00",
                "16 11:00 to 16 12:00",
                "17 09:00 to 17 10:00",
            ],
        ),
        (["13 15:30", "13 20:00"], ["13 15:30 to 13 16:30", "13 20:00 to 13 21:00"]),
        ([f"{d} 20:00" for d in range(11, 16)], [f"{d} 20:00 to {d} 21:00" for d in range(11, 16)]),
    ],
)
def test_a_timestamp_covers_the_step_of_its_table_or_else_an_hour(times, expected):
    table = pd.DataFrame({"timestamp": [f"2024-03-{time}" for time in times], "show": "on"})
    assert spans(read_known(table, roads())) == expected


def test_a_forecast_may_grow_coarser_but_a_gap_stays_a_gap():
    hours = [0, 1, 2, 4, 5, 6, 9, 12, 15]
    times = pd.Timestamp("2024-03-13") + pd.to_timedelta(hours, "h")
    known = read_known(pd.DataFrame({"rain": hours}, times), roads())
    same(laid(known, "rain", slots=16)[0], [0, 1, 2, NAN, 4, 5, 6, 6, 6, 9, 9, 9, 12, 12, 12, 15])


@pytest.mark.parametrize(("day", "hours"), [("2024-03-31", 23), ("2024-10-27", 25)])
def test_local_times_cover_the_days_on_which_the_clocks_change(day, hours):
    hourly = pd.DataFrame({"rain": 1.0}, pd.date_range(day, periods=24, freq="h"))
    for table in (hourly, pd.DataFrame({"date": [day], "rain": 1.0})):
        same(laid(read_known(table, roads()), "rain", day, hours + 1)[0], [1] * hours + [NAN])


def test_each_hour_has_the_version_that_was_published_by_then(file):
    path = file("""
        published,timestamp,rain
        2024-03-11 06:00,2024-03-13 00:00,1
        2024-03-11 06:00,2024-03-13 01:00,2
        2024-03-12,2024-03-13 00:00,3
    """)
    known = read_known(path, roads())
    same(laid(known, "rain", slots=3, at="2024-03-11 05:00")[0], [NAN, NAN, NAN])
    same(laid(known, "rain", slots=3, at="2024-03-12 23:00")[0], [1, 2, NAN])
    same(laid(known, "rain", slots=3, at="2024-03-13 00:00")[0], [3, 2, NAN])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("start,end\n2024-03-13,2024-03-14\n", "13 00:00 to 15 00:00"),
        ("begin,until\n2024-03-13 00:00,2024-03-14 00:00\n", "13 00:00 to 14 00:00"),
        ("Von;Bis\n12.03.24 08:00;12.03.24\n", "12 08:00 to 13 00:00"),
        ("valid_from,valid_to\n03/04/2024,03/14/2024\n", "04 00:00 to 15 00:00"),
        ("Date,Start,End\n2024-03-13,22:00,05:00\n", "13 22:00 to 14 05:00"),
        (
            "Start date,Start time,End date,End time\n2024-03-13,7:00,2024-03-14,\n",
            "13 07:00 to 15 00:00",
        ),
        ("start,end\n20240313,45365.5\n", "13 00:00 to 14 12:00"),
        ("date,start hour,end hour\n2024-03-13,7,19\n", "13 07:00 to 13 19:00"),
        ("Planned start,Planned end\n13 Mar 2024,14 Mar 2024\n", "13 00:00 to 15 00:00"),
        ("From,To,start,end\nMill Lane,High St,2024-03-13,2024-03-13\n", "13 00:00 to 14 00:00"),
    ],
)
def test_spans(file, text, expected):
    known = read_known(file(text, "Fair.csv"), roads())
    assert spans(known) == [expected]
    assert (known.names, known.labels("fair")) == (["fair"], ["fair"])


@pytest.mark.parametrize(("kind", "end"), [(date.fromisoformat, 15), (pd.Timestamp, 14)])
def test_a_date_in_a_frame_includes_its_day_and_a_timestamp_is_a_moment(kind, end):
    table = pd.DataFrame({"start": [kind("2024-03-13")], "end": [kind("2024-03-14")]})
    assert spans(read_known(table, roads())) == [f"13 00:00 to {end} 00:00"]


def test_daily_measurements_that_abut_do_not_overlap():
    days = [f"2024-03-{day}" for day in range(12, 16)]
    known = read_known(
        pd.DataFrame({"start": days[:-1], "end": days[1:], "rain": [1, 2, 3]}), roads()
    )
    same(laid(known, "rain", "2024-03-13 22:00")[0], [2, 2, 3, 3])


@pytest.mark.parametrize("end", ["", "Ongoing", "9999-12-31 23:59:59", "2099-12-31"])
def test_a_closure_may_have_no_end_in_sight(file, end):
    known = read_known(file(f"start,end,open\n2024-03-13,{end},0\n"), roads())
    assert laid(known, "open", "2029-01-01")[0, 0] == 0


def test_each_version_of_a_forecast_has_its_own_step():
    versions = [
        pd.DataFrame(
            {"rain": n, "published": f"2024-03-0{n}"},
            pd.date_range("2024-03-13", periods=8, freq=step),
        )
        for n, step in ((1, "3h"), (5, "h"))
    ]
    same(laid(read_known(pd.concat(versions), roads()), "rain", at="2024-03-03")[0], [1] * 4)


def test_a_list_of_roadworks(file, caplog):
    path = file("""
        ID,Description,Sensor,Start,End,Open
        1,"Gas main, lane 2",7; a1,2024-03-13 01:00,2024-03-13 02:00,50%
        2,Resurfacing,"mill lane, B9",2024-03-13 02:00,,no
        3,Verge,007,2024-03-13 00:00,2024-03-13 04:00,
        4,Parade,,2024-03-13 00:00,2024-03-13 01:00,0.75
    """)
    known = read_known(path, roads())
    assert known.names == ["open"]
    same(laid(known, "open"), [[0.75, 0.5, NAN, NAN]] * 2 + [[0.75, NAN, 0, 0]])
    assert laid(known, "open", "2029-01-01")[2, 0] == 0
    assert "lack: 'B9'" in caplog.text


def test_labels_do_not_split_on_spelling_and_a_blank_is_none():
    labels = ["Home  Match", " home match", None, "Fair"]
    table = pd.DataFrame({"Event": labels}, pd.date_range("2024-03-13", periods=4, freq="h"))
    known = read_known(table, roads())
    assert known.labels("event") == ["fair", "home match"]
    same(laid(known, "event", label="home match")[0], [1, 1, NAN, NAN])
    assert known.rows.sort_values("start").value.tolist() == [1, 1, 0, 1]


def test_no_is_no_label_and_a_guarded_label_is_its_text(file):
    known = read_known(file("date,event\n2024-03-12,no\n2024-03-13,'=x\n2024-03-14,No\n"), roads())
    assert known.labels("event") == ["=x"]


def test_an_id_may_be_a_huge_number(file):
    path = file(f'[{{"date": "2024-03-13", "id": {2**70}, "rain": 2}}]', "weather.json")
    assert read_known(path, roads()).names == ["rain"]


def test_a_list_may_be_empty_and_a_cell_may_be_a_list(file):
    network = roads()
    assert with_known(network, [file("start,end,sensor,open\n"), pd.DataFrame()]) is network
    table = pd.DataFrame({"date": ["2024-03-13"], "sensor": [["007", "Mill Lane"]], "open": 0})
    same(laid(read_known(table, network), "open")[:, 0], [0, NAN, 0])


def test_a_daily_measurement_lasts_a_day_from_any_hour():
    times = pd.date_range("2024-03-10 23:00", periods=5, tz="UTC")
    known = read_known(pd.DataFrame({"rain": range(5)}, times), roads())
    same(laid(known, "rain", "2024-03-13 22:00")[0], [2, 2, 3, 3])


def test_midnight_in_a_sheet_is_not_a_whole_day(tmp_path):
    times = pd.date_range("2024-03-12 21:00", periods=4, freq="h")
    tables = {"start": times[:-1], "end": times[1:], "rain": 1}, {"time": times, "snow": 2}
    with pd.ExcelWriter(tmp_path / "weather.xlsx") as book:
        for number, table in enumerate(tables):
            pd.DataFrame(table).to_excel(book, sheet_name=str(number), index=False)
    known = read_known(tmp_path / "weather.xlsx", roads())
    same(laid(known, "rain", "2024-03-12 23:00")[0], [1, NAN, NAN, NAN])
    same(laid(known, "snow", "2024-03-12 23:00")[0], [2, 2, NAN, NAN])


def test_free_text_is_no_label():
    days = pd.date_range("2024-03-01", periods=30)
    table = pd.DataFrame({"kind": ["gas", "water"] * 15, "what": [f"Job {d}" for d in days]}, days)
    assert read_known(table, roads()).names == ["kind"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("start,end,open\n2024-03-13,2024-03-14,50\n", "row 2 is 50 open"),
        ("start,end,open\n2024-03-13,2024-03-14,partly\n", "row 2 has no share open"),
        ("start,end,Closed\n2024-03-13,2024-03-14,yes\n", "in a column 'open'"),
        ("start,end,street,open\n2024-03-13,2024-03-14,High St,0\n", "would close every road"),
        ("start,end\n2024-03-13,2024-03-14\n2024-03-13,2024-03-11\n", "row 3 does not end"),
        ("start,end,open\n2024-03-13,2024-03-14,0\n,2024-03-14,0\n", "row 3 has no time"),
        ("start,end\n2024-03-13,2024-03-14\n2024-03-13,soon\n", "row 3 has 'soon'"),
        ("date,rain\n01/03/2024,1\n02/03/2024,2\n", "may be 01 March 2024 or 03 January"),
        (RAIN + "2024-03-13 03:00,wet\n", "row 5, column 'rain' holds 'wet'"),
        ("date,sensor,open\n2024-03-13,A1,0\n2024-03-20,A1,1\n", "not for how long"),
        ("start,sensor,open\n2024-03-13,A1,0\n", "not for how long"),
        ("start,end\n2024-03-13,2024-03-12\n", "row 2 does not end"),
        ("start,end\n2024-03-13 08:00,2024-03-13 08:00\n", "row 2 does not end"),
        (RAIN + "2024-03-13 03:00,1,5\n", "row 5 has 3 fields .*; correct it.$"),
        ("sensor,rain\nA1,3\n", "no clear column of times"),
        ("date,rain,RAIN\n2024-03-13,1,2\n", "several columns named 'rain'"),
    ],
)
def test_refusals(file, text, said):
    with pytest.raises(RoadcastError, match=said):
        read_known(file(text), roads())


def test_a_table_of_another_year_says_so(file, caplog):
    read_known(file("date,rain\n2024-04-10,1\n"), roads())
    assert not caplog.text
    read_known(file("date,rain\n2023-03-13,1\n"), roads())
    assert "misses the readings" in caplog.text


def test_times_in_utc_need_the_zone_of_the_readings_or_of_the_model(file):
    path = file("time,rain\n2024-03-13T00:00Z,2\n")
    with pytest.raises(RoadcastError, match="no time zone"):
        read_known(path, roads(None))
    same(laid(as_network(roads(None), roads(), path).known, "rain")[0], [NAN, 2, NAN, NAN])


def test_a_closed_road_may_be_the_model_s_and_have_no_readings(file, caplog):
    works = file("start,end,sensor,open\n2024-03-13,,7,0\n")
    network = as_network(roads().select("A1"), roads(), works)
    assert (network.ids, network.known.rows.sensor.tolist(), caplog.text) == (["A1"], ["007"], "")


def test_later_tables_correct_earlier_ones(file):
    network = with_known(roads(), file(RAIN))
    assert with_known(network, None) is network
    later = [pd.DataFrame({"time": ["2024-03-13 01:00"], "Rain ": [n]}) for n in (7, 8)]
    corrected = with_known(network, [later[0], None, read_known(later[1], network)])
    same(laid(corrected.known, "rain")[0], [0, 8, 12, NAN])


def test_a_folder_or_an_archive_brings_its_known_tables(file, tmp_path):
    works = file("start,end,sensor,open\n2024-03-13,,7,0\n", "data/works.csv")
    fair = file("date\n2024-03-13\n", "data/known-fair.csv")
    paths = [file(READINGS, "data/counts.csv"), file(RAIN, "data/Weather.csv"), fair]
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        for path in paths:
            archive.write(path, path.name)
    for data in ("data", "data.zip"):
        network = read(tmp_path / data, known=works)
        assert (network.ids, network.known.names) == (["007", "A1"], ["known-fair", "open", "rain"])
    assert roadcast.read(file(READINGS, "known_counts.csv")).known is None

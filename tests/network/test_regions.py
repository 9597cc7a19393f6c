from datetime import date

import numpy as np
import pandas as pd
import pytest

import roadcast
from roadcast.network import Clock
from roadcast.network.regions import school_holidays
from support import assert_same_forecasts, network_of

TABLE = pd.DataFrame({"a": [1, 2]}, pd.date_range("2024-04-01", periods=2, freq="h", name="time"))


def is_holiday(clock, date):
    return clock.is_holiday(np.array([date], "M8[D]").astype(int))[0]


@pytest.mark.parametrize(
    ("region", "date"),
    [("gb-eng", "2024-04-01"), ("GB-Wales", "2024-04-01"), ("DE-Augsburg", "2024-08-08")],
)
def test_a_region_is_found_in_any_case(region, date):
    assert is_holiday(roadcast.read(TABLE, holidays=region).clock, date)


@pytest.mark.parametrize(("country", "region"), [("GB", "ENG"), ("AU", "VIC"), ("ch", "ZH")])
def test_a_country_whose_holidays_are_regional_asks_for_the_region(country, region):
    with pytest.raises(roadcast.RoadcastError, match=f"{country.upper()}-{region}"):
        roadcast.read(TABLE, holidays=country)


@pytest.mark.parametrize("country", ["US", "DE", "FR", "NL"])
def test_a_national_list_serves_elsewhere(country):
    assert is_holiday(roadcast.read(TABLE, holidays=country).clock, "2024-12-25")


def test_a_model_fitted_on_such_a_country_keeps_its_calendar():
    clock = roadcast.read(TABLE, holidays="GB", like=network_of([1], holidays="GB")).clock
    assert clock == Clock(3600, holidays="GB")
    assert not is_holiday(clock, "2024-04-01")


def dates_of(clock):
    return np.array(clock.holiday_dates, "M8[D]").astype(str).tolist()


@pytest.mark.parametrize(
    "given",
    [
        ["2024-12-25", "2024-12-24", "2024-12-24"],
        "2024-12-24,2024-12-25",
        (date(2024, 12, 24), np.datetime64("2024-12-25")),
        pd.date_range("2024-12-24", periods=2, tz="Asia/Tokyo"),
        {date(2024, 12, 24): "Eve", date(2024, 12, 25): "Day"},
        b"2024-12-24\n2024-12-25",
        b"24.12.2024;Heiligabend\n25.12.2024;Weihnachten\n",
        b"Name,Date\nEve,12/24/2024\nDay,12/25/2024\n\n",
        b"start,end\n2024-12-24,2024-12-25\n2024-12-24,\n",
    ],
)
def test_holidays_may_be_dates_or_a_file_of_them(given, tmp_path):
    if isinstance(given, bytes):
        (path := tmp_path / "days.txt").write_bytes(given)
        given = str(path)
    assert dates_of(roadcast.read(TABLE, holidays=given).clock) == ["2024-12-24", "2024-12-25"]


def test_dates_add_to_a_region_and_their_file_is_no_readings(tmp_path):
    TABLE.to_csv(tmp_path / "counts.csv")
    (tmp_path / "fairs.csv").write_text("date\n2024-06-04\n")
    clock = roadcast.read(tmp_path, holidays=["DE-BE", tmp_path / "fairs.csv"]).clock
    days = ("2024-03-08", "2024-06-04", "2024-06-05")
    assert [is_holiday(clock, day) for day in days] == [True, True, False]


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (["DE", "FR"], "only one"),
        (["2024-12-24", 5], "holiday '5'"),
        ("absent.csv", "does not exist"),
        (pd.date_range("2024-01-01", "2024-12-31"), "list only the holidays"),
    ],
)
def test_holidays_that_are_refused(given, said):
    with pytest.raises(roadcast.RoadcastError, match=said):
        roadcast.read(TABLE, holidays=given)


def test_a_list_that_has_run_out_says_so():
    assert "so 2024 has none" in roadcast.read(TABLE, holidays="2023-12-25").notes[-1]


def test_a_model_keeps_its_dates_and_takes_a_longer_list(tmp_path):
    times = pd.date_range("2024-01-08", "2024-02-05 23:00", freq="h", name="time")
    is_off = (times.day_of_week > 4) | (times.normalize() == "2024-01-17")
    table = pd.DataFrame({"a": np.where(is_off, 100, 900) + np.arange(len(times)) % 7}, times)
    short, long = (
        roadcast.read(table, holidays=["2024-01-17", *more]) for more in ([], ["2024-02-06"])
    )
    roadcast.fit(short, "climatology").save(tmp_path / "m.roadcast")
    model = roadcast.load(tmp_path / "m.roadcast")
    assert model.network.clock == short.clock
    assert model.forecast(table).forecast.min() > 800
    assert model.forecast(long).forecast.max() < 200
    assert_same_forecasts(model.advanced(long).forecast(table), model.forecast(long))


def test_school_holidays_are_whole_vacations_or_nothing():
    def shares(region, *dates):
        return school_holidays(region, np.array(dates, "M8[D]").astype(int)).tolist()

    summer = "2018-07-04", "2018-07-05", "2018-08-17", "2018-08-18"
    assert shares("de-be", *summer) == [0, 1, 1, 0]
    assert shares("FR-zone c", "2021-02-08", "2021-02-15") == [0, 1]
    assert shares("FR", "2021-02-08", "2021-07-20") == pytest.approx([1 / 3, 1])
    for region, year in [(None, "2018"), ("US-CA", "2018"), ("TH", "2018"), ("DE-BE", "2099")]:
        assert np.isnan(shares(region, year))

import numpy as np
import pandas as pd
import pytest

import roadcast
from roadcast.network import Clock
from support import network_of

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

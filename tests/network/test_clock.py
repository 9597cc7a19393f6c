import numpy as np
import pandas as pd
import pytest

from roadcast import RoadcastError
from roadcast.network import Clock, Measure


@pytest.mark.parametrize("step", [300, 3600, 7200])
def test_the_morning_peak_keeps_its_slot_across_clock_changes(step):
    clock = Clock(step, "Europe/Berlin")
    for day in ("2024-03-30", "2024-03-31", "2024-10-27", "2024-10-28"):
        slot = clock.slot(f"{day} 08:00")
        assert clock.calendar(range(slot, slot + 1)).slot_of_day[0] == 8 * 3600 // step
        assert clock.time(slot) == pd.Timestamp(f"{day} 08:00", tz="Europe/Berlin")


def test_days_have_23_and_25_hours_in_a_zone_and_24_on_a_wall_clock():
    def hours(clock, day):
        number = clock.day(clock.slot(day))
        return clock.first_slot(number + 1) - clock.first_slot(number)

    berlin = Clock(3600, "Europe/Berlin")
    assert (hours(berlin, "2024-03-31"), hours(berlin, "2024-10-27")) == (23, 25)
    assert hours(Clock(3600), "2024-03-31") == 24


def test_weekdays_and_regional_holidays():
    clock = Clock(86400, holidays="DE-BE")
    first = clock.slot("2024-03-07")
    calendar = clock.calendar(range(first, first + 3))
    assert calendar.weekday.tolist() == [3, 4, 5]
    assert calendar.holiday.tolist() == [False, True, False]  # Women's Day, in Berlin alone
    assert not Clock(86400, holidays="DE-BY").is_holiday(np.array([first + 1]))[0]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Clock(420), "does not divide a day"),
        (lambda: Clock(300, "Mars/Olympus"), "Unknown time zone"),
        (lambda: Clock(300, holidays="XX"), "Unknown holiday region"),
        (lambda: Clock(300).slot("01/02/2024"), "write it as 2024-03-31"),
        (lambda: Measure.parse("flow", "mph"), "not a unit of flow"),
        (lambda: Measure.parse("flow").factor_to(Measure.parse("speed"), 300), "is flow where"),
    ],
)
def test_mistakes_are_named(attempt, message):
    with pytest.raises(RoadcastError, match=message):
        attempt()


def test_units_convert():
    def factor(source, target):
        return Measure.parse(unit=source).factor_to(Measure.parse(unit=target), 300)

    assert factor("mph", "km/h") == pytest.approx(1.609344)
    assert (factor("veh", "veh/h"), factor(None, "mph")) == (12, 1)


def test_whole_days_apart_keep_their_local_time():
    clock = Clock(3600, "Europe/Berlin")
    first, last = clock.slot("2024-10-25 23:00"), clock.slot("2024-10-28 23:00")
    assert clock.times(clock.spaced(range(first, last + 1, 24))).hour.tolist() == [23] * 4
    assert clock.spaced(range(first, last, 5)).tolist() == list(range(first, last, 5))

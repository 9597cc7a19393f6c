from dataclasses import replace
from functools import cache

import pytest

import roadcast
from roadcast import RoadcastError
from roadcast.forecasting.units import check_unit
from roadcast.network import Measure
from support import assert_same_forecasts, edited, small_network


@cache
def simulated(quantity):
    return small_network(12, 12, 5, quantity=quantity)


def check(quantity, unit, given, factor, rows):
    """Check the last rows of one simulated quantity against the first week of another."""
    ours, theirs = simulated(quantity), simulated(given)
    model = replace(ours.until("2024-01-14 23:55"), measure=Measure.parse(unit=unit))
    later = theirs.between(theirs.stop - rows, theirs.stop)
    check_unit(model, replace(later, readings=later.readings * factor, measure=Measure()))


@pytest.mark.parametrize(
    "case",
    [
        ("speed", "mph", "speed", 1.609, 1),
        ("speed", "km/h", "speed", 1 / 1.609, 12),
        ("speed", None, "speed", 1.609, 576),
        ("speed", "km/h", "flow", 1, 576),
        ("speed", "km/h", "flow", 0.1, 576),
        ("flow", "veh", "speed", 1, 576),
        ("flow", "veh", "flow", 12, 576),
        ("flow", "veh/h", "flow", 1 / 12, 576),
    ],
)
def test_another_unit_or_quantity_is_refused(case):
    with pytest.raises(RoadcastError, match=r"state no unit.*unit="):
        check(*case)


@pytest.mark.parametrize("rows", [1, 576])
@pytest.mark.parametrize("factor", [0.05, 0.25, 0.5, 0.7, 1, 1.15])
@pytest.mark.parametrize(("quantity", "unit"), [("flow", "veh"), ("flow", None), ("speed", "km/h")])
def test_a_lockdown_or_a_snowstorm_is_not(quantity, unit, factor, rows):
    check(quantity, unit, quantity, factor, rows)


def test_stating_the_unit_settles_it(fitted, freeway):
    miles = freeway.to_frame() / 1.609344
    for use in (fitted.forecast, lambda data: roadcast.evaluate(fitted, data)):
        with pytest.raises(RoadcastError, match=r"0\.6\d+ times the model's speed \(km/h\)"):
            use(miles)
    assert_same_forecasts(
        fitted.forecast(roadcast.read(miles, unit="mph")), fitted.forecast(freeway), 0.01
    )


def test_later_readings_cannot_stop_an_earlier_forecast(fitted, freeway):
    unlabelled = replace(freeway, measure=Measure())
    spoiled = edited(unlabelled, slice(-96, None), 500)
    at = freeway.times[-97]
    assert_same_forecasts(fitted.forecast(spoiled, at=at), fitted.forecast(freeway, at=at))

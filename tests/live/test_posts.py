import json
from dataclasses import replace

import numpy as np
import pytest

from roadcast.errors import RoadcastError
from roadcast.live.bodies import parse_rows
from roadcast.live.posts import Post
from roadcast.network import ReadChoices
from support import network_of

LIKE = network_of([1.0], step=300, timezone="Europe/Berlin")
GOOD = {"sensor": "a", "time": "2024-01-08 08:00", "value": 1}
EIGHT = LIKE.clock.slot(GOOD["time"])


def post(body, like=LIKE):
    is_csv = isinstance(body, str)
    return Post.of(parse_rows((body if is_csv else json.dumps(body)).encode(), is_csv), like)


def test_times_fall_into_slots_as_in_a_file():
    found = post(
        "\ufeffValue,Sensor,Time\n"
        "1,0970,2024-01-08 08:01\n"
        "2,0970,2024-01-08T07:00:00Z\n"
        ",0970,2024-01-08 08:00\n\n"
        "3,'=b,2024-01-08 08:04:55\n"
        "-1,0970,2024-01-08 08:05\n"
    )
    assert (found.sensors, found.columns.tolist()) == (["0970", "=b"], [0, 0, 0, 1, 0])
    assert (found.slots - EIGHT).tolist() == [0, 0, 0, 1, 1]
    np.testing.assert_array_equal(found.values, [1, 2, np.nan, 3, np.nan])


def test_utc_is_not_taken_for_the_local_time_of_a_model_with_no_zone():
    zoneless = network_of([1.0], step=300)
    with pytest.raises(RoadcastError, match=r"UTC.*no time zone"):
        post([GOOD, GOOD | {"time": "2024-01-08T08:05:00Z"}], zoneless)
    local = post([GOOD | {"time": "2024-01-08T08:00:00-08:00"}], zoneless)
    assert local.slots == [zoneless.clock.slot("2024-01-08 08:00")]


def test_the_model_says_how_stamps_are_meant():
    assert post([GOOD], replace(LIKE, read_with=ReadChoices(stamps="end"))).slots == [EIGHT - 1]
    aggregated = replace(LIKE, read_with=ReadChoices(recorded_step=60))
    with pytest.raises(RoadcastError, match=r"Row 2 .* aggregate to 5 min"):
        post([GOOD, GOOD | {"time": "2024-01-08 08:01"}], aggregated)


@pytest.mark.parametrize(
    "bad",
    [
        *({"value": value} for value in ("fast", True, [1], 1e300, float("nan"), 10**400)),
        *({"time": time} for time in ("noon", "2024-02-30", "01/02/2024", None, "9999-01-01")),
        *({"sensor": sensor} for sensor in ("", "\u200b", None, "x" * 201, {})),
    ],
)
def test_a_bad_cell_is_refused_by_its_row(bad):
    with pytest.raises(RoadcastError, match="Row 2 "):
        post([GOOD, GOOD | bad, GOOD])


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        (GOOD, "not a JSON list"),
        ([GOOD, 5], "Row 2 is not an object"),
        ([{"sensor": "a", "value": 1}], "Row 1 has no time"),
        ("", "header"),
        pytest.param("sensor,time,value\n" + "a,b,1\n" * 10_001 + "a,b,x", "Row 10002 ", id="far"),
        ("sensor,time,value\na,2024-01-08\n", "Row 1 has 2 fields"),
        ("sensor,time,value\na,2024-01-08,fast\n", "Row 1 has the value 'fast'"),
    ],
)
def test_a_bad_shape_is_explained(body, problem):
    with pytest.raises(RoadcastError, match=problem):
        post(body)

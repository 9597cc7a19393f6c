import numpy as np
import pandas as pd
import pytest

from roadcast import RoadcastError
from roadcast.network import Clock, Known
from roadcast.network.known import ALWAYS, CLOSED_SHARE, NEVER

CLOCK, SENSORS, NAN = Clock(3600), pd.Index(["a", "b"]), np.nan


def known(*rows, name="rain", clock=CLOCK):
    """Rows are (start, end, value or label, sensor, published), in hours."""
    table = []
    for start, end, value, sensor, published in (
        (*row, *("", None)[len(row) - 3 :]) for row in rows
    ):
        is_label = isinstance(value, str)
        table.append(
            {
                "input": name,
                "start": start * 3600,
                "end": NEVER if end is None else end * 3600,
                "published": ALWAYS if published is None else published * 3600,
                "sensor": sensor,
                "label": value if is_label else "",
                "value": bool(value) if is_label else value,
            }
        )
    return Known.of(clock, pd.DataFrame(table))


def by_sensor(table, at=0, hours=4):
    values, _, column_of = table.laid("rain", range(hours), SENSORS, at)
    return values[:, column_of].T


def test_finer_rows_are_averaged_and_coarser_ones_held():
    table = known((0, 0.25, 4), (0.25, 1, 8), (1, 3, 2))
    np.testing.assert_array_equal(by_sensor(table)[0], [7, 2, 2, NAN])


def test_a_named_sensor_and_a_shorter_span_win_whatever_the_order():
    rows = [(0, 4, 1), (1, 2, 2), (1, 3, 3, "b"), (0, 4, 9, "elsewhere")]
    for ordered in (rows, rows[::-1]):
        np.testing.assert_array_equal(by_sensor(known(*ordered)), [[1, 2, 1, 1], [1, 3, 3, 1]])


def test_only_what_was_published_is_used():
    table = known((2, 4, 1, "", 0), (3, 4, 5, "", 1))
    np.testing.assert_array_equal(by_sensor(table, at=-1)[0], [NAN] * 4)
    np.testing.assert_array_equal(by_sensor(table, at=0)[0], [NAN, NAN, 1, 1])
    np.testing.assert_array_equal(by_sensor(table, at=1)[0], [NAN, NAN, 1, 5])
    np.testing.assert_array_equal(by_sensor(table, np.array([9, 9, -1, 0]))[0], [NAN] * 3 + [1])


def test_a_revision_can_end_a_closure_sooner():
    table = known((1, None, 0, "a", 0), (1, 2.5, 0, "a", 2), name="open")
    assert table.open_shares(range(4), SENSORS, 1).T.tolist() == [[1, 0, 0, 0], [1] * 4]
    assert table.open_shares(range(4), SENSORS, 2).T.tolist() == [[1, 0, 0.5, 1], [1] * 4]
    assert table.between(3, 9).open_shares(range(3, 9), SENSORS, 2) is None


def test_of_two_roadworks_the_greater_counts():
    table = known((0, 4, 0.25, "a"), (1, 2, 0.5, "a"), (2, 3, 0, "a"), name="open")
    assert table.open_shares(range(4), SENSORS, 0)[:, 0].tolist() == [0.25, 0.25, 0, 0.25]


def test_labels_overlap_and_can_be_called_off():
    table = known((0, 4, "fair", "", 0), (1, 2, "match", "", 0), (1, 2, "", "", 1))

    def covered(label, at):
        return table.laid("rain", range(3), SENSORS, at, label).covered[:, 0].tolist()

    assert table.labels("rain") == ["fair", "match"]
    assert (covered("fair", 0), covered("match", 0)) == ([1, 1, 1], [0, 1, 0])
    assert (covered("fair", 1), covered("match", 1)) == ([1, 1, 1], [0, 0, 0])


def test_events_share_a_date_but_an_hours_label_is_revised():
    table = known((0, 24, "fair", "", -9), (0, 24, "match", "", -5))
    table = Known.joined([table, known((30, 31, "wet", "", -9), (30, 31, "snowy", "", -5))])
    hours = {
        x: table.laid("rain", range(48), SENSORS, 0, x).covered.sum() for x in table.labels("rain")
    }
    assert hours == {"fair": 24, "match": 24, "wet": 0, "snowy": 1}


def test_closures_that_overlap_within_a_slot_count_once():
    table = known((8, 16, 0), (9, 16, 0), (20, 21, 0), name="open", clock=Clock(86_400))
    assert table.open_shares(range(1), SENSORS, 0)[0, 0] == pytest.approx(15 / 24)


def test_a_later_table_reopens_a_road_and_a_fifth_is_not_closed():
    table = Known.joined([known((0, 4, 0, "a"), name="open"), known((2, 4, 0.2, "a"), name="open")])
    assert (table.open_shares(range(4), SENSORS, 0)[:, 0] < CLOSED_SHARE).tolist() == [1, 1, 0, 0]


def test_no_order_of_tables_reopens_a_road():
    tables = [known((0, 1, 0, "b"), name="open"), known((0, 2, 0.75), name="open")]
    for ordered in (tables, tables[::-1]):
        assert Known.joined(ordered).open_shares(range(1), SENSORS, 0).tolist() == [[0.75, 0]]


def test_a_later_table_corrects_an_earlier_one():
    table = Known.joined([known((0, 3, 1), (3, 4, 2)), None, known((0, 1, 7), (2, 4, 8))])
    np.testing.assert_array_equal(by_sensor(table)[0], [7, NAN, 8, 8])


def test_until_forgets_the_future():
    table = known((0, 4, 1), (0, 1, 5, "a", 3)).until(2)
    np.testing.assert_array_equal(by_sensor(table, at=9)[0], [1, 1, NAN, NAN])


def test_wall_times_stay_when_a_time_zone_is_named():
    berlin = Clock(3600, "Europe/Berlin")
    table = known((2, None, 1)).on_clock(berlin)
    assert str(berlin.moments(table.rows.start.to_numpy())[0]) == "1970-01-01 02:00:00+01:00"
    assert table.on_clock(CLOCK).rows.equals(known((2, None, 1)).rows)


def test_an_input_is_numbers_or_labels():
    with pytest.raises(RoadcastError, match="numbers in some rows and labels such as 'wet'"):
        known((0, 1, 3), (1, 2, "wet")).labels("rain")

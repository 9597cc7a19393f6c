from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import roadcast
from roadcast import RoadcastError
from roadcast.anchors.diary import Diary
from roadcast.forecasting.totals.coherence import coherence
from roadcast.forecasting.totals.groups import Groups
from roadcast.forecasting.totals.periods import Periods
from roadcast.forecasting.totals.rehearsal import Rehearsal
from roadcast.network import Measure
from support import assert_same_forecasts, edited, network_of

PRETRAINED = roadcast.load("pretrained")
PAIRS = pd.DataFrame({"sensor": ["s0", "s1", "s1", "s2", "s2"], "group": list("aabbb")})


def counts(days=10, step=3600, sensors=3, unit="veh", **options):
    hours = np.arange(days * 86400 // step) * step / 3600
    usual = 220 - 200 * np.cos(hours * np.pi / 12)
    readings = np.random.default_rng(0).poisson(usual[:, None] * np.arange(1, sensors + 1))
    return network_of(readings, step, unit=unit, **options)


def width(table):
    return (table["upper"] - table["lower"]).to_numpy()


@pytest.fixture(scope="module")
def noon():
    return counts().until("2024-01-17 11:00")


@pytest.fixture(scope="module")
def model():
    return roadcast.fit(counts(days=9), "climatology", horizon="2d", device="cpu")


def test_a_total_is_the_day_so_far_plus_the_forecasts_and_only_whole_days_are_given(model, noon):
    steps, totals = model.forecast(noon), model.forecast(noon, total="1d")
    whole = pd.concat([noon.to_frame(), steps.pivot(index="time", columns="sensor")["forecast"]])
    expected = whole.resample("D").sum()["2024-01-17":"2024-01-18"]
    assert list(totals.columns) == list(steps.columns)
    assert list(totals["time"]) == [*expected.index] * 3
    assert list(totals["step"]) == [1, 2] * 3
    assert totals["forecast"].to_numpy() == pytest.approx(expected.T.to_numpy().ravel(), rel=1e-5)
    both_days = model.forecast(noon, total="2d")["forecast"].to_numpy()
    assert both_days == pytest.approx(expected.sum().to_numpy(), rel=1e-5)


def test_groups_add_up_each_step_and_a_group_of_one_keeps_its_interval(model, noon):
    steps = model.forecast(noon).set_index(["sensor", "step"])
    table = model.forecast(noon, groups=PAIRS).set_index(["sensor", "step"])
    for name, members in {"a": ["s0", "s1"], "b": ["s1", "s2"]}.items():
        added = steps.loc[members].groupby("step")[["forecast", "lower", "upper"]].sum()
        assert table.loc[name, "forecast"].to_numpy() == pytest.approx(added["forecast"], rel=1e-5)
        assert width(table.loc[name]).mean() < 0.95 * width(added).mean()
    alone = model.forecast(noon, groups={sensor: [sensor] for sensor in noon.ids})
    assert_same_forecasts(alone, model.forecast(noon), tolerance=0.01)


@pytest.mark.parametrize(
    ("unit", "per_reading"), [("veh/h", 1 / 4), ("veh", 1), (None, 1), ("%", 1 / 192)]
)
def test_counts_add_up_rates_become_vehicles_and_the_rest_average(unit, per_reading):
    network = counts(days=3, step=900, sensors=2, unit=unit)
    network = replace(network, readings=network.readings / 16)
    steps = PRETRAINED.forecast(network, horizon="1d")
    (total,) = PRETRAINED.forecast(network, total="1d", groups="all")["forecast"]
    assert total == pytest.approx(steps["forecast"].sum() * per_reading, rel=1e-4)


def test_unnamed_readings_average_if_they_look_like_speeds_and_are_refused_if_unclear(caplog):
    speeds = network_of(np.random.default_rng(0).normal(60, 3, 72))
    assert PRETRAINED.forecast(speeds, total="1d")["forecast"][0] == pytest.approx(60, abs=2)
    assert "look like speeds" in caplog.text
    unclear = replace(speeds, readings=speeds.readings * 10)
    with pytest.raises(RoadcastError, match="quantity='flow' to add them"):
        PRETRAINED.forecast(unclear, total="1d")
    stated = replace(unclear, measure=Measure("flow"))
    assert PRETRAINED.forecast(stated, total="1d")["forecast"][0] == pytest.approx(14400, rel=0.03)


@pytest.mark.parametrize(("start", "hours"), [("2024-03-28", 23), ("2024-10-24", 25)])
def test_a_day_on_which_the_clocks_change_has_all_its_hours(start, hours):
    network = counts(days=3, sensors=1, start=start, timezone="Europe/Berlin")
    steps, total = (
        PRETRAINED.forecast(network, **o) for o in ({"horizon": hours}, {"total": "1d"})
    )
    assert list(total["time"]) == [steps["time"][0]]
    assert total["forecast"][0] == pytest.approx(steps["forecast"].sum(), rel=1e-5)
    with pytest.raises(RoadcastError, match=f"needs forecasts {hours} h ahead"):
        PRETRAINED.forecast(network, total="1d", horizon=hours - 1)


@pytest.mark.parametrize("fault", [np.nan, 0, 1e7])
def test_gaps_and_faults_in_the_day_so_far_are_filled_and_widen_the_interval(model, fault):
    network = counts().until("2024-01-17 21:00")
    broken = edited(network, np.s_[-13:-1, 1], fault)
    clean, filled = (model.forecast(each, total="1d", horizon=2) for each in (network, broken))
    assert filled["forecast"][1] == pytest.approx(clean["forecast"][1], rel=0.03)
    assert width(filled)[1] > 2 * width(clean)[1]
    assert filled["lower"][1] < clean["forecast"][1] < filled["upper"][1]
    assert_same_forecasts(filled.drop(1), clean.drop(1))


def test_a_closed_road_adds_nothing_even_where_its_readings_are_missing(model, noon):
    works = pd.DataFrame({"start": ["2024-01-17 06:00"], "end": ["2024-01-19"], "open": 0})
    silent = edited(noon, np.s_[-6:], np.nan)
    table = model.forecast(silent, known=works, total="1d", groups="all")
    expected = np.repeat([[noon.readings[-12:-6].sum()], [0]], 3, axis=1)
    assert table[["forecast", "lower", "upper"]].to_numpy() == pytest.approx(expected, abs=0.1)


def test_the_parts_of_a_total_add_up(model, noon):
    table = model.forecast(noon, total="1d", groups="all", parts=True)
    assert list(table["part_so_far"]) == [noon.readings[-12:].sum(), 0]
    assert table.filter(like="part_").sum(axis=1).to_numpy() == pytest.approx(table["forecast"])


def test_a_sensor_that_began_today_has_its_morning_filled_from_the_others(noon):
    late = edited(noon, np.s_[:-2, 1], np.nan)
    table, steps = PRETRAINED.forecast(late, total="1d"), PRETRAINED.forecast(late, horizon=12)
    counted = np.nansum(late.readings[:, 1]) + steps["forecast"][steps["sensor"] == "s1"].sum()
    assert 1.2 * counted < table["forecast"][1] < 2 * counted


def test_a_group_takes_its_weakest_members_basis_and_health(model, noon):
    table = model.forecast(edited(noon, np.s_[-30:, 0], np.nan), total="2d", groups=PAIRS)
    assert table[["basis", "health"]].to_numpy().tolist() == [["usual", "silent"], ["live", "ok"]]


@pytest.mark.parametrize(
    ("shared_by_sensors", "shared_by_hours", "expected"),
    [
        (False, False, (24 * 16) ** -0.5),
        (True, False, 24**-0.5),
        (False, True, 16**-0.5),
        (True, True, 1),
    ],
)
def test_coherence_follows_how_past_errors_went_together(
    shared_by_sensors, shared_by_hours, expected
):
    shape = 1 if shared_by_sensors else 16, 84, 1 if shared_by_hours else 24
    means = np.full((16, 84, 24), 100, np.float32)
    means += np.random.default_rng(0).normal(0, 5, shape)
    network = network_of(np.empty((1, 16)), start="1970-03-26")
    rehearsal = Rehearsal.of(Diary(0, means), network.clock, 84, follows_level=True)
    periods, groups = Periods.of(network.clock, 84 * 24 - 1, 24, 1), Groups.read("all", network)
    reach = np.ones((1, 16), np.float32)
    found = coherence(rehearsal, network.clock, periods, groups, reach, noise=0 * reach)
    assert found[0, 0] == pytest.approx(expected, rel=0.3, abs=0.02)


@pytest.mark.parametrize(
    "text",
    [
        "sensor,group\n7,north\n012,north\n",
        "Group;Sensor ID;note\r\nnorth;007;x\r\nnorth;12;\r\nnorth;12;again\r\n;3;\r\n",
    ],
)
def test_a_file_of_groups_is_read_as_spreadsheets_save_it(text, tmp_path):
    (tmp_path / "groups.csv").write_text(text, encoding="utf-8-sig")
    network = replace(counts(), sensors=pd.DataFrame(index=["3", "007", "012"]))
    groups = Groups.read(tmp_path / "groups.csv", network)
    assert (list(groups.names), groups.members.toarray().tolist()) == (["north"], [[0, 1, 1]])


def test_a_column_of_the_sensors_table_gives_groups():
    network = counts()
    network.sensors["road"] = ["A1", None, "A1"]
    assert Groups.read("road", network).members.toarray().tolist() == [[1, 0, 1]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"total": "12h"}, "no number of whole days"),
        ({"total": 1}, "no number of whole days"),
        ({"total": "7d"}, "needs forecasts 156 h ahead, and they reach only 2 d"),
        ({"groups": {"a": ["s0", "s8", "s9"]}}, "2 unknown sensors, 's8', 's9'"),
        ({"groups": PAIRS.rename(columns={"group": "zone"})}, "needs sensor and group"),
        ({"groups": PAIRS.assign(sensor=["s0", None, *"abc"])}, "row 2 has a group but no sensor"),
        ({"groups": "absent.csv"}, "no file of groups"),
    ],
)
def test_mistakes_are_named(model, noon, options, message):
    with pytest.raises(RoadcastError, match=message):
        model.forecast(noon, **options)


def test_a_network_s_mean_speed_allows_for_jams_too_rare_for_any_cell_s_interval():
    random = np.random.default_rng(0)
    speeds = random.normal(100, 4, (45 * 24, 30)) - 60 * (random.random((45 * 24, 30)) < 0.03)
    network = network_of(speeds, unit="km/h")
    table = PRETRAINED.forecast(network, total="1d", groups="all").iloc[0]
    assert table.forecast > 99.3  # the median
    assert table.lower < 100 - 0.03 * 60 < table.upper
    assert table.upper - table.lower < 4

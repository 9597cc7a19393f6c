"""Each agency's layout in a few invented rows, then the real files where they are at hand."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from roadcast.network import Measure
from roadcast.sources import read

NAN = np.nan
DATA = os.environ.get("ROADCAST_DATA")
EXPORTS = Path(DATA or "", "..", "exports")
needs_real_exports = pytest.mark.skipif(
    not (DATA and EXPORTS.is_dir()), reason="ROADCAST_DATA has no exports beside it"
)


def test_pems_web_report(tmp_path):
    report = {
        "5 Minutes": pd.date_range("2024-03-01", periods=3, freq="5min"),
        "Lane 1 Flow (Veh/5 Minutes)": [4, 5, 6],
        "Flow (Veh/5 Minutes)": [10, 11, 12],
        "# Lane Points": 2,
        "% Observed": [100, 0, 50],
    }
    with pd.ExcelWriter(tmp_path / "report.xlsx") as book:
        pd.DataFrame(report).to_excel(book, sheet_name="Report Data", index=False)
        about = pd.Series({"Segment Name": "Mainline VDS 42 - ELM", "Quantity": "Flow"})
        about.to_excel(book, sheet_name="Description")
    network = read(tmp_path / "report.xlsx")
    assert (network.ids, network.measure) == (["42"], Measure("flow", "veh"))
    assert_array_equal(network.readings[:, 0], [10, NAN, 12])


def test_a_resaved_pems_report_is_not_assumed_to_be_month_first(file, refusal):
    header = "Hour,Speed (mph),# Lane Points,% Observed\n"
    rows = "{0} 22:00,60,1,100\n{0} 23:00,60,1,100\n{1} 00:00,60,1,100"
    assert len(read(file(header + rows.format("03/01/2024", "03/02/2024")))) == 3
    assert "--date-order" in refusal(file(header + rows.format("01/03/2024", "02/03/2024")))


def test_pems_clearinghouse_with_its_station_metadata(file, tmp_path, refusal):
    lanes = ",10,5,.01,60,1" * 2 + ",,,,,0" * 6
    rows = [
        f"03/01/2024 00:{minute:02}:00,{station},4,101,S,ML,.4,20,{observed},31,.02,64.5{lanes}"
        for minute, observed in ((0, 100), (5, 0), (10, 50))
        for station in (401, 402)
    ]
    file("\n".join(rows), "d04_text_station_5min_2024_03_01.txt")
    meta = "ID\tFwy\tDir\tAbs_PM\tType\n401\t101\tS\t.5\tML\n402\t101\tS\t1.5\tML"
    file(meta, "d04_text_meta_2024_01_01.txt")
    assert "'flow', 'occupancy', 'speed'" in refusal(tmp_path)
    network = read(tmp_path, value="speed")
    assert network.times[0] == pd.Timestamp("2024-03-01")
    assert network.measure == Measure("speed", "mph")
    assert_array_equal(network.readings[:, 0], [64.5, NAN, 64.5])
    assert network.graph[1, 0] > network.graph[0, 1] == 0


def test_both_webtris_layouts_give_one_site(file):
    daily = """
        Site Name,Report Date,Time Period Ending,Time Interval,0 - 10 mph,Avg mph,Total Volume
        77/1,02/03/2024 00:00:00,00:14:00,0,,50,8
        77/1,02/03/2024 00:00:00,00:29:00,1,,60,9
    """
    site = """
        TMU ID, Legacy TMU ID, Site Name
        AB12,3001,TMU Site 77/1 on link A1; GPS Ref: 4728;1210; Northbound

        Local Date, Local Time, Day Type ID, Total Carriageway Flow, Speed Value, Quality Index
        2024-03-02,00:14:00,5,8,80.47,15
        2024-03-02,00:29:00,5,9,96.56,15
    """
    mph, kph = (read(file(text), quantity="speed") for text in (daily, site))
    assert (mph.ids, mph.slots) == (kph.ids, kph.slots)
    assert mph.times[0] == pd.Timestamp("2024-03-02")
    assert_allclose(kph.readings * kph.measure.factor_to(mph.measure, 900), mph.readings, 1e-4)


def test_scats(file):
    clock = ",".join(f"{n // 4}:{n % 4 * 15:02}" for n in range(96))
    names = ",".join(f"V{n:02}" for n in range(96))
    rows = [f"0970,ELM_RD,{approach},1/10/2024,{f'{approach},' * 96}" for approach in (1, 3)]
    heading = [f",,,Start Time,{clock},", f"SCATS Number,Location,VR Internal Loc,Date,{names},"]
    network = read(file("\n".join(heading + rows)))
    assert (network.ids, network.measure) == (["0970_1", "0970_3"], Measure("flow", "veh"))
    assert network.times[0] == pd.Timestamp("2024-10-01")
    assert_array_equal(network.readings, [[1, 3]] * 96)


def test_scats_by_detector(file):
    names = ",".join(f"V{n:02}" for n in range(96))
    header = f"NB_SCATS_SITE,QT_INTERVAL_COUNT,NB_DETECTOR,{names},QT_VOLUME_24HOUR"
    network = read(file(f"{header}\n100,2024-10-01 00:00:00,2,-1023,{'4,' * 95}380"))
    assert network.ids == ["100_2"]
    assert_array_equal(network.readings[:, 0], [NAN] + [4] * 95)


def test_npmrds_travel_times_become_speeds(file, tmp_path, refusal):
    readings = file("""
        tmc_code,measurement_tstamp,travel_time_seconds
        101+04000,2024-03-01 08:00:00,60
        101+04000,2024-03-01 08:15:00,120
    """)
    assert read(readings).measure == Measure("travel-time", "s")
    assert "TMC_Identification.csv" in refusal(readings, quantity="speed")
    file("tmc,road,miles\n101+04000,US-1,0.5\n", "TMC_Identification.csv")
    assert_allclose(read(tmp_path, quantity="speed").readings[:, 0], [30, 15])


def test_npmrds_metadata_by_its_active_dates(file, tmp_path):
    file("""
        tmc_code,measurement_tstamp,travel_time_seconds
        101+04000,2023-12-31 23:45:00,60
        101+04000,2024-01-01 00:00:00,120
        101+04001,2024-01-01 00:00:00,30
        101-04001,2024-01-01 00:00:00,30
    """)
    metadata = """
        tmc,road,direction,miles,road_order,timezone_name,active_start_date
        101+04000,US-1,WESTBOUND,2,8,America/Denver,2024-01-01 00:00:00-05:00
        101+04000,US-1,WESTBOUND,1,8,America/Denver,2023-01-01 00:00:00-05:00
        101+04001,US-1,WESTBOUND,0.5,7,America/Denver,2023-01-01 00:00:00-05:00
        101-04001,US-1,EASTBOUND,0.5,9,America/Denver,2023-01-01 00:00:00-05:00
    """
    file(metadata, "TMC_Identification.csv")
    network = read(tmp_path, quantity="speed")
    assert_allclose(network.to_frame()["101+04000"], [60, 60])
    assert network.clock.timezone == "America/Denver"
    links = [
        (network.ids[a], network.ids[b]) for a, b in zip(*network.graph.nonzero(), strict=True)
    ]
    assert links == [("101+04001", "101+04000")]


def test_a_part_filled_webtris_interval_has_a_speed_but_no_count(file):
    path = file("""
        Local Date, Local Time, Total Carriageway Flow, Speed Value, Quality Index
        2024-03-02,00:14:00,80,90,15
        2024-03-02,00:29:00,31,91,6
        2024-03-02,00:44:00,0,0,0
    """)
    assert_array_equal(read(path, quantity="flow").readings[:, 0], [80, NAN, NAN])
    assert_array_equal(read(path, quantity="speed").readings[:, 0], [90, 91, NAN])


@needs_real_exports
@pytest.mark.parametrize(
    ("path", "value", "sensors", "count", "total"),
    [
        ("berlin_viz_hourly", "q_kfz_mq_hr", 139, 82_100, 37_588_157),
        ("berlin_viz_hourly", "v_kfz_mq_hr", 139, 81_604, 3_548_192),
        ("npmrds_ritis", None, 10, 24_999, 2_228_563.43),
        ("paris_comptages", "Débit horaire", 1, 1_425, 617_063),
        ("paris_comptages", "occupancy", 1, 1_335, 5_203.97),
        ("pems_web_csv_dayfirst", None, 1, 7_775, 520_049),
        ("pems_web_timeseries_xlsx", "flow", 1, 2_016, 621_295),
        ("pems_web_timeseries_xlsx/1202078", "speed", 1, 2_016, 130_724.1),
        ("pems_web_timeseries_xlsx/1202288", None, 1, 1_150, 71_562.2),
        ("vicroads_scats_v00_v95", None, 78, 220_608, 25_079_366),
        ("webtris_daily_standard", "flow", 1, 2_976, 735_502),
        ("webtris_daily_standard", "speed", 1, 2_976, 205_219),
        ("webtris_tmu_title_rows", "flow", 1, 2_976, 735_502),
        ("webtris_tmu_title_rows", "speed", 1, 2_976, 332_644.6),
    ],
)
def test_real_exports(path, value, sensors, count, total):
    readings = read(EXPORTS / path, value=value).readings
    assert (readings.shape[1], np.isfinite(readings).sum()) == (sensors, count)
    assert np.nansum(readings, dtype=float) == pytest.approx(total, abs=0.01)


@needs_real_exports
def test_real_station_metadata():
    path = next((EXPORTS / "pems_station_meta").glob("*.txt"))
    ids = pd.read_csv(path, sep="\t", dtype=str)["ID"]
    network = read(pd.DataFrame(1.0, pd.date_range("2024-03-01", periods=2), ids), sensors=path)
    assert network.sensors["latitude"].count() == 3_960
    carriageway = (network.sensors["road"] + network.sensors["direction"]).to_numpy()
    source, target = network.graph.nonzero()
    assert len(source) > 2_000
    assert (carriageway[source] == carriageway[target]).all()

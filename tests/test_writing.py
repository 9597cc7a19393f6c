import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

from roadcast.errors import RoadcastError
from roadcast.sources import read
from roadcast.writing import json_rows, write_table

FORMULAS = ["=1+1", "@SUM(A1)", "+cmd", "-A1", "'=quoted"]
HARMLESS = ["000+10001", "-12", "0970", "<b>x</b>", 'a,"b"', "NA"]
TIMES = pd.date_range("2024-10-27 01:00", periods=4, freq="h", tz="Europe/Paris", name="timestamp")
WIDE = pd.DataFrame(np.arange(44, dtype=np.float32).reshape(4, 11) / 10, TIMES, FORMULAS + HARMLESS)
LONG = WIDE.melt(ignore_index=False, var_name="sensor").reset_index()
ROWS = pd.DataFrame({"sensor": ["A", "B"], "time": TIMES[:2], "speed": np.float32([61.2, np.nan])})


@pytest.mark.parametrize("table", [WIDE, LONG], ids=["wide", "long"])
@pytest.mark.parametrize("ending", ["csv", "tsv.gz", "parquet", "json", "jsonl"])
def test_what_is_written_reads_back(tmp_path, table, ending):
    write_table([table[:2], table[:0], table[2:]], tmp_path / f"out.{ending}")
    network = read(tmp_path / f"out.{ending}")
    assert network.times.tolist() == TIMES.tolist()
    assert sorted(network.ids) == sorted(WIDE.columns)
    np.testing.assert_array_equal(network.readings, WIDE[network.ids])


def test_only_formulas_are_guarded():
    expected = [f"'{text}" for text in FORMULAS] + HARMLESS
    write_table(WIDE, wide := io.StringIO())
    write_table(LONG, long := io.StringIO())
    assert next(csv.reader(wide.getvalue().splitlines()))[1:] == expected
    assert [row[1] for row in csv.reader(long.getvalue().splitlines())][1::4] == expected


def test_csv_is_plain():
    write_table(ROWS, stream := io.StringIO())
    assert stream.getvalue().splitlines() == [
        "sensor,time,speed",
        "A,2024-10-27T01:00:00+02:00,61.2",
        "B,2024-10-27T02:00:00+02:00,",
    ]


def test_json_rows_hold_every_kind_of_cell():
    table = pd.DataFrame(
        {
            'a "b"': ["Łódź\n", None, "</x>"],
            "single": np.array([61.2, 60, np.inf], np.float32),
            "double": [0.1 + 0.2, np.nan, 1e12],
            "count": pd.array([1, None, -3], "Int64"),
            "open": [True, False, True],
            "time": pd.DatetimeIndex([TIMES[1], None, TIMES[2]]),
            "state": pd.Categorical(["ok", None, "ok"]),
            "nothing": None,
        }
    )
    rows = [json.loads(row) for row in json_rows(table)]
    assert [list(row) for row in rows] == [list(table)] * 3
    assert [list(row.values()) for row in rows] == [
        ["Łódź\n", 61.2, 0.3, 1, True, "2024-10-27T02:00:00+02:00", "ok", None],
        [None, 60, None, None, False, None, None, None],
        ["</x>", None, 1e12, -3, True, "2024-10-27T02:00:00+01:00", "ok", None],
    ]
    assert isinstance(rows[1]["single"], float)


def test_geojson_places_each_row(tmp_path):
    places = pd.DataFrame({"latitude": [48.8, np.nan], "longitude": [2.3, np.nan]}, ["A", "B"])
    write_table(ROWS, tmp_path / "out.geojson", coordinates=places)
    located, unlocated = json.loads((tmp_path / "out.geojson").read_text())["features"]
    assert located["geometry"] == {"type": "Point", "coordinates": [2.3, 48.8]}
    assert located["properties"] == {
        "sensor": "A",
        "time": "2024-10-27T01:00:00+02:00",
        "speed": 61.2,
    }
    assert (unlocated["geometry"], unlocated["properties"]["speed"]) == (None, None)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("out.doc", "end it in .csv"),
        ("out.geojson", "coordinates"),
        ("no/out.csv", "does not exist"),
    ],
)
def test_impossible_targets(tmp_path, name, cause):
    with pytest.raises(RoadcastError, match=cause):
        write_table(ROWS, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_failure_leaves_the_old_file_whole(tmp_path):
    def interrupted():
        yield ROWS
        raise KeyboardInterrupt

    path = tmp_path / "data.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(interrupted(), path)
    assert [each.read_text() for each in path.parent.iterdir()] == ["old"]

import gzip
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from roadcast.network import Measure
from roadcast.sources import read

HEADER = "sensor,time,flow\n"
ROWS = (
    "0970,2024-03-01 08:00,1234.5\n0970,2024-03-01 09:00,7\n"
    "Süd,2024-03-01 08:00,-1\nSüd,2024-03-01 09:00,0.25\n"
)
TEXT = HEADER + ROWS
SEMICOLONS = TEXT.replace(",", ";")
FRAME = pd.DataFrame(
    {
        "sensor": ["0970", "0970", "Süd", "Süd"],
        "time": pd.to_datetime(["2024-03-01 08:00", "2024-03-01 09:00"] * 2),
        "flow": [1234.5, 7, -1, 0.25],
    }
)


def assert_is_the_sample(network):
    assert network.ids == ["0970", "Süd"]
    assert network.times[0] == pd.Timestamp("2024-03-01 08:00")
    assert_array_equal(network.readings, [[1234.5, np.nan], [7, 0.25]])


SAVED_AS = {
    "tabs": TEXT.replace(",", "\t"),
    "pipes": TEXT.replace(",", "|"),
    "windows line ends": TEXT.replace("\n", "\r\n"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1234", "1\u00a0234"),
    "thousands commas": TEXT.replace("1234.5", '"1,234.5"'),
    "spaces after commas": TEXT.replace(",", ", "),
    "trailing separators": TEXT.replace("\n", ",\n"),
    "title rows": f"Counts; spring, 2024\nExported,2024-04-01\n\n{TEXT}",
    "padded title rows": f"Counts,,\nExported,2024-04-01,\n,,\n{TEXT}",
    "two rows of names": f"Where,When,What\n{TEXT}",
    "a row of units": f"{HEADER},,veh/h\n{ROWS}",
    "blank rows": TEXT.replace("\nSüd", "\n\n,,\n  \nSüd"),
    "totals and a footer": f"{TEXT}Total,,1240.75\n\n4 rows selected\n",
    "a repeated header": TEXT.replace("\nSüd", f"\n{HEADER}Süd", 1),
    "words for no value": TEXT.replace("-1", "#N/A"),
    "full-width digits": TEXT.replace("1234", "\uff11\uff12\uff13\uff14"),
    "infinity": TEXT.replace("-1", "inf"),
    "decomposed accents": TEXT.replace("ü", "u\u0308", 1),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_text_saved_another_way(file, way):
    assert_is_the_sample(read(file(SAVED_AS[way], "export.dat")))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(file, encoding):
    assert_is_the_sample(read(file(TEXT, encoding=encoding)))


def test_other_scripts(file):
    assert read(file(TEXT.replace("Süd", "混岗皇场" * 9))).ids[1] == "混岗皇场" * 9
    path = file(TEXT.replace("Süd", "Юг"), encoding="cp1251")
    assert read(path, encoding="cp1251").ids[1] == "Юг"


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.CSV.GZ", lambda path: path.write_bytes(gzip.compress(TEXT.encode()))),
        ("a.zip", lambda path: FRAME.to_csv(path, index=False)),
        ("a.parquet", FRAME.to_parquet),
        ("a.xlsx", lambda path: FRAME.to_excel(path, startrow=2, startcol=1, index=False)),
        ("a.json", lambda path: FRAME.to_json(path, orient="records", date_format="iso")),
        ("a.jsonl", lambda p: FRAME.to_json(p, orient="records", lines=True, date_format="iso")),
    ],
)
def test_file_formats(tmp_path, name, save):
    save(tmp_path / name)
    assert_is_the_sample(read(tmp_path / name))


@pytest.mark.parametrize(
    "table",
    [
        FRAME,
        FRAME.set_index(["sensor", "time"]),
        FRAME.astype({"sensor": pd.CategoricalDtype(["unused", "Süd", "0970"])}),
        FRAME.assign(flow=[1234.5, "7", "n/a", 0.25]),
        FRAME.pivot(index="time", columns="sensor", values="flow"),
        pa.table(FRAME),
        pl.from_pandas(FRAME),
        pl.from_pandas(FRAME).with_columns(pl.col("sensor").cast(pl.Categorical)),
    ],
)
def test_tables_in_memory(table):
    assert_is_the_sample(read(table))
    assert FRAME["flow"].min() == -1


def test_a_mark_that_could_be_decimal_or_thousands(file, refusal):
    path = file("time;A\n2024-03-01 08:00;1.234\n2024-03-01 09:00;987")
    assert "row 2, column 'A' holds '1.234'" in refusal(path)
    assert read(path, decimal="comma").readings[0, 0] == 1234
    assert read(path, decimal="point").readings[0, 0] == np.float32(1.234)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        (HEADER, "no rows of data"),
        (ROWS, "no header"),
        ("site,2024-03-01,2024-03-02,2024-03-03\nA,1,2,3\n", "transpose"),
        ("just some words\n", "not a table"),
        (TEXT.replace(",7", ",about 7"), "row 3, column 'flow' holds 'about 7'"),
        (TEXT.replace(",7", ",7,5"), "row 3 has 4 fields"),
        (TEXT + "Süd,2024-03-01 10:00\n", "row 6 has 2 fields"),
        ("time,A,A\n2024-03-01,1,2\n2024-03-02,1,2\n", "several columns named 'A'"),
        ("time,A\n2024-03-01,\n2024-03-02,\n", "holds no readings"),
        ("site,flow\nA,1\nB,2\n", "no column of dates"),
    ],
)
def test_faulty_text_names_its_cause(file, refusal, text, cause):
    assert cause in refusal(file(text))


@pytest.mark.parametrize("ending", ["parquet", "xlsx", "zip", "csv.gz", "h5", "npz", "jsonl"])
def test_a_damaged_file_is_named(file, refusal, ending):
    assert f"broken.{ending}" in refusal(file("not what its ending says", f"broken.{ending}"))


@pytest.mark.parametrize("ending", ["csv.gz", "zip"])
def test_a_file_that_expands_hugely_is_refused(tmp_path, monkeypatch, refusal, ending):
    monkeypatch.setattr("roadcast.sources.files.finding.HARMLESS_BYTES", 1 << 20)
    pd.DataFrame({"time": "2024-03-01", "A": [0] * 200_000}).to_csv(
        path := tmp_path / f"a.{ending}", index=False
    )
    assert "beyond the limit of 200 times its size" in refusal(path)


def test_a_folder_joins_its_files(file, tmp_path):
    file(HEADER + "".join(ROWS.splitlines(True)[:2]), "a/one.csv")
    file("time\tSüd\n2024-03-01 09:00\t0.25\n", "b/two.tsv")
    file("Counts from the council.", "README.md")
    file("pixels", "map.png")
    network = read(tmp_path)
    assert_is_the_sample(network)
    assert "map.png" in " ".join(network.notes)


def test_a_zip_is_read_like_a_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("export/flow.csv", TEXT)
        archive.writestr("export/edges.csv", "from,to\n0970,Süd\n")
        archive.writestr("__MACOSX/export/._flow.csv", "\0")
    network = read(tmp_path / "all.zip")
    assert_is_the_sample(network)
    assert network.graph.nnz == 1


def test_files_without_ids_are_a_sensor_each_only_if_they_overlap(file):
    def day(number, name):
        return file(f"time,speed\n2024-03-0{number} 08:00,1\n2024-03-0{number} 09:00,2", name)

    assert read([day(1, "east.csv"), day(1, "west.csv")]).ids == ["east", "west"]
    assert len(read([day(1, "friday.csv"), day(2, "saturday.csv")]).ids) == 1


def test_files_in_different_units_are_converted(file):
    rows = "\n2024-03-01 08:00,{0},50\n2024-03-01 09:00,{0},50"
    mph = file("time,site,mph" + rows.format("A"), "a.csv")
    kph = file("time,site,Speed (km/h)" + rows.format("B"), "b.csv")
    network = read([mph, kph])
    assert network.measure == Measure("speed", "mph")
    assert network.readings[0] == pytest.approx([50, 31.069], abs=1e-3)


def test_an_array_needs_its_times_stated(tmp_path, refusal):
    path = tmp_path / "counts.npz"
    np.savez(path, data=np.arange(24.0).reshape(4, 2, 3))
    assert "--start" in refusal(path, quantity="speed")
    network = read(path, start="2024-03-01/15min", quantity="speed")
    assert network.times[-1] == pd.Timestamp("2024-03-01 00:45")
    assert_array_equal(network.readings[0], [2, 5])


def test_importing_the_readers_stays_light():
    heavy = {"torch", "numba", "h5py", "pooch", "python_calamine", "holidays"}
    check = f"import sys, roadcast.sources; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"

"""Named benchmarks, shrunk to a few rows and served from a local server."""

import os
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from roadcast.datasets import BENCHMARKS
from roadcast.datasets.download import Published, blob_id
from roadcast.sources import read

DATA = os.environ.get("ROADCAST_DATA")
SPEEDS = np.array([[60, 0], [61, 51], [62, 52], [63, 53]], float)


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """The folder that stands in for the publishers' host."""
    folder = tmp_path / "site"
    folder.mkdir()
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("ROADCAST_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("ROADCAST_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("ROADCAST_DATA", raising=False)
        yield folder
        server.shutdown()


@pytest.fixture
def shrink(site, monkeypatch):
    """Pin a benchmark to the files on the local site, at four times by two sensors."""

    def pin(name):
        files = {
            role: Published(file.name, blob_id(site / file.name))
            for role, file in vars(BENCHMARKS[name]).items()
            if isinstance(file, Published) and (site / file.name).exists()
        }
        monkeypatch.setitem(BENCHMARKS, name, replace(BENCHMARKS[name], shape=(4, 2), **files))

    return pin


@pytest.fixture
def pems03(site, shrink):
    np.savez(site / "PEMS03.npz", data=SPEEDS[:, :, None])
    (site / "PEMS03.txt").write_text("317\n312\n")
    (site / "PEMS03.csv").write_text("from,to,distance\n317,312,0.8\n")
    shrink("pems03")


def test_blob_id_is_git_s(file):
    assert blob_id(file("hello\n")) == "ce013625030ba8dba906f756967f9e9ca394464a"


@pytest.mark.usefixtures("pems03")
def test_an_array_benchmark_is_downloaded_once(site):
    read("pems03")
    (site / "PEMS03.npz").unlink()
    network = read("PEMS03")
    assert (network.benchmark, network.ids, network.clock.holidays) == (
        "pems03",
        ["312", "317"],
        "US",
    )
    assert network.times[0] == pd.Timestamp("2018-09-01")
    assert_array_equal(network.readings, SPEEDS[:, ::-1])
    assert network.graph[1, 0] > 0


def test_a_zipped_hdf5_benchmark_has_no_gap_at_the_clock_change(site, shrink, tmp_path):
    times = [f"2017-03-12T{time}" for time in ("01:50", "01:55", "03:00", "03:05")]
    with h5py.File(tmp_path / "bay.h5", "w") as store:
        store["speed/axis0"] = [400001, 400017]
        store["speed/axis1"] = np.array(times, "M8[ns]").astype(np.int64)
        store["speed/block0_values"] = SPEEDS
    with zipfile.ZipFile(site / "PEMSBAY.zip", "w") as archive:
        archive.write(tmp_path / "bay.h5", "PEMSBAY/any-name.h5")
    (site / "distances_bay_2017.csv").write_text("400001,400001,0.0\n400001,400017,5.5\n")
    (site / "graph_sensor_locations_bay.csv").write_text("400001,37.3,-121.9\n400017,37.2,-121.8\n")
    shrink("pems-bay")
    network = read("pems-bay")
    assert (network.benchmark, network.measure.unit) == ("pems-bay", "mph")
    assert_array_equal(network.readings, np.where(SPEEDS == 0, np.nan, SPEEDS))
    assert network.sensors["longitude"].tolist() == [-121.9, -121.8]


@pytest.mark.usefixtures("pems03")
def test_a_wrong_or_absent_download_is_not_kept(site, tmp_path, refusal):
    (site / "PEMS03.npz").write_text("something else")
    assert "not the published file" in refusal("pems03")
    (site / "PEMS03.npz").unlink()
    assert "Cannot download" in refusal("pems03")
    assert not list((tmp_path / "cache" / "pems03").iterdir())


@pytest.mark.usefixtures("pems03")
def test_a_damaged_cache_is_replaced(tmp_path):
    read("pems03")
    (tmp_path / "cache" / "pems03" / "PEMS03.npz").write_text("damaged")
    assert read("pems03").readings.shape == (4, 2)


@pytest.mark.usefixtures("pems03")
def test_an_altered_benchmark_is_no_benchmark(refusal):
    network = read("pems03", step="10min")
    assert (network.benchmark, network.readings[0, 1]) == (None, 121)
    assert "holds flow" in refusal("pems03", quantity="speed")


def test_a_folder_is_the_benchmark_only_at_its_exact_shape(shrink, tmp_path, monkeypatch, refusal):
    shrink("metr-la")
    monkeypatch.setenv("ROADCAST_DATA", str(tmp_path))
    (folder := tmp_path / "metr-la").mkdir()
    table = pd.DataFrame(SPEEDS, pd.date_range("2012-03-01", periods=4, freq="5min"), ["a", "b"])
    table.to_parquet(folder / "readings.parquet")
    assert read("metr-la").benchmark == read(folder).benchmark == "metr-la"

    table[:3].to_parquet(folder / "readings.parquet")
    assert (read(folder).benchmark, read(folder).readings[0, 1]) == (None, 0)
    assert "not the published (4, 2)" in refusal("metr-la")


def test_an_unknown_name_lists_the_benchmarks(refusal):
    assert "metr-la, pems-bay" in refusal("metro-la")


@pytest.mark.skipif(not DATA, reason="ROADCAST_DATA is not set")
@pytest.mark.parametrize(
    ("name", "shape", "count"),
    [
        ("metr-la", (34_272, 207), 6_519_002),
        ("pems08", (17_856, 170), 3_035_520),
        ("berlin", (16_799, 232), 2_625_351),
        ("melbourne", (2_976, 140), 402_432),
        ("orange-county", (8_064, 144), 1_003_807),
    ],
)
def test_real_networks(name, shape, count):
    network = read(Path(DATA, name))
    assert (network.readings.shape, np.isfinite(network.readings).sum()) == (shape, count)
    assert network.benchmark == (name if name in BENCHMARKS else None)

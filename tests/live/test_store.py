import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import roadcast
from roadcast.errors import RoadcastError
from roadcast.live.service import Service
from roadcast.live.store import Store
from support import assert_same_forecasts, network_of, small_network, tend

# Written by the first release, from the last four hours of SPEEDS. Never regenerate it.
FORMAT_1 = Path(__file__).with_name("format-1.sqlite")
SPEEDS = network_of([[100 + hour % 7, 90 + hour % 5] for hour in range(244)], unit="km/h")
SPEEDS.readings[242:, 1] = 20, 21


def test_a_store_of_the_first_format_still_serves(tmp_path):
    shutil.copy(FORMAT_1, tmp_path / "store.sqlite")
    start = SPEEDS.stop - 4
    roadcast.fit(SPEEDS.between(0, start), "persistence").save(tmp_path / "model")
    with closing(Service(tmp_path / "model", tmp_path)) as service:
        stored = service.readings(range(start, SPEEDS.stop))
        np.testing.assert_array_equal(stored.readings, SPEEDS.readings[-4:])
        assert service.snapshot().slot == SPEEDS.stop - 1
        assert service.frozen(start)["forecast"].round().unique().tolist() == [102, 90]
        assert service.accuracy()["cells"] == 12
        assert [(each.sensor, each.started) for each in service.alerts()] == [("s1", start + 2)]


def test_a_released_folder_keeps_the_days_that_it_had_absorbed(tmp_path):
    # Written by the first release, which was fed the second half with --keep-days 2.
    state = shutil.copytree(FORMAT_1.with_name("released-state"), tmp_path / "state")
    hours = range(480)
    fed = network_of([[100 + h % 7, 90 + h % 5 + h // 100] for h in hours], unit="km/h")
    expected = roadcast.load(state / "model.roadcast").forecast(fed)
    for _ in ("migrated", "opened again"):
        with closing(Service(state / "model.roadcast", state)) as service:
            assert service.store.first == fed.start + 408
            assert_same_forecasts(service.snapshot().table, expected)


def test_the_documented_backup_restores_a_running_server(restart, model_file, fitted, tmp_path):
    network = small_network(sensors=24, days=17, step_minutes=15)
    network = network.between(fitted.record.stop, network.stop)
    service, backup = restart(keep_days=2), tmp_path / "backup"
    service.seed(network)
    tend(service)
    backup.mkdir()
    with closing(sqlite3.connect(service.store.folder / "store.sqlite")) as database:
        database.execute("VACUUM INTO ?", [str(backup / "store.sqlite")])
    (settled,) = service.store.folder.glob("settled-*.roadcast")
    shutil.copy(settled, backup)
    with closing(Service(model_file, backup)) as restored:
        assert restored.store.first > network.start
        assert_same_forecasts(restored.snapshot().table, fitted.forecast(network))


@pytest.mark.parametrize("page", [1, 2, 4, 6])
def test_a_store_with_a_damaged_page_is_refused_in_one_line(tmp_path, page):
    content = bytearray(FORMAT_1.read_bytes())
    content[page * 4096 : (page + 1) * 4096] = b"\xff" * 4096
    (tmp_path / "store.sqlite").write_bytes(content)
    with pytest.raises(RoadcastError, match="restore it"):
        Store(tmp_path, SPEEDS)
    assert (tmp_path / "store.sqlite").read_bytes() == content


def test_a_store_that_cannot_be_used_is_refused(tmp_path):
    shutil.copy(FORMAT_1, tmp_path / "store.sqlite")
    with closing(Store(tmp_path, SPEEDS)), pytest.raises(RoadcastError, match="Another server"):
        Store(tmp_path, SPEEDS)
    with pytest.raises(RoadcastError, match="unit is mph"):
        Store(tmp_path, network_of([1], unit="mph"))
    with closing(sqlite3.connect(tmp_path / "store.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(RoadcastError, match="upgrade roadcast"):
        Store(tmp_path, SPEEDS)
    (tmp_path / "store.sqlite").write_text("not a database" * 100)
    with pytest.raises(RoadcastError, match="restore it"):
        Store(tmp_path, SPEEDS)

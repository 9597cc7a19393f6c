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
from support import network_of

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

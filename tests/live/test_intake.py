"""Posts whose times need care: finer steps, the repeated hour, and nulls."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

import roadcast
from roadcast.errors import RoadcastError
from roadcast.live.posts import Post
from roadcast.live.service import Service
from roadcast.network import Measure
from serving import rows_of
from support import edited, network_of


@pytest.mark.parametrize("together", [True, False])
def test_readings_at_a_finer_step_never_overwrite_each_other(service, together):
    minutes = [
        {"sensor": "R1-01", "time": f"2024-01-17 08:0{minute}", "value": 70 + minute}
        for minute in range(3)
    ]
    if not together:
        service.post([minutes.pop(0)])
    with pytest.raises(RoadcastError, match=r"second reading of 'R1-01'.*aggregate to 15 min"):
        service.post(minutes)
    assert len(service.store.counts_since(0)) == (not together)


def test_a_sensor_may_keep_its_own_beat_and_correct_itself(service):
    row = {"sensor": "R1-01", "time": "2024-01-17 08:07", "value": 70}
    service.post([row, row | {"value": 71}])
    service.post([row | {"time": "2024-01-17 08:00", "value": 71}])
    service.post([row | {"time": "2024-01-17 08:07:20", "value": 72}])
    slot = service.clock.slot(row["time"])
    assert service.readings(range(slot, slot + 1)).readings.tolist() == [[72]]


@pytest.mark.parametrize("step", [900, 3600])
@pytest.mark.parametrize(("size", "stride"), [(1, 1), (3, 3), (4, 4), (3, 1), (99, 99)])
def test_local_times_across_the_autumn_change_are_all_kept(tmp_path, step, size, stride):
    per_day = 86400 // step
    speeds = np.random.default_rng(0).integers(90, 96, (6 * per_day, 4))
    network = network_of(speeds, step, "2023-10-24", "km/h", timezone="Europe/Berlin")
    start = network.clock.slot("2023-10-29")
    roadcast.fit(network.between(0, start), "persistence").save(tmp_path / "model")
    night = network.between(start, start + per_day // 4)
    with closing(Service(tmp_path / "model", tmp_path)) as service:
        for first in night.slots[::stride]:
            rows = [row | {"time": row["time"][:19]} for row in rows_of(night, first, first + size)]
            for _ in ("sent", "sent again"):
                service.ingest(Post.of(rows, network))
        np.testing.assert_array_equal(service.readings(night.slots).readings, night.readings)
        assert service.store.now == night.stop - 1


@pytest.mark.parametrize("blank", [np.nan, 0])
def test_an_outage_is_stale_though_the_posts_keep_coming(service, freeway, start, blank):
    network = edited(freeway.between(start, start + 9), np.s_[2:8], blank)
    statuses = []
    for slot in network.slots:
        service.post(rows_of(network, slot))
        statuses.append(service.status())
        assert service.store.now == slot
    assert [each["status"] for each in statuses] == ["ok"] * 5 + ["stale"] * 3 + ["ok"]
    assert statuses[7]["last_reading"] == network.times[1].isoformat()
    assert statuses[7]["data_age_seconds"] == 6 * 900


@pytest.mark.parametrize("slots_before", [0, 2])
def test_values_in_another_unit_are_refused_unless_it_is_stated(
    service, freeway, start, slots_before
):
    for slot in range(start, start + slots_before):
        service.post(rows_of(freeway, slot))
    slot = start + slots_before
    in_mph = [row | {"value": row["value"] / 1.609344} for row in rows_of(freeway, slot)]
    with pytest.raises(RoadcastError, match="unit="):
        service.post(in_mph)
    service.post(in_mph, unit="mph")
    stored = service.readings(range(slot, slot + 1), freeway.ids).readings
    np.testing.assert_allclose(stored, freeway.between(slot, slot + 1).readings, rtol=1e-5)


def test_an_unlabelled_history_in_another_unit_is_refused(service, freeway):
    with pytest.raises(RoadcastError, match="state no unit"):
        service.seed(replace(freeway, readings=freeway.readings * 1.609, measure=Measure()))
    assert service.store.now is None


def test_ids_that_a_spreadsheet_rewrote_find_their_sensors(service, freeway, start):
    for slot in (start, start + 1):
        service.post([row | {"sensor": row["sensor"].lower()} for row in rows_of(freeway, slot)])
    assert service.snapshot().sensors.index.tolist() == freeway.ids
    assert service.snapshot().health["basis"].eq("live").sum() == len(rows_of(freeway, slot))


def test_the_blank_rest_of_a_day_does_not_move_the_clock(service, freeway, start):
    blanks = [row | {"value": None} for row in rows_of(freeway, start + 28, start + 96)]
    service.post(rows_of(freeway, start, start + 28) + blanks)
    assert service.store.now == start + 27

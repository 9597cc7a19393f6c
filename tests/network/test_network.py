from datetime import datetime

import numpy as np

import roadcast
from support import network_of

NETWORK = network_of(np.arange(48 * 12).reshape(48, 12))


def test_between_takes_times_with_both_ends_and_slots_as_a_range():
    by_time = NETWORK.between("2024-01-08 06:00", datetime(2024, 1, 8, 9))
    by_slot = NETWORK.between(NETWORK.start + 6, np.int64(NETWORK.start + 10))
    assert by_time.times.hour.tolist() == by_slot.times.hour.tolist() == [6, 7, 8, 9]


def test_select_takes_one_id_or_several():
    assert NETWORK.select("s10").ids == ["s10"]
    assert NETWORK.select(["s10", "s2"]).readings[0].tolist() == [2, 10]


def test_inspect_takes_a_table_or_a_file(tmp_path):
    NETWORK.to_frame().to_csv(tmp_path / "counts.csv")
    for data in (NETWORK.to_frame(), tmp_path / "counts.csv"):
        assert repr(roadcast.inspect(data)) == (
            f"Inspection(suspects: 0, level changes: 0, gaps: 0, in {NETWORK})"
        )

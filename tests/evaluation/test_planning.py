import numpy as np
import pandas as pd
import pytest

import roadcast
from roadcast import RoadcastError
from roadcast.evaluation.planning import PlanningProtocol
from support import edited, network_of

HALF_HOURS = np.random.default_rng(0).poisson(40, (48 * 50, 3)).astype(float)
HALF_HOURS[-48 * 9 :, 2] = 0  # too few readings follow for this sensor to be drawn
NETWORK = network_of(HALF_HOURS, step=1800, unit="veh")
HOURS = HALF_HOURS.reshape(-1, 2, 3).mean(axis=1)
ISSUE_ROWS = [24 * 40 + 23, 24 * 41 + 23, 24 * 42 + 23]


def test_scores_equal_the_protocol_written_plainly():
    board = roadcast.benchmark(NETWORK, "persistence", protocol="planning")
    (run,) = board.to_list()
    weeks = np.stack([HOURS[row + 1 : row + 169, :2] for row in ISSUE_ROWS])
    errors = np.abs(weeks - HOURS[ISSUE_ROWS, None, :2])
    assert (run["day_mae"], run["week_mae"]) == pytest.approx(
        (errors[:, :24].mean(), errors.mean())
    )
    assert (run["cells"], run["left_out"]["total"]) == (6 * 168, 0)
    assert 0.6 < run["coverage"] < 0.95
    before = np.stack([HOURS[row - 167 : row + 1, :2] for row in ISSUE_ROWS])
    assert run["baselines"]["last_week"]["week_mae"] == pytest.approx(np.abs(weeks - before).mean())
    assert board.results[0].forecaster.network.times[-1] == pd.Timestamp("2024-02-16 23:00")
    assert "day MAE" in repr(board)


def test_at_most_400_pairs_are_drawn_late_in_the_evening():
    network = network_of(np.ones((24 * 100, 60)), start="2024-01-08 05:00", timezone="Europe/Paris")
    protocol = PlanningProtocol.of(edited(network, np.s_[:, 0], np.nan))
    rows, sensors = np.nonzero(protocol.pairs)
    assert (len(rows), sensors.min()) == (400, 1)
    assert set(protocol.network.times[rows].hour) == {23}


@pytest.mark.parametrize(
    ("network", "options", "message"),
    [
        (network_of(np.ones(24 * 30)), {}, "about six weeks"),
        (network_of(np.ones(900), step=7200), {}, "does not divide an hour"),
        (NETWORK, {"horizon": 24}, "fixed"),
    ],
)
def test_what_does_not_fit_the_protocol_is_refused(network, options, message):
    with pytest.raises(RoadcastError, match=message):
        roadcast.benchmark(network, "persistence", protocol="planning", **options)

import numpy as np
import pytest
import torch

from roadcast.windows.corruptions import add_noise, drop_block, drop_points
from support import edited, small_network, some_issues, untrained


def real(model, scores):
    return scores.numpy() * model.setup.scale.deviation + model.setup.scale.mean


def test_a_window_ends_at_its_issue_time_and_targets_follow():
    network = edited(small_network(), np.s_[95:101, 2], np.nan)
    model, windows = untrained("persistence", network, "open")
    issue = torch.tensor([network.start + 100])
    batch, targets = windows.batch(issue), windows.targets(issue)
    assert real(model, batch.readings[:, 0, 0]) == pytest.approx(network.readings[89:101, 0])
    assert real(model, targets.values[:, 0, 0]) == pytest.approx(network.readings[101:113, 0])
    assert batch.observed[:, 0, 2].tolist() == [1] * 6 + [0] * 6
    assert real(model, batch.persistence()[0, 0, 2]) == pytest.approx(network.readings[94, 2])
    assert batch.future.slot_of_day[0, 0] == 101 % 48


def test_only_the_open_track_sees_a_reading_before_the_window():
    network = edited(small_network(), np.s_[80:101, 2], np.nan)
    for track in ("open", "window"):
        model, windows = untrained("persistence", network, track)
        batch = windows.batch(torch.tensor([network.start + 100]))
        usual = real(model, batch.past.usual[-1, 0, 2])
        expected = network.readings[79, 2] if track == "open" else usual
        assert real(model, batch.persistence()[0, 0, 2]) == pytest.approx(expected)


@pytest.mark.parametrize("sensors", [5, 130])
def test_drift_is_the_mean_departure_before_the_window(sensors):
    network = edited(small_network(sensors), np.s_[186, 0], np.nan)
    _, windows = untrained("anchornet", network, "open")
    batch = windows.batch(torch.tensor([network.start + 200]))
    span = slice(6, 12)  # 12 to 17 steps before the issue time
    departures = ((batch.readings - batch.past.usual) * batch.observed)[span]
    expected = departures.sum(0) / batch.observed[span].sum(0).clamp(min=1)
    torch.testing.assert_close(batch.drift[0], expected)


def test_corruptions_hit_only_the_last_twelve_readings():
    network = edited(small_network(200), np.s_[:], 50 + np.arange(336)[:, None])
    batch = untrained("anchornet", network, "open")[1].batch(some_issues(network)[1:])
    points, block, noise = drop_points(batch, 0.5), drop_block(batch, 6), add_noise(batch, 0.5)
    assert points.observed[-12:].mean() == pytest.approx(0.5, abs=0.02)
    assert (block.observed[-12:].sum(0) == 6).all()
    assert (block.observed.diff(dim=0) < 0).sum(0).max() == 1  # one unbroken run
    assert set(block.observed[-12:].argmin(0).flatten().tolist()) == set(range(7))
    assert (noise.readings - batch.readings)[-12:].std() == pytest.approx(0.5, abs=0.02)
    for damaged in (points, block, noise):
        assert torch.equal(damaged.readings[:-12], batch.readings[:-12])
        assert not damaged.readings[damaged.observed == 0].any()

"""The pretrained weights on real networks."""

import pytest

import roadcast


@pytest.mark.parametrize(
    ("name", "holidays", "week"), [("berlin", "DE-BE", 42.5), ("glasgow", "GB-SCT", 5.0)]
)
def test_a_week_ahead_with_no_fit(real_networks, name, holidays, week):
    network = roadcast.read(real_networks / name, holidays=holidays)
    (run,) = roadcast.benchmark(network, "pretrained", protocol="planning").to_list()
    assert run["week_mae"] < week
    assert 0.77 < run["coverage"] < 0.83


def test_intervals_hold_over_christmas(real_networks):
    network = roadcast.read(real_networks / "berlin", holidays="DE-BE").until("2024-01-01 23:00")
    scores = roadcast.evaluate(
        "pretrained", network, since="2023-12-17 23:00", every="1d", horizon="7d"
    )
    assert scores.to_dict()["intervals"]["coverage"] > 0.7

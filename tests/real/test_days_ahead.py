"""The pretrained weights on real networks."""

from dataclasses import replace

import roadcast


def test_a_week_ahead_in_a_city_that_the_weights_never_met(real_networks):
    network = roadcast.read(real_networks / "glasgow", holidays="GB-SCT")
    (run,) = roadcast.benchmark(
        network.select(network.ids[::5]), "pretrained", protocol="planning"
    ).to_list()
    assert run["week_mae"] < 0.85 * run["baselines"]["last_week"]["mae"]
    assert 0.75 < run["coverage"] < 0.85


def test_intervals_hold_over_christmas(real_networks):
    network = roadcast.read(real_networks / "berlin", holidays="DE-BE").until("2024-01-01 23:00")
    scores = roadcast.evaluate(
        "pretrained", network, since="2023-12-17 23:00", every="1d", horizon="7d"
    )
    assert scores.to_dict()["intervals"]["coverage"] > 0.7


def test_weather_takes_a_tenth_off_the_error_for_bicycles(real_networks):
    weather = real_networks.parent / "weather" / "paris-bikes.csv"
    network = roadcast.read(real_networks / "paris-bikes", holidays="FR", known=weather)
    network = network.select(network.ids[::14]).until("2021-05-31")
    model = roadcast.fit(network, effort="quick", horizon="7d", until="2021-04-01")
    told, untold = (
        roadcast.evaluate(model, each, every="1d").errors["model"].mae
        for each in (network, replace(network, known=None))
    )
    assert told < 0.9 * untold

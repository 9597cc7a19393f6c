"""A fit finds the simulator's known effects to within a fifth."""

import pytest

import roadcast
from roadcast.datasets import happenings


def true_effect(quantity, name, case):
    if name == "event":
        return happenings.MATCH_EFFECT[quantity]

    def factor(value):
        if name == "rain":
            return 1 + happenings.RAIN_EFFECT[quantity] * min(value / happenings.HEAVY_RAIN, 1)
        return 1 + happenings.EFFECT_PER_DEGREE[quantity] * (value - happenings.USUAL_TEMPERATURE)

    value, base = map(float, case.split(" against "))
    return factor(value) / factor(base) - 1


def recovered(quantity, seed=0):
    """By input: the learned effects over the true ones, each summed over its cases and sensors."""
    network = roadcast.simulate(48, 112, 60, quantity, seed, known=True)
    effects = roadcast.fit(network, "climatology").effects()
    at_stadium = network.ids[: happenings.STADIUM_SENSORS]
    assert effects.sensor[effects.input == "event"].tolist() == at_stadium
    true = [true_effect(quantity, *row) for row in zip(effects.input, effects.case, strict=True)]
    sums = effects.assign(true=true).groupby("input")[["effect", "true"]].sum()
    return (sums.effect / sums.true).to_dict()


@pytest.mark.parametrize(("quantity", "seed"), [("speed", 0), ("flow", 0), ("flow", 4)])
def test_each_simulated_effect_is_recovered(quantity, seed):
    assert recovered(quantity, seed) == pytest.approx(
        {"event": 1, "rain": 1, "temperature": 1}, rel=0.2
    )

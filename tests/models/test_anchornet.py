import numpy as np
import pytest
import torch

import roadcast
from roadcast.models import layers
from roadcast.models.anchornet import mixing
from roadcast.models.anchornet import model as anchornet
from roadcast.models.base import Model
from roadcast.models.layers import Propagate, row_normalised
from support import edited, small_network, some_issues, untrained


def test_it_beats_both_baselines_with_honest_intervals(fitted, freeway):
    evaluation = roadcast.evaluate(fitted, freeway)
    assert all(each.difference < 0 for each in evaluation.versus.values())
    assert 0.72 < evaluation.to_dict()["intervals"]["coverage"] < 0.88


def test_a_dark_sensor_says_so_and_its_interval_widens(fitted, freeway):
    def one_sensor(missing):
        table = fitted.forecast(edited(freeway, np.s_[len(freeway) - missing :, 1], np.nan))
        return table[table["sensor"] == freeway.ids[1]]

    live, stale, dark = map(one_sensor, (0, 2, 96))
    assert [x["basis"].iloc[0] for x in (live, stale, dark)] == ["live", "stale", "usual"]
    assert dark["health"].iloc[0] == "silent"
    assert (dark["upper"] - dark["lower"]).mean() > (live["upper"] - live["lower"]).mean()


@pytest.mark.parametrize("step_minutes", [1, 60, 360, 1440])
def test_any_step_that_divides_a_day_works_and_sees_no_future(step_minutes):
    network = small_network(2, max(3, step_minutes // 12), step_minutes, quantity="flow")
    time = network.times[-15]
    model = roadcast.fit(
        network, effort="quick", until=network.times[-25], settings={"epochs": 0.3}
    )
    assert model.forecast(network, at=time).equals(model.forecast(network.until(time)))


def test_nothing_is_sensors_by_sensors_in_a_large_network():
    network = small_network(layers.DENSE_SENSORS + 1, 3, 60)
    model, windows = untrained("anchornet", network, "open")
    held = [*model.parameters(), *(b.values() if b.is_sparse_csr else b for b in model.buffers())]
    assert max(tensor.numel() for tensor in held) <= 64 * len(network.sensors)
    issues = some_issues(network, 2)
    model.recipe(10)[0].losses[0](windows.batch(issues), windows.targets(issues)).backward()
    assert model.members[0].head.weight.grad.abs().sum() > 0


def test_a_large_network_finds_who_moves_with_whom_and_who_leads(monkeypatch):
    monkeypatch.setattr(mixing, "DENSE_SENSORS", 2)
    around = untrained("anchornet", track="open", kin=1)[0].around
    departures = torch.randn(2000, 5, generator=torch.Generator().manual_seed(0))
    departures[:, 4] += departures[:, 0]
    departures[4:, 3] += departures[:-4, 1]
    around.measure(departures)
    assert (around.kin[0, 0, [0, 4]].tolist(), around.kin[1, 0, 3]) == ([4, 0], 1)
    heard = around.from_kin(torch.arange(5.0).expand(2, 1, 5))
    assert (heard[0, 0, 4], heard[1, 0, 3]) == (0, 1)


def test_a_large_network_fits(monkeypatch):
    monkeypatch.setattr(layers, "DENSE_SENSORS", 2)
    monkeypatch.setattr(mixing, "DENSE_SENSORS", 2)
    model = roadcast.fit(small_network(), "anchornet:from-scratch", settings={"epochs": 0.3})
    assert model.model.around.roads[0].matrix.is_sparse_csr
    assert model.record.validation["model"]["mae"] < model.record.validation["persistence"]["mae"]


def test_the_weights_learn_from_the_tail_but_not_before_it_has_scored_them(monkeypatch):
    def fit():
        return roadcast.fit(
            long_enough, "anchornet:from-scratch", settings={"million_tokens": 0.01}
        )

    monkeypatch.setattr(anchornet, "FEWEST_FINISHING_TOKENS", 0)
    monkeypatch.setattr(anchornet, "FEWEST_FINISHING_STEPS", 3)
    long_enough = small_network(days=80, step_minutes=240)
    finished = fit()
    monkeypatch.setattr(anchornet.AnchorNet, "finishing", Model.finishing)
    unfinished = fit()
    assert finished.record.validation == unfinished.record.validation
    assert np.array_equal(finished.calibration.quantiles, unfinished.calibration.quantiles)
    assert not torch.equal(*(x.model.members[0].head.weight for x in (finished, unfinished)))


def test_a_tail_that_is_short_or_thin_is_not_trained_on():
    model = untrained("anchornet", small_network(sensors=100, days=2), "open")[0]
    assert [len(model.finishing(9999, 48 * days)) for days in (6, 7)] == [0, 1]
    model = untrained("anchornet", small_network(sensors=5), "open")[0]
    assert [len(model.finishing(9999, 48 * days)) for days in (7, 90)] == [0, 1]


def test_sparse_and_dense_propagation_agree(monkeypatch):
    matrix, values = row_normalised(small_network(30).graph, 30), torch.randn(3, 2, 30)
    values.requires_grad_()
    expected = torch.einsum("ij,cwj->cwi", torch.tensor(matrix.toarray()).float(), values)
    gradient = torch.autograd.grad(expected.square().sum(), values)
    for limit in (100, 10):
        monkeypatch.setattr(layers, "DENSE_SENSORS", limit)
        mixed = Propagate(matrix)(values)
        torch.testing.assert_close(mixed, expected)
        torch.testing.assert_close(torch.autograd.grad(mixed.square().sum(), values), gradient)


def test_an_ensemble_is_the_mean_of_members_that_differ():
    model, windows = untrained("anchornet", track="open", members=3)
    for member in model.members:
        torch.nn.init.normal_(member.head.weight, std=0.1)
    batch = windows.batch(some_issues())
    together, members, alone = model(batch).forecast, model.members, []
    for member in members:
        model.members = torch.nn.ModuleList([member])
        alone.append(model(batch).forecast)
    torch.testing.assert_close(together, sum(alone) / 3)
    assert not torch.allclose(alone[0], alone[1], atol=0.01)

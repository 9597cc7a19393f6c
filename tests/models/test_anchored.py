import numpy as np
import pytest
import torch
from torch.nn.functional import avg_pool1d, pad
from torch.testing import assert_close

import roadcast
from plain_networks import PlainTcn, plain_stid
from roadcast import RoadcastError
from roadcast.models.layers import quick_dropout, row_normalised
from support import edited, small_network, some_issues, untrained


def built(name, network=None):
    model, windows = untrained(name, network)
    return model, windows.batch(some_issues(network))


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("blend", 12),
        ("res-dlinear", 59_628),
        ("res-tcn", 26_136),
        ("res-stnet", 41_800),
        ("stid", 117_112),
    ],
)
def test_parameter_counts_are_the_papers_at_metr_la_s_size(name, count):
    model, _ = untrained(name, small_network(207, 1, 5))
    assert sum(parameter.numel() for parameter in model.parameters()) == count


def test_the_three_anchors_under_a_backbone():
    model, batch = built("res-tcn")
    weight = 1 / (1 + np.exp(0.4))
    blend = weight * batch.persistence() + (1 - weight) * batch.future.usual
    assert_close(model(batch).forecast, blend + model.residual(batch))
    for setting, anchor in (("climatology-only", batch.future.usual), ("no-anchor", 0)):
        model, _ = built(f"res-tcn:{setting}")
        assert_close(model(batch).forecast, anchor + model.residual(batch))


def test_the_papers_persistence_repeats_a_missing_zero():
    network = edited(small_network(), np.s_[12, 0], np.nan)
    model, batch = built("blend:repeat-zeros", network)
    model.anchor.logits.data.fill_(30)
    assert model(batch).forecast[0, 0, 0].item() == pytest.approx(model.setup.scale.zero)


@pytest.mark.parametrize("anchor", ["blend", "climatology-only", "no-anchor"])
def test_the_papers_backbone_sees_the_window_with_its_zeros_less_its_own_mean(anchor):
    network = edited(small_network(), np.s_[5, 0], np.nan)
    model, batch = built(f"res-stnet:{anchor}:as-published", network)
    window = np.nan_to_num(network.readings[1:13])
    found = model.de_meaned(batch)[:, 0].numpy() * model.setup.scale.deviation
    assert found == pytest.approx(window - window.mean(0), abs=1e-3)


def test_the_papers_tcn_sees_the_readings_themselves():
    model, batch = built("res-tcn:as-published")
    assert_close(model.de_meaned(batch), model.filled(batch))


def test_dlinear_maps_trend_and_remainder_for_each_sensor():
    model, batch = built("res-dlinear")
    for weights in (model.sensor_trend, model.sensor_remainder):
        weights.data.normal_()
    history = model.de_meaned(batch).permute(1, 2, 0)
    trend = avg_pool1d(pad(history, (2, 2), "replicate"), 5, 1)
    expected = torch.einsum("nht,wnt->hwn", model.sensor_trend, trend)
    expected += torch.einsum("nht,wnt->hwn", model.sensor_remainder, history - trend)
    assert_close(model.residual(batch), expected)


def test_the_pruned_tcn_equals_the_whole_one():
    model, batch = built("res-tcn")
    features = model.with_time_of_day(model.de_meaned(batch), batch)
    assert_close(model.residual(batch), PlainTcn(model.stack)(features))


@pytest.mark.parametrize("setting", ["blend", "fixed-graph", "zero-graph"])
def test_stnet_mixes_two_hops_of_the_road_graph_plus_the_learned_one(setting):
    model, batch = built(f"res-stnet:{setting}")
    graph = torch.tensor(row_normalised(model.setup.graph, 5).toarray()).float()
    if setting == "blend":
        graph += (model.sensor_embedding @ model.sensor_embedding.T).softmax(1)
    graph += 0.2 * (setting == "zero-graph")
    features = model.with_time_of_day(model.de_meaned(batch), batch)
    hops = torch.cat([features @ graph.matrix_power(hop).T for hop in range(3)])
    assert_close(model.residual(batch), PlainTcn(model.stack)(model.convolution(hops).relu()))


def test_stid_equals_its_plain_form():
    model, batch = built("stid")
    assert_close(model.residual(batch), plain_stid(model, batch))


@pytest.mark.parametrize(("name", "field"), [("gwnet:no-anchor", 7), ("gwnet:no-anchor:large", 12)])
def test_graph_wavenet_reads_its_receptive_field_at_every_sensor(name, field):
    model, batch = built(name)
    readings = batch.readings.requires_grad_()
    (gradient,) = torch.autograd.grad(model(batch).forecast[:, 0, 0].sum(), readings)
    assert gradient[:, 0].any(1).tolist() == [False] * (12 - field) + [True] * field
    assert gradient[-1, 0].all()
    assert not gradient[:, 1:].any()


def test_a_dense_model_refuses_a_state_wide_network():
    with pytest.raises(RoadcastError, match="at most 3,000"):
        untrained("gwnet", small_network(3001, 1, 60))


def test_quick_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = quick_dropout(torch.ones(999, 101), 0.15, training=True)
    assert (dropped == 0).float().mean() == pytest.approx(0.15, abs=0.005)
    assert dropped.mean() == pytest.approx(1, abs=0.005)


def test_the_learned_weight_of_persistence_falls_with_the_step():
    model = roadcast.fit(small_network(12, 14, 5), "blend", settings={"epochs": 5, "rate": 0.02})
    weights = model.model.anchor.persistence_weights
    assert weights[0] > weights[3] > weights[11]

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import plain_fgdir
import roadcast
from roadcast.models.st_fgdir import losses, paths
from roadcast.models.st_fgdir.config import ABLATIONS
from roadcast.models.st_fgdir.environments import ENVIRONMENT_PAIRS
from roadcast.training.loop import Examples, Run, train
from support import edited, network_of, small_network, some_issues, untrained

NETWORK = edited(small_network(days=22, step_minutes=60), np.s_[170:205, 1], np.nan)
ISSUES = some_issues(NETWORK)  # the second has sensor 1 dark throughout


def shaken(name="st-fgdir"):
    """A model whose zero-initialised outputs are no longer zero, and a batch."""
    model, windows = untrained(name, NETWORK)
    for parameter in model.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    return model, windows.batch(ISSUES), windows.targets(ISSUES)


def test_anchors_and_both_fallbacks_by_hand():
    readings = np.full((22 * 4, 3), np.nan)
    readings[[0, 28, 56], 0], readings[1, 0], readings[2, 1] = [10, 20, 60], 30, 100
    network = network_of(readings, step=6 * 3600)
    model, windows = untrained("st-fgdir", network, leave_out=False)
    anchor = model.net.anchors(windows.batch(torch.tensor([network.start + 28 + 11])).past)
    scale = model.setup.scale

    def cell(step, sensor):
        spreads = (float(x[step, 0, sensor]) * scale.deviation for x in (anchor.mad, anchor.std))
        mean = float(anchor.mean[step, 0, sensor]) * scale.deviation + scale.mean
        return pytest.approx([mean, *spreads, float(anchor.support[step, 0, sensor])], abs=1e-3)

    assert cell(0, 0) == [30, 10, np.std([10, 20, 60]), 3]
    assert cell(2, 0) == [25, 10, np.std([10, 20, 60, 30]), 0]
    assert cell(0, 2) == [30, 0, 0, 0]


def test_in_training_the_skip_paths_anchor_does_not_hold_the_target():
    def anchor(network):
        model, windows = untrained("st-fgdir", network)
        mean = model.net.anchors(windows.batch(ISSUES[2:3]).future).mean
        return mean * model.setup.scale.deviation + model.setup.scale.mean

    ahead = int(ISSUES[2]) - NETWORK.start + 1
    assert_close(anchor(edited(NETWORK, np.s_[ahead : ahead + 12], 9)), anchor(NETWORK))


def test_the_forecast_is_the_plain_equations():
    model, batch, _ = shaken()
    plain, prediction = plain_fgdir.forward(model, batch, batch), model(batch)
    assert_close(prediction.candidates["stable"], plain["stable"])
    assert_close(prediction.candidates["corrected"], plain["stable"] + plain["residual"])
    assert_close(prediction.gates["gate"][0], plain["gate"])
    assert_close(prediction.forecast, plain["stable"] + plain["gate"] * plain["residual"])


@pytest.mark.parametrize(("stage", "pair"), [(0, 0), (1, 0), (2, 0), (3, 0), (3, 1), (3, 2)])
def test_each_stages_loss_and_every_gradient_are_the_plain_equations(stage, pair):
    """A stop-gradient that was missing or misplaced would change a gradient."""
    model, batch, targets = shaken()
    torch.manual_seed(1)
    ours = model.recipe(100)[stage].losses[pair](batch, targets)
    torch.manual_seed(1)
    perturbed = [perturb(batch) for perturb in ENVIRONMENT_PAIRS[pair]]
    plain = plain_fgdir.stage_losses(model, batch, perturbed, targets)[stage]
    assert_close(ours, plain)
    weights = list(model.parameters())
    gradients = (torch.autograd.grad(x, weights, materialize_grads=True) for x in (ours, plain))
    assert_close(*gradients, rtol=1e-3, atol=2e-6)


def test_the_recurrent_decoder_is_a_graph_gru_fed_its_own_forecasts():
    model, batch, _ = shaken("st-fgdir:recurrent")
    assert_close(
        model(batch).candidates["stable"], plain_fgdir.forward(model, batch, batch)["stable"]
    )


def test_tuned_sets_the_readings_against_the_pooled_anchor_and_the_exact_weekday():
    week = np.random.default_rng(0).uniform(20, 60, (7 * 24, 3))
    network = network_of(np.tile(week, (4, 1)), step=3600)
    model, windows = untrained("st-fgdir:tuned", network)
    batch, targets = windows.examples(some_issues(network))
    encoding = model.net.encode(batch)
    from_pooled, from_exact = encoding.compared[:24].chunk(2)
    assert from_pooled.abs().mean() > 0.5
    assert from_exact.abs().max() < 1e-4

    # Trusting the exact weekday wholly, and the last reading not at all, repeats the week.
    model.net.stable.bias.data[:] = torch.tensor([[0], [-10], [0.25]])
    assert_close(model(batch).forecast, targets.values, atol=1e-4, rtol=0)


def test_without_the_anchor_tuned_reads_no_climatology():
    model, batch, _ = shaken("st-fgdir:tuned:no-anchor")
    before = model(batch).forecast
    for expected in (batch.past, batch.future):
        expected.levels.normal_()
        expected.spread.normal_()
    assert_close(model(batch).forecast, before)


def test_tuned_keeps_to_the_road_graph_on_a_state_wide_network(monkeypatch):
    monkeypatch.setattr(paths, "MOST_PAIRED_SENSORS", len(NETWORK.sensors) - 1)
    model, _ = untrained("st-fgdir:tuned", NETWORK)
    assert model.net.learned_graph is None


def test_the_fallback_routes_between_the_anchor_and_the_whole_forecast():
    (model, batch, _), (papers, _, _) = shaken("st-fgdir:fallback"), shaken()
    candidates = model(batch).candidates
    assert_close(candidates["stable"], model.net.anchors(batch.future).mean)
    assert_close(candidates["corrected"], papers(batch).candidates["corrected"])
    damaged = {stage.name: stage.augment is not None for stage in model.recipe(100)}
    assert damaged == {"stable path": False, "correction": False, "router": True}


def test_each_stop_gradient():
    _, _, targets = shaken()
    stable, residual = (torch.randn(12, 4, 5, requires_grad=True) for _ in range(2))
    first, second = (torch.rand(3, 4, 5, requires_grad=True) for _ in range(2))

    def reaches(loss, *inputs):
        gradients = torch.autograd.grad(loss, inputs, materialize_grads=True)
        return [bool(gradient.any()) for gradient in gradients]

    assert not losses.gain_target(stable, residual, targets, 0.25).requires_grad
    assert reaches(losses.residual_loss(stable, residual, targets), stable, residual) == [
        False,
        True,
    ]
    assert reaches(losses.deviation_loss(first, second), first, second) == [True, False]
    risks = losses.selective_risks(first, second[0], torch.ones(4, 5))
    assert reaches(risks.sum(), first, second) == [True, False]
    (gradient,) = torch.autograd.grad(losses.false_activation_loss(first), first)
    assert [bool(each.any()) for each in gradient] == [False, True, True]


@pytest.mark.parametrize(
    ("name", "stage", "parts"),
    [
        ("st-fgdir", 0, {"encoder", "stable"}),
        ("st-fgdir", 1, {"prototypes", "correction"}),
        ("st-fgdir", 2, {"router"}),
        ("st-fgdir", 3, {"encoder", "stable", "prototypes", "correction", "router"}),
        ("st-fgdir:tuned", 0, {"encoder", "stable", "learned_graph", "comparer"}),
    ],
)
def test_each_stage_moves_only_its_own_parts(name, stage, parts):
    model, examples = shaken(name)[0], Examples(untrained(name, NETWORK)[1], ISSUES)
    before = {name: value.clone() for name, value in model.net.state_dict().items()}
    train(model, [model.recipe(4)[stage]], examples, examples, Run())
    after = model.net.state_dict()
    assert {name.split(".")[0] for name in after if not after[name].equal(before[name])} == parts


def test_the_environments_have_the_papers_strengths():
    network = small_network(300, 3, 60)
    batch = untrained("st-fgdir", network)[1].batch(some_issues(network))
    (point, block), (_, noise), _ = ENVIRONMENT_PAIRS
    whole = batch.observed.all(0)
    assert point(batch).observed[:, whole].mean() == pytest.approx(0.85, abs=0.01)
    assert (block(batch).observed[:, whole].sum(0) == 10).all()
    relative = (noise(batch).readings - batch.readings) / batch.readings.std(0, correction=0)
    assert relative[:, whole].std() == pytest.approx(0.15, abs=0.005)


@pytest.mark.parametrize("ablation", ABLATIONS)
def test_each_ablation_changes_training_and_keeps_the_budget(ablation):
    def summary(name):
        model, batch, targets = shaken(name)
        stages = model.recipe(100)
        assert sum(stage.epochs for stage in stages) == 4
        return len(stages), stages[-1].losses[0](batch, targets).item()

    assert summary(f"st-fgdir:{ablation}") != summary("st-fgdir")


def test_on_request_a_forecast_carries_its_workings():
    model = roadcast.fit(NETWORK, "st-fgdir", effort="quick")
    table = model.forecast(NETWORK, parts=True)
    routed = table.eval("stable + gate * (corrected - stable)")
    assert table["forecast"].tolist() == pytest.approx(routed.tolist(), abs=1e-3)
    assert "gate" not in model.forecast(NETWORK)

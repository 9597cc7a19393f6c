from dataclasses import replace

import numpy as np
import pytest
import torch

import roadcast
from roadcast import RoadcastError
from roadcast.forecasting import updating
from support import assert_same_forecasts, small_network

NETWORK = small_network(sensors=6, days=16)
FIRST, LATER = NETWORK.until("2024-01-15 23:30"), NETWORK.since("2024-01-16")
SMALL = {"width": 16, "blocks": 1, "million_tokens": 0.4}
FROZEN = {"rate": 0, "matrix_rate": 0}


@pytest.fixture(scope="module")
def earlier():
    return roadcast.fit(FIRST, "anchornet:from-scratch", effort="quick", settings=SMALL)


@pytest.fixture
def always_better(monkeypatch):
    monkeypatch.setattr(updating, "is_clearly_better", lambda *errors: True)


def test_weights_and_buffers_move_with_each_sensors_id(earlier, always_better):
    later = LATER.select(NETWORK.ids[2:]).to_frame()
    later["A-new"] = later.iloc[:, 0] + 1
    updated = roadcast.fit(roadcast.read(later), start_from=earlier, settings=FROZEN)
    old, new = earlier.model, updated.model
    assert torch.equal(new.members[0].sensor_embedding[1:], old.members[0].sensor_embedding)
    assert torch.equal(new.around.affinity[:, 1:, 1:], old.around.affinity)
    assert updated.network.graph.nnz == earlier.network.graph.nnz
    assert updated.network.ids == ["A-new", *NETWORK.ids]  # the two that were absent too
    assert "new" not in set(updated.forecast(roadcast.read(later))["basis"])

    # Its climatology still holds the earlier days.
    usual = [each.forecast(NETWORK).set_index("sensor")["usual"] for each in (earlier, updated)]
    assert usual[1][NETWORK.ids[5]].tolist() == pytest.approx(usual[0][NETWORK.ids[5]].tolist())


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("anchornet:from-scratch", SMALL),
        ("memd-rnn", {"width": 8, "epochs": 1, "directions": 4}),
        ("st-fgdir", {"joint_epochs": 0.5}),
    ],
)
def test_an_update_that_learns_nothing_inherits_everything(name, settings, always_better):
    first = roadcast.fit(
        FIRST, name, effort="quick", horizon=4, settings=settings, keep_suspect=True
    )
    rates = {key: 0 for key in vars(first.model.config) if key.endswith("rate")}
    updated = roadcast.fit(
        replace(LATER, readings=LATER.readings * 0.9), start_from=first, settings=rates
    )
    assert updated.record.kept == "own"
    assert (updated.name, updated.horizon, updated.record.effort) == (name, 4, "quick")
    assert updated.memory.screening == "impossible"
    assert updated.model.config == replace(first.model.config, **rates)
    torch.testing.assert_close(updated.model.state_dict(), first.model.state_dict())


def test_an_update_takes_a_quarter_of_the_steps(earlier):
    again = roadcast.fit(FIRST, start_from=earlier)
    steps = [each.record.log.checks[-1].step for each in (earlier, again)]
    assert steps[1] == pytest.approx(steps[0] / 4, abs=1)


def test_a_worse_update_leaves_the_earlier_weights(earlier):
    updated = roadcast.fit(LATER, start_from=earlier, settings={"rate": 3, "matrix_rate": 1})
    scores = updated.record.validation
    assert (updated.record.kept, updated.record.stop) == ("earlier", NETWORK.stop)
    assert scores["update"]["mae"] > scores["model"]["mae"]
    assert_same_forecasts(updated.forecast(NETWORK), earlier.forecast(NETWORK))


def test_a_clearly_better_update_is_taken():
    first = roadcast.fit(FIRST, "blend", settings={"rate": 0, "epochs": 1})
    wander = np.random.default_rng(0).normal(0, 3, LATER.readings.shape).cumsum(axis=0)
    drifting = replace(LATER, readings=(120 + wander).astype(np.float32))  # persistence is best
    updated = roadcast.fit(drifting, start_from=first, settings={"rate": 1, "epochs": 20})
    assert updated.record.kept == "own"
    assert (
        updated.record.validation["model"]["mae"]
        < 0.8 * updated.record.validation["earlier"]["mae"]
    )


def test_days_already_absorbed_can_be_trained_on_and_count_once(earlier, always_better):
    updated = roadcast.fit(LATER, start_from=earlier.advanced(NETWORK), settings=FROZEN)
    assert updated.record.log.checks
    columns = ["forecast", "usual"]
    assert_same_forecasts(updated.forecast(NETWORK)[columns], earlier.forecast(NETWORK)[columns])


def test_an_update_on_an_earlier_span_loses_no_later_day(earlier, always_better):
    updated = roadcast.fit(FIRST, start_from=earlier.advanced(NETWORK))
    assert (updated.record.kept, updated.network.stop) == ("own", NETWORK.stop)


def test_a_few_hours_only_move_the_anchors(earlier):
    hours = LATER.until("2024-01-16 06:00")
    updated = roadcast.fit(hours, start_from=earlier)
    assert (updated.record.kept, updated.network.stop) == ("earlier", hours.stop)


def test_an_update_in_another_unit_keeps_the_earlier_one(always_better):
    first = roadcast.fit(FIRST, "climatology")
    updated = roadcast.fit(roadcast.read(LATER.to_frame() / 3.6, unit="m/s"), start_from=first)
    columns = ["forecast", "usual"]
    assert_same_forecasts(
        updated.forecast(NETWORK)[columns], first.forecast(NETWORK)[columns], 0.01
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "climatology"}, "earlier model is anchornet"),
        ({"horizon": 6}, "horizon of 12"),
        ({"settings": {"width": 8}}, "another size"),
        ({"settings": {"pretrained": True}}, "other anchors"),
    ],
)
def test_an_update_that_cannot_inherit_is_refused(earlier, options, message):
    with pytest.raises(RoadcastError, match=message):
        roadcast.fit(LATER, start_from=earlier, **options)


def test_a_sensor_added_by_advancing_joins_the_graph_unlinked(earlier, tmp_path):
    moved = earlier.advanced(LATER.to_frame().assign(newcomer=LATER.readings[:, 0] + 1))
    moved.save(tmp_path / "moved")
    for model in (moved, roadcast.load(tmp_path / "moved")):
        chosen = model.network.select(["newcomer", *NETWORK.ids[:2]])
        assert chosen.graph.toarray().tolist() == [[0, 1, 0], [0, 0, 0], [0, 0, 0]]

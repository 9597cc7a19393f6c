import pytest
import torch

import roadcast
from roadcast import RoadcastError
from roadcast.training.checkpoints import Checkpoints
from roadcast.writing import write_table
from support import assert_same_forecasts, small_network, torchrun


def test_continuing_moves_each_sensors_weights_with_its_id(fitted, freeway):
    later = freeway.since("2024-01-17").select(freeway.ids[2:]).to_frame()
    later["A-new"] = later.iloc[:, 0] + 1
    frozen = {"rate": 0, "matrix_rate": 0}
    continued = roadcast.fit(roadcast.read(later), start_from=fitted, settings=frozen)
    old, new = (each.model.members[0].sensor_embedding for each in (fitted, continued))
    assert torch.equal(new[1:], old[2:])
    assert continued.network.graph.nnz == fitted.network.graph.nnz - 2
    assert "new" not in set(continued.forecast(roadcast.read(later))["basis"])

    # Its climatology still holds the earlier days.
    usual = [each.forecast(freeway).set_index("sensor")["usual"] for each in (fitted, continued)]
    assert usual[1][freeway.ids[5]].tolist() == pytest.approx(usual[0][freeway.ids[5]].tolist())


def test_continuing_takes_a_quarter_of_the_steps(fitted, freeway):
    again = roadcast.fit(freeway, until="2024-01-16 23:45", start_from=fitted)
    assert again.record.log.checks[-1].step == pytest.approx(
        fitted.record.log.checks[-1].step / 4, abs=1
    )


def test_continuing_in_another_unit_keeps_the_earlier_one(freeway):
    earlier = roadcast.fit(freeway, "climatology")
    in_metres = roadcast.read(freeway.to_frame() / 3.6, unit="m/s")
    continued = roadcast.fit(in_metres, start_from=earlier)
    assert_same_forecasts(continued.forecast(freeway), earlier.forecast(freeway), 0.01)


def test_continuing_as_another_model_is_refused(fitted, freeway):
    with pytest.raises(RoadcastError, match="earlier model is anchornet"):
        roadcast.fit(freeway, "climatology", start_from=fitted)


@pytest.mark.parametrize("name", ["anchornet", "st-fgdir"])
def test_a_killed_fit_resumes_to_the_same_model(name, tmp_path, monkeypatch):
    network, options = small_network(), {"checkpoint": tmp_path / "state", "device": "cpu"}
    save, saves = Checkpoints.save, []

    def save_then_die(self, *state):
        saves.append(save(self, *state))
        if len(saves) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoints, "save", save_then_die)
    with pytest.raises(KeyboardInterrupt):
        roadcast.fit(network, name, **options)
    with pytest.raises(RoadcastError, match="not a checkpoint of this data"):
        roadcast.fit(network, name, seed=1, resume=True, **options)
    resumed = roadcast.fit(network, name, resume=True, **options)
    whole = roadcast.fit(network, name, device="cpu")
    assert len(saves) == len(whole.record.log.checks)
    assert_same_forecasts(resumed.forecast(network), whole.forecast(network), 0)


def test_two_processes_fit_the_model_that_one_does(tmp_path):
    network = small_network()
    write_table(network.to_frame(), tmp_path / "readings.parquet")
    arguments = ["fit", "readings.parquet", "--model", "blend", "--effort", "quick", "--device=cpu"]
    torchrun([*arguments, "-o", "two"], tmp_path)
    one = roadcast.fit(tmp_path / "readings.parquet", "blend", effort="quick", device="cpu")
    two = roadcast.load(tmp_path / "two")
    assert one.model.anchor.logits.std() > 0
    assert_same_forecasts(two.forecast(network), one.forecast(network))

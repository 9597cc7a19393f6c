from dataclasses import replace
from unittest.mock import Mock

import pytest
import torch

import roadcast
from roadcast import RoadcastError
from roadcast.training import devices
from roadcast.training.checkpoints import Checkpoints
from roadcast.writing import write_table
from support import assert_same_forecasts, small_network, torchrun


@pytest.mark.parametrize("name", ["anchornet", "st-fgdir"])
def test_a_killed_fit_resumes_to_the_same_model(name, tmp_path, monkeypatch):
    network, options = small_network(), {"checkpoint": tmp_path / "state", "device": "cpu"}
    options["effort"] = "quick"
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
    with pytest.raises(RoadcastError, match="not a checkpoint of this data"):
        roadcast.fit(replace(network, graph=network.graph.T.tocsr()), name, resume=True, **options)
    resumed = roadcast.fit(network, name, resume=True, **options)
    whole = roadcast.fit(network, name, effort="quick", device="cpu")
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


def test_a_gpu_job_can_also_add_up_cpu_tensors(monkeypatch):
    backends = []
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setattr(devices, "atexit", Mock())
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    launcher = Mock(is_initialized=bool, init_process_group=lambda name, **_: backends.append(name))
    monkeypatch.setattr(devices, "distributed", launcher)
    devices.Processes.launched()
    assert backends == ["cpu:gloo,cuda:nccl"]

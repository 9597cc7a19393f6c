from dataclasses import dataclass
from importlib.metadata import EntryPoint, EntryPoints

import pytest
import torch

import roadcast
from roadcast import RoadcastError
from roadcast.models import Model, Prediction, registry
from support import assert_same_forecasts, small_network


@dataclass(frozen=True)
class Options:
    start: float = 0.5


class Gate(Model[Options]):
    config_type = Options

    def __init__(self, config, setup):
        super().__init__(config, setup)
        self.share = torch.nn.Parameter(torch.full((setup.horizon, 1, 1), config.start))

    def forward(self, batch):
        return Prediction(batch.future.usual.lerp(batch.persistence(), self.share))


class Peeking(Model):
    def forward(self, batch):
        """Later windows of a backtest's batch hold an earlier one's future."""
        return Prediction(batch.future.usual + batch.readings.mean(dim=(0, 1)))


@pytest.fixture(autouse=True)
def nothing_registered(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})


def test_a_sound_model_passes_and_one_that_sees_the_future_is_caught():
    roadcast.check_model(Gate)
    with pytest.raises(AssertionError, match="scrambling the future changes no forecast"):
        roadcast.check_model(Peeking)


def test_a_file_names_its_model_which_must_be_known_and_unchanged(tmp_path, monkeypatch):
    network, path = small_network(), tmp_path / "model"
    with registry.registered("gate", Gate):
        model = roadcast.fit(network, "gate", settings={"start": 0.2})
        model.save(path)
    with pytest.raises(RoadcastError, match=r"Unknown model 'gate'.*register it"):
        roadcast.load(path)

    installed = EntryPoints([EntryPoint("gate", f"{__name__}:Gate", "roadcast.models")])
    monkeypatch.setattr(registry, "entry_points", installed.select)
    assert_same_forecasts(roadcast.load(path).forecast(network), model.forecast(network), 0)

    @dataclass(frozen=True)
    class MoreOptions(Options):
        damping: float = 0.9

    monkeypatch.setattr(Gate, "config_type", MoreOptions)
    with pytest.raises(RoadcastError, match="other options or weights than when this file"):
        roadcast.load(path)


@pytest.mark.parametrize(("name", "model"), [("anchornet", Gate), ("a:b", Gate), ("mine", dict)])
def test_what_cannot_be_registered(name, model):
    with pytest.raises(RoadcastError):
        roadcast.register_model(name, model)

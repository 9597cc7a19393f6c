import pytest
import torch

import roadcast
from roadcast.models import layers
from roadcast.models.registry import BUILT_IN
from support import assert_same_forecasts, small_network

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_model_trained_on_a_gpu_forecasts_the_same_on_a_cpu(name, tmp_path):
    network = small_network()
    model = roadcast.fit(network, name, effort="quick", device="cuda")
    model.save(tmp_path / "model")
    on_cpu = roadcast.load(tmp_path / "model").forecast(network)
    assert_same_forecasts(on_cpu, model.forecast(network), 1e-3 * model.model.setup.scale.deviation)


def test_a_large_network_trains_through_its_sparse_graph():
    network = small_network(layers.DENSE_SENSORS + 1, 10, 30)
    scores = roadcast.fit(network, effort="quick", device="cuda").record.validation
    assert scores["model"]["mae"] < scores["climatology"]["mae"]

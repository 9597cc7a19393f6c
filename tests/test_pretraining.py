import numpy as np

import roadcast
from roadcast.forecasting import anchor
from roadcast.pretraining import build, corpus
from roadcast.writing import write_table
from support import small_network


def test_the_command_builds_weights_that_forecast(tmp_path, monkeypatch, request):
    for name, (quantity, _) in corpus.REAL_NETWORKS.items():
        (tmp_path / name).mkdir()
        network = small_network(3, 21, 5 if "orange" in name else 15, quantity=quantity)
        write_table(network.to_frame(), tmp_path / name / "readings.parquet")
    monkeypatch.setattr(corpus, "SIMULATED_SENSORS", 4)
    build.build(tmp_path, tmp_path / "weights", share=0.0005)

    monkeypatch.setattr(anchor, "SHIPPED", tmp_path / "weights")
    anchor.shipped.cache_clear()
    request.addfinalizer(anchor.shipped.cache_clear)
    network = small_network(days=15, quantity="flow")
    table = roadcast.load("pretrained").forecast(network, at="2024-01-21 23:30", horizon="1d")
    errors = table["forecast"].to_numpy().reshape(5, 48).T - network.readings[-48:]
    assert np.nanmean(np.abs(errors)) < 0.25 * np.nanmean(network.readings)

from functools import partial

import numpy as np
import pytest

import roadcast
from roadcast import RoadcastError
from roadcast.evaluation.robustness import robustness
from support import edited, network_of, small_network


def test_scores_equal_those_worked_from_the_forecast_table(fitted, freeway):
    table = fitted.forecast(freeway, since="2024-01-16 23:45")
    truth = freeway.to_frame().stack().dropna().rename("truth").rename_axis(["time", "sensor"])
    table = table.join(truth, on=["time", "sensor"], how="inner")
    found = roadcast.evaluate(fitted, freeway).to_dict()
    error = (table["forecast"] - table["truth"]).abs()
    assert (found["cells"], found["mae"]) == (len(table), pytest.approx(error.mean()))
    assert found["by_step"][11]["mae"] == pytest.approx(error[table["step"] == 12].mean())
    usual_error = (table["usual"] - table["truth"]).abs().mean()
    assert found["baselines"]["climatology"]["mae"] == pytest.approx(usual_error)
    covered = table["truth"].between(table["lower"], table["upper"]).mean()
    assert found["intervals"]["coverage"] == pytest.approx(covered)
    close = (error <= 0.2 * table["truth"]).mean()
    assert found["within_20_percent"]["model"] == pytest.approx(close)


def test_nothing_newer_is_said_so(fitted, freeway):
    with pytest.raises(RoadcastError, match=r"nothing after 2024-01-16 23:45.*fit\(until=.*bench"):
        roadcast.evaluate(fitted, freeway.until("2024-01-16 23:45"))


def test_scoring_the_fitted_period_warns(fitted, freeway, caplog):
    assert len(roadcast.evaluate(fitted, freeway, since="2024-01-16").issues) == 4 * 96 - 1
    assert "flatter" in caplog.text


def test_real_zeros_are_scored_and_distrusted_readings_are_not():
    counts = np.random.default_rng(0).poisson([1.0, 400], (24 * 8, 2))
    network = edited(network_of(counts, unit="veh", holidays="US"), np.s_[-5:, 1], 0)
    model = roadcast.fit(network, "persistence", horizon=1, until="2024-01-13 23:00")
    found = roadcast.evaluate(model, network).to_dict()
    assert found["cells"] == 2 * 48 - 5
    assert found["mape_excluded"] == (counts[-48:, 0] == 0).sum()
    assert found["parts"]["holiday"]["model"]["cells"] == 2 * 24 - 5
    assert found["geh_under_5"]["model"] == 1


def test_robustness_is_paired_and_spares_a_model_that_reads_nothing():
    network = small_network()
    issues = range(network.stop - 40, network.stop - 12)

    def rises(name):
        model = roadcast.fit(network, name, until=network.times[-41])
        return robustness(partial(model.forecast_blocks, network, issues), realisations=3)

    persistence = rises("persistence")
    assert persistence.equals(rises("persistence"))
    assert persistence.set_index("corruption").loc["noise", ["rise", "half_width"]].gt(0).all()
    assert (rises("climatology")["rise"] == 0).all()

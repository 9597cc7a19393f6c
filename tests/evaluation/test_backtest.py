from functools import partial

import numpy as np
import pytest

import roadcast
from roadcast import RoadcastError
from roadcast.evaluation.leads import lead_groups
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


def test_every_cell_is_scored_or_counted_with_its_reason():
    counts = np.random.default_rng(0).poisson(400, (24 * 10, 2)).astype(float)
    counts[-6:, 0], counts[-20:-17, 1] = 0, np.nan
    network = network_of(counts, unit="veh")
    model = roadcast.fit(network, "climatology", horizon=2, until="2024-01-15 23:00")
    evaluation = roadcast.evaluate(model, network)
    found = evaluation.to_dict()
    assert found["left_out"] == {
        "total": 20,
        "no_forecast": 0,
        "outside_the_data": 2,
        "missing": 6,
        "distrusted": 12,
        "distrusted_by_fault": {"zero": 12},
    }
    assert found["cells"] == 48 * 2 * 2 - 20
    everything = roadcast.evaluate(model, network, keep_suspect=True).errors["model"]
    assert everything.cells == found["cells"] + 12
    assert found["mae_with_distrusted"] == pytest.approx(everything.mae)
    assert "12 with a distrusted reading (12 zero)" in repr(evaluation)
    assert f"would be {everything.mae:.4g}" in repr(evaluation)


def test_occupancy_as_a_fraction_has_its_percentage_s_mape():
    percent = np.random.default_rng(0).gamma(3, 3, (24 * 8, 2))
    mapes = []
    for network in (network_of(percent, unit="%"), network_of(percent / 100, unit="fraction")):
        model = roadcast.fit(network, "persistence", horizon=1, until="2024-01-13 23:00")
        mapes.append(roadcast.evaluate(model, network).errors["model"].mape)
    assert mapes[0] == pytest.approx(mapes[1], rel=1e-3)


def test_every_and_horizon_choose_the_cells(fitted, freeway):
    options = {"since": "2024-01-17 07:00", "every": "1d", "horizon": "1h"}
    table = fitted.forecast(freeway, **options)
    chosen = roadcast.evaluate(fitted, freeway, **options)
    assert (len(chosen.issues), chosen.horizon, chosen.onsets) == (3, 4, None)
    assert chosen.errors["model"].mae == pytest.approx(
        roadcast.evaluate(table, freeway).errors["model"].mae
    )
    assert "too short to test" in chosen.verdicts["persistence"]


def test_long_horizons_are_grouped_without_losing_a_step():
    groups = lead_groups(2016, 300)
    assert [step for steps in groups.values() for step in steps] == list(range(1, 2017))
    assert list(groups)[:2] == ["5 min", "5 min to 15 min"]
    assert (len(groups), groups["1 d to 2 d"]) == (14, range(289, 577))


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

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

import roadcast
from roadcast.evaluation import fingerprint, runs
from roadcast.evaluation.protocol import Protocol
from roadcast.writing import write_table
from support import edited, network_of, small_network, torchrun

NETWORK = edited(small_network(days=14, quantity="flow"), np.s_[-30, 0], 0)
WINDOWS = len(NETWORK) - 23
FIRST_TEST = 11 + round(0.7 * WINDOWS) + round(0.1 * WINDOWS)


def truth():
    values = NETWORK.readings[np.arange(FIRST_TEST, len(NETWORK) - 12)[:, None] + np.arange(1, 13)]
    return np.where(values > 0, values, np.nan)


def test_persistence_under_the_protocol_written_plainly():
    (run,) = roadcast.benchmark(NETWORK, "persistence").to_list()
    last = NETWORK.to_frame().replace(0, np.nan).ffill().to_numpy()[FIRST_TEST:-12, None]
    assert run["mae"] == pytest.approx(np.nanmean(np.abs(last - truth())))
    assert (run["cells"], run["track"]) == ((~np.isnan(truth())).sum(), "open")


def test_the_window_track_freezes_the_climatology_at_the_end_of_training():
    frame = NETWORK.to_frame()
    keys = [frame.index.day_of_week >= 5, frame.index.time]
    training = frame.where(
        np.broadcast_to((np.arange(len(frame)) < round(0.7 * WINDOWS) + 23)[:, None], frame.shape)
    )
    usual = training.groupby(keys).transform("mean").to_numpy()
    forecast = usual[np.arange(FIRST_TEST, len(frame) - 12)[:, None] + np.arange(1, 13)]
    frozen, current = (
        roadcast.benchmark(NETWORK, "climatology:daytype", track=track).to_list()[0]["mae"]
        for track in ("window", "open")
    )
    assert frozen == pytest.approx(np.nanmean(np.abs(forecast - truth())), rel=1e-4)
    assert current != pytest.approx(frozen, rel=1e-3)


def test_the_test_period_cannot_reach_the_weights():
    scrambled = edited(NETWORK, np.s_[FIRST_TEST + 1 :], 77)
    honest, tempted = (
        roadcast.benchmark(each, effort="quick", device="cpu").results[0].forecaster.model
        for each in (NETWORK, scrambled)
    )
    assert all(map(np.array_equal, honest.state_dict().values(), tempted.state_dict().values()))


def test_folds_refit_the_baselines_and_seeds_give_a_spread():
    model = "res-dlinear"  # a fit that kept the pretrained weights would have no spread
    board = roadcast.benchmark(NETWORK, model, seeds=2, folds=True, budget=0.02)
    frame = board.to_frame().set_index(["model", "fold"])
    assert len(board.to_list()) == 8
    assert (frame.loc[model, "mae_std"] > 0).all()
    leading = replace(NETWORK, readings=NETWORK.readings[: round(0.6 * len(NETWORK))])
    alone = roadcast.benchmark(leading, "climatology").to_list()[0]["mae"]
    assert frame.loc[("climatology", 60), "mae"] == alone
    assert frame.loc[("persistence", 100), "significant"]


def test_two_processes_share_a_grid(tmp_path):
    write_table(NETWORK.to_frame(), tmp_path / "readings.parquet")
    arguments = ["benchmark", "readings.parquet", "--models=blend", "--seeds=2", "--budget=0.05"]
    finished = torchrun([*arguments, "--device=cpu", "--runs=shared", "--json"], tmp_path)
    alone = roadcast.benchmark(
        tmp_path / "readings.parquet", "blend", seeds=2, budget=0.05, device="cpu"
    )
    assert [run["mae"] for run in json.loads(finished.stdout)] == pytest.approx(
        [run["mae"] for run in alone.to_list()]
    )
    assert finished.stderr.count("Fitting") == 2  # the leader's half of the four fits


def test_an_interrupted_grid_resumes_and_changed_data_is_run_again(tmp_path, monkeypatch):
    fit, fits = runs.fit_with, []

    def counted(network, options, border):
        fits.append(options.model)
        if len(fits) == 2:
            raise KeyboardInterrupt
        return fit(network, options, border)

    monkeypatch.setattr(runs, "fit_with", counted)
    with pytest.raises(KeyboardInterrupt):
        roadcast.benchmark(NETWORK, "persistence,climatology", runs=tmp_path)
    roadcast.benchmark(NETWORK, "persistence,climatology", runs=tmp_path)
    assert fits == ["persistence", "climatology", "climatology"]
    roadcast.benchmark(edited(NETWORK, np.s_[5, 0], 1), "persistence", runs=tmp_path)
    assert len(fits) == 5


@pytest.mark.parametrize("changed", ["models/baselines.py", "models/shipped.safetensors"])
def test_a_kept_run_does_not_outlive_its_code_or_weights(changed, tmp_path, monkeypatch):
    def key_of(package):
        monkeypatch.setattr(fingerprint, "PACKAGE", package)
        return runs.Trial(Protocol(NETWORK, (70, 10, 20)), "persistence").key

    same, other = (
        shutil.copytree(fingerprint.PACKAGE, tmp_path / name, ignore=lambda *_: ["__pycache__"])
        for name in ("same", "other")
    )
    (same / "cli/printing.py").write_text("")
    with (other / changed).open("a") as file:
        file.write("#")
    assert key_of(fingerprint.PACKAGE) == key_of(same) != key_of(other)


def test_a_publisher_s_copies_are_found_and_chance_repeats_are_not():
    counts = np.random.default_rng(0).poisson(200, (24 * 30, 3)).astype(float)
    counts[-40:-20, 1] = counts[-40 - 168 : -20 - 168, 1]
    counts[300:360, 2] = counts[300 - 168 : 360 - 168, 2]
    board = roadcast.benchmark(network_of(counts), "last_week", horizon=1)
    (run,) = board.to_list()
    assert run["copied_cells"] == 20
    assert run["mae_measured"] == pytest.approx(run["mae"] * run["cells"] / (run["cells"] - 20))
    assert "measured MAE" in repr(board)

    quiet_lanes = network_of(np.random.default_rng(0).integers(1, 3, (24 * 30, 3)))
    assert not Protocol(quiet_lanes, (70, 10, 20)).copies.any()


def test_test_windows_are_thinned_only_at_very_long_horizons():
    network = network_of(np.ones(288 * 60), step=300)
    assert Protocol(network, (70, 10, 20), horizon=288).split.test.step == 1
    assert str(Protocol(network, (70, 10, 20), horizon=2016)).endswith("43 steps apart")


def test_the_leaderboard_names_the_winner_and_counts_what_it_left_out():
    board = roadcast.benchmark(NETWORK, "persistence")
    winner, runner_up, _ = board.to_frame()["model"]
    assert winner != "persistence"
    assert re.match(f"{winner} is (not clearly )?better than {runner_up}", board.verdict())
    left_out = board.to_list()[0]["left_out"]
    assert left_out["total"] == np.isnan(truth()).sum()
    assert left_out["distrusted_by_fault"]["zero"] >= 12
    assert f"left out {left_out['total']:,}" in repr(board)

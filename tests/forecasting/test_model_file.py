import pickle
from pathlib import Path

import pandas as pd
import pytest

import roadcast
from roadcast import RoadcastError
from roadcast.forecasting import archive, model_file
from roadcast.models.registry import BUILT_IN

RELEASED = Path(__file__).with_name("released")  # fitted on simulated data


@pytest.fixture
def saved(fitted, tmp_path):
    fitted.save(tmp_path / "model.roadcast")
    return tmp_path / "model.roadcast"


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: b"",
        lambda whole: whole[: len(whole) // 2],
        lambda whole: whole[:-99] + bytes([whole[-99] ^ 1]) + whole[-98:],
        lambda whole: whole.replace(b"km/h", b"mph "),
        lambda whole: pickle.dumps({"a": "pickle"}),
    ],
)
def test_damage_is_noticed(saved, damage):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(RoadcastError, match="damaged or is not a model file"):
        roadcast.load(saved)


def test_a_newer_format_asks_for_an_upgrade(saved, monkeypatch):
    monkeypatch.setattr(model_file, "FORMAT", 0)
    with pytest.raises(RoadcastError, match=r"format 2, newer .* upgrade"):
        roadcast.load(saved)


def test_an_interrupted_save_leaves_the_old_file_and_no_litter(fitted, saved, monkeypatch):
    def interrupted(arrays, path, header):
        path.write_bytes(b"half a model")
        raise KeyboardInterrupt

    before = saved.read_bytes()
    monkeypatch.setattr(archive, "save_file", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fitted.save(saved)
    assert (saved.read_bytes(), list(saved.parent.iterdir())) == (before, [saved])


def test_the_file_is_as_readable_to_others_as_any_new_file(saved):
    (other := saved.with_name("other")).touch()
    assert saved.stat().st_mode == other.stat().st_mode


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*/*.roadcast")), ids=lambda path: path.stem)
def test_released_files_still_forecast_as_they_did(path):
    expected = pd.read_csv(path.with_name("forecasts.csv"), index_col="model").loc[path.stem]
    table = roadcast.load(path).forecast(path.with_name("readings.csv"))
    assert table[expected.columns].to_numpy() == pytest.approx(expected.to_numpy(), abs=0.01)


def test_every_model_has_a_released_file_in_the_current_format():
    assert {path.stem for path in RELEASED.glob(f"format-{model_file.FORMAT}/*.roadcast")} == set(
        BUILT_IN
    )


def test_a_networks_own_weights_are_kept_apart(saved):
    arrays = archive.Archive.read(saved, model_file.FORMAT).arrays
    weights = {name: values for name, values in arrays.items() if ".model." in name}
    per_sensor = {name for name, x in weights.items() if 24 in x.shape and ".mix." not in name}
    assert per_sensor == {name for name in weights if name.startswith("own.")} != set()


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("format-1*/*.roadcast")), ids=lambda path: path.stem
)
def test_a_migrated_file_saves_whole_in_the_current_format(path, tmp_path):
    model, readings = roadcast.load(path), path.with_name("readings.csv")
    model.save(tmp_path / "again")
    assert roadcast.load(tmp_path / "again").forecast(readings).equals(model.forecast(readings))

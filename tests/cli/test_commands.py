import io
import json
import re
import subprocess
import sys

import pandas as pd
import pytest

import roadcast
from roadcast.cli import main
from roadcast.progress import logger
from roadcast.writing import write_table


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, freeway, fitted):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logger, "handlers", [])  # `main` binds one to the captured stream
    write_table(freeway.to_frame(), "speeds.csv")
    fitted.save("city.roadcast")

    def run(line, status=0):
        with pytest.raises(SystemExit) as ending:
            main(line.split())
        printed = capsys.readouterr()
        assert ending.value.code == status, printed.err
        return printed

    return run


def test_totals_are_forecast_and_scored(run, tmp_path, freeway):
    (tmp_path / "g.csv").write_text(f"sensor,group\n{freeway.ids[0]},=x\n{freeway.ids[1]},=x\n")
    asked = "city.roadcast speeds.csv --total 1d --groups g.csv"
    table = pd.read_csv(io.StringIO(run(f"forecast {asked} --at 2024-01-18T22:00").out))
    assert table[["sensor", "time"]].to_numpy().tolist() == [["'=x", "2024-01-18T00:00:00"]]
    mean = freeway.to_frame().loc["2024-01-18"].iloc[:, :2].mean().mean()
    assert table["forecast"][0] == pytest.approx(mean, rel=0.02)
    found = json.loads(run(f"evaluate {asked} --since 2024-01-17T22:00 --every 1d --json").out)
    assert (found["scored"], found["cells"]) == ("daily mean speed (km/h) of groups", 3)
    assert "longer --horizon" in run(f"forecast {asked}", status=2).err
    assert "also an input" in run(f"forecast {asked} -o g.csv", status=2).err


def test_fit_prints_the_tail_beside_the_baselines(run, tmp_path):
    printed = run("fit speeds.csv -o new --effort quick --unit km/h --horizon 1h --set width=16")
    assert all(name in printed.out for name in ("anchornet", "persistence", "climatology", "km/h"))
    model = roadcast.load("new")
    assert (model.horizon, model.model.config.width) == (4, 16)
    assert not list(tmp_path.glob("*checkpoint"))


def test_forecast_is_the_python_forecast_and_leaves_the_model_alone(run, fitted, freeway, tmp_path):
    before = (tmp_path / "city.roadcast").read_bytes()
    table = pd.read_csv(io.StringIO(run("forecast city.roadcast speeds.csv").out))
    assert table["forecast"].tolist() == pytest.approx(
        fitted.forecast(freeway)["forecast"].tolist()
    )
    assert (tmp_path / "city.roadcast").read_bytes() == before


def test_the_ending_picks_the_format(run, tmp_path):
    for ending in ("parquet", "geojson"):
        run(f"forecast city.roadcast speeds.csv --at 2024-01-18T08:00 -o out.{ending}")
    assert set(pd.read_parquet("out.parquet")["issued"]) == {pd.Timestamp("2024-01-18 08:00")}
    features = json.loads((tmp_path / "out.geojson").read_text())["features"]
    assert features[0]["geometry"]["coordinates"] == pytest.approx([5, 45], abs=0.2)


def test_evaluate(run, fitted, freeway):
    found = json.loads(run("evaluate city.roadcast speeds.csv --json").out)
    assert found["mae"] == pytest.approx(roadcast.evaluate(fitted, freeway).errors["model"].mae)
    printed = run("evaluate city.roadcast speeds.csv --robustness --since 2024-01-19").out
    assert all(part in printed for part in ("MAE by step", "noise"))
    assert re.search("anchornet is better than the last reading: .* gap is significant", printed)


def test_benchmark(run):
    (listed,) = json.loads(run("benchmark speeds.csv --models persistence --json").out)
    assert {"model", "seed", "mae", "rmse", "mape", "cells", "fit_seconds"} <= listed.keys()
    printed = run("benchmark speeds.csv --models persistence").out
    assert re.search(r"\n *persistence .* \+[\d.]+, significant", printed)


def test_inspect_and_convert(run, freeway):
    assert json.loads(run("inspect speeds.csv --json").out)["sensors"] == 24
    assert "15 min" in run("inspect speeds.csv").out
    run("convert speeds.csv -o wide.parquet")
    assert roadcast.read("wide.parquet").to_frame().equals(freeway.to_frame())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit speeds.csv -o city.roadcast --until 2024-01-08T12:00", "Too little history"),
        ("fit speeds.csv -o city.roadcast --value speed", "speed"),
        ("fit speeds.csv -o city.roadcast --set width", "KEY=VALUE"),
        ("fit speeds.csv -o speeds.csv", "also an input"),
        ("convert . -o speeds.csv", "inside the data's folder"),
        ("convert absent.csv --sensors speeds.csv -o speeds.csv", "also an input"),
        ("fit speeds.csv -o new --from city.roadcast --holidays US", "holidays are none"),
        ("benchmark speeds.csv --budget nan", "above 0"),
        ("fit speeds.csv -o nowhere/model", "does not exist"),
        ("fit speeds.csv", "--output"),
        ("forecast speeds.csv speeds.csv", "not a model file"),
        ("forecast city.roadcast absent.csv", "absent.csv"),
        ("forecast city.roadcast speeds.csv --step 1h", "step of 1 h"),
        ("benchmark speeds.csv --track closed", "open or window"),
    ],
)
def test_a_mistake_gets_one_line_and_harms_no_file(run, tmp_path, line, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    printed = run(line, status=2)
    assert message in printed.err.splitlines()[-1]
    assert (printed.out, "Traceback" in printed.err) == ("", False)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(("line", "heavy"), [("--help", "pandas"), ("inspect speeds.csv", "torch")])
def test_light_commands_stay_light(run, line, heavy):
    command = [sys.executable, "-X", "importtime", "-m", "roadcast", *line.split()]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "typer" in imports
    assert f" {heavy}\n" not in imports


@pytest.mark.parametrize(("option", "status", "text"), [("--help", 0, "Usage"), ("-x", 2, "-x")])
def test_a_process_ends_with_its_status_and_all_its_output(monkeypatch, option, status, text):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    script = "from roadcast.cli import main; print('earlier', end=''); main()"
    ended = subprocess.run([sys.executable, "-c", script, option], capture_output=True, text=True)
    assert ended.returncode == status
    assert ended.stdout.startswith("earlier")
    assert text in ended.stdout + ended.stderr


PLUGIN = """
import atexit, gc, logging.handlers, tempfile, threading
from roadcast.cli import main, process

atexit.register(print, "handled")
folder, notes = tempfile.TemporaryDirectory(dir="."), open("notes.txt", "w")
notes.write("noted")
logging.root.addHandler(logging.handlers.MemoryHandler(9, target=logging.FileHandler("log.txt")))
logging.warning("logged")
process.UNCOLLECTED_SECONDS = 0.01
try:
    main()
finally:
    for thread in threading.enumerate()[1:]:
        thread.join()
    print(gc.isenabled())
"""


def test_a_process_collects_garbage_and_cleans_up_after_a_plugin(tmp_path):
    (folder := tmp_path / "empty").mkdir()
    command = [sys.executable, "-c", PLUGIN, "--help"]
    ended = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    assert ended.stdout.split()[-2:] == ["True", "handled"]
    left = {path.name: path.read_text() for path in folder.iterdir()}
    assert left == {"notes.txt": "noted", "log.txt": "logged\n"}


def test_the_demo(run, tmp_path, monkeypatch):
    served = []
    monkeypatch.setattr("roadcast.cli.demo.serve_demo", lambda *given: served.extend(given))
    printed = run("demo -o shown --live").out
    assert "simulated" in printed
    assert re.search(r"heavy rain changes speeds by -[12]\d%", printed)
    model, network, start, _ = served
    assert roadcast.load(model).record.stop < start < network.stop
    assert len(pd.read_csv(tmp_path / "shown/forecast.csv")) == 72 * 12
    assert "The data is simulated" in (tmp_path / "shown/report.html").read_text()
    run("forecast shown/model.roadcast shown/simulated")

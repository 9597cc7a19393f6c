"""The docs' examples. Those that teach are run, and the rest are checked against the code."""

import ast
import inspect
import re
import runpy
import shlex
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from typer.main import get_command

import roadcast
from roadcast.cli import app, main
from roadcast.models import registry
from roadcast.progress import logger
from roadcast.training.loop import Run

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def blocks(page):
    """(language, code) for each shell or Python example."""
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def commands(code):
    lines = code.replace("\\\n", " ").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Do what a page says, in an empty folder, and return the Python names that it made."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logger, "handlers", [])

    def run(page):
        names = {"__name__": "__main__"}
        for language, code in blocks(page):
            if language == "python":
                exec(code, names)
            for program, *arguments in commands(code) if language == "sh" else ():
                if program == "python":
                    runpy.run_path(str(ROOT / arguments[0]))
                elif program == "roadcast" and arguments[0] not in ("demo", "serve"):
                    with pytest.raises(SystemExit, match=r"^0$"):
                        main(arguments)
        return names

    return run


@pytest.fixture
def brief_fits(monkeypatch):
    """Every step of a fit still runs, but with little training."""
    monkeypatch.setattr("roadcast.forecasting.fit.Run", partial(Run, budget=0.03))


@pytest.mark.usefixtures("brief_fits")
def test_the_tutorial_goes_from_a_raw_export_to_a_report(follow, capsys):
    follow(ROOT / "docs" / "tutorial.md")
    assert re.search(r"R1-03 +2024-02-19 +-6\d% +level-change", capsys.readouterr().out)
    for forecast in map(pd.read_csv, ("forecast.csv", "fitted.csv")):
        assert forecast.groupby("sensor").size().tolist() == [7 * 24] * 8
        assert forecast["forecast"].max() < 20_000
    assert "R1-03" in Path("report.html").read_text("utf-8")


@pytest.mark.usefixtures("brief_fits")
def test_the_readme_runs_on_a_file_of_counts(follow):
    counts = roadcast.simulate(sensors=2, days=35, step_minutes=60, quantity="flow").to_frame()
    counts.shift(119, "D").to_csv("counts.csv")  # from 6 May
    follow(ROOT / "README.md")
    assert pd.read_csv("forecast.csv")["issued"][0].startswith("2024-06-09T23:00")


@pytest.mark.usefixtures("brief_fits")
def test_a_weather_file_and_a_roadworks_list_reach_a_forecast(follow, capsys):
    table = follow(ROOT / "docs" / "known.md")["table"]
    assert re.search(r"rain \(.*\): -2\d%", capsys.readouterr().out)
    assert table[table["forecast"] == 0].groupby("sensor").size().to_dict() == {"R1-01": 10}


def test_the_custom_model_conforms_and_beats_the_anchor_that_it_corrects(follow, monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    errors = follow(ROOT / "docs" / "custom-model.md")["evaluation"].errors
    assert errors["model"].mae < errors["climatology"].mae
    assert roadcast.load("fading.roadcast").name == "fading"


def test_every_page_is_in_the_site_s_menu():
    listed = re.findall(r"(\S+\.md)$", (ROOT / "mkdocs.yml").read_text(), re.M)
    assert {ROOT / "docs" / name for name in listed} == set(PAGES[1:])


@each_page
def test_every_command_has_only_options_that_exist(page):
    shell = "".join(code for language, code in blocks(page) if language == "sh")
    for program, *arguments in commands(shell):
        if program == "roadcast" and not arguments[0].startswith("-"):
            get_command(app).commands[arguments[0]].make_context(arguments[0], arguments[1:])


@each_page
def test_every_call_fits_its_function(page):
    python = "".join(code for language, code in blocks(page) if language == "python")
    for call in (node for node in ast.walk(ast.parse(python)) if isinstance(node, ast.Call)):
        owner, _, name = ast.unparse(call.func).rpartition(".")
        keywords = {keyword.arg: None for keyword in call.keywords}
        if owner == "roadcast":
            inspect.signature(getattr(roadcast, name)).bind(*call.args, **keywords)
        elif kind := {"model": roadcast.Forecaster, "network": roadcast.Network}.get(owner):
            inspect.signature(getattr(kind, name)).bind(owner, *call.args, **keywords)

from dataclasses import replace

import pytest

import roadcast
from roadcast import RoadcastError
from roadcast.cli import main
from roadcast.evaluation import runs as trials
from roadcast.progress import logger
from roadcast.report.document import Chart, Table, Text
from roadcast.studies import damage, memd
from roadcast.studies import reproduce as studies
from roadcast.studies.reproduce import Budget, reproduce
from support import small_network

# Stand-ins of a few sensors: what is tested is the machinery, and not the papers' claims.
NETWORKS = {
    "metr-la": replace(small_network(3, 30, 60), benchmark="metr-la"),
    "pems08": replace(small_network(3, 30, 60, quantity="flow"), benchmark="pems08"),
}
SMALL = Budget(epochs=0.02, seeds=2)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture(autouse=True)
def cheap_runs(monkeypatch):
    """Without the timing of each model, and with few draws and directions."""
    monkeypatch.setattr(trials, "_latency", lambda *_: 1.0)
    monkeypatch.setattr(damage, "REALISATIONS", 2)
    small = {"pems08": {"memd-rnn": {"directions": 4, "width": 4, "head_width": 4}}}
    monkeypatch.setattr(memd, "STUDY", replace(memd.STUDY, settings=small))


def titled(blocks, start):
    return next(block for block in blocks if block.title.startswith(start))


@pytest.mark.parametrize(
    ("paper", "tables", "figures", "others"),
    [
        ("anchored-residual", [2, *range(4, 13), *range(17, 22)], [1, 2, 3], ["Section 4.1"]),
        ("st-fgdir", [3, 4, 5, 6], [4, 5, 6, 7], ["Remedies", "Ceiling", "Fallback", "Noise"]),
        ("memd", [1, 2, 3, 4, 5, 6], [3, 4, 5], ["Bootstrap"]),
    ],
)
def test_every_exhibit_of_the_benchmarks_present(paper, tables, figures, others, runs):
    blocks = reproduce(paper, NETWORKS, budget=SMALL, runs=runs)
    found = {block.title.partition(":")[0] for block in blocks if not isinstance(block, Text)}
    assert found == {*(f"Table {n}" for n in tables), *(f"Figure {n}" for n in figures), *others}
    assert "0.02 of their recipes' epochs" in titled(blocks, "This is a smaller budget").body
    assert all(block.figure["data"] for block in blocks if isinstance(block, Chart))
    assert all(len(block.frame) for block in blocks if isinstance(block, Table))


def test_the_published_number_stands_beside_the_papers_reading_and_not_ours(runs):
    blocks = reproduce("anchored-residual", NETWORKS, budget=SMALL, only=["Table 4"], runs=runs)
    table, models = (
        titled(blocks, "Table 4").frame.loc["pems08"],
        ["res-tcn:as-published", "res-tcn"],
    )
    alone = roadcast.benchmark(
        NETWORKS["pems08"],
        ["res-tcn:holiday:as-published", "res-tcn"],
        split="70/10/20",
        seeds=[42],
        budget=SMALL.epochs,
    )
    assert table.loc[models, "MAE"].tolist() == [each.errors.mae for each in alone.results]
    assert table.loc[models, "MAE, paper"].dropna().to_dict() == {models[0]: 17.79}


def test_a_benchmarks_settings_reach_only_their_model_and_yield_to_its_name():
    placed = studies.place(studies.find_study("st-fgdir"), NETWORKS, SMALL, ["Table 4", "Figure 7"])
    settings = {key[0]: trial.settings for each in placed for key, trial in each.trials.items()}
    assert settings == {
        "st-fgdir": {"joint_epochs": 2},
        "st-fgdir:extended": {},
        "stid:no-anchor": {},
    }


def test_a_stand_in_and_a_time_limit_are_labelled(runs):
    budget = Budget(epochs=0.2, seeds=1, minutes=0)
    blocks = reproduce("memd", NETWORKS, budget=budget, only=["table 6"], runs=runs)
    assert "Run on pems08, not the paper's pems04: not comparable" in titled(blocks, "Table 6").note
    assert "Cut short at 0 minutes: memd-rnn" in titled(blocks, "This is a smaller").body


def test_the_command_prints_tables_and_writes_the_page(runs, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(logger, "handlers", [])
    monkeypatch.setattr(studies, "read", NETWORKS.get)
    monkeypatch.chdir(tmp_path)
    arguments = ["memd", "--data=pems08", "--budget=0.02", "--only=Table 1", f"--runs={runs}"]
    with pytest.raises(SystemExit, match="0"):
        main(["reproduce", *arguments])
    assert "15.510" in capsys.readouterr().out
    assert "15.510" in (tmp_path / "memd.html").read_text("utf-8")


def test_an_exhibit_whose_benchmark_is_absent_is_not_an_empty_success():
    with pytest.raises(RoadcastError, match=r"nothing to run.*Table 1.* needs pems04 or pems08"):
        reproduce("memd", {"metr-la": NETWORKS["metr-la"]}, only=["Table 1"])


def test_without_any_benchmark_the_remedy_is_named(monkeypatch):
    monkeypatch.delenv("ROADCAST_DATA", raising=False)
    with pytest.raises(RoadcastError, match="data="):
        reproduce("memd")

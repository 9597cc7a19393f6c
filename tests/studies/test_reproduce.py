from dataclasses import replace

import pytest

import roadcast
from roadcast import RoadcastError
from roadcast.cli import main
from roadcast.progress import logger
from roadcast.report.document import Chart, Table, Text
from roadcast.studies import reproduce as studies
from roadcast.studies import routing
from roadcast.studies.reproduce import Budget, reproduce
from support import small_network

# Stand-ins of a few sensors: what is tested is the machinery, and not the papers' claims.
NETWORKS = {
    "metr-la": replace(small_network(3, 30, 60), benchmark="metr-la"),
    "pems08": replace(small_network(3, 30, 60, quantity="flow"), benchmark="pems08"),
}
SMALL = Budget(epochs=0.05, seeds=2)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


def titled(blocks, start):
    return next(block for block in blocks if block.title.startswith(start))


@pytest.mark.parametrize(
    ("paper", "tables", "figures"),
    [
        ("anchored-residual", [2, 4, 7, 8, 9, 10, 11, 12, 17, 18, 19, 20, 21], [1, 2, 3]),
        ("st-fgdir", [3, 4, 5, 6], [4, 5, 6, 7]),
        ("memd", [1, 2, 3, 4, 5, 6], [3, 4, 5]),
    ],
)
def test_every_exhibit_of_the_benchmarks_present(paper, tables, figures, runs, monkeypatch):
    monkeypatch.setattr(routing, "REALISATIONS", 2)
    blocks = reproduce(paper, NETWORKS, budget=SMALL, runs=runs)
    found = {block.title.partition(":")[0] for block in blocks if not isinstance(block, Text)}
    expected = {f"Table {n}" for n in tables} | {f"Figure {n}" for n in figures}
    assert found - {"Bootstrap"} == expected
    assert "0.05 of their recipes' epochs" in titled(blocks, "This is a smaller budget").body
    assert all(block.figure["data"] for block in blocks if isinstance(block, Chart))
    assert all(len(block.frame) for block in blocks if isinstance(block, Table))


def test_ours_stands_beside_the_published_number(runs):
    blocks = reproduce("anchored-residual", NETWORKS, budget=SMALL, only=["Table 4"], runs=runs)
    row = titled(blocks, "Table 4").frame.loc["pems08", "res-tcn"]
    alone = roadcast.benchmark(
        NETWORKS["pems08"], "res-tcn", split="70/10/20", seeds=[42], budget=0.05
    )
    assert row.to_dict() == {"MAE": alone.results[0].errors.mae, "MAE, paper": 17.79}


def test_a_stand_in_and_a_time_limit_are_labelled(runs):
    budget = Budget(epochs=0.2, seeds=1, minutes=0)
    blocks = reproduce("memd", NETWORKS, budget=budget, only=["table 6"], runs=runs)
    assert "Run on pems08, not the paper's pems04: not comparable" in titled(blocks, "Table 6").note
    assert "Cut short at 0 minutes: memd-rnn" in titled(blocks, "This is a smaller").body


def test_the_command_prints_tables_and_writes_the_page(runs, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(logger, "handlers", [])
    monkeypatch.setattr(studies, "read", NETWORKS.get)
    monkeypatch.chdir(tmp_path)
    arguments = ["memd", "--data=pems08", "--budget=0.05", "--only=Table 1", f"--runs={runs}"]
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

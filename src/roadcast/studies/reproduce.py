"""Running a study on the benchmarks at hand, and setting its results beside the paper's."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from os import PathLike

import numpy as np
import pandas as pd

from roadcast.datasets import BENCHMARKS
from roadcast.errors import RoadcastError
from roadcast.evaluation.benchmark import run_all
from roadcast.evaluation.protocol import Protocol, standard_shares
from roadcast.evaluation.runs import Trial
from roadcast.models.base import Settings
from roadcast.models.registry import model_type
from roadcast.network import Network
from roadcast.report.document import Chart, Table, Text
from roadcast.sources import read
from roadcast.studies.exhibits import Rows
from roadcast.studies.study import Exhibit, Key, Runs, Study

PAPER = ", paper"
PAPERS = {"anchored-residual": "anchored_residual", "st-fgdir": "st_fgdir", "memd": "memd"}


@dataclass(frozen=True)
class Budget:
    """How much of a study to run. The default is all of it."""

    epochs: float = 1.0  # the share of each recipe's
    ablation_epochs: float = 1.0  # a further share, for ablations
    seeds: int | None = None
    minutes: float = np.inf  # for each fit's training

    def caveats(self, study: Study) -> list[str]:
        caveats = []
        if self.epochs != 1:
            caveats.append(f"Models trained for {self.epochs:g} of their recipes' epochs.")
        if self.ablation_epochs != 1:
            share = self.epochs * self.ablation_epochs
            caveats.append(f"Ablations trained for {share:g} of their recipes' epochs.")
        if len(seeds := study.seeds[: self.seeds]) < len(study.seeds):
            caveats.append(f"Only {len(seeds)} of {len(study.seeds)} seeds were run.")
        return caveats


@dataclass(frozen=True)
class Placement:
    """An exhibit on one benchmark, which may stand in for the one that the paper used."""

    exhibit: Exhibit
    wanted: str
    used: str
    trials: Mapping[Key, Trial]


def find_study(paper: str) -> Study:
    if paper not in PAPERS:
        raise RoadcastError(f"Unknown paper {paper!r}; use {', '.join(PAPERS)}.")
    study: Study = import_module(f"roadcast.studies.{PAPERS[paper]}").STUDY
    return study


def benchmarks_for(study: Study, names: Sequence[str] | None) -> dict[str, Network]:
    """The named benchmarks, downloaded if need be; by default, those already on this machine."""
    wanted = list(dict.fromkeys(name for each in study.exhibits for name in each.datasets))
    chosen = names or [name for name in wanted if BENCHMARKS[name].is_local]
    if not chosen or not set(chosen) <= set(wanted):
        raise RoadcastError(
            f"This study needs some of {', '.join(wanted)}; name them with --data, which "
            "downloads them, or set ROADCAST_DATA."
        )
    return {name: read(name) for name in chosen}


def place(
    study: Study,
    networks: Mapping[str, Network],
    budget: Budget,
    only: Sequence[str] = (),
    device: str | None = None,
) -> list[Placement]:
    """Every run that the chosen exhibits need on these networks."""
    placements = []
    for exhibit in _chosen(study, only):
        share = budget.epochs * (budget.ablation_epochs if exhibit.ablation else 1)
        seeds = study.seeds[: budget.seeds if exhibit.over_seeds else 1]
        for wanted in exhibit.datasets:
            used = wanted if wanted in networks else study.stand_ins.get(wanted, wanted)
            if used not in networks or (used != wanted and used in exhibit.datasets):
                continue
            network, trials = networks[used], {}
            for fold in exhibit.folds:
                protocol = Protocol(network, study.split or standard_shares(network), fold)
                base = Trial(protocol, "", budget=share, minutes=budget.minutes, device=device)
                for model in exhibit.models:
                    settings = _settings_for(study.settings.get(used, {}), model)
                    for seed in seeds:
                        trial = replace(base, model=model, seed=seed, settings=settings)
                        trials[model, seed, fold] = trial
            placements.append(Placement(exhibit, wanted, used, trials))
    return placements


def reproduce(
    paper: str,
    networks: Mapping[str, Network] | None = None,
    *,
    budget: Budget | None = None,
    only: Sequence[str] = (),
    device: str | None = None,
    runs: str | PathLike[str] | None = None,
    fresh: bool = False,
) -> list[Text | Table | Chart]:
    """A paper's tables and figures.

    Args:
        paper: anchored-residual, st-fgdir or memd.
        networks: The data to run on, by name. By default, the paper's benchmarks.
        budget: How much of the study to run. By default, all of it.
        only: The titles of the exhibits wanted, such as "Table 2". By default, all.
        device: cpu or cuda. By default, a GPU if there is one.
        runs: The folder where finished runs are kept. By default, your cache.
        fresh: Repeat runs that have already finished.
    """
    study, budget = find_study(paper), budget or Budget()
    networks = networks or benchmarks_for(study, None)
    placements = place(study, networks, budget, only, device)
    placed = {placement.exhibit.title for placement in placements}
    absent = [
        f"{exhibit.title} needs {' or '.join(exhibit.datasets)}."
        for exhibit in _chosen(study, only)
        if exhibit.title not in placed
    ]
    if not placements:
        raise RoadcastError(f"There is nothing to run; name a benchmark with --data. {absent[0]}")
    trials = [trial for placement in placements for trial in placement.trials.values()]
    results = iter(run_all(trials, runs, fresh))
    ran = [(p, Runs(p.used, {key: next(results) for key in p.trials})) for p in placements]

    caveats = budget.caveats(study)
    everything = (run for _, each in ran for run in each.results.values())
    if cut := {run.trial.model for run in everything if run.costs["cut_short"]}:
        caveats.append(f"Cut short at {budget.minutes:g} minutes: {', '.join(sorted(cut))}.")
    about = f"Run on {', '.join(networks)}. A column headed 'paper' holds the published number."
    blocks: list[Text | Table | Chart] = [Text("What was run", about)]
    if caveats:
        blocks.append(Text("This is a smaller budget than the paper's", " ".join(caveats)))
    if absent:
        blocks.append(Text("Not run, for lack of data", " ".join(absent)))
    for exhibit in study.exhibits:
        blocks += _shown(exhibit, [pair for pair in ran if pair[0].exhibit is exhibit])
    return blocks


def _settings_for(settings: Settings, model: str) -> dict[str, object]:
    """A benchmark's settings for each part of the model's name, unless the name decides them."""
    parts = model.split(":")
    decided = {key for each in parts[1:] for key in model_type(model).settings[each]}
    offered = {key: value for part in parts for key, value in settings.get(part, {}).items()}
    return {key: value for key, value in offered.items() if key not in decided}


def _chosen(study: Study, only: Sequence[str]) -> list[Exhibit]:
    def label(exhibit: Exhibit) -> str:
        return exhibit.title.partition(":")[0].lower()

    labels = dict.fromkeys(map(label, study.exhibits))
    wanted = {name.strip().lower() for name in only} or set(labels)
    if unknown := wanted - set(labels):
        raise RoadcastError(f"This study has no {min(unknown)!r}; it has {', '.join(labels)}.")
    return [exhibit for exhibit in study.exhibits if label(exhibit) in wanted]


def _shown(exhibit: Exhibit, ran: list[tuple[Placement, Runs]]) -> Iterator[Table | Chart]:
    frames, charts, note = {}, [], exhibit.note
    for placement, runs in ran:
        caveat = ""
        if placement.used != placement.wanted:
            caveat = f"Run on {placement.used}, not the paper's {placement.wanted}: not comparable."
            note = f"{note} {caveat}".strip()
        for shown in exhibit.show(runs):
            if isinstance(shown, Chart):
                title = f"{exhibit.title} ({placement.used}) {shown.title}".strip()
                charts.append(replace(shown, title=title, note=f"{shown.note} {caveat}".strip()))
            else:
                frames[placement.used] = _beside(shown, exhibit.published.get(placement.wanted, {}))
    if frames and len(table := pd.concat(frames, names=["benchmark", "row"])):
        # Stacking appends a column that the first benchmark lacks; each belongs beside its pair.
        ours = [name.removesuffix(PAPER) for name in table.columns]
        order = sorted(table.columns, key=lambda name: ours.index(name.removesuffix(PAPER)))
        yield Table(exhibit.title, table[order], note)
    yield from charts


def _beside(ours: pd.DataFrame, published: Rows) -> pd.DataFrame:
    rows = [dict(enumerate(published.get(row, ()))) for row in ours.index]
    theirs = pd.DataFrame(rows, ours.index)
    columns = {}
    for position, name in enumerate(ours.columns):
        columns[name] = ours[name]
        if position in theirs and theirs[position].notna().any():
            columns[name + PAPER] = theirs[position]
    return pd.DataFrame(columns)

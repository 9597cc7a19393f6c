"""Kinds of exhibit that more than one study uses."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from roadcast.evaluation.leaderboard import seed_mean
from roadcast.evaluation.runs import Result
from roadcast.scoring.significance import Gap, compare
from roadcast.studies.study import Exhibit, Runs

Rows = Mapping[str, Sequence[float | None]]  # a paper's numbers, by the row's name
Published = Mapping[str, Rows]  # by benchmark
Metric = tuple[str, int | None]  # a name, and the step that it is taken at (None for all)

MAE, RMSE, MAPE = ("mae", None), ("rmse", None), ("mape", None)
BY_HORIZON = (("mae", 3), ("mae", 6), ("mae", 12), MAE)


def models_in(published: Published) -> list[str]:
    return list(dict.fromkeys(model for rows in published.values() for model in rows))


def measured(run: Result, metric: Metric) -> float:
    """An error metric, or else a cost such as `parameters`."""
    name, step = metric
    errors = run.errors if step is None else run.errors.at_step(step)
    value: float = run.costs[name] if name in run.costs else getattr(errors, name)
    return value


def heading(metric: Metric) -> str:
    name, step = metric
    title = name.upper() if name in ("mae", "rmse", "mape") else name.replace("_", " ")
    return title if step is None else f"{title} {5 * step} min"


def scores(
    title: str,
    metrics: Sequence[Metric],
    published: Published,
    note: str = "",
    spread: bool = False,
    ablation: bool = False,
) -> Exhibit:
    """A row for each model that `published` names; with `spread`, its mean over seeds."""
    models = models_in(published)

    def show(runs: Runs) -> Iterator[pd.DataFrame]:
        columns = list(map(heading, metrics))
        values = [[[measured(run, m) for m in metrics] for run in runs.seeds(x)] for x in models]
        frame = pd.DataFrame([each[0] for each in values], models, columns)
        if spread:
            frame = pd.DataFrame([np.mean(each, 0) for each in values], models, columns)
            for column, name in enumerate(columns):
                frame[f"{name} +/-"] = [pd.DataFrame(each)[column].std() for each in values]
        yield frame

    return Exhibit(title, list(published), models, show, published, note, spread, ablation=ablation)


def gap_row(gap: Gap) -> dict[str, object]:
    interval = {"gap": gap.difference, "95% low": gap.low, "95% high": gap.high}
    return interval | {"p": gap.p, "significant": gap.significant}


def gaps(title: str, published: Published, note: str = "", over_seeds: bool = False) -> Exhibit:
    """A paired bootstrap for each row, which is named "first - second"."""
    pairs = {row: row.split(" - ") for row in models_in(published)}

    def show(runs: Runs) -> Iterator[pd.DataFrame]:
        rows = []
        for first, second in pairs.values():
            comparison = compare(seed_mean(runs.seeds(first)), seed_mean(runs.seeds(second)))
            rows.append(gap_row(comparison.overall) | {"block": comparison.block})
        yield pd.DataFrame(rows, list(pairs))

    models = list(dict.fromkeys(model for pair in pairs.values() for model in pair))
    return Exhibit(title, list(published), models, show, published, note, over_seeds)


def quoted(title: str, metrics: Sequence[Metric], published: Published) -> Exhibit:
    """Other people's numbers, as the paper gives them."""

    def show(runs: Runs) -> Iterator[pd.DataFrame]:
        rows = published.get(runs.dataset, {})
        yield pd.DataFrame(list(rows.values()), list(rows), list(map(heading, metrics)), float)

    return Exhibit(title, list(published), [], show, note="Quoted from the paper, not run.")

"""The anchored-residual paper's analyses: the anchor's effect, its weights, and the folds."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import pandas as pd

from roadcast.evaluation.protocol import FOLDS
from roadcast.evaluation.runs import Result
from roadcast.report.document import Chart, Series
from roadcast.scoring.significance import compare
from roadcast.studies.exhibits import gap_row
from roadcast.studies.study import Runs


def published(model: str) -> str:
    """The name of a model as the paper describes it."""
    return f"{model}:as-published"


ZEROS, DAYTYPE = "persistence:repeat-zeros", "climatology:daytype"
DLINEAR, TCN, STNET = map(published, ("res-dlinear", "res-tcn", "res-stnet"))
CURVES = (ZEROS, DAYTYPE, "climatology", DLINEAR, TCN, STNET)
MINUTES = range(5, 65, 5)


def anchor_effect(runs: Runs) -> Iterator[pd.DataFrame]:
    rows = {}
    for model in ("stid", "gwnet"):
        comparison = compare(
            runs(published(f"{model}:no-anchor")).errors, runs(published(model)).errors
        )
        rows[model] = gap_row(comparison.overall)
        rows |= {f"{model} {5 * s} min": gap_row(comparison.by_step[s - 1]) for s in (3, 6, 12)}
    yield pd.DataFrame(list(rows.values()), list(rows))


def sizes(runs: Runs) -> Iterator[pd.DataFrame]:
    costs = pd.DataFrame([run.costs for run in runs.results.values()], [k[0] for k in runs.results])
    costs["MB (float32)"] = 4e-6 * costs["parameters"]
    yield costs[["parameters", "MB (float32)", "latency_ms", "device"]]


def folds(runs: Runs) -> Iterator[pd.DataFrame]:
    models = [TCN, ZEROS, DAYTYPE]
    maes = {f"{fold}%": [runs(model, fold).errors.mae for model in models] for fold in FOLDS}
    frame = pd.DataFrame(maes, models)
    wins = (frame.iloc[0] < frame.iloc[1:].min()).sum()
    yield frame.assign(**{"beats both": [f"{wins}/{len(FOLDS)}", "", ""]})


def _persistence_weights(run: Result) -> list[float]:
    return run.forecaster.model.get_parameter("anchor.logits").sigmoid().tolist()


def weights_at(steps: Sequence[int]) -> Callable[[Runs], Iterator[pd.DataFrame]]:
    def show(runs: Runs) -> Iterator[pd.DataFrame]:
        rows = {f"seed {run.trial.seed}": _persistence_weights(run) for run in runs.seeds(TCN)}
        frame = pd.DataFrame(list(rows.values()), list(rows), [f"{m} min" for m in MINUTES])
        yield frame.iloc[:, [step - 1 for step in steps]]

    return show


def error_curves(runs: Runs) -> Iterator[Chart]:
    series = [
        Series(model, MINUTES, [runs(model).errors.at_step(m // 5).mae for m in MINUTES])
        for model in CURVES
    ]
    measure = runs(TCN).trial.protocol.network.measure
    yield Chart("", series, "minutes ahead", f"MAE, {measure.label}", half=True)


def weight_curve(
    weights: Mapping[str, Mapping[str, Sequence[float]]], runs: Runs
) -> Iterator[Chart]:
    series = [
        Series(model, MINUTES, _persistence_weights(runs(model))) for model in (TCN, "res-tcn")
    ]
    series.append(
        Series("paper", (5, 15, 30, 45, 60), weights[runs.dataset]["seed 42"], dashed=True)
    )
    yield Chart("", series, "minutes ahead", "weight of persistence (0 to 1)", half=True)

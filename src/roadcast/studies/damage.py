"""ST-FGDIR on corrupted readings: the paper's section 5.6, and two analyses of ours."""

from collections.abc import Iterator

import pandas as pd
import torch
from scipy.stats import spearmanr
from torch import Tensor

from roadcast.evaluation.robustness import CORRUPTIONS, REALISATIONS, realisation, robustness
from roadcast.models.st_fgdir import losses
from roadcast.models.st_fgdir.environments import window_deviation
from roadcast.scoring.significance import t_interval
from roadcast.studies.routing import CANDIDATES, Routing, sampled_backtest
from roadcast.studies.study import Runs
from roadcast.windows.batch import WINDOW_STEPS, Batch
from roadcast.windows.corruptions import Corruption, add_noise


def error_rises(runs: Runs) -> Iterator[pd.DataFrame]:
    frames = []
    for run in runs.results.values():
        backtest = sampled_backtest(run)
        rises = robustness(backtest, REALISATIONS).set_index("corruption")
        rises.loc["mean"] = rises.drop(columns="half_width").mean()
        frames.append(rises.rename(lambda name, run=run: f"{run.trial.model}, {name}"))  # type: ignore[misc]
    headings = {"rise": "rise %", "mae": "MAE", "clean_mae": "clean MAE", "half_width": "rise +/-"}
    yield pd.concat(frames)[list(headings)].rename(columns=headings)


def invariance(runs: Runs) -> Iterator[pd.DataFrame]:
    """Equations 26 to 28 on the test period, with its three corruptions as the environments."""
    rows = {}
    for run in runs.results.values():
        backtest = sampled_backtest(run)
        clean, model = Routing.of(backtest(None)), run.forecaster.model
        deviation, stable = model.setup.scale.deviation, clean.forecasts["stable"]
        residual, temperature = clean.forecasts["corrected"] - stable, model.config.temperature
        target = losses.gain_target(stable, residual, clean.targets, temperature * deviation)
        variances, increments = [], []
        for seed in range(REALISATIONS):
            views = [
                clean,
                *(Routing.of(realisation(backtest, x, seed)) for x in CORRUPTIONS.values()),
            ]
            errors = torch.stack([view.errors("stable") for view in views]) / deviation
            risks = losses.selective_risks(errors, target, clean.targets.observed.amax(0))
            variances.append(1000 * float(risks.var(correction=0)))
            gates = torch.stack([view.gate for view in views])
            increments.append(1000 * float(losses.false_activation_loss(gates)))
        rows[run.trial.model] = (*t_interval(variances), *t_interval(increments))
    columns = ["risk variance x 1000", "variance +/-", "gate increment x 1000", "increment +/-"]
    yield pd.DataFrame(list(rows.values()), list(rows), columns)


def under_corruption(runs: Runs) -> Iterator[pd.DataFrame]:
    rows = {}
    for run in runs.results.values():
        backtest = sampled_backtest(run)
        views = {"clean": backtest(None)} | {
            name: realisation(backtest, x, 0) for name, x in CORRUPTIONS.items()
        }
        for name, blocks in views.items():
            routing = Routing.of(blocks)
            pairs = routing.pairs()
            rows[f"{run.trial.model}, {name}"] = (
                *(float(routing.targets.mae(routing.forecasts[each])) for each in CANDIDATES),
                pairs["gate"].mean(),
                spearmanr(pairs["gate"], pairs["gain"]).statistic,
            )
    columns = ["stable MAE", "always-on MAE", "routed MAE", "gate mean", "Spearman"]
    yield pd.DataFrame(list(rows.values()), list(rows), columns)


def noise_rises(runs: Runs) -> Iterator[pd.DataFrame]:
    def on_last(batch: Batch) -> Tensor:
        steps = torch.arange(WINDOW_STEPS, device=batch.readings.device)
        return (steps == WINDOW_STEPS - 1).float()[:, None, None]

    noises: dict[str, Corruption] = {
        "every reading": lambda batch: add_noise(batch, 0.5),
        "the last alone": lambda batch: add_noise(batch, 0.5 * on_last(batch)),
        "all but the last": lambda batch: add_noise(batch, 0.5 * (1 - on_last(batch))),
        "scaled by the window": lambda batch: add_noise(batch, 0.5 * window_deviation(batch)),
    }
    rows = {}
    for run in runs.results.values():
        rows[run.trial.model] = robustness(sampled_backtest(run), 2, noises)["rise"].tolist()
    yield pd.DataFrame(list(rows.values()), list(rows), list(noises))

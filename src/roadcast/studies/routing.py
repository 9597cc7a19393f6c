"""ST-FGDIR's router and stable path under the microscope (the paper's sections 5.4, 5.5, 5.7)."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
import torch
from scipy.stats import spearmanr
from torch import Tensor

from roadcast.evaluation.robustness import Backtest
from roadcast.evaluation.runs import Result
from roadcast.forecasting.block import ForecastBlock
from roadcast.models.st_fgdir import losses
from roadcast.report.document import Chart, Series
from roadcast.studies.study import Runs, Shown
from roadcast.windows.batch import Targets

MODEL = "st-fgdir"
CANDIDATES = ("stable", "corrected", "routed")
DECILES = [f"D{number}" for number in range(1, 11)]
ROBUSTNESS_STRIDE = 7  # every window would be 31 passes over the test period for each model


@dataclass(frozen=True)
class Routing:
    """A test period's candidates and truth as (step, window, sensor), and its gates."""

    forecasts: dict[str, Tensor]
    targets: Targets
    gate: Tensor  # (window, sensor)

    @classmethod
    def of(cls, blocks: Iterable[ForecastBlock]) -> Self:
        parts = [each.parts | {"routed": each.forecast, "truth": each.truth} for each in blocks]
        joined = {
            name: torch.from_numpy(np.concatenate([each[name] for each in parts])).transpose(0, 1)
            for name in parts[0]
        }
        truth, gate = joined.pop("truth"), joined.pop("gate")[0]
        return cls(joined, Targets(truth.nan_to_num(), (~truth.isnan()).float()), gate)

    @classmethod
    def on_test(cls, run: Result) -> Self:
        return cls.of(run.trial.protocol.forecast_blocks(run.forecaster))

    def errors(self, name: str) -> Tensor:
        return losses.sensor_errors(self.forecasts[name], self.targets)

    def pairs(self) -> pd.DataFrame:
        """A row for each window and sensor with any truth: its gate, decile, errors and gain."""
        labelled = self.targets.observed.amax(0) > 0
        window, sensor = labelled.nonzero().T
        columns = {name: self.errors(name)[labelled] for name in CANDIDATES}
        columns |= {"gate": self.gate[labelled], "window": window, "sensor": sensor}
        frame = pd.DataFrame({name: values.numpy() for name, values in columns.items()})
        frame["gain"] = frame["stable"] - frame["corrected"]
        return frame.assign(decile=pd.qcut(frame["gate"].rank(method="first"), 10, labels=False))


def sampled_backtest(run: Result) -> Backtest:
    return partial(run.trial.protocol.forecast_blocks, run.forecaster, stride=ROBUSTNESS_STRIDE)


def by_decile(runs: Runs) -> Iterator[Shown]:
    pairs = Routing.on_test(runs(MODEL)).pairs()
    summary = {"Spearman": spearmanr(pairs["gate"], pairs["gain"]).statistic}
    summary |= {"gate mean": pairs["gate"].mean(), "gate deviation": pairs["gate"].std()}
    yield pd.DataFrame(summary, [MODEL])
    means, unit = pairs.groupby("decile").mean(), runs(MODEL).forecaster.network.measure.label
    gain = [Series("stable error minus corrected", DECILES, means["gain"])]
    yield Chart("gain", gain, "gate decile", f"gain, {unit}", kind="bar", half=True)
    errors = [Series(name, DECILES, means[name]) for name in CANDIDATES]
    yield Chart("errors", errors, "gate decile", f"MAE, {unit}", half=True)


def by_step(runs: Runs) -> Iterator[pd.DataFrame]:
    routing, rows = Routing.on_test(runs(MODEL)), {}
    for step, observed in enumerate(routing.targets.observed > 0):
        errors = {
            name: (routing.forecasts[name][step] - routing.targets.values[step])[observed].abs()
            for name in CANDIDATES
        }
        gain = errors["stable"] - errors["corrected"]
        row = {"Spearman": float(spearmanr(routing.gate[observed].numpy(), gain.numpy()).statistic)}
        rows[f"step {step + 1}"] = row | {f"{k} MAE": float(x.mean()) for k, x in errors.items()}
    yield pd.DataFrame(list(rows.values()), list(rows))


def cases(runs: Runs) -> Iterator[Chart]:
    """The median harmful correction of the lowest decile, and the median helpful of the highest."""
    run = runs(MODEL)
    routing, protocol = Routing.on_test(run), run.trial.protocol
    pairs = routing.pairs()
    for decile, sign in ((0, -1), (9, 1)):
        eligible = pairs[(pairs["decile"] == decile) & (sign * pairs["gain"] > 0)]
        if eligible.empty:
            continue
        case = eligible.iloc[(eligible["gain"] - eligible["gain"].median()).abs().argmin()]
        window, sensor = int(case["window"]), int(case["sensor"])
        issue = protocol.split.test[window]
        (hour_before,) = run.forecaster.forecast_blocks(
            protocol.network, range(issue - 12, issue - 11)
        )
        readings = protocol.network.between(issue - 11, issue + 13).readings[:, sensor]
        minutes = np.arange(-55, 65, 5)
        series = [
            Series("readings", minutes, readings),
            Series("anchor", minutes[:12], hour_before.usual[0, :, sensor], dashed=True),
            *(
                Series(name, minutes[12:], routing.forecasts[name][:, window, sensor].tolist())
                for name in CANDIDATES
            ),
        ]
        title = f"{DECILES[decile]}: gate {case['gate']:.3f}, gain {case['gain']:+.3f}"
        yield Chart(title, series, "minutes from issue", protocol.network.measure.label, half=True)


def training_curves(runs: Runs) -> Iterator[Chart]:
    for title in ("objective", "validation MAE"):
        series = []
        for run in runs.results.values():
            checks = [check for check in run.forecaster.record.log.checks if check.stage == "joint"]
            deviation = run.forecaster.model.setup.scale.deviation
            values = [
                c.loss if title == "objective" else c.validation_error * deviation for c in checks
            ]
            series.append(Series(run.trial.model, [check.step for check in checks], values))
        unit = (
            "standard scores"
            if title == "objective"
            else runs(MODEL).forecaster.network.measure.label
        )
        yield Chart(title, series, "joint steps", f"{title}, {unit}", half=True)

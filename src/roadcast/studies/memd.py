"""MEMD dual-branch forecasting."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from roadcast.anchors.memd import decompose
from roadcast.anchors.persistence import carry_forward
from roadcast.evaluation.runs import Result
from roadcast.evaluation.scores import Evaluation
from roadcast.network import Network
from roadcast.report.document import Chart, Series
from roadcast.studies import rivals
from roadcast.studies.exhibits import MAE, MAPE, RMSE, Rows, gaps, quoted, scores
from roadcast.studies.study import Exhibit, Runs, Study
from roadcast.windows.batch import WINDOW_STEPS

MODEL, RAW, TUNED = "memd-rnn", "memd-rnn:raw", "memd-rnn:tuned"
CLOCK = ":time-of-day"
DATASETS = ("pems04", "pems08")
ERRORS = [MAE, RMSE, MAPE]
CALENDAR_NOTE = (
    "The paper's ablations seem to have had the time of day as an input, so its numbers stand "
    "beside that reading."
)
# MAE and RMSE on each dataset in turn.
FUSIONS = {
    "raw": (23.79, 38.71, 21.40, 33.25),
    "trend-only": (24.21, 39.11, 22.01, 33.95),
    "fluctuation-only": (30.05, 49.30, 30.08, 44.46),
    "concat": (23.34, 38.35, 21.03, 33.03),
    "gated": (23.56, 38.57, 20.92, 33.12),
    "attention": (24.30, 39.26, 21.29, 33.25),
    "linear-filter": (),
}
CONTROLS = (
    f"{MODEL}{CLOCK} - {MODEL}:linear-filter{CLOCK}",
    f"{MODEL} - {RAW}",
    f"{MODEL} - {MODEL}:linear-filter",
    f"{TUNED} - {TUNED}:raw",
)


def _by_regime(runs: Runs) -> Iterator[pd.DataFrame]:
    rows = {}
    for run in runs.results.values():
        evaluation = Evaluation.of(run.trial.protocol.backtest(run.forecaster))
        for regime in ("stable", "peak", "rapid"):
            errors = evaluation.errors_in(regime)["model"]
            rows[f"{regime}, {run.trial.model}"] = errors.mae, errors.rmse, errors.mape
    yield pd.DataFrame(list(rows.values()), list(rows), ["MAE", "RMSE", "MAPE"]).sort_index()


def _first_day(run: Result) -> tuple[Network, int]:
    """The first 24 hours that the test forecasts, and the sensor with the median traffic."""
    network, test = run.trial.protocol.network, run.trial.protocol.split.test
    day = network.between(test.start + 1, test[: network.clock.slots_per_day].stop + 1)
    return day, int(np.argsort(np.nansum(day.readings, axis=0))[len(day.sensors) // 2])


def _forecasts(runs: Runs, zoomed: bool) -> Chart:
    day, sensor = _first_day(runs(MODEL))
    if zoomed:  # on the three hours that change the most
        changes = pd.Series(day.readings[:, sensor]).diff().abs().rolling(36, 1).sum()
        stop = day.start + max(int(changes.argmax()) + 1, 36)
        day = day.between(stop - 36, stop)
    series = [Series("observed", day.times, day.readings[:, sensor])]
    for run in runs.results.values():
        issues = range(day.start - 1, day.stop - 1)
        blocks = run.forecaster.forecast_blocks(run.trial.protocol.network, issues)
        forecast = np.concatenate([each.forecast[:, 0, sensor] for each in blocks])
        series.append(Series(run.trial.model, day.times, forecast))
    return Chart(f"sensor {day.ids[sensor]}, one step ahead", series, "time", day.measure.label)


def _decomposition(runs: Runs) -> Iterator[Chart]:
    day, sensor = _first_day(runs(MODEL))
    filled = carry_forward(day.readings, np.zeros(len(day.sensors), np.float32))
    windows = filled[: len(filled) // WINDOW_STEPS * WINDOW_STEPS].reshape(
        -1, WINDOW_STEPS, len(day.sensors)
    )
    trend, residual = decompose(windows)
    parts = [("observed", trend + residual), ("trend", trend), ("residual", residual)]
    times = day.times[: len(windows) * WINDOW_STEPS]
    series = [Series(name, times, values[..., sensor].ravel()) for name, values in parts]
    note = "Each window of 12 steps is decomposed alone, and the windows are laid end to end."
    yield Chart(f"sensor {day.ids[sensor]}", series, "time", day.measure.label, note)


def _both_readings(rows: Rows) -> Rows:
    """Each setting with the time of day, beside the paper's numbers; then each without."""
    with_clock = {f"{MODEL}:{setting}{CLOCK}": values for setting, values in rows.items()}
    return with_clock | {f"{MODEL}:{setting}": () for setting in rows}


def _ablation(title: str, rows: Rows, reading: str = "") -> Exhibit:
    named = {f"{MODEL}:{setting}{reading}": values for setting, values in rows.items()}
    note = CALENDAR_NOTE if reading else ""
    return scores(title, ERRORS, {"pems04": named}, note, spread=True, ablation=True)


EXHIBITS = [
    scores(
        "Table 1: the headline",
        ERRORS,
        rivals.with_our_builds(
            {
                "pems04": {MODEL: (19.67, 31.59, 12.95), TUNED: ()},
                "pems08": {MODEL: (15.51, 24.43, 9.86)},
            },
            rivals.MEMD,
        ),
        f"The paper states no split; this is 60/20/20. {rivals.OUR_BUILDS_NOTE}",
    ),
    quoted("Table 1: its rivals", ERRORS, rivals.MEMD),
    scores(
        "Table 2: decomposition and fusion",
        [MAE, RMSE],
        {
            dataset: _both_readings(
                {name: row[2 * at : 2 * at + 2] for name, row in FUSIONS.items()}
            )
            for at, dataset in enumerate(DATASETS)
        },
        f"{CALENDAR_NOTE} The linear filter is our own control.",
        ablation=True,
    ),
    gaps(
        "Bootstrap: does MEMD beat the raw input and a fixed filter?",
        {
            "pems04": {f"{MODEL}{CLOCK} - {RAW}{CLOCK}": (-0.45,), **dict.fromkeys(CONTROLS, ())},
            "pems08": {f"{MODEL}{CLOCK} - {RAW}{CLOCK}": (-0.37,)},
        },
        "Errors are averaged over the seeds. Below zero, MEMD is better.",
        over_seeds=True,
    ),
    _ablation(
        "Table 3: grouping the modes",
        {
            "raw": (26.23, 40.15, 19.59),
            "mode-wise": (23.34, 33.72, 18.83),
            "two-groups": (18.05, 28.42, 14.23),
            "three-groups": (18.89, 29.65, 14.09),
            "four-groups": (20.01, 33.17, 14.84),
        },
        CLOCK,
    ),
    _ablation(
        "Table 4: the two branches",
        {
            "lstm-lstm": (21.02, 33.89, 14.36),
            "gru-gru": (20.88, 34.05, 13.99),
            "bigru-bigru": (20.69, 33.66, 13.54),
            "lstm-gru": (20.45, 33.87, 13.56),
            "gru-bigru": (20.23, 32.69, 13.69),
            "transformer-transformer": (20.77, 33.80, 14.02),
            "lstm-bigru": (19.67, 31.59, 12.95),
        },
    ),
    _ablation(
        "Table 5: calendar inputs",
        {
            "flow-only": (28.06, 42.96, 26.16),
            "time-of-day": (26.15, 40.15, 20.04),
            "day-of-week": (28.25, 43.04, 23.49),
            "time-and-day": (26.15, 40.38, 19.51),
            "full-calendar": (25.33, 39.15, 20.21),
        },
    ),
    Exhibit(
        "Table 6: errors by regime",
        ["pems04"],
        [RAW + CLOCK, MODEL + CLOCK],
        _by_regime,
        {
            "pems04": {
                f"stable, {RAW}{CLOCK}": (15.39, 26.28, 22.61),
                f"stable, {MODEL}{CLOCK}": (12.47, 21.10, 19.41),
                f"peak, {RAW}{CLOCK}": (41.96, 57.77, 10.30),
                f"peak, {MODEL}{CLOCK}": (34.04, 47.88, 8.42),
                f"rapid, {RAW}{CLOCK}": (41.24, 56.34, 17.32),
                f"rapid, {MODEL}{CLOCK}": (31.79, 45.07, 12.91),
            }
        },
        CALENDAR_NOTE,
    ),
    Exhibit("Figure 3: the first test day", DATASETS, [MODEL], lambda x: [_forecasts(x, False)]),
    Exhibit("Figure 4: trend and residual", DATASETS, [MODEL], _decomposition),
    Exhibit("Figure 5: close up", DATASETS, [MODEL, RAW], lambda x: [_forecasts(x, True)]),
]

STUDY = Study("MEMD dual-branch forecasting", EXHIBITS, stand_ins={"pems04": "pems08"})

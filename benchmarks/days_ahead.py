"""Accuracy and CPU time a week ahead, for our models and Chronos-2. Needs the peers' environment.

    python benchmarks/days_ahead.py DATA [--holidays DE-BE] [--models pretrained] [--days 3]

All are scored by the same code, on the planning protocol's pairs of day and sensor. Chronos-2 gets
each sensor's last 2,048 hours and the holidays. CPU time is for one sensor's week, once the model
is loaded: for Chronos-2 over the pairs, and for ours over one forecast of the whole network.
With --days, Chronos-2 and `pretrained` see only that many days before each forecast.
"""

import argparse
import logging
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from chronos import BaseChronosPipeline

import roadcast
from roadcast.evaluation.forecasts import Forecasts, ModelForecasts
from roadcast.evaluation.planning import PAIRS, WEEK_STEPS, PlanningProtocol
from roadcast.evaluation.runs import Trial, run, score

CONTEXT = 2048  # hours
SCORES = ["day_mae", "week_mae", "coverage"]
UNAVAILABLE = "skipped, as its weights could not be fetched"


def chronos_pipeline(name):
    """None if the weights are neither here nor to be had."""
    try:
        return BaseChronosPipeline.from_pretrained(name, device_map="cpu")
    except OSError as problem:
        print(f"{name}: {problem}", file=sys.stderr)
        return None


def ours(protocol, model):
    with TemporaryDirectory() as folder:
        result = run(Trial(protocol, model, device="cpu"), Path(folder))
        forecaster = result.forecaster
    network = protocol.network.between(protocol.network.start, protocol.split.test[0] + 1)
    began = time.process_time()
    forecaster.forecast(network)
    return result.scores, (time.process_time() - began) / len(network.sensors)


def pretrained_on(protocol, hours):
    network, weights = protocol.network, roadcast.load("pretrained")
    issues = network.start + np.flatnonzero(protocol.pairs.any(axis=1))
    forecasts, began = [], time.process_time()
    for issue in issues:
        recent = network.between(issue + 1 - hours, issue + 1)
        source = ModelForecasts(weights.name, weights.for_data(recent, WEEK_STEPS), recent)
        forecasts += source.stream(network, np.array([issue]), WEEK_STEPS)
    seconds = (time.process_time() - began) / (len(issues) * len(network.sensors))
    return score(protocol, forecasts)[2], seconds


def chronos_2(pipeline, protocol, hours):
    network = protocol.network
    holiday = network.clock.calendar(network.slots).holiday.astype(np.float32)
    rows, sensors = np.nonzero(protocol.pairs)
    tasks = []
    for row, sensor in zip(rows, sensors, strict=True):
        past = slice(max(row + 1 - hours, 0), row + 1)
        tasks.append(
            {
                "target": protocol.truth.values[past, sensor],
                "past_covariates": {"holiday": holiday[past]},
                "future_covariates": {"holiday": holiday[row + 1 :][:WEEK_STEPS]},
            }
        )
    began = time.process_time()
    quantiles, _ = pipeline.predict_quantiles(tasks, WEEK_STEPS, [0.1, 0.5, 0.9], batch_size=16)
    seconds = (time.process_time() - began) / len(tasks)

    issue_rows, windows = np.unique(rows, return_inverse=True)
    planes = np.full((len(issue_rows), WEEK_STEPS, len(network.sensors), 3), np.nan, np.float32)
    planes[windows, :, sensors] = np.concatenate(quantiles)
    lower, median, upper = np.moveaxis(planes, -1, 0)
    forecasts = Forecasts(network.start + issue_rows, median, lambda level: (lower, upper))
    return score(protocol, [forecasts])[2], seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--holidays")
    parser.add_argument("--models", default="pretrained,anchornet")
    parser.add_argument("--days", type=int)
    parser.add_argument("--pairs", type=int, default=PAIRS, help="fewer make a quick trial")
    arguments = parser.parse_args()
    logging.disable(logging.INFO)
    network = roadcast.read(arguments.data, holidays=arguments.holidays)
    protocol = replace(PlanningProtocol.of(network), draws=arguments.pairs)

    hours = CONTEXT if arguments.days is None else 24 * arguments.days
    if arguments.days is None:
        found = {model: ours(protocol, model) for model in arguments.models.split(",")}
    else:
        found = {"pretrained": pretrained_on(protocol, hours)}
    if (pipeline := chronos_pipeline("amazon/chronos-2")) is None:
        found[f"Chronos-2: {UNAVAILABLE}"] = {}, np.nan
    else:
        found["Chronos-2"] = chronos_2(pipeline, protocol, hours)
    table = pd.DataFrame([scores for scores, _ in found.values()], list(found))[SCORES]
    table["cpu_ms"] = [1000 * seconds for _, seconds in found.values()]
    table["times_less_cpu"] = table["cpu_ms"].iloc[-1] / table["cpu_ms"]
    print(f"{arguments.data}, {protocol}\n{table.round(3).to_string()}")


if __name__ == "__main__":
    main()

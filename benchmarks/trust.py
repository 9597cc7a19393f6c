"""How anchornet holds up in service, on a network's test period.

    python benchmarks/trust.py metr-la pems08 [--runs DIR]

It measures interval coverage, corrupted inputs, sensors dark for a day, forecasts from only the
last hour of readings, and sensors that were not in training.
"""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np

import roadcast
from roadcast.evaluation.robustness import robustness
from roadcast.evaluation.scores import Evaluation
from roadcast.scoring.metrics import Errors

SAMPLED_ISSUES = 100


def coverage(protocol, model):
    evaluation = Evaluation.of(protocol.backtest(model))
    by_step = evaluation.intervals["model"]["coverage"].by_step
    print(f"80% intervals cover {min(by_step):.1%} to {max(by_step):.1%} by step")
    for state, share in evaluation.coverage_where.items():
        print(f"  {state}: {share.value:.1%} of {share.cells:,} cells")


def corruption(protocol, model):
    rises = robustness(partial(protocol.forecast_blocks, model, stride=7))
    print("MAE rises by", ", ".join(f"{x.rise:.1f}% ({x.corruption})" for x in rises.itertuples()))


def sampled(protocol, model, alter):
    """(forecast, usual, lower, upper, truth) at evenly spread issue times, from altered data."""
    network, test, rows = protocol.network, protocol.split.test, []
    for issue in np.linspace(test.start + network.clock.slots_per_day, test[-1], SAMPLED_ISSUES):
        issue = int(issue)
        so_far = network.between(network.start, issue + 1)
        (block,) = model.forecast_blocks(alter(so_far), range(issue, issue + 1))
        truth = network.between(issue + 1, issue + 1 + model.horizon).readings[None]
        truth = np.where(truth > 0, truth, np.nan)
        rows.append((block.forecast, block.usual, *block.interval(80), truth))
    return np.concatenate(rows, axis=1)


def dark_for_a_day(protocol, model):
    def darken(network):
        readings = network.readings.copy()
        readings[-network.clock.slots_per_day :, ::10] = np.nan
        return replace(network, readings=readings)

    forecast, usual, lower, upper, truth = sampled(protocol, model, darken)[..., ::10]
    covered = ((lower <= truth) & (truth <= upper))[~np.isnan(truth)].mean()
    ours, climatology = (Errors.of(each, truth).mae for each in (forecast, usual))
    print(f"Dark for a day: MAE {ours:.3f}, climatology {climatology:.3f}; covered {covered:.1%}")


def last_hour(protocol, model):
    def hour(network):
        return network.between(network.stop - max(3600 // network.clock.step, 1), network.stop)

    whole, short = (sampled(protocol, model, alter) for alter in (lambda network: network, hour))
    whole, short = (Errors.of(each[0], each[-1]).mae for each in (whole, short))
    print(
        f"From the last hour alone: MAE {short:.3f} against {whole:.3f}, {short / whole - 1:+.1%}"
    )


def unseen_sensors(protocol, model, runs):
    network = protocol.network
    known = [sensor for position, sensor in enumerate(network.ids) if position % 10]
    partial_model = roadcast.benchmark(network.select(known), runs=runs).results[0].forecaster

    def errors(forecaster):
        parts = {}
        for block in forecaster.forecast_blocks(network, protocol.split.test):
            truth, old = (
                np.where(block.truth > 0, block.truth, np.nan),
                block.sensors.isin(known),
            )
            for name, forecast, sensors in (
                ("rest", block.forecast, old),
                ("new", block.forecast, ~old),
                ("persistence", block.persistence, ~old),
            ):
                parts.setdefault(name, []).append(
                    Errors.of(forecast[..., sensors], truth[..., sensors])
                )
        return {name: Errors.joined(each).mae for name, each in parts.items()}

    without, whole = errors(partial_model), errors(model)
    print(
        f"A tenth unseen: their MAE {without['new']:.3f}, persistence {whole['persistence']:.3f}; "
        f"the rest {without['rest'] / whole['rest'] - 1:+.2%}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--runs")
    arguments = parser.parse_args()
    for data in arguments.data:
        (run,) = roadcast.benchmark(roadcast.read(data), runs=arguments.runs).results
        print(f"\n{data}: test MAE {run.errors.mae:.3f}", flush=True)
        for check in (coverage, corruption, dark_for_a_day, last_hour):
            check(run.trial.protocol, run.forecaster)
        unseen_sensors(run.trial.protocol, run.forecaster, arguments.runs)


if __name__ == "__main__":
    main()

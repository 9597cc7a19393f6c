"""Accuracy against time, for anchornet and five peers. Needs the peers' environment.

    python benchmarks/peers.py [DATA] [--minutes 12] [--keep DIR] [-o peers.html]

All are fitted on the protocol's training split and scored by the same code on every 29th test
window. The Chronos models need no fit but forecast slowly: they get a sample of those cells, and
their time is that of forecasting them. With --keep, each contestant's forecasts are saved as it
finishes, and it is not run again.
"""

import argparse
import logging
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from days_ahead import UNAVAILABLE, chronos_pipeline
from inner_loops import basicts_stid
from lightgbm import LGBMRegressor
from mlforecast import MLForecast
from mlforecast.lag_transforms import SeasonalRollingMean
from neuralforecast import NeuralForecast
from neuralforecast.models import NHITS

import roadcast
from roadcast.evaluation.protocol import Protocol, standard_shares
from roadcast.files import replacing
from roadcast.forecasting.fit import fit_with
from roadcast.forecasting.options import FitOptions
from roadcast.report.document import Chart, Series, Table, write_document
from roadcast.scoring.metrics import Errors

STRIDE = 29
STID_STEPS, STID_PATIENCE, STID_PLATEAUS = 250, 5, 3  # steps in a check, and checks in a plateau
AHEAD, BEHIND = np.arange(1, 13), np.arange(-11, 1)


class Task:
    """A contestant yields (seconds, forecasts as (window, step, sensor), a note), its best last."""

    def __init__(self, data, minutes):
        self.network, self.limit = roadcast.read(data), 60 * minutes
        self.protocol = Protocol(self.network, standard_shares(self.network))
        self.rows = np.array(self.protocol.split.test[::STRIDE]) - self.network.start
        self.border = self.protocol.border - self.network.start
        self.actual = np.where(self.network.readings > 0, self.network.readings, np.nan)
        self.filled = pd.DataFrame(self.actual).ffill().bfill().fillna(0).to_numpy()
        self.truth = self.actual[self.rows[:, None] + AHEAD]
        self.per_day = self.network.clock.slots_per_day

    def long(self, values, first=0):
        """(time, series) values as the table that Nixtla's libraries take."""
        series, slots = np.indices(values.T.shape)
        return pd.DataFrame(
            {"unique_id": series.ravel(), "ds": slots.ravel() + first, "y": values.T.ravel()}
        )


def anchornet(task):
    for effort, settings in (
        ("quick", {"million_tokens": 0.3}),
        ("quick", {}),
        ("standard", {}),
    ):
        options = FitOptions("anchornet", effort, settings=settings)
        model = fit_with(task.protocol.before_test, options, task.protocol.border)
        blocks = task.protocol.forecast_blocks(model, stride=STRIDE)
        yield model.record.seconds, np.concatenate([each.forecast for each in blocks]), effort


def stid(task):
    """Each plateau of the validation error cuts the learning rate, and the third ends training."""
    torch.manual_seed(0)
    mean, deviation = np.nanmean(task.actual[: task.border]), np.nanstd(task.actual[: task.border])
    inputs, targets = (torch.tensor((x - mean) / deviation) for x in (task.filled, task.actual))
    calendar = task.network.clock.calendar(task.network.slots)
    times = np.stack([(calendar.slot_of_day + 0.5) / task.per_day, (calendar.weekday + 0.5) / 7], 1)
    times, model = torch.tensor(times), basicts_stid(inputs.shape[1], task.per_day)
    adam = torch.optim.Adam(model.parameters(), 2e-3, weight_decay=1e-4)
    random = np.random.default_rng(0)
    validation = np.array(task.protocol.split.validation[::7])[:, None] - task.network.start

    def forecast(rows):
        return model(inputs[rows + BEHIND], times[rows + BEHIND])

    def mae(rows):
        return (forecast(rows) - targets[rows + AHEAD]).nan_to_num().abs().mean()

    spent, best, stale, plateaus, checkpoints = 0.0, np.inf, 0, 0, []
    while plateaus < STID_PLATEAUS and spent < task.limit:
        began = time.perf_counter()
        model.train()
        for rows in random.integers(11, task.border - 12, (STID_STEPS, 32, 1)):
            adam.zero_grad()
            mae(rows).backward()
            adam.step()
        spent += time.perf_counter() - began
        model.eval()
        with torch.no_grad():
            error = mae(validation).item()
            if error < best:
                checkpoints.append((spent, forecast(task.rows[:, None]).numpy() * deviation + mean))
        stale, best = 0 if error < 0.999 * best else stale + 1, min(best, error)
        if stale == STID_PATIENCE:
            stale, plateaus = 0, plateaus + 1
            adam.param_groups[0]["lr"] /= 4
    ending = "converged" if plateaus == STID_PLATEAUS else f"cut off after {plateaus} plateaus"
    for checkpoint in checkpoints:
        yield *checkpoint, f"best on validation; {ending}, at {spent:.0f} s"


def nhits(task, context=96, steps=1000, stride=7):
    """Its windows are thinned, or copying them all at each step takes most of its time."""
    table = task.long(task.filled[: task.border])
    table["available_mask"] = np.isfinite(task.actual[: task.border]).T.ravel().astype("f4")
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
    sizes = {"max_steps": steps, "step_size": stride}
    model = NeuralForecast(
        [NHITS(12, context, enable_checkpointing=False, **sizes, **quiet)], freq=1
    )
    began = time.perf_counter()
    model.fit(table)
    spent = time.perf_counter() - began
    windows = task.filled[task.rows + np.arange(1 - context, 1)[:, None]].reshape(context, -1)
    found = model.predict(task.long(windows).assign(available_mask=1.0))["NHITS"].to_numpy()
    yield spent, found.reshape(len(task.rows), -1, 12).swapaxes(1, 2), f"window stride {stride}"


def lightgbm(task, days=28):
    day, week = task.per_day, 7 * task.per_day
    model = MLForecast(
        {"trees": LGBMRegressor(objective="l1", num_leaves=127, verbose=-1)},
        freq=1,
        lags=range(1, 13),
        lag_transforms={
            lag - ahead: [SeasonalRollingMean(lag, 7 if lag == day else 4, min_samples=1)]
            for lag in (day, week)
            for ahead in (-1, 2, 5, 11)
        },
    )
    first, began = max(task.border - days * day, 0), time.perf_counter()
    model.fit(
        task.long(task.filled[first : task.border], first), max_horizon=12, static_features=[]
    )
    spent, trees = time.perf_counter() - began, model.models_["trees"]
    first = max(task.rows[0] - days * day, 0)
    features = model.preprocess(
        task.long(task.filled[first:], first), static_features=[], dropna=False
    )
    features = features[features["ds"].isin(task.rows + 1)].sort_values(["ds", "unique_id"])
    found = [trees[step].predict(features[model.ts.features_order_]) for step in range(12)]
    yield spent, np.reshape(found, (12, len(task.rows), -1)).swapaxes(0, 1), f"{days} days"


def chronos(name, cells, task, context=2048):
    if (model := chronos_pipeline(name)) is None:
        return
    found, began = np.full_like(task.truth, np.nan), time.perf_counter()
    picks = np.random.default_rng(0).choice(found[:, 0].size, cells, replace=False)
    for batch in np.array_split(picks, max(cells // 25, 1)):
        window, sensor = np.divmod(batch, found.shape[2])
        rows = (task.rows[window, None] + np.arange(1 - context, 1)).clip(0)
        histories = list(torch.tensor(task.actual[rows, sensor[:, None]]))
        medians, _ = model.predict_quantiles(histories, 12, [0.5])
        found[window, :, sensor] = [median.ravel().numpy() for median in medians]
    yield time.perf_counter() - began, found, f"no fit; {cells} forecasts"


PEERS = {
    "STID": stid,
    "LightGBM": lightgbm,
    "NHITS": nhits,
    "Chronos-Bolt": partial(chronos, "amazon/chronos-bolt-small", 1000),
    "Chronos-2": partial(chronos, "amazon/chronos-2", 200),
}


def points_of(name, contestant, task, folder):
    """What it yields, from the folder if it finished before."""
    kept = folder and folder / f"{name}.npz"
    if kept and kept.exists():
        with np.load(kept) as saved:
            return list(zip(*saved.values(), strict=True))
    points = list(contestant(task))
    if kept and points:
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(kept) as scratch:
            np.savez(scratch, *zip(*points, strict=True))
    return points


def curve(points, truth):
    return [(spent, Errors.of(np.float32(found), truth).mae) for spent, found, _ in points]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="metr-la")
    parser.add_argument("--minutes", type=float, default=12, help="the most that STID may train")
    parser.add_argument("--keep", type=Path)
    parser.add_argument("-o", default="peers.html")
    arguments = parser.parse_args()
    logging.disable(logging.INFO)
    task = Task(arguments.data, arguments.minutes)
    folder = arguments.keep and arguments.keep / Path(arguments.data).name
    ours = points_of("anchornet", anchornet, task, folder)
    curves, rows = {"anchornet": curve(ours, task.truth)}, []
    print("anchornet (seconds, MAE):", np.round(curves["anchornet"], 3).tolist(), flush=True)
    for name, peer in PEERS.items():
        if points := points_of(name, peer, task, folder):
            _, found, note = points[-1]
            truth = np.where(np.isnan(found), np.nan, task.truth)
            curves[name], on_same_cells = curve(points, truth), curve(ours, truth)
            spent, mae = curves[name][-1]
            reached = min((at for at, error in on_same_cells if error <= mae), default=np.nan)
            rows.append((name, note, mae, spent, on_same_cells[-1][1], reached, spent / reached))
        else:
            rows.append((name, UNAVAILABLE, *[np.nan] * 5))
        print(*rows[-1][:4], sep="; ", flush=True)

    columns = ["peer", "how", "its MAE", "its seconds", "our MAE", "our seconds to match", "ratio"]
    table = pd.DataFrame(rows, columns=columns)
    print(table.round(3).to_string(index=False))
    series = [Series(name, *zip(*points, strict=True)) for name, points in curves.items()]
    chart = Chart("Accuracy against time", series, "seconds", f"MAE, {task.network.measure.label}")
    write_document(
        arguments.o, "roadcast and its peers", arguments.data, [chart, Table("Summary", table)]
    )


if __name__ == "__main__":
    main()

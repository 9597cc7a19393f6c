"""What every model must do, as checks that anyone can run on their own."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from roadcast.datasets.simulator import simulate
from roadcast.forecasting.fit import fit
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.pretrained import load_fitted
from roadcast.models.base import Model
from roadcast.models.registry import registered
from roadcast.network import Network
from roadcast.network.spans import Span
from roadcast.sources import read, with_known

PER_DAY = 48
FITTED_ROWS = 5 * PER_DAY + 17  # part of the way through a day
VALUES = ["forecast", "lower", "upper", "usual"]


class Subject:
    """A model fitted on the first days of a small simulated network."""

    def __init__(
        self, name: str, horizon: Span | None = None, settings: Mapping[str, object] | None = None
    ) -> None:
        self._name, self._horizon, self._settings = name, horizon, settings
        self.network = simulate(sensors=5, days=9, step_minutes=30)
        self.times = self.network.times
        self.training = self.network.until(self.times[FITTED_ROWS - 1])
        self.model = self.fit(self.training)

    def fit(self, network: Network, horizon: Span | None = None) -> Forecaster:
        horizon = horizon or self._horizon
        return fit(
            network,
            self._name,
            effort="quick",
            horizon=horizon,
            settings=self._settings,
            device="cpu",
        )


def scrambling_the_future_changes_no_forecast(subject: Subject) -> None:
    network, times, random = subject.network, subject.times, np.random.default_rng(0)
    for row in (100, FITTED_ROWS - 1, 7 * PER_DAY - 1, 7 * PER_DAY + 20):
        readings = network.readings.copy()
        readings[row + 1 :] = random.choice([0, 5, 120, np.nan], readings[row + 1 :].shape)
        honest, tempted = (
            subject.model.forecast(each, since=times[row - 30], at=times[row + 20])
            for each in (network, replace(network, readings=readings))
        )
        so_far = honest["issued"] <= times[row]
        _same(honest[so_far], tempted[so_far])


def a_backtest_equals_the_live_forecast(subject: Subject) -> None:
    backtest = subject.model.forecast(subject.network, since=subject.times[200])
    for time in subject.times[[200, FITTED_ROWS - 1, 6 * PER_DAY - 1, 6 * PER_DAY, -1]]:
        _same(
            backtest[backtest["issued"] == time],
            subject.model.forecast(subject.network.until(time)),
        )


def totals_in_a_backtest_see_no_future_and_equal_the_live_ones(subject: Subject) -> None:
    network, times, row = subject.network, subject.times, 8 * PER_DAY - 2
    readings = network.readings.copy()
    readings[row - 9 : row - 5, 0], readings[row + 1 :] = np.nan, 5
    network, groups = (
        replace(network, readings=readings),
        {"all": network.ids, "one": network.ids[:1]},
    )
    backtest = subject.model.forecast(
        network, since=times[row - PER_DAY], every=PER_DAY, total="1d", groups=groups
    )
    moved = subject.model.advanced(network.until(times[row - 1]))
    live = moved.forecast(network.between(times[row], times[row]), total="1d", groups=groups)
    _same(backtest[backtest["issued"] == times[row]], live)


def a_known_input_is_used_only_once_it_is_published(subject: Subject) -> None:
    network, times, row = subject.network, subject.times, 8 * PER_DAY + 14
    closure = pd.DataFrame({"start": times[[row - 3]], "end": times[[row + 6]], "open": 0})
    told = with_known(network, closure.assign(published=times[row + 1]))
    backtest = subject.model.forecast(told, since=times[row], at=times[row + 1])
    for time, then in ((times[row], network), (times[row + 1], told)):
        _same(backtest[backtest["issued"] == time], subject.model.forecast(then.until(time)))


def a_model_moved_forward_needs_only_the_later_readings(subject: Subject) -> None:
    network, model = subject.network, subject.model
    moved = model.advanced(network.until(subject.times[350]))
    _same(moved.forecast(network.since(subject.times[351])), model.forecast(network))


def the_order_of_rows_and_columns_changes_nothing(subject: Subject) -> None:
    wide = subject.network.to_frame().sample(frac=1, random_state=0).iloc[:, ::-1].reset_index()
    long = wide.melt("timestamp", var_name="sensor").dropna().sample(frac=1, random_state=1)
    for shuffled in (wide, long):
        _same(subject.model.forecast(read(shuffled)), subject.model.forecast(subject.network))


def a_saved_model_forecasts_the_same(subject: Subject) -> None:
    with TemporaryDirectory() as folder:
        subject.model.save(path := Path(folder, "model.roadcast"))
        _same(load_fitted(path).forecast(subject.network), subject.model.forecast(subject.network))


def the_same_seed_gives_the_same_model(subject: Subject) -> None:
    again = subject.fit(subject.training)
    _same(again.forecast(subject.network), subject.model.forecast(subject.network))


def a_new_sensor_is_forecast_and_changes_no_other(subject: Subject) -> None:
    table = subject.network.to_frame().iloc[:, 1:]  # and the first has been retired
    with_new = table.assign(newcomer=40.0 + np.arange(len(table)) % 3)
    without, beside = (subject.model.forecast(read(each)) for each in (table, with_new))
    new, retired = beside["sensor"] == "newcomer", without["sensor"] == subject.network.ids[0]
    _same(beside[~new], without)
    _require(set(beside["basis"][new]) == {"new"}, "its basis is not 'new'")
    _require(beside["forecast"][new].between(20, 70).all(), "its forecast is far from its readings")
    _require(set(without["basis"][retired]) == {"usual"}, "a retired sensor's basis is not 'usual'")


def awkward_networks_get_sound_forecasts(subject: Subject) -> None:
    training = subject.training
    readings = training.readings.copy()
    readings[:, 0], readings[:, 1] = 55, np.nan
    lone = replace(training.select(training.ids[:1]), graph=None)
    for network in (replace(training, readings=readings), lone):
        table = subject.fit(network, horizon=5).forecast(network)
        _require(len(table) == 5 * len(network.sensors), "rows are missing")
        _require(np.isfinite(table[VALUES].to_numpy()).all(), "some values are not finite")
        in_order = (table["lower"] >= 0) & table["forecast"].between(table["lower"], table["upper"])
        _require(in_order.all(), "a forecast lies outside its interval, or below zero")


CHECKS: tuple[Callable[[Subject], None], ...] = (
    scrambling_the_future_changes_no_forecast,
    a_backtest_equals_the_live_forecast,
    totals_in_a_backtest_see_no_future_and_equal_the_live_ones,
    a_known_input_is_used_only_once_it_is_published,
    a_model_moved_forward_needs_only_the_later_readings,
    the_order_of_rows_and_columns_changes_nothing,
    a_saved_model_forecasts_the_same,
    the_same_seed_gives_the_same_model,
    a_new_sensor_is_forecast_and_changes_no_other,
    awkward_networks_get_sound_forecasts,
)


def check_model(
    model: type[Model[Any]] | str,
    *,
    horizon: Span | None = None,
    settings: Mapping[str, object] | None = None,
) -> None:
    """Run the checks that roadcast's own models pass, on a small simulated network.

    Args:
        model: A subclass of `roadcast.models.Model`, or the name of a registered model.
        horizon: The horizon to fit; 12 steps by default.
        settings: Changes to the model's config.

    Raises:
        AssertionError: Naming the first check that fails.
    """
    name = model if isinstance(model, str) else "model-being-checked"
    with nullcontext() if isinstance(model, str) else registered(name, model):
        subject = Subject(name, horizon, settings)
        for check in CHECKS:
            try:
                check(subject)
            except AssertionError as failure:
                rule = check.__name__.replace("_", " ")
                raise AssertionError(f"The model fails the check that {rule}: {failure}") from None


def _same(first: pd.DataFrame, second: pd.DataFrame) -> None:
    """Up to the rounding that another size of batch brings."""
    first, second = (each.reset_index(drop=True) for each in (first, second))
    pd.testing.assert_frame_equal(first, second, rtol=0, atol=1e-3)


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise AssertionError(otherwise)

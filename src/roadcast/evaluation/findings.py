"""What a backtest found and how far to trust it, in the sentences that every output shares."""

import numpy as np

from roadcast.evaluation.backtest import Backtest
from roadcast.evaluation.forecasts import ModelForecasts
from roadcast.evaluation.hindsight import hindsight, inputs_used
from roadcast.network.clock import DAY, HOUR, Integers
from roadcast.scoring.significance import Gap

IDS_NAMED = 3
FAIR_HISTORY = 7 * DAY  # seconds of readings, with which every baseline can do its job


def which_is_better(first: str, second: str, gap: Gap, second_mae: float) -> str:
    """The finding of a comparison, where `gap` is the first's MAE minus the second's."""
    maes = [second_mae + gap.difference, second_mae]
    names, low, high = [first, second], gap.low, gap.high
    if gap.difference > 0:
        maes, names, low, high = maes[::-1], names[::-1], -high, -low
    scores = f"MAE {figure(maes[0])} against {figure(maes[1])}"
    if gap.difference == 0:
        sentence = f"{first} and {second} have the same MAE, {figure(second_mae)}."
    elif not gap.tested:
        sentence = (
            f"{names[0]} scored better than {names[1]} ({scores}), "
            "but the period is too short to test the gap."
        )
    else:
        standing = "better" if gap.significant else "not clearly better"
        finding = "significant" if gap.significant else "not significant"
        sentence = (
            f"{names[0]} is {standing} than {names[1]}: {scores}, and the gap is {finding} "
            f"(95% interval {figure(-high)} to {figure(-low)})."
        )
    return f"T{sentence[1:]}" if sentence.startswith("the ") else sentence


def figure(value: float) -> str:
    """Three or four digits of an error, whatever its unit."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value + 0:.{4 if abs(value) >= 1 else 3}g}"


def caveats(backtest: Backtest, cells_by_sensor: Integers) -> list[str]:
    """Whatever makes the scores look better or broader than they are, a sentence each."""
    network, clock = backtest.truth.network, backtest.of_cells.truth.network.clock
    found = [
        f"{source.name} was fitted on data up to {clock.time(source.fitted_to)}, which "
        "includes readings scored here, so the scores flatter it."
        for source in flattered(backtest)
    ]
    if len(unscored := network.sensors.index[cells_by_sensor == 0]):
        some = ", ".join(unscored[:IDS_NAMED]) + (" and others" * (len(unscored) > IDS_NAMED))
        found.append(
            f"Nothing could be scored for {len(unscored):,} of {len(cells_by_sensor):,} "
            f"{backtest.members}s: {some}."
        )
    if (history := seconds_of_history(backtest.of_cells)) < FAIR_HISTORY:
        held = f"{history / DAY:.0f} days" if history >= 2 * DAY else f"{history / HOUR:.0f} h"
        found.append(
            f"The baselines learn from this data alone, which has {held} of readings before the "
            "first forecast, so they start out easy to beat; include earlier readings."
        )
    return [*found, *_on_known_inputs(backtest.of_cells), *backtest.notes]


def _on_known_inputs(backtest: Backtest) -> list[str]:
    """The inputs that were known only in hindsight, and those that a model had to do without."""
    network, first = backtest.truth.network, int(backtest.issues[0])
    scored = range(first + 1, min(backtest.stop, network.stop))
    # Inputs may well end where the readings do, so no horizon is followed beyond that.
    issues = range(first, max(scored.stop - backtest.horizon, first + 1))
    models = [each for each in backtest.sources.values() if isinstance(each, ModelForecasts)]
    used = [name for model in models for name in inputs_used(model.forecaster, model.data)]
    return hindsight(network, scored, used) + [
        f"{model.name}: {note}" if backtest.rivals else note
        for model in models
        for note in model.forecaster.known_notes(model.data, issues, backtest.horizon)
    ]


def flattered(backtest: Backtest) -> list[ModelForecasts]:
    """The models that are being scored on readings that they were fitted on."""
    models = (each for each in backtest.sources.values() if isinstance(each, ModelForecasts))
    return [model for model in models if backtest.of_cells.issues[0] < model.fitted_to]


def seconds_of_history(backtest: Backtest) -> int:
    """The time covered by trusted readings up to the first issue."""
    network = backtest.truth.network
    before = backtest.truth.values[: max(int(backtest.issues[0]) + 1 - network.start, 0)]
    return int((~np.isnan(before)).any(axis=1).sum()) * network.clock.step

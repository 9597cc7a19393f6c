"""What a model learned of each known input, in a manager's words."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from roadcast.forecasting.forecaster import Forecaster
from roadcast.network.known import OPEN
from roadcast.report.document import Table, Text

TITLE = "What the known inputs do"
FELT_SHARE = 1 / 3  # of the strongest effect, at which a sensor counts as feeling it
SENSORS_NAMED = 3
MOST_ROWS = 20


def effects_block(forecaster: Forecaster) -> Table | Text:
    """A row for each label, and for each number at its strongest."""
    effects, tried = forecaster.effects(), forecaster.memory.effects.tried
    useless = useless_inputs(forecaster)
    for name, cases in effects.groupby("input").case:
        useless += [f"{name}: {label}" for label in tried[str(name)] if label not in set(cases)]
    findings = ["Closures need no learning, and are applied as given."] * (OPEN in tried)
    if useless:
        findings.append(f"Given, but with no clear effect and so not used: {', '.join(useless)}.")
    if effects.empty:
        return Text(TITLE, " ".join(findings))
    quantity = forecaster.network.measure.quantity or "the readings"
    rows = pd.DataFrame(
        [
            (name, case, effect, where)
            for name, case, by_sensor in _cases(effects, tried)
            for effect, where in _where_felt(by_sensor, len(forecaster.network.sensors))
        ],
        columns=["input", "when it is", "change", "where"],
    )
    rows = rows.sort_values("change", key=abs, ascending=False, kind="stable")
    if len(rows) > MOST_ROWS:
        findings.append(f"Shown are the {MOST_ROWS} largest of {len(rows)} effects.")
    note = f"The change in {quantity} with all else equal, at the typical sensor that feels it."
    rows = rows[:MOST_ROWS].assign(change=rows.change.map(_percent))
    return Table(TITLE, rows, " ".join([note, *findings]), is_prose=True)


def useless_inputs(forecaster: Forecaster) -> list[str]:
    """Those that the fit was given, and found no effect of."""
    return sorted({*forecaster.inputs} - {*weightiest_inputs(forecaster), OPEN})


def weightiest_inputs(forecaster: Forecaster) -> list[str]:
    """Those that have an effect, the largest first."""
    effects = forecaster.effects()
    sizes = effects.effect.abs().groupby([effects.input, effects.case]).mean()
    return sizes.groupby("input").max().sort_values(ascending=False).index.tolist()


def _cases(
    effects: pd.DataFrame, labels: dict[str, list[str]]
) -> Iterator[tuple[str, str, "pd.Series[float]"]]:
    """Each input and case that is shown, with its effect at the sensors that it was given for."""
    for name, rows in effects.groupby("input"):
        table = rows.pivot(index="sensor", columns="case", values="effect")
        is_labelled = bool(labels[str(name)])
        for case in table.columns if is_labelled else [table.abs().mean().idxmax()]:
            yield str(name), str(case), table[case].dropna()


def _where_felt(effects: "pd.Series[float]", sensors: int) -> Iterator[tuple[float, str]]:
    """The median effect among the sensors that feel it, for a fall and for a rise."""
    least = FELT_SHARE * effects.abs().max()
    for side in (-1, 1):
        felt = effects[side * effects >= least].sort_values(key=abs, ascending=False)
        if felt.empty:
            continue
        where = f"at {', '.join(sorted(felt.index[:SENSORS_NAMED]))}"
        if len(felt) > SENSORS_NAMED:
            count = "all" if len(felt) == sensors else f"{len(felt):,} of"
            most = f"{felt.index[0]} ({_percent(felt.iloc[0])})"
            where = f"at {count} {sensors:,} sensors, and most at {most}"
        yield float(np.median(felt)), where


def _percent(share: float) -> str:
    return f"{share:+.{0 if abs(share) >= 0.05 else 1}%}"

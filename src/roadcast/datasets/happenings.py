"""The simulator's weather, events and closures, and the true size of their effects."""

from collections.abc import Collection, Iterator
from typing import Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roadcast.errors import RoadcastError
from roadcast.network import Clock, Known
from roadcast.network.clock import DAY, HOUR
from roadcast.network.known import ALWAYS, COLUMNS, EVERY_SENSOR, OPEN

Kind = Literal["weather", "events", "closures"]

# Each effect multiplies the expected reading: -0.15 is 15% less.
HEAVY_RAIN = 2.0  # mm in an hour; lighter rain acts in proportion, and heavier does no more
RAIN_EFFECT = {"speed": -0.15, "flow": -0.2}
USUAL_TEMPERATURE = 8.0
EFFECT_PER_DEGREE = {"speed": 0.005, "flow": 0.015}
MATCH_EFFECT = {"speed": -0.3, "flow": 0.5}

MATCH = "match"
STADIUM_SENSORS = 3  # the first few
MATCH_HOURS = 3
MATCHES_PER_DAY = 0.35
CLOSURES_PER_DAY = 0.2
DAYS_AHEAD = 14  # so that a forecast from the last reading can use them


def happenings(
    kinds: Collection[Kind], clock: Clock, first_day: int, days: int, ids: pd.Index, seed: int
) -> Known:
    """Each kind has its own random numbers, so it is the same with or without the others."""
    if unknown := set(kinds) - set(get_args(Kind)):
        raise RoadcastError(f"Cannot simulate {min(unknown)!r}; use weather, events or closures.")
    makers = {"weather": _weather, "events": _matches, "closures": _closures}
    blank = {"sensor": EVERY_SENSOR, "label": "", "published": ALWAYS}
    rows = pd.DataFrame(
        blank | row
        for number, (kind, make) in enumerate(makers.items())
        if kind in kinds
        for row in make(np.random.default_rng([seed, number + 1]), days + DAYS_AHEAD, ids)
    ).reindex(columns=list(COLUMNS))
    rows[["start", "end"]] = first_day * DAY + rows[["start", "end"]] * HOUR
    return Known.of(clock, rows)


def true_factors(known: Known, slots: range, ids: pd.Index, quantity: str) -> NDArray[np.float64]:
    """(slot, sensor): what each expected reading is multiplied by.

    Flow goes with the share of the road that is open. A shut road has no speed.
    """

    def of(name: str, label: str = "", otherwise: float = 0) -> NDArray[np.float64]:
        values, covered, column_of = known.laid(name, slots, ids, slots.stop, label)
        return np.asarray(np.nan_to_num(values - otherwise) * covered, float)[:, column_of]

    factors = 1 + RAIN_EFFECT[quantity] * np.minimum(of("rain") / HEAVY_RAIN, 1)
    factors *= 1 + EFFECT_PER_DEGREE[quantity] * of("temperature", otherwise=USUAL_TEMPERATURE)
    factors *= 1 + MATCH_EFFECT[quantity] * of("event", MATCH)
    shares = 1 + of(OPEN, otherwise=1)
    return factors * (shares if quantity == "flow" else np.where(shares > 0, 1, np.nan))


def as_table(known: Known) -> pd.DataFrame:
    """As a user would write it, with a column for each input."""
    rows = known.rows
    said = rows.label.where(rows.label != "", rows.value.astype(str))
    table = rows.assign(said=said).pivot(
        index=["start", "end", "sensor"], columns="input", values="said"
    )
    table = table.reset_index().rename_axis(columns=None)
    return table.assign(**{c: known.clock.moments(table[c].to_numpy()) for c in ("start", "end")})


# Rows count hours from the first midnight.
Rows = Iterator[dict[str, object]]


def _weather(random: np.random.Generator, days: int, ids: pd.Index) -> Rows:
    """Showers that last some hours, and warm and cold spells that last some days."""
    damp = warmth = 0.0
    for hour, shocks in enumerate(random.standard_normal((24 * days, 2))):
        damp = 0.85 * damp + 0.53 * shocks[0]
        warmth = 0.98 * warmth + shocks[1]
        afternoon = 3 * np.cos(2 * np.pi * (hour - 15) / 24)
        values = {
            "rain": max(3 * (damp - 1), 0),
            "temperature": USUAL_TEMPERATURE + warmth + afternoon,
        }
        for name, value in values.items():
            yield {"input": name, "start": hour, "end": hour + 1, "value": round(value, 1)}


def _matches(random: np.random.Generator, days: int, ids: pd.Index) -> Rows:
    for day in range(days):
        if random.random() < MATCHES_PER_DAY:
            start = 24 * day + int(random.integers(11, 21))
            match = {"input": "event", "label": MATCH, "value": 1}
            for sensor in ids[:STADIUM_SENSORS]:
                yield match | {"start": start, "end": start + MATCH_HOURS, "sensor": sensor}


def _closures(random: np.random.Generator, days: int, ids: pd.Index) -> Rows:
    """One sensor's road is shut or half open, for up to two days."""
    for day in range(days):
        if random.random() < CLOSURES_PER_DAY:
            start = 24 * day + int(random.integers(24))
            span = {"start": start, "end": start + int(random.integers(6, 49))}
            sensor, share = random.choice(ids), random.choice([0, 0, 0.5])
            yield span | {"input": OPEN, "sensor": sensor, "value": share}

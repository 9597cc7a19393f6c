"""The effects in users' terms: a table of their sizes, and notes on inputs that cannot be used."""

import numpy as np
import pandas as pd

from roadcast.effects.terms import Effects, Term
from roadcast.network import Known, Network
from roadcast.network.known import LAST_SLOT, OPEN

NAMED_LABELS = 5


def effect_table(effects: Effects, ids: list[str]) -> pd.DataFrame:
    """See `Forecaster.effects`."""
    rows = [
        (term.signal.name, case, ids[sensor], float(np.expm1(size * term.by_sensor[sensor])))
        for term in effects.terms
        for case, size in _cases(term)
        for sensor in np.flatnonzero(term.met)
    ]
    return pd.DataFrame(rows, columns=["input", "case", "sensor", "effect"])


def _cases(term: Term) -> list[tuple[str, float]]:
    signal = term.signal
    if signal.label:
        return [(signal.label, term.sizes[0])]
    sizes = list(zip(signal.knots, term.sizes.tolist(), strict=True))
    if signal.is_occasional:
        return [(f"{knot:.3g}", size) for knot, size in sizes]
    (lowest, base), *higher = sizes
    return [(f"{knot:.3g} against {lowest:.3g}", size - base) for knot, size in higher]


def notes_on(effects: Effects, network: Network, issues: range, steps: int) -> list[str]:
    """See `Forecaster.known_notes`."""
    known = network.known or Known.blank(network.clock)
    ahead = known.between(issues[0] + 1, issues[-1] + steps + 1)
    notes = []
    if untried := [name for name in ahead.names if name != OPEN and name not in effects.tried]:
        notes.append(
            f"The model was not fitted with {_listed(untried)}, so the forecast goes without; "
            "fit with --known to learn the effect."
        )
    for name in (name for name in ahead.names if name in effects.tried):
        if bool(ahead.labels(name)) != bool(effects.tried[name]) and ahead.has_values(name):
            kinds = ("numbers", "labels") if effects.tried[name] else ("labels", "numbers")
            notes.append(f"{name!r} has {kinds[0]} but was fitted as {kinds[1]}, so is not used.")
        elif unseen := sorted(set(ahead.labels(name)) - set(effects.tried[name])):
            notes.append(
                f"{name!r} has {_listed(unseen)}, which training never saw, so the forecast allows "
                "nothing for that."
            )
    signals = {term.signal.name: term.signal for term in effects.terms}
    for name, signal in signals.items():
        if name not in known.names and name != OPEN:
            notes.append(f"{name!r} is not given, so the forecast goes without it; use --known.")
        elif not signal.is_occasional and (gap := _gap(ahead, name, network, issues[-1], steps)):
            notes.append(f"{name!r} {gap}, so the forecast goes without it there.")
    return notes


def _gap(known: Known, name: str, network: Network, issue: int, steps: int) -> str | None:
    slots, sensors = range(issue + 1, issue + steps + 1), network.sensors.index
    missing = np.flatnonzero(~known.laid(name, slots, sensors, issue).covered.any(axis=1))
    if not len(missing):
        return None
    where = f"{len(missing):,} of the {steps:,} steps, from {known.clock.time(slots[missing[0]])}"
    if known.laid(name, slots, sensors, LAST_SLOT).covered[missing].any():
        return f"was published after the issue time for {where}"
    return f"is missing for {where}"


def _listed(names: list[str]) -> str:
    more = len(names) - NAMED_LABELS
    return ", ".join(map(repr, names[:NAMED_LABELS])) + f" and {more} more" * (more > 0)

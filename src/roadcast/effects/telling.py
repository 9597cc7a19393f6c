"""The effects in users' terms: a table of their sizes, and notes on inputs that cannot be used."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roadcast.effects.terms import Effects, Term
from roadcast.network import Known, Network
from roadcast.network.known import ANY_LABEL, LAST_SLOT, OPEN
from roadcast.sources.wording import listing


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
    sizes = list(zip(_spelled(signal.knots), term.sizes.tolist(), strict=True))
    if signal.is_occasional:
        return sizes
    (lowest, base), *higher = sizes
    return [(f"{knot} against {lowest}", size - base) for knot, size in higher]


def _spelled(knots: tuple[float, ...]) -> list[str]:
    """With three digits, or as many more as tell them apart."""
    for digits in range(3, 10):
        words = [np.format_float_positional(x, digits, fractional=False, trim="-") for x in knots]
        if len(set(words)) == len(words):
            break
    return words


def notes_on(
    effects: Effects, tail: Network, network: Network, issues: range, steps: int
) -> list[str]:
    """See `Forecaster.known_notes`. The `tail` is the model's own last days."""
    if network.known is None and tail.known is None and not effects.terms:
        return []
    known = network.known or Known.blank(network.clock)
    ahead = known.between(issues[0] + 1, issues[-1] + steps + 1)
    notes = []
    if untried := [name for name in ahead.names if name != OPEN and name not in effects.tried]:
        notes.append(
            f"The model was not fitted with {listing(untried)}, so the forecast goes without; "
            "fit with --known to learn the effect."
        )
    unusable = of_another_kind(effects, ahead)
    notes += [f"{why}, so the forecast goes without it." for why in unusable.values()]
    general = [term.signal.name for term in effects.terms if term.signal.label == ANY_LABEL]
    for name in sorted(effects.tried.keys() & ahead.names - unusable.keys()):
        if unseen := sorted(set(ahead.labels(name)) - set(effects.tried[name])):
            allowance = "as for any other" if name in general else "nothing for that"
            notes.append(
                f"{name!r} has {listing(unseen)}, which training never saw, so the forecast allows "
                f"{allowance}."
            )
    for name, signal in {term.signal.name: term.signal for term in effects.terms}.items():
        if name not in known.names:
            notes.append(f"{name!r} is not given, so the forecast goes without it; use --known.")
        elif signal.is_occasional or name in unusable:
            continue
        elif gap := _gap(ahead, name, network, issues, steps):
            notes.append(f"{name!r} {gap}, so the forecast goes without it there.")
    shares = tail.between(tail.stop - 1, tail.stop).open_shares() if len(tail) else None
    if shares is not None and OPEN not in known.names:
        shut = listing(tail.sensors.index[shares[0] < 1].tolist())
        notes.append(
            f"No closures are given, so {shut} is forecast as open, though it was not at the end "
            "of the model's data; use --known."
        )
    return notes


def of_another_kind(effects: Effects, known: Known) -> dict[str, str]:
    """By name, a complaint about each input in use that has labels for numbers, or the reverse."""
    found = {}
    for signal in (term.signal for term in effects.terms):
        if bool(known.labels(signal.name)) != bool(signal.label) and known.has_values(signal.name):
            given, fitted = ("numbers", "labels") if signal.label else ("labels", "numbers")
            found[signal.name] = (
                f"{signal.name!r} has {given}, but the model was fitted on {fitted}"
            )
    return found


def _gap(known: Known, name: str, network: Network, issues: range, steps: int) -> str | None:
    """Where a number is missing from the first issue's first step to the last one's last."""
    slots, sensors = range(issues[0] + 1, issues[-1] + steps + 1), network.sensors.index

    def missing(known_at: int) -> NDArray[np.bool_]:
        _, covered, column_of = known.laid(name, slots, sensors, known_at)
        return np.asarray(covered[:, np.unique(column_of)] == 0)

    gaps = missing(issues[-1])
    if not len(rows := np.flatnonzero(gaps.any(axis=1))):
        return None
    where = f"{len(rows):,} of the {len(slots):,} steps, from {known.clock.time(slots[rows[0]])}"
    where += "" if gaps[rows].all() else ", at some sensors"
    if missing(LAST_SLOT).sum() < gaps.sum():
        return f"was published after the issue time for {where}"
    return f"is missing for {where}"

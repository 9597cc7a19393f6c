"""Series and values that the rest of the grid shows to be no sensor's readings."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roadcast.network import Network
from roadcast.sources.cells.headers import words
from roadcast.sources.layout.observations import Observations
from roadcast.sources.layout.outline import Precedent
from roadcast.sources.wording import counted, listing

SAMPLED_TIMES = 1024
COMPARED_TIMES = 96
NEIGHBOURS = 10
AGREEMENT = 0.95  # the share of times at which a total must be right
EVIDENCE = 26  # in bits: the odds against one of the subsets agreeing by chance
FASTEST = 130  # a speed above this that recurs far above all others is a code, in any unit
CODES = {99, 127, 255, 999, 1023, 2047, 4095, 9999, 32_767, 65_535, 99_999, 999_999, 2**31}

Series = NDArray[np.float64]  # (sensor, time)

# Every subset of a series' neighbours and of the one sum of all the others, as columns of 0 and 1.
_SUBSETS = np.array(list(product((0.0, 1.0), repeat=NEIGHBOURS + 1))).T[::-1, 1:].copy()


def sifted(
    network: Network, parts: Sequence[Observations], precedent: Precedent, notes: list[str]
) -> tuple[Network, tuple[str, ...]]:
    """The network without totals and codes, and the names of all that proved to be no sensor."""
    network, ids = _without_codes(network, notes), network.ids
    totals = [sensor for sensor in ids if sensor in precedent.choices.left_out]
    layouts = [part.layout for part in parts]
    if any(layout.sensor for layout in layouts):
        new = [sensor for sensor in ids if sensor not in precedent.ids and sensor not in totals]
        totals += [sensor for sensor in new if "total" in sensor.lower().split("_")]
    if not any(layout.is_wide and layout.is_chosen for layout in layouts):
        # A subtotal stands beside its parts by name, or else in the file or by its name's end.
        beside = sorted(ids, key=lambda sensor: sensor.split("_")[:0:-1])
        if all(layout.is_wide for layout in layouts):
            beside = list(dict.fromkeys(sensor for part in parts for sensor in part.ids))
        for order in [ids] if beside == ids else [ids, beside]:
            totals += _totals(network, [s for s in order if s not in totals], precedent.ids)
    if 0 < len(totals) < len(ids):
        notes.append(f"Left out the totals {listing(totals)}, which add up or average others.")
        network = network.select(set(ids) - set(totals))
    others = [column for layout in layouts for column in layout.no_readings]
    return network, tuple(dict.fromkeys([*precedent.choices.left_out, *totals, *others]))


def _totals(network: Network, order: Sequence[str], known: Collection[str]) -> list[str]:
    """The sensors that are the sum or the mean of others, or a total's copy of a single one.

    A subtotal is sought among its neighbours in `order`. Sensors already `known` are no totals.
    """
    sample = network.readings[:: len(network) // SAMPLED_TIMES + 1]
    series = sample.T[network.sensors.index.get_indexer(pd.Index(order))].astype(float)
    present, series = ~np.isnan(series), np.nan_to_num(series)
    remaining = np.flatnonzero(series.any(axis=1))
    everything, everyone = series.sum(axis=0), present[remaining].sum(axis=0)
    totals: list[int] = []
    copies = []
    # Smallest first, so that subtotals are gone before a grand total is tried.
    for own in remaining[series[remaining].sum(axis=1).argsort(kind="stable")]:
        if order[own] in known or (count := present[own].sum()) < 4:
            continue
        times = np.flatnonzero(present[own])[:: count // COMPARED_TIMES + 1]
        place = int(np.searchsorted(remaining, own))
        first = np.clip(place - NEIGHBOURS // 2, 0, max(len(remaining) - NEIGHBOURS - 1, 0))
        near = remaining[first : first + NEIGHBOURS + 1]
        near, target = near[near != own], series[own, times]
        parts, counts = series[near[:, None], times], present[near[:, None], times]
        twins = near[(parts == target).sum(axis=1) >= AGREEMENT * len(target)]
        copies += [(own, twin) for twin in twins if _bits(target, 1) > EVIDENCE]
        if len(remaining) > len(near) + 1:
            parts = np.vstack([parts, everything[times] - target - parts.sum(axis=0)])
            counts = np.vstack([counts, everyone[times] - 1 - counts.sum(axis=0)])
        if _is_total(target, parts, counts.astype(float)):
            totals.append(own)
            remaining = remaining[remaining != own]
            everything, everyone = everything - series[own], everyone - present[own]

    # Two sensors may well agree, so a copy is a total only if its name says so.
    terms = {"total"}.union(*(words(order[total]) for total in totals))
    for own, twin in copies:
        ours, theirs = set(words(order[own])), set(words(order[twin]))
        is_named = (
            any(word.isalpha() for word in (ours - theirs) & terms) and not (theirs - ours) & terms
        )
        if {own, twin}.isdisjoint(totals) and (ours < theirs or (is_named and not theirs < ours)):
            totals.append(own)
    return [order[total] for total in sorted(totals)]


def _is_total(target: Series, parts: Series, counts: Series) -> bool:
    """Whether some subset of `parts` adds up or averages to `target`, beyond chance."""
    decimals = next((n for n in range(3) if np.abs(target - target.round(n)).max() < 1e-4), 3)
    rounding = 0.501 / 10**decimals
    if _bits(target, 2 * rounding) < EVIDENCE:
        return False
    subsets = _SUBSETS[: len(parts), : 2 ** len(parts) - 1]
    busy = target.argsort()[[-2, -3, len(target) * 2 // 3]]  # which rule out nearly every subset
    for is_mean in (False, True):
        slack = rounding if is_mean else 3 * rounding * bool(decimals) + 0.01
        fitting = subsets
        for times, share in ((busy, 0.6), (slice(None), AGREEMENT)):
            sums = parts[:, times].T @ fitting
            if is_mean:
                sums /= np.maximum(counts[:, times].T @ fitting, 1)
            is_right = np.abs(sums - target[times, None]) <= slack
            fitting = fitting[:, is_right.sum(axis=0) >= share * len(sums)]
            if not fitting.size:
                break
        if any(_make_it_together(parts[subset > 0], target) for subset in fitting.T[:8]):
            return True
    return False


def _make_it_together(parts: Series, total: Series) -> bool:
    """Whether the parts are no mere copies of the total, or one series at different scales."""
    if (parts == total).any(axis=0).mean() >= AGREEMENT:
        return False
    strengths = np.linalg.svd(parts - parts.mean(axis=1, keepdims=True), compute_uv=False)
    return len(strengths) > 1 and bool(strengths[1] > 0.01 * strengths[0])


def _bits(series: Series, precision: float) -> float:
    """How unlikely it is that all of a series is matched by chance."""
    spread = np.abs(series - series.mean()).mean()
    return float(len(series) * np.log2(1 + 3 * spread / precision))


def _without_codes(network: Network, notes: list[str]) -> Network:
    """Leave out a value such as 255 or 9999 that recurs far above every reading."""
    readings = network.readings
    top = float(np.fmax.reduce(readings, axis=None))
    if top in CODES or (network.measure.quantity == "speed" and top > FASTEST):
        is_code = readings == top
        rest = np.fmax.reduce(readings, axis=None, where=~is_code, initial=0)
        if is_code.sum() >= 3 and top > 1.5 * rest > 0:
            notes.append(
                f"Left out {counted(is_code.sum(), 'value')} of {top:.0f}, a code for none."
            )
            return replace(network, readings=np.where(is_code, np.float32("nan"), readings))
    return network

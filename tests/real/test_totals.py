"""Run with -s to print the coverages in docs/totals.md."""

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.vq import kmeans2

import roadcast
from roadcast.evaluation.evaluate import open_entries, plan_backtest

HOLIDAYS = {"berlin": "DE-BE", "glasgow": "GB-SCT", "paris-bikes": "FR"}


def every_kind_of_group(sensors):
    """Names begin with the kind. Without road names, an id's first part names its site."""
    places = sensors[["latitude", "longitude"]].dropna()
    kinds = {
        "sensor": sensors.index,
        "road": sensors.get("road", sensors.index.str.split("[-_]").str[0]),
        "neighbourhood": pd.Series(
            kmeans2(places, len(places) // 15, minit="++", rng=0)[1], places.index
        ),
        "random": np.random.default_rng(0).permutation(len(sensors)) // 10,
        "network": 0,
    }
    pairs = pd.DataFrame(kinds, sensors.index).melt(ignore_index=False).dropna()
    pairs["group"] = pairs["variable"] + " " + pairs["value"].astype(str)
    is_several = pairs.groupby("group")["value"].transform("size") > 1
    return pairs[is_several | (pairs["variable"] == "sensor")][["group"]]


def coverage(model, network, total, level=80, **options):
    """By kind of group, over the last fifth of the data."""
    groups, since = every_kind_of_group(network.sensors), network.times[len(network) * 4 // 5]
    entries = open_entries(model)
    backtest = plan_backtest(entries, network, since, total=total, groups=groups, **options)
    inside = scored = 0
    for block in backtest.blocks():
        (lower, upper), truth = block.subject.interval(level), block.targets.values
        inside += ((lower <= truth) & (truth <= upper)).sum(axis=(0, 1))
        scored += block.targets.scored.sum(axis=(0, 1))
    kinds = backtest.truth.network.sensors.index.str.split().str[0]
    counts = pd.DataFrame({"inside": inside, "scored": scored}).groupby(kinds).sum()
    return 100 * counts["inside"] / counts["scored"]


@pytest.mark.parametrize("name", HOLIDAYS)
@pytest.mark.parametrize("total", ["1d", "7d"])
def test_intervals_of_totals_hold_their_level(real_networks, name, total):
    network = roadcast.read(real_networks / name, holidays=HOLIDAYS[name])
    covered = coverage("pretrained", network, total)
    print(name, total, covered.round().to_dict())
    # A fifth of the data may hold only five separate weeks, so their coverage is rough.
    assert covered.between(*((74, 86) if total == "1d" else (55, 95))).all()

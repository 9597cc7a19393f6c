"""Run with -s to print the coverages in docs/totals.md."""

from collections import defaultdict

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


def tally(model, network, total, since):
    """Sums by kind of group, over the totals issued as each day ends."""
    groups = every_kind_of_group(network.sensors)
    backtest = plan_backtest(open_entries(model), network, since, total=total, groups=groups)
    sums = defaultdict(int)
    for block in backtest.blocks():
        truth, scored = block.targets.values, block.targets.scored
        columns = {"scored": scored, "truth": truth, "forecast": block.forecasts["model"]}
        for level in (80, 95):
            lower, upper = block.subject.interval(level)
            columns[level] = (lower <= truth) & (truth <= upper)
        for name, values in columns.items():
            sums[name] += values.sum(axis=(0, 1), where=scored)
    return pd.DataFrame(sums).groupby(backtest.truth.network.sensors.index.str.split().str[0]).sum()


def coverage(sums, *title):
    """Of the 80% intervals, in percent."""
    covered = sums[[80, 95]].div(sums["scored"], axis=0) * 100
    bias = sums["forecast"]["network"] / sums["truth"]["network"] - 1
    print("\n", *title, f"bias {bias:+.1%}", covered.round().astype(int).to_dict())
    return covered[80]


def last_fifth(network):
    return network.times[len(network) * 4 // 5]


@pytest.fixture(scope="module", params=HOLIDAYS)
def network(real_networks, request):
    return roadcast.read(real_networks / request.param, holidays=HOLIDAYS[request.param])


def test_intervals_of_daily_totals_hold_their_level(network):
    sums = tally("pretrained", network, "1d", last_fifth(network))
    assert coverage(sums, network.clock.holidays, "1d").between(74, 86).all()


def test_those_of_weekly_totals_come_near_it(network):
    sums = tally("pretrained", network, "7d", last_fifth(network))
    # A fifth of the data may hold only five separate weeks, too few to judge the whole network by.
    assert coverage(sums, network.clock.holidays, "7d").drop("network").between(65, 90).all()


def test_they_are_of_use_with_three_days_of_history(network):
    clock, sums = network.clock, []
    days = range(clock.day(clock.slot(last_fifth(network))), clock.day(network.stop) - 1)
    for day in days[:: len(days) // 16]:
        four = network.between(clock.first_slot(day - 3), clock.first_slot(day + 1))
        if np.isfinite(four.readings).any(axis=1).mean() > 0.95:
            sums.append(tally("pretrained", four, "1d", clock.time(clock.first_slot(day) - 1)))
    sums = pd.concat(sums).groupby(level=0).sum()
    assert coverage(sums, clock.holidays, "three days")["sensor"] > 70


def test_they_are_of_use_without_a_day_network(network):
    model = roadcast.fit(network, "climatology", horizon="1d", until=last_fifth(network))
    sums = tally(model, network, "1d", None)
    assert coverage(sums, network.clock.holidays, "climatology")["sensor"] > 60


def test_a_freeway_s_daily_mean_speeds(real_networks):
    network = roadcast.read(real_networks / "metr-la", holidays="US")
    sums = tally("pretrained", network, "1d", last_fifth(network))
    assert coverage(sums, "metr-la")["sensor"] > 65

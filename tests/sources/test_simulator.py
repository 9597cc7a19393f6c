import hashlib

import numpy as np
import pandas as pd
import pytest

import roadcast
from roadcast.datasets.happenings import as_table


def hourly(quantity, known=False, days=28):
    return roadcast.simulate(12, days, 60, quantity, known=known)


@pytest.mark.parametrize(("quantity", "digest"), [("speed", "953b59b3"), ("flow", "2179c7d6")])
def test_a_seed_keeps_its_readings(quantity, digest):
    network = hourly(quantity, days=3)
    assert network.known is None
    assert hashlib.sha256(np.nan_to_num(network.readings).tobytes()).hexdigest()[:8] == digest


def test_speeds_change_by_the_stated_amounts():
    plain, network = hourly("speed"), hourly("speed", True)
    ratio = network.to_frame() / plain.to_frame()
    table = as_table(network.known)
    weather = table[table.sensor == ""].set_index("start")[["rain", "temperature"]].astype(float)
    assert weather.index[-1] == network.times[-1] + pd.Timedelta("14D")
    expected = (1 - 0.075 * weather.rain.clip(upper=2)) * (1 + 0.005 * (weather.temperature - 8))
    expected = pd.DataFrame(dict.fromkeys(ratio, expected))
    for row in table[table.sensor != ""].itertuples():
        factor = 0.7 if row.event == "match" else 1 if float(row.open) else np.nan
        expected.loc[row.start : row.end - pd.Timedelta("1h"), row.sensor] *= factor
    expected = expected[: len(ratio)].where(plain.to_frame().notna())
    assert expected.min().min() < 0.7
    assert ratio.isna().sum().sum() > np.isnan(plain.readings).sum()
    assert ratio.isna().equals(expected.isna())
    assert (ratio - expected).abs().stack().quantile(0.99) < 0.03


def test_a_shut_road_counts_nothing():
    network = hourly("flow", "closures")
    shares = network.known.open_shares(network.slots, network.sensors.index, network.stop)
    assert network.known.names == ["open"]
    assert np.nanmax(network.readings[shares == 0]) == 0 < np.nanmin(network.readings[shares > 0])


def test_its_table_reads_back(tmp_path):
    network = hourly("flow", True, days=3)
    as_table(network.known).to_csv(tmp_path / "known.csv", index=False)
    read = roadcast.read_known(tmp_path / "known.csv", network)
    ours, theirs = (set(each.rows.itertuples(index=False)) for each in (network.known, read))
    assert ours == {row for row in theirs if row.input != "event" or row.label}

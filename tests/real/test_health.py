import numpy as np
import pandas as pd
import pytest

import roadcast
from roadcast.health import Fault, Screen, is_sound
from roadcast.network import Measure
from support import edited


def judged(network):
    screen = Screen.fresh(network.clock, Measure(), len(network.sensors))
    return screen.judge(network.readings, network.start)


@pytest.mark.parametrize("name", ["metr-la", "pems08", "orange-county"])
@pytest.mark.parametrize("fault", [Fault.STUCK, Fault.ZERO])
def test_injected_spells_of_an_hour_are_found(real_networks, name, fault):
    network = roadcast.read(real_networks / name)
    sensors = np.arange(len(network.sensors))
    starts = np.random.default_rng(0).integers(288, len(network) - 12, len(sensors))
    spells = starts + np.arange(12)[:, None], sensors
    first = network.readings[starts, sensors]
    faults = judged(edited(network, spells, first if fault is Fault.STUCK else 0))
    assert (faults[spells] == fault).any(axis=0)[first > 0].mean() >= 0.95


def test_few_of_pems08_s_own_readings_are_flagged(real_networks):
    assert is_sound(judged(roadcast.read("pems08"))).mean() > 0.995


def test_berlin_s_changes_of_level_show_in_its_daily_means(real_networks):
    network = roadcast.read(real_networks / "berlin", holidays="DE-BE")
    changes = roadcast.inspect(network).level_changes
    daily, day = network.to_frame().resample("D").mean(), pd.Timedelta(days=1)
    agreed = []
    for sensor, since, ratio, _ in changes.itertuples(index=False):
        before = daily[sensor][since - 14 * day : since - day].mean()
        after = daily[sensor][since : since + 6 * day].mean()
        agreed.append(after > 1.25 * before if ratio > 1 else before > 1.25 * after)
    assert len(agreed) > 100
    assert np.mean(agreed) > 0.85

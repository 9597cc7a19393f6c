import numpy as np
import pytest

import roadcast
from roadcast.health import Fault, Screen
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
    assert (judged(roadcast.read("pems08")) != Fault.OK).mean() < 0.005

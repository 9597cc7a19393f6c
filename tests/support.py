"""Small networks and batches that tests share."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from roadcast.datasets.simulator import simulate
from roadcast.forecasting.memory import Memory
from roadcast.forecasting.preparation import own_history
from roadcast.models.base import Setup
from roadcast.models.registry import configure, model_type
from roadcast.network import Clock, Measure, Network
from roadcast.windows.gather import Scale, Windows

MONDAY = "2024-01-08"


def small_network(sensors=5, days=7, step_minutes=30, **options):
    return simulate(sensors, days, step_minutes, **options)


def network_of(readings, step=3600, start=MONDAY, unit=None, **clock):
    readings = np.asarray(readings, np.float32).reshape(len(readings), -1)
    clock = Clock(step, **clock)
    sensors = pd.DataFrame(index=pd.Index([f"s{i}" for i in range(readings.shape[1])]))
    return Network(readings, clock.slot(start), clock, sensors, Measure.parse(unit=unit))


def edited(network, where, value):
    """A copy with `readings[where] = value`."""
    readings = network.readings.copy()
    readings[where] = value
    return replace(network, readings=readings)


def untrained(name, network=None, track="window", seed=0, **settings):
    """A freshly built model, and the windows of its training history."""
    network = small_network() if network is None else network
    kind, config = model_type(name), configure(name, "standard", settings)
    inputs = kind.inputs(config, track)
    memory = Memory.blank(network, inputs, 12, "zeros")
    history, _ = own_history(memory, network, network.stop, track, inputs.leave_out)
    scale, per_day = Scale.of(history.readings), network.clock.slots_per_day
    torch.manual_seed(seed)
    setup = Setup(len(network.sensors), 12, per_day, network.graph, scale, track, inputs)
    model = kind(config, setup)
    model.prepare(history)
    return model.eval(), Windows(history, inputs, 12, scale, torch.device("cpu"))


def some_issues(network=None, count=4):
    network = small_network() if network is None else network
    return torch.linspace(network.start + 12, network.stop - 13, count, dtype=torch.float64).long()


def torchrun(arguments, folder):
    """A roadcast command as two real processes, talking over loopback."""
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    command = [*launcher, "-m", "roadcast", *arguments]
    finished = subprocess.run(
        command, cwd=folder, env=loopback, capture_output=True, text=True, timeout=120
    )
    assert finished.returncode == 0, finished.stderr
    return finished


def assert_same_forecasts(first, second, tolerance=1e-3):
    pd.testing.assert_frame_equal(
        first.reset_index(drop=True), second.reset_index(drop=True), rtol=0, atol=tolerance
    )


def tend(service):
    """The chores that a server does between requests."""
    service.tend_model()
    service.tend_forecast()

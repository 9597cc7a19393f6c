"""Simulated speeds with far more kinds of jam and detector noise than the real networks hold."""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.signal import lfilter
from scipy.special import expit

from roadcast.network import Clock, Measure, Network
from roadcast.network.clock import DAY, HOUR

STEP = 300
FIRST_DAY = "2024-01-08"  # a Monday


def jammed_roads(sensors: int, days: int, random: Generator) -> Network:
    """Each sensor has its own rush hours, which jam on some days and not on others."""
    shape = sensors, days, DAY // STEP
    hour = np.arange(shape[2]) * STEP / HOUR

    def by_sensor(low: float, high: float) -> np.ndarray:
        return random.uniform(low, high, (sensors, 1, 1))

    def by_day(deviation: np.ndarray | float) -> np.ndarray:
        return deviation * random.standard_normal((sensors, days, 1))

    def wandering(minutes: float) -> np.ndarray:
        keep = np.exp(-STEP / 60 / minutes)
        shocks = random.standard_normal((sensors, days * shape[2]))
        return lfilter([np.sqrt(1 - keep**2)], [1, -keep], shocks).reshape(shape)

    weekday = np.arange(days)[:, None] % 7
    demand = np.zeros(shape)
    for centre, on_weekends in ((8.0, 0.2), (17.0, 0.45), (13.5, 1.0)):
        habit = (1 + 0.12 * random.standard_normal((sensors, 7, 1)))[:, weekday[:, 0]]
        size = (
            by_sensor(0, 1.7 if on_weekends < 1 else 0.9)
            * habit
            * (1 + by_day(by_sensor(0.05, 0.3)))
        )
        peak = centre + by_sensor(-1, 1) + by_day(0.3)
        hump = np.exp(-0.5 * np.square((hour - peak) / by_sensor(0.8, 2.6)))
        demand = np.maximum(demand, size * np.where(weekday >= 5, on_weekends, 1) * hump)
    pressure = demand * (1 + by_sensor(0.05, 0.25) * wandering(random.uniform(30, 120))) - 0.9
    jam = by_sensor(0.35, 0.8) * expit(pressure / by_sensor(0.02, 0.15))
    for _ in range(2):  # incidents
        began, length = random.uniform(0, 24, (sensors, days, 1)), np.exp(by_day(0.7) - 0.4)
        depth = random.uniform(0.2, 0.85, began.shape) * (by_day(1) > by_sensor(0.8, 2))
        lasting = expit((hour - began) / 0.04) * expit((began + length - hour) / 0.08)
        jam = np.maximum(jam, depth * lasting)

    night = expit(4 * np.cos((hour - 2.5) * np.pi / 12) - 2)
    calm = by_sensor(0.005, 0.03) * (1 + by_sensor(0, 3) * night)
    noise = random.standard_normal(shape) - by_sensor(0, 1) * random.exponential(size=shape) ** 1.3
    noise = noise + by_sensor(0, 1.2) * wandering(random.uniform(5, 60))
    stop_and_go = by_sensor(0.1, 0.45) * jam * wandering(random.uniform(3, 15))
    speeds = 65 * (1 - by_sensor(0, 0.15) * demand.clip(max=1)) * (1 - jam)
    speeds = np.minimum(speeds * np.exp(calm * noise + stop_and_go), by_sensor(66, 80))
    clock, ids = Clock(STEP), pd.DataFrame(index=pd.RangeIndex(sensors).astype(str))
    readings = np.ascontiguousarray(speeds.reshape(sensors, -1).T, np.float32)
    return Network(readings, clock.slot(FIRST_DAY), clock, ids, Measure("speed", "mph"))

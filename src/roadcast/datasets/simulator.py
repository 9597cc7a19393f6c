"""A simulated freeway network, for the demo, the tests and benchmarks of any size."""

from collections.abc import Collection
from typing import Literal, get_args

import numpy as np
import pandas as pd

from roadcast.datasets.happenings import Kind, happenings, true_factors
from roadcast.network import Clock, Floats, Measure, Network, graph
from roadcast.network.clock import DAY, HOUR

SIMULATED = "The data is simulated."
SENSORS_PER_ROAD = 12
SPACING_KM = 0.9
FIRST_DAY = "2024-01-08"  # a Monday
INCIDENTS_PER_DAY = 0.03  # at each sensor
OUTAGES_PER_DAY = 0.04


def simulate(
    sensors: int = 48,
    days: int = 28,
    step_minutes: int = 5,
    quantity: Literal["speed", "flow"] = "speed",
    seed: int = 0,
    known: bool | Kind | Collection[Kind] = False,
) -> Network:
    """Roads into and out of a city, each with a bottleneck that jams in its rush hour.

    Demand varies from day to day and within the day. A jam spreads upstream while demand is
    high, incidents start one anywhere, readings are noisy, and detectors drop out for hours.

    Args:
        sensors: How many. Each road has twelve.
        days: How many, from Monday 8 January 2024.
        step_minutes: The length of a slot.
        quantity: Speeds in km/h, or counts of vehicles.
        seed: The same seed gives the same readings.
        known: Add "weather", "events" or "closures", or a list of them, or with True all three.
            They are in the network's `known`, and run on for 14 days past the readings.
    """
    random = np.random.default_rng(seed)
    clock = Clock(step_minutes * 60)
    road, place = np.divmod(np.arange(sensors), SENSORS_PER_ROAD)
    upstream = np.flatnonzero(road[:-1] == road[1:])
    traffic = _Traffic(random, road, place, clock)
    readings = np.empty((days, clock.slots_per_day, sensors), np.float32)
    start, layout = clock.slot(FIRST_DAY), _layout(road, place)
    kinds = get_args(Kind) if known is True else [known] if isinstance(known, str) else known
    told = happenings(kinds, clock, clock.day(start), days, layout.index, seed) if kinds else None
    factors, slots = np.ones((days, 1, 1)), range(start, start + days * clock.slots_per_day)
    if told is not None:
        factors = true_factors(told, slots, layout.index, quantity).reshape(readings.shape)
    for day in range(days):
        readings[day] = traffic.day(day % 7 >= 5, quantity, factors[day])
    return Network(
        readings.reshape(-1, sensors),
        start,
        clock,
        layout,
        Measure.parse(unit="km/h" if quantity == "speed" else "veh"),
        graph.from_weights(upstream, upstream + 1, np.ones(len(upstream)), sensors),
        notes=(SIMULATED,),
        known=told,
    )


class _Traffic:
    def __init__(
        self, random: np.random.Generator, road: np.ndarray, place: np.ndarray, clock: Clock
    ) -> None:
        self.random, self.road, self.clock = random, road, clock
        self.has_next = np.append(road[:-1] == road[1:], False)
        self.free_speed = random.uniform(98, 116, len(road))
        self.lanes = random.integers(2, 5, road[-1] + 1)[road]
        bottleneck = random.integers(7, SENSORS_PER_ROAD, road[-1] + 1)[road]
        self.capacity = np.where(place == bottleneck, 0.86, 1.3)
        self.mood = np.zeros(road[-1] + 1)  # each road's drift in demand
        self.jam = np.zeros(len(road))
        self.blocked_for, self.dark_for = np.zeros((2, len(road)))  # seconds

    def day(self, weekend: bool, quantity: str, factors: np.ndarray) -> Floats:
        random, step, sensors = self.random, self.clock.step, len(self.road)
        shape = (self.clock.slots_per_day, sensors)
        demand, jams, dark = self._demand(weekend), np.empty(shape), np.empty(shape, bool)
        for slot, chance in enumerate(random.random(shape) * DAY / step):
            self.blocked_for[chance < INCIDENTS_PER_DAY] = random.uniform(0.4, 1.2) * HOUR
            self.dark_for[chance > DAY / step - OUTAGES_PER_DAY] = random.exponential(5 * HOUR)
            capacity = np.where(self.blocked_for > 0, 0.35, self.capacity)
            ahead = np.roll(self.jam, -1) * self.has_next * _ramp(demand[slot], 0.4, 0.9)
            target = np.maximum(_ramp(demand[slot] - capacity, -0.03, 0.06), 0.97 * ahead)
            self.jam += (target - self.jam) * -np.expm1(-step / 360)
            jams[slot], dark[slot] = self.jam, self.dark_for > 0
            self.blocked_for -= step
            self.dark_for -= step
        if quantity == "speed":
            speed = self.free_speed * (1 - 0.1 * demand) * (1 - 0.72 * jams) * factors
            values = (speed + random.standard_normal(shape) * (1.5 + 2 * jams)).clip(3).round(1)
        else:
            flow = demand * (1 - 0.25 * jams) * self.lanes * 2000 * step / HOUR
            values = random.poisson(flow * factors)
        return np.where(dark, np.nan, values).astype(np.float32)

    def _demand(self, weekend: bool) -> np.ndarray:
        """(slot, sensor), as a share of a lane's capacity."""
        roads = len(self.mood)
        hour = np.arange(0, DAY, self.clock.step)[:, None] / HOUR
        hour = hour + self.random.normal(0, 0.25, roads)

        def hump(centre: float, width: float) -> np.ndarray:
            return np.exp(-0.5 * np.square((hour - centre) / width))

        if weekend:
            profile = 0.05 + 0.62 * hump(14, 4)
        else:
            morning = np.where(np.arange(roads) % 2, 0.45, 0.72)  # odd roads lead out of town
            rushes = morning * hump(7.8, 1.2) + (1.08 - morning) * hump(17.3, 1.5)
            profile = 0.05 + 0.45 * hump(13.2, 4.2) + rushes
        keep = np.exp(-self.clock.step / (4 * HOUR))
        for slot, shock in enumerate(self.random.standard_normal(profile.shape)):
            self.mood = keep * self.mood + 0.08 * np.sqrt(1 - keep**2) * shock
            profile[slot] *= 1 + self.mood
        return np.take(profile, self.road, axis=1)


def _ramp(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return np.asarray((values - low) / (high - low)).clip(0, 1)


def _layout(road: np.ndarray, place: np.ndarray) -> pd.DataFrame:
    """Pairs of carriageways as the spokes of a wheel."""
    outbound, spoke = road % 2, road // 2
    radius = 1.5 + SPACING_KM * np.where(outbound, place, SENSORS_PER_ROAD - 1 - place)
    bearing = 0.6 + 2.4 * spoke + 0.02 * radius + 0.7 * outbound / radius
    ids = [f"R{number + 1}-{order + 1:02d}" for number, order in zip(road, place, strict=True)]
    coordinates = {
        "latitude": 45 + radius * np.cos(bearing) / 111,
        "longitude": 5 + radius * np.sin(bearing) / 78,
    }
    return pd.DataFrame(coordinates, pd.Index(ids, name="sensor")).round(5)

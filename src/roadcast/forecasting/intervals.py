"""Prediction intervals by split conformal calibration.

A model says how far its interval should reach below and above the forecast. On held-out data,
each error is measured in units of that reach, and the quantiles of those scores stretch the
reach to any level. They are kept for each step, and apart for sensors in different states.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.typing import NDArray

from roadcast.errors import RoadcastError
from roadcast.network import Floats
from roadcast.network.clock import Integers

DEFAULT_LEVEL = 80.0
PROBABILITIES = np.linspace(0.005, 0.995, 199)
FEWEST_SCORES = 50  # below this, a group takes the scores of all groups together


class Group(IntEnum):
    ORDINARY = 0
    UNUSUAL = 1  # the last reading is far from the usual
    STALE = 2
    DARK = 3
    NEW = 4


def check_level(level: float) -> None:
    if not 1 <= level <= 99:
        raise RoadcastError(f"The level is {level:g}; give a percentage from 1 to 99, such as 90.")


def scores(forecast: Floats, reach: Floats, truth: Floats) -> Floats:
    error = truth - forecast
    with np.errstate(divide="ignore", invalid="ignore"):  # a closed road has no reach
        error /= np.where(error < 0, reach[0], reach[1])
    return error


@dataclass(frozen=True)
class Calibration:
    quantiles: Floats  # (group, step, probability); the last step stands for any later ones too

    @classmethod
    def assumed(cls, horizon: int) -> Self:
        """Takes the reach at its word, as the 10% and 90% points of a normal distribution."""
        normal = NormalDist(0, 1 / NormalDist().inv_cdf(0.9))
        quantiles = np.array([normal.inv_cdf(p) for p in PROBABILITIES], np.float32)
        return cls(np.tile(quantiles, (len(Group), horizon, 1)))

    @classmethod
    def of(cls, samples: Iterable[tuple[Floats, NDArray[np.uint8]]]) -> Self:
        """From (window, step, sensor) scores, each with its (window, sensor) groups."""
        pairs = [(values.transpose(1, 0, 2), groups) for values, groups in samples]
        by_group = [np.hstack([x[:, groups == group] for x, groups in pairs]) for group in Group]
        calibration = cls.assumed(len(by_group[0]))
        for step in range(len(by_group[0])):
            known = [values[step][~np.isnan(values[step])] for values in by_group]
            for group, own in enumerate(known):
                values = own if len(own) >= FEWEST_SCORES else np.concatenate(known)
                if len(values):
                    ranks = (PROBABILITIES * (len(values) + 1) - 1).round().astype(int)
                    calibration.quantiles[group, step] = np.sort(values).take(ranks, mode="clip")
        return calibration

    def bounds(
        self, forecast: Floats, reach: Floats, group: NDArray[np.uint8], level: float
    ) -> tuple[Floats, Floats]:
        check_level(level)

        def stretch(probability: float) -> Floats:
            place = np.interp(probability, PROBABILITIES, np.arange(len(PROBABILITIES)))
            below, above = self.quantiles[..., int(place)], self.quantiles[..., int(np.ceil(place))]
            table: Floats = below + np.float32(place % 1) * (above - below)
            return table[:, self._rows(forecast)][group].transpose(0, 2, 1)

        tail = (1 - level / 100) / 2
        lower = forecast + stretch(tail).clip(max=0) * reach[0]
        return lower.clip(min=0), forecast + stretch(1 - tail).clip(min=0) * reach[1]

    def chance_below(
        self, forecast: Floats, reach: Floats, group: NDArray[np.uint8], threshold: Floats
    ) -> Floats:
        score = scores(forecast, reach, threshold)
        for code in np.unique(group):
            for step, quantiles in enumerate(self.quantiles[code, self._rows(forecast)]):
                cells = score[:, step]
                cells[group == code] = np.interp(cells[group == code], quantiles, PROBABILITIES)
        return score

    def moved_toward(self, other: "Calibration", share: float) -> Self:
        """Moved this share of the way in the other's steps, then ever less for as many again."""
        steps = other.quantiles.shape[1]
        places = np.arange(2 * steps + 1)
        ours = self.quantiles.take(places, axis=1, mode="clip")
        theirs = other.quantiles.take(places, axis=1, mode="clip")
        shares = np.interp(places, [steps - 1, 2 * steps], [share, 0])[:, None]
        return type(self)((ours + shares * (theirs - ours)).astype(np.float32))

    def _rows(self, forecast: Floats) -> Integers:
        return np.arange(forecast.shape[1]).clip(max=self.quantiles.shape[1] - 1)

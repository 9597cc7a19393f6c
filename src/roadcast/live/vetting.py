"""Giving posts and files the model's ids and unit, with the checks that `forecast` makes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from roadcast.forecasting.alignment import on_clock_of, with_ids_of
from roadcast.forecasting.units import check_unit
from roadcast.live.posts import Post
from roadcast.live.store import Store
from roadcast.live.tracker import Tracker
from roadcast.network import Network
from roadcast.network.network import in_unit

STEADY_RATIO = 1.15  # less than any two units differ by


class Vetting:
    """`post` reads the store, and so is for one thread at a time."""

    def __init__(self, tracker: Tracker, store: Store) -> None:
        self._tracker, self._store = tracker, store
        self._spellings = {sensor: sensor for sensor in tracker.sensors.tolist()}

    def file(self, network: Network) -> Network:
        """A file's readings on the model's clock, with its ids and in its unit."""
        model = self._tracker.network
        network = with_ids_of(model, on_clock_of(model, network))
        check_unit(self._tracker.familiar, network)
        return replace(in_unit(network, model.measure), measure=model.measure)

    def post(self, post: Post) -> Post:
        """A post with the model's ids and in its unit, or an error if its values cannot be."""
        model = self._tracker.network
        if not self._spellings.keys() >= set(post.sensors):
            matched = with_ids_of(model, self._as_network(post)).ids
            self._spellings = dict(zip(post.sensors, matched, strict=True)) | self._spellings
        post = replace(post, sensors=[self._spellings[sensor] for sensor in post.sensors])
        if post.measure.unit is None and not self._follows_on(post):
            check_unit(self._tracker.familiar, self._as_network(post))
        factor = post.measure.factor_to(model.measure, model.clock.step)
        return replace(post, values=post.values * factor, measure=model.measure)

    def _follows_on(self, post: Post) -> bool:
        """Whether the values are about those last stored, which spares the slower check."""
        if (now := self._store.now) is None:
            return False
        last = self._store.readings_of(post.sensors, now)[post.columns]
        both = (post.values > 0) & (last > 0)
        ratios = post.values[both] / last[both]
        return bool(both.any() and 1 / STEADY_RATIO < np.median(ratios) < STEADY_RATIO)

    def _as_network(self, post: Post) -> Network:
        """The post's slots side by side, up to its last: gaps say nothing of a unit."""
        slots, rows = np.unique(post.slots, return_inverse=True)
        columns, sensors = pd.factorize(pd.Index(post.sensors, dtype=str))
        readings = np.full((len(slots), len(sensors)), np.nan, np.float32)
        readings[rows, columns[post.columns]] = post.values
        start, table = int(slots[-1]) + 1 - len(slots), pd.DataFrame(index=sensors)
        return Network(readings, start, self._store.clock, table)

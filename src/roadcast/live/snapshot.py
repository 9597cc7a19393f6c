"""The forecast from the data so far. It never changes, so any thread may read it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from roadcast.errors import RoadcastError
from roadcast.forecasting.block import Basis, ForecastBlock
from roadcast.health import FAULTS, is_sound
from roadcast.live.alerts import Alert
from roadcast.network import Floats, Measure
from roadcast.network.graph import Graph
from roadcast.scoring.means import Mask
from roadcast.writing import json_rows

SENSORS_RENDERED_AT_ONCE = 256


class NotFoundError(RoadcastError):
    """Something was asked for that the service does not have."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    block: ForecastBlock  # of one window
    level: float
    measure: Measure
    sensors: pd.DataFrame  # in the block's order
    graph: Graph | None
    alerts: list[Alert]  # the open ones, and those that end at this slot
    _rendered: dict[int, list[str]] = field(default_factory=dict)

    @property
    def slot(self) -> int:
        return int(self.block.issues[0])

    @property
    def horizon(self) -> int:
        return len(self.block.forecast[0])

    @property
    def open_alerts(self) -> list[Alert]:
        return [alert for alert in self.alerts if alert.ended is None]

    @property
    def watched(self) -> Mask:
        """By sensor: whether its forecast rests on recent readings."""
        basis, sound = self.block.basis[0], is_sound(self.block.health[0])
        watched: Mask = np.where(basis == Basis.NEW, sound, basis != Basis.USUAL)
        return watched

    @property
    def from_now(self) -> Floats:
        """By (step, sensor), from step 0: the last reading or, if old, the next forecast."""
        forecast = self.block.forecast[0]
        return np.vstack([np.where(self.watched, self.block.persistence[0], forecast[0]), forecast])

    @cached_property
    def table(self) -> pd.DataFrame:
        return self.block.to_frame(self.level)

    @cached_property
    def health(self) -> pd.DataFrame:
        """A row for each sensor."""
        state = self.table[:: self.horizon][["sensor", "health", "basis"]].reset_index(drop=True)
        state["last"] = np.where(self.watched, self.block.persistence[0, 0], np.float32("nan"))
        return state.join(self.sensors.filter(["latitude", "longitude"]), on="sensor")

    @property
    def health_counts(self) -> dict[str, int]:
        counts = np.bincount(self.block.health[0], minlength=len(FAULTS))
        return dict(zip(FAULTS, counts.tolist(), strict=True))

    def frozen(self) -> pd.DataFrame:
        """The table, with the baseline that it will be scored beside."""
        return self.table.assign(persistence=self.block.persistence.repeat(self.horizon))

    def columns(self, sensors: Sequence[str]) -> list[int]:
        try:
            return [self._columns[sensor] for sensor in sensors]
        except KeyError as unknown:
            raise NotFoundError(
                f"No sensor has the id {str(unknown)[:200]}; see /sensors."
            ) from None

    def json_rows(self, sensor: str) -> list[str]:
        """One sensor's rows. Rendered with their neighbours', so most requests only copy text."""
        block, place = divmod(self.columns([sensor])[0], SENSORS_RENDERED_AT_ONCE)
        if block not in self._rendered:
            rows = SENSORS_RENDERED_AT_ONCE * self.horizon
            self._rendered[block] = json_rows(self.table[block * rows : (block + 1) * rows])
        return self._rendered[block][place * self.horizon : (place + 1) * self.horizon]

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {sensor: column for column, sensor in enumerate(self.block.sensors.tolist())}

"""The forecast from the data so far. It never changes, so any thread may read it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd

from roadcast.errors import RoadcastError
from roadcast.forecasting.block import Basis, ForecastBlock
from roadcast.forecasting.totals.adding import Adder
from roadcast.health import FAULTS, is_sound
from roadcast.live import alerts
from roadcast.live.alerts import Alert
from roadcast.live.issue import Issue
from roadcast.network import Floats, Known, Measure
from roadcast.network.known import CLOSED_SHARE
from roadcast.network.roads import Roads
from roadcast.scoring.means import Mask
from roadcast.writing import json_rows

ROWS_RENDERED_AT_ONCE = 600
MOST_ROWS_KEPT_RENDERED = 250_000
ROWS_IN_A_TABLE = 100_000


class NotFoundError(RoadcastError):
    """Something was asked for that the service does not have."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Whatever takes time is worked out when first asked for."""

    issue: Issue
    block: ForecastBlock  # its forecast, of one window
    kept_earlier: ForecastBlock | None  # `earlier`, if it need not be made again
    level: float
    measure: Measure
    roads: Roads  # with the block's sensors, in its order
    congestion_speed: "pd.Series[float]"  # by id
    carried_alerts: list[Alert]  # those that were open when the last slot closed
    _rendered: dict[int, list[str]] = field(default_factory=dict)

    @property
    def slot(self) -> int:
        return int(self.block.issues[0])

    @property
    def horizon(self) -> int:
        return len(self.block.forecast[0])

    @property
    def sensors(self) -> pd.DataFrame:
        return self.roads.sensors

    @cached_property
    def earlier(self) -> ForecastBlock:
        """A forecast from about half an hour ago, whose steps and truth end at the present."""
        return self.kept_earlier or self.issue.earlier()

    @property
    def known(self) -> Known | None:
        return self.issue.network.known

    @cached_property
    def known_notes(self) -> list[str]:
        """A sentence on each known input that the forecast goes without."""
        return self.issue.known_notes()

    @cached_property
    def alerts(self) -> list[Alert]:
        """The open ones, and those that end at this slot."""
        block, earlier, speeds = self.block, self.earlier, self.congestion_speed
        found = alerts.updated(self.carried_alerts, block, earlier, speeds, self.measure)
        return alerts.called_off(found, set(self.closed), self.slot)

    @cached_property
    def closed(self) -> list[str]:
        """The sensors whose roads are known to be closed now."""
        return list(self.sensors.index[self.open_shares(range(1))[0] < CLOSED_SHARE])

    def open_shares(self, steps: range, columns: list[int] | slice = slice(None)) -> Floats:
        """By (step, sensor), where step 0 is now: how much of each road is known to be open."""
        sensors = self.sensors.index[columns]
        slots = range(self.slot + steps.start, self.slot + steps.stop)
        shares = self.known.open_shares(slots, sensors, self.slot) if self.known else None
        return np.ones((len(slots), len(sensors)), np.float32) if shares is None else shares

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

    def at_step(self, step: int) -> tuple[Floats, Floats]:
        """Each sensor's value and its usual value, that many steps ahead.

        At step 0 the value is the slot's own trusted reading, and NaN where there is none.
        """
        if step == 0:
            return self.earlier.truth[0, -1], self.earlier.usual[0, -1]
        return self.block.forecast[0, step - 1], self.block.usual[0, step - 1]

    @property
    def table(self) -> pd.DataFrame:
        """The whole forecast, as `Forecaster.forecast` gives it."""
        return self.block.to_frame(self.level)

    def tables(self, columns: Sequence[int], steps: int) -> Iterator[pd.DataFrame]:
        """The first steps of these sensors' rows, in pieces of a modest size."""
        size, block = max(ROWS_IN_A_TABLE // steps, 1), self.block.first_steps(steps)
        for first in range(0, len(columns), size):
            yield _of_sensors(block, list(columns[first : first + size])).to_frame(self.level)

    def totals(self, total: str | None, group: str | None, sensors: list[str]) -> pd.DataFrame:
        """Of whole days, or of a `group` that these sensors make up. None listed means all."""
        sensors = sensors or self.block.sensors.tolist()
        groups = {group: sensors} if group else {sensor: [sensor] for sensor in sensors}
        totals = self.issue.totals(total, groups)
        assert totals is not None
        return Adder(totals, self.block).to_frame(self.level)

    def frozen(self, steps: int) -> pd.DataFrame:
        """The table's first steps, with the baseline that they will be scored beside."""
        table = self.block.first_steps(steps).to_frame(self.level)
        return table.assign(persistence=self.block.persistence.repeat(steps))

    @cached_property
    def health(self) -> pd.DataFrame:
        """A row for each sensor."""
        state = self.block.first_steps(1).to_frame(self.level)[["sensor", "health", "basis"]]
        last = np.where(self.watched, self.block.persistence[0, 0], np.float32("nan"))
        places = self.sensors.filter(["latitude", "longitude"])
        return state.assign(last=last).join(places, on="sensor")

    @property
    def health_counts(self) -> dict[str, int]:
        counts = np.bincount(self.block.health[0], minlength=len(FAULTS))
        return dict(zip(FAULTS, counts.tolist(), strict=True))

    def columns(self, sensors: Sequence[str]) -> list[int]:
        """The positions of these ids."""
        try:
            return [cast(int, self.block.sensors.get_loc(sensor)) for sensor in sensors]
        except KeyError as unknown:
            raise NotFoundError(
                f"No sensor has the id {str(unknown)[:200]}; see /sensors."
            ) from None

    def json_rows(self, sensor: str) -> list[str]:
        """One sensor's rows. Rendered with their neighbours', so most requests only copy text."""
        size = max(ROWS_RENDERED_AT_ONCE // self.horizon, 1)
        group, place = divmod(self.columns([sensor])[0], size)
        if (rows := self._rendered.get(group)) is None:
            columns = range(len(self.sensors))[group * size :][:size]
            rows = json_rows(next(self.tables(columns, self.horizon)))
            if len(self._rendered) * size * self.horizon < MOST_ROWS_KEPT_RENDERED:
                self._rendered[group] = rows
        return rows[place * self.horizon : (place + 1) * self.horizon]


def _of_sensors(block: ForecastBlock, columns: list[int]) -> ForecastBlock:
    """The sensor is the last axis of each of a block's arrays but `issues`."""
    arrays = {
        name: values[..., columns]
        for name, values in vars(block).items()
        if isinstance(values, np.ndarray) and name != "issues"
    }
    return replace(block, sensors=block.sensors[columns], parts={}, **arrays)  # type: ignore[arg-type]

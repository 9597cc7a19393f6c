"""Known inputs: weather, events and closures, as spans of time, and their values in each slot."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roadcast.compiled import compiled
from roadcast.errors import RoadcastError
from roadcast.network.clock import Clock, Integers

OPEN = "open"
EVERY_SENSOR = ""
ALWAYS, NEVER = -(2**62), 2**62  # in place of a time of publication, or of an end
COLUMNS = {
    "input": "str",
    "start": "int64",
    "end": "int64",
    "published": "int64",
    "sensor": "str",
    "label": "str",
    "value": "float32",
}
TIMES = ("start", "end", "published")


class Laid(NamedTuple):
    """An input on the slots. Sensors that no row names share the first column."""

    values: NDArray[np.float32]  # (slot, column): the mean over the part that rows cover, or NaN
    covered: NDArray[np.float32]  # (slot, column): that part's share of the slot
    column_of: Integers  # (sensor,)


@dataclass(frozen=True, eq=False, repr=False)
class Known:
    """What is known in advance of the readings. `roadcast.read_known` makes one.

    Where rows overlap, the latest published wins, and then the one that comes first here.

    Attributes:
        clock: Its times are seconds on this clock.
        rows: One for each input, span and sensor. `end` is not part of the span. `sensor` is
            blank for the whole network. A number has a `value` and a blank `label`. A label has
            the value 1, and a blank label with the value 0 says that none applies.
    """

    clock: Clock
    rows: pd.DataFrame

    @classmethod
    def of(cls, clock: Clock, rows: pd.DataFrame) -> Self:
        """From one table's `rows`, in any order, on a `clock`.

        Of overlapping rows, a named sensor's wins, then the more closed road, then the shorter.
        """
        rows = rows[list(COLUMNS)].astype(COLUMNS).drop_duplicates()
        order = pd.DataFrame(
            {
                "unnamed": rows.sensor == EVERY_SENSOR,
                "openness": rows.value.where(rows.input == OPEN, 0),
                "length": rows.end - rows.start,
                "start": rows.start,
                "value": rows.value,
            }
        ).to_numpy(float)
        return cls(clock, rows.iloc[np.lexsort(order.T[::-1])].reset_index(drop=True))

    @classmethod
    def joined(cls, tables: Iterable["Known | None"]) -> "Known | None":
        """Several `tables` as one, on the first's clock. A later table corrects an earlier one.

        Its row replaces one with the same input, start, sensor and time of publication.
        """
        given = [table for table in tables if table is not None]
        if len(given) < 2:
            return next(iter(given), None)
        clock = given[0].clock
        rows = pd.concat(
            table.on_clock(clock).rows.assign(age=age) for age, table in enumerate(given[::-1])
        )
        newest = rows.groupby(["input", "start", "sensor", "published"]).age.transform("min")
        return cls(clock, rows[rows.age == newest].drop(columns="age").reset_index(drop=True))

    def __repr__(self) -> str:
        return f"Known({', '.join(self.names)}; {len(self.rows):,} rows)"

    @property
    def names(self) -> list[str]:
        """The inputs' names, in order. `open` is one of them."""
        return list(self._inputs)

    def labels(self, name: str) -> list[str]:
        """The labels of the input with this `name`, in order. An input of numbers has none."""
        return sorted(set(self._inputs[name].label.unique()) - {""})

    def is_dated(self, name: str) -> bool:
        """Whether any row of the input with this `name` says when it was published."""
        return bool((self._inputs[name].published > ALWAYS).any())

    def between(self, start: int, stop: int) -> Self:
        """The rows that bear on the slots from `start` up to `stop`, left whole."""
        first, last = self._seconds(start), self._seconds(stop)
        rows = self.rows
        # A revision that ends a span sooner must stay as long as the row that it replaces.
        end = rows.groupby(["input", "start", "sensor"], sort=False).end.transform("max")
        return replace(self, rows=rows[(rows.start < last) & (end > first)])

    def until(self, stop: int) -> Self:
        """Only what lies before the slot `stop`, and was published before it."""
        last, rows = self._seconds(stop), self.rows
        rows = rows[(rows.start < last) & (rows.published < last)]
        return replace(self, rows=rows.assign(end=rows.end.clip(upper=last)))

    def on_clock(self, clock: Clock) -> Self:
        """The same moments on another `clock`; the same wall times if either has no time zone."""
        ours = self.clock
        if (ours.timezone, ours.follows_elapsed_time) == (
            clock.timezone,
            clock.follows_elapsed_time,
        ):
            return self if ours == clock else replace(self, clock=clock)
        rows = self.rows.copy()
        for name in TIMES:
            real = rows[name].between(ALWAYS, NEVER, inclusive="neither")
            rows.loc[real, name] = clock.seconds(ours.moments(rows[name][real].to_numpy()))
        return replace(self, clock=clock, rows=rows)

    def renamed(self, ids: Mapping[str, str]) -> Self:
        """With another spelling of some sensors' `ids`."""
        return replace(self, rows=self.rows.assign(sensor=self.rows.sensor.replace(dict(ids))))

    def laid(
        self, name: str, slots: range, sensors: pd.Index, known_at: Integers | int, label: str = ""
    ) -> Laid:
        """One input in some slots.

        Args:
            name: The input's. If there is no such input, nothing is covered.
            slots: Consecutive slots.
            sensors: Their ids.
            known_at: A slot, or one for each of `slots`. Rows published after it began are unused.
            label: Which one, for an input of labels.
        """
        rows = self._inputs.get(name, _no_rows())
        start, end = (rows[name].to_numpy() - self._seconds(slots.start) for name in TIMES[:2])
        chosen = (end > 0) & (start < len(slots) * self.clock.step)
        chosen &= rows.label.to_numpy() == label
        rows, start, end = rows[chosen], start[chosen], end[chosen]
        places = sensors.get_indexer(pd.Index(rows.sensor))
        named = np.unique(places[places >= 0])
        column_of = np.zeros(len(sensors), np.int64)
        column_of[named] = np.arange(1, len(named) + 1)
        columns = np.where(places >= 0, column_of[places], _ELSEWHERE)
        columns[rows.sensor.to_numpy() == EVERY_SENSOR] = _EVERY_COLUMN

        total, covered = np.zeros((2, len(slots), len(named) + 1))
        if len(rows):
            spans = _Spans(
                start / self.clock.step,
                end / self.clock.step,
                np.array(rows.published),
                np.array(rows.withdrawn),
                columns,
                np.array(rows.value),
            )
            known_by = np.full(
                len(slots), np.asarray(known_at) * self.clock.step + self.clock.phase
            )
            _lay(spans, known_by, total, covered)
        values = np.divide(total, covered, out=np.full_like(total, np.nan), where=covered > 0)
        return Laid(values.astype(np.float32), covered.astype(np.float32), column_of)

    def open_shares(
        self, slots: range, sensors: pd.Index, known_at: Integers | int
    ) -> NDArray[np.float32] | None:
        """(slot, sensor): how much of each road is open; None if all are, in full.

        `slots`, `sensors` and `known_at` are as for `laid`.
        """
        if OPEN not in self._inputs:
            return None
        values, covered, column_of = self.laid(OPEN, slots, sensors, known_at)
        shares = 1 - covered * (1 - np.nan_to_num(values))
        return shares[:, column_of] if (shares < 1).any() else None

    def _seconds(self, slot: int) -> int:
        return slot * self.clock.step + self.clock.phase

    @cached_property
    def _inputs(self) -> dict[str, pd.DataFrame]:
        """Each input's rows, the winning ones first, with the time when each was `withdrawn`."""
        found = {}
        for name, rows in self.rows.groupby("input"):
            is_labelled = rows.label != ""
            if is_labelled.any() and (rows.value[~is_labelled] != 0).any():
                raise RoadcastError(
                    f"The known input {name!r} has numbers in some rows and labels such as "
                    f"{rows.label[is_labelled].iloc[0]!r} in others; give it only one kind."
                )
            rows = rows.sort_values("published", ascending=False, kind="stable")
            found[str(name)] = rows.assign(withdrawn=_withdrawals(rows))
        return found


def _no_rows() -> pd.DataFrame:
    return pd.DataFrame(columns=[*COLUMNS, "withdrawn"]).astype(COLUMNS)


def _withdrawals(rows: pd.DataFrame) -> Integers:
    """A row stands until another with its start and sensor is published."""
    if rows.published.nunique() < 2:
        return np.full(len(rows), NEVER)
    keys = ["start", "sensor", "published"]
    versions = rows[keys].drop_duplicates()
    versions["withdrawn"] = versions.groupby(keys[:2]).published.shift(fill_value=NEVER)
    return rows[keys].merge(versions, how="left").withdrawn.to_numpy()


_EVERY_COLUMN, _ELSEWHERE = -1, -2


class _Spans(NamedTuple):
    start: NDArray[np.float64]  # in slots from the first
    end: NDArray[np.float64]
    published: Integers
    withdrawn: Integers
    column: Integers
    value: NDArray[np.float32]


@compiled
def _lay(
    spans: _Spans, known_by: Integers, total: NDArray[np.float64], covered: NDArray[np.float64]
) -> None:
    """Each row in turn fills what is left of the slots that it overlaps."""
    for row in range(len(spans.start)):
        start, end, own = spans.start[row], spans.end[row], spans.column[row]
        if own == _ELSEWHERE:
            continue
        first, stop = (0, total.shape[1]) if own == _EVERY_COLUMN else (own, own + 1)
        for slot in range(int(max(start, 0)), int(min(np.ceil(end), len(total)))):
            if spans.published[row] <= known_by[slot] < spans.withdrawn[row]:
                for column in range(first, stop):
                    share = min(min(end, slot + 1) - max(start, slot), 1 - covered[slot, column])
                    total[slot, column] += share * spans.value[row]
                    covered[slot, column] += share

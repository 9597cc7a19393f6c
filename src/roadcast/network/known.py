"""Known inputs: weather, events and closures, as spans of time, and their values in each slot."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roadcast.errors import RoadcastError
from roadcast.network.clock import Clock, Integers
from roadcast.network.revisions import replaced_by

OPEN = "open"
CLOSED_SHARE = 0.2  # a road with less than this open says nothing of its usual traffic
EVERY_SENSOR = ""
ANY_LABEL = "any"  # stands for all of an input's labels
ALWAYS, NEVER = -(2**62), 2**62  # in place of a time of publication, or of an end
LAST_SLOT = 2**40  # at which everything has been published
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
        openness = rows.value.where(rows.input == OPEN, 0).to_numpy()
        ties = (each.to_numpy(float) for each in (rows.value, rows.start, rows.end - rows.start))
        return cls(clock, _named_first(rows.iloc[np.lexsort((*ties, openness))]))

    @classmethod
    def blank(cls, clock: Clock) -> Self:
        """With no rows, on a `clock`."""
        return cls(clock, _NO_ROWS)

    @classmethod
    def joined(cls, tables: Iterable["Known | None"]) -> "Known | None":
        """Several `tables` as one, on the first's clock. A later table corrects an earlier one.

        Its rows replace earlier ones with the same time of publication, as a revision would.
        """
        given = [table for table in tables if table is not None]
        if len(given) < 2:
            return next(iter(given), None)
        clock = given[0].clock
        rows = pd.concat([table.on_clock(clock).rows for table in given[::-1]])
        versions = np.repeat(range(len(given))[::-1], [len(table.rows) for table in given[::-1]])
        texts, arrays = cls(clock, rows).packed()
        is_kept = replaced_by(texts, arrays, versions, also=["published"]) < 0
        return cls(clock, _named_first(rows[is_kept]))

    @classmethod
    def unpacked(
        cls, clock: Clock, texts: dict[str, list[str]], arrays: Mapping[str, NDArray[Any]]
    ) -> Self:
        """From the `texts` and `arrays` that `packed` gave, on their `clock`."""
        columns = {
            name: pd.Index(texts[name]).take(arrays[name]) if name in texts else arrays[name]
            for name in COLUMNS
        }
        return cls(clock, pd.DataFrame(columns).astype(COLUMNS))

    def packed(self) -> tuple[dict[str, list[str]], dict[str, NDArray[Any]]]:
        """For storing: each text column's distinct values, and every column as numbers."""
        texts, arrays = {}, {}
        for name, kind in COLUMNS.items():
            if kind == "str":
                arrays[name], distinct = pd.factorize(self.rows[name])
                texts[name] = distinct.tolist()
            else:
                arrays[name] = self.rows[name].to_numpy()
        return texts, arrays

    def __repr__(self) -> str:
        return f"Known({', '.join(self.names)}; {len(self.rows):,} rows)"

    @property
    def names(self) -> list[str]:
        """The inputs' names, in order. `open` is one of them."""
        return list(self._inputs)

    def labels(self, name: str) -> list[str]:
        """The labels of the input with this `name`, in order. An input of numbers has none."""
        return [label for label in self._inputs.get(name, {}) if label]

    def columns(self, name: str, label: str = "") -> int:
        """The most that `laid` can give, for this `name` and `label`."""
        return len(self._spans(name, label).ids) + 1

    def is_dated(self, name: str) -> bool:
        """Whether any row of the input with this `name` says when it was published."""
        return any(spans.published[0] > ALWAYS for spans in self._inputs.get(name, {}).values())

    def has_values(self, name: str) -> bool:
        """Whether any row of the input with this `name` is other than 0 or "none applies"."""
        return any(spans.value.any() for spans in self._inputs.get(name, {}).values())

    def publications(self) -> Integers:
        """In order, the first slot at which each set of dated rows is known."""
        published = np.unique(self.rows.published.to_numpy())
        slots: Integers = -((self.clock.phase - published[published > ALWAYS]) // self.clock.step)
        return slots

    def withdrawals(self) -> Integers:
        """For each row, when the one that replaces it was published."""
        return _withdrawals(*self.packed())

    def only(self, names: Iterable[str]) -> Self:
        """The inputs with these `names`."""
        chosen = self.rows.input.isin(list(names))
        return self if chosen.all() else replace(self, rows=self.rows[chosen])

    def between(self, start: int, stop: int) -> Self:
        """The rows that bear on the slots from `start` up to `stop`, left whole."""
        first, last = self._seconds(start), self._seconds(stop)
        chosen = (self.rows.start.to_numpy() < last) & (self._latest_ends > first)
        return self if chosen.all() else replace(self, rows=self.rows[chosen])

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
        spans, first, step = self._spans(name, label), self._seconds(slots.start), self.clock.step
        rows = np.flatnonzero((spans.end > first) & (spans.start < self._seconds(slots.stop)))
        places = np.full(len(spans.ids), -1)
        if len(spans.ids):
            places = sensors.get_indexer(spans.ids)
        places = np.append(places, _EVERY_SENSOR)[spans.sensor[rows]]
        rows, places = rows[places != -1], places[places != -1]
        named = np.unique(places[places >= 0])
        column_of = np.zeros(len(sensors), np.int64)
        column_of[named] = np.arange(1, len(named) + 1)

        total, covered = np.zeros((2, len(slots), len(named) + 1))
        if len(rows):
            from roadcast.network.laying import lay  # which reading a file must not wait for

            lay(
                np.column_stack([spans.start[rows] - first, spans.end[rows] - first]) / step,
                np.column_stack([spans.published[rows], spans.withdrawn[rows]]),
                np.where(places >= 0, column_of[places.clip(0)], _EVERY_SENSOR),
                spans.value[rows],
                np.full(len(slots), np.asarray(known_at) * step + self.clock.phase),
                total,
                covered,
                np.zeros(total.shape, np.int64),
            )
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
        shares = covered * np.nan_to_num(values) + (1 - covered)
        return shares[:, column_of] if (shares < 1).any() else None

    def _seconds(self, slot: int) -> int:
        return slot * self.clock.step + self.clock.phase

    def _spans(self, name: str, label: str) -> "_Spans":
        by_label = self._inputs.get(name, {})
        if label == ANY_LABEL:
            return by_label.get(None, _NO_SPANS)
        is_numbers_wanted_of_labels = not label and any(by_label)
        return _NO_SPANS if is_numbers_wanted_of_labels else by_label.get(label, _NO_SPANS)

    @cached_property
    def _latest_ends(self) -> Integers:
        """A revision that ends a span sooner matters for as long as the row that it replaces."""
        rows = self.rows
        if (rows.published == ALWAYS).all():
            return rows.end.to_numpy()
        return rows.groupby(["input", "start", "sensor"]).end.transform("max").to_numpy()

    @cached_property
    def _inputs(self) -> dict[str, dict[str | None, "_Spans"]]:
        """By name and label. Under None are all of an input's labels together."""
        texts, arrays = self.packed()  # as arrays, since a server does this for every forecast
        names, labels, ids = texts["input"], texts["label"], np.array(texts["sensor"], object)
        arrays["withdrawn"] = _withdrawals(texts, arrays)
        latest_first = np.argsort(-arrays["published"], kind="stable")
        found: dict[str, dict[str | None, _Spans]] = {}
        for name in sorted(names):
            own = latest_first[arrays["input"][latest_first] == names.index(name)]
            codes = arrays["label"][own]
            by_label = {labels[code]: own[codes == code] for code in np.unique(codes)}
            if any(by_label) and "" in by_label and arrays["value"][by_label[""]].any():
                raise RoadcastError(
                    f"The known input {name!r} has numbers in some rows and labels such as "
                    f"{max(by_label)!r} in others; give it only one kind."
                )
            found[name] = {
                label: _Spans.of(arrays, by_label[label], ids) for label in sorted(by_label)
            }
            if any(by_label):
                found[name][None] = _Spans.of(arrays, own[arrays["value"][own] > 0], ids)
        return found


class _Spans(NamedTuple):
    """Rows as arrays, with the winning ones first."""

    start: Integers
    end: Integers
    published: Integers
    withdrawn: Integers
    value: NDArray[np.float32]
    sensor: Integers  # a position in `ids`, or -1 for every sensor
    ids: pd.Index

    @classmethod
    def of(cls, arrays: Mapping[str, NDArray[Any]], rows: Integers, ids: NDArray[Any]) -> Self:
        """Some `rows` of the arrays that `Known.packed` gives, whose sensors are among `ids`."""
        named = np.where(ids == EVERY_SENSOR, np.nan, ids)
        sensor, own_ids = pd.factorize(named[arrays["sensor"][rows]])
        start, end, published, withdrawn = (arrays[name][rows] for name in (*TIMES, "withdrawn"))
        value = arrays["value"][rows]
        return cls(start, end, published, withdrawn, value, sensor, pd.Index(own_ids, dtype=str))


_NO_ROWS = pd.DataFrame(columns=list(COLUMNS)).astype(COLUMNS)
_NONE = np.zeros(0, np.int64)
_NO_SPANS = _Spans(_NONE, _NONE, _NONE, _NONE, np.zeros(0, np.float32), _NONE, pd.Index([]))
_EVERY_SENSOR = -2  # apart from the -1 of an id that is not found


def _named_first(rows: pd.DataFrame) -> pd.DataFrame:
    order = np.argsort((rows.sensor == EVERY_SENSOR).to_numpy(), kind="stable")
    return rows.iloc[order].reset_index(drop=True)


def _withdrawals(texts: Mapping[str, list[str]], arrays: Mapping[str, NDArray[Any]]) -> Integers:
    times, versions = np.unique(arrays["published"], return_inverse=True)
    return np.append(times, NEVER)[replaced_by(texts, arrays, versions)]

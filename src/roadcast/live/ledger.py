"""The known inputs that the service has been given: by posts, by options and in watched files."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from roadcast.effects.signals import COMING_HOURS
from roadcast.errors import RoadcastError
from roadcast.live.store import Store
from roadcast.network import Clock, Known
from roadcast.network.clock import DAY, HOUR
from roadcast.network.known import ALWAYS, EVERY_SENSOR, LAST_SLOT
from roadcast.report.unusual import lasting_slots

POSTED, GIVEN = "/known", "/--known"  # no watched file has such a name
MOST_ROWS = 5_000_000
MOST_INPUTS = 200
LONGEST_TEXT = 200  # characters of a name, a label or an id
SPARE_DAYS = 7  # kept before the oldest reading, as an input's effect outlasts it


class Ledger:
    """A table for each source. Posts correct watched files, and those correct `--known`.

    Each change is on disk when its method returns. For one thread at a time.

    Attributes:
        known: All the tables as one, or None. It is replaced, and never changed.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._tables = {name: Known(store.clock, rows) for name, rows in store.known_tables()}
        self.known = _as_one(self._tables)

    @property
    def known_or_blank(self) -> Known:
        return self.known or Known.blank(self._store.clock)

    def add(self, table: Known, source: str) -> None:
        """Take a post, or a file's new version. Of the old version, only the past remains."""
        now, earlier = self._store.now, self._tables.get(source)
        _check_texts(table)
        if now is not None:
            table = _in_effect(table, now, self.known if source == POSTED else None)
        if source != POSTED and earlier is not None:
            earlier = None if now is None else earlier.until(now + 1)
        table = Known.joined([earlier, table]) or table
        self._keep({source: table if now is None else _without_superseded(table, now)})

    def forget(self, name: str) -> None:
        """Delete every row of the input with this `name`."""
        self._keep(
            {
                source: replace(each, rows=each.rows[each.rows.input != name])
                for source, each in self._tables.items()
            }
        )

    def discard(self, before: int) -> None:
        """Delete the rows that no reading from slot `before` on has any need of."""
        first = before - SPARE_DAYS * self._store.clock.slots_per_day
        self._keep(
            {source: each.between(first, LAST_SLOT) for source, each in self._tables.items()}
        )

    def _keep(self, changed: Mapping[str, Known]) -> None:
        """Of the watched files, the one that changed last comes last, and so counts most."""
        tables = {source: each for source, each in self._tables.items() if source not in changed}
        tables |= {source: each for source, each in changed.items() if len(each.rows)}
        known = _as_one(tables)
        if known is not None and (len(known.rows) > MOST_ROWS or len(known.names) > MOST_INPUTS):
            raise RoadcastError(
                f"Over {MOST_INPUTS} inputs or {MOST_ROWS:,} known values would be kept; send "
                "fewer, or drop an input with DELETE /known."
            )
        with self._store.transaction():
            for source, table in changed.items():
                self._store.put_known(source, table.rows)
        self._tables, self.known = tables, known


def slots_felt_earlier(clock: Clock) -> int:
    """At most how long before it begins an input bears on traffic, as a match does."""
    return max(COMING_HOURS) * HOUR // clock.step + 1


def first_difference(before: Known, after: Known, slots: range, delay: int) -> int | None:
    """The first of these slots about which two versions differ, as known `delay` later."""
    differs = np.zeros(len(slots), bool)
    versions = [each.between(slots.start, slots.stop) for each in (before, after)]
    for (name, label), rows in pd.concat(v.rows for v in versions).groupby(["input", "label"]):
        sensors, laid = pd.Index([EVERY_SENSOR, *rows.sensor.unique()]).unique(), []
        for version in versions:
            values, covered, column_of = version.laid(
                str(name), slots, sensors, np.array(slots) + delay, str(label)
            )
            laid.append(np.stack([np.nan_to_num(values), covered])[..., column_of])
        differs |= (laid[0] != laid[1]).any(axis=(0, 2))
    return slots[differs.argmax()] if differs.any() else None


def _as_one(tables: Mapping[str, Known]) -> Known | None:
    weakest_first = sorted(tables, key=lambda source: {GIVEN: -1, POSTED: 1}.get(source, 0))
    return Known.joined(tables[source] for source in weakest_first)


def _without_superseded(table: Known, now: int) -> Known:
    """Less the versions that were revised before they could bear on any reading or alert.

    A week's weather that is posted every hour would otherwise be kept 168 times over.
    """
    clock, rows = table.clock, table.rows
    lately = (now - lasting_slots(clock.step)) * clock.step + clock.phase
    needed_from = (rows.start - slots_felt_earlier(clock) * clock.step).clip(upper=lately)
    return replace(table, rows=rows[(table.withdrawals() > needed_from) | _follows_a_gap(rows)])


def _follows_a_gap(rows: pd.DataFrame) -> "pd.Series[bool]":
    """An input's level, when it is back after a day or more, is taken from its first outlooks."""
    published = rows.published[rows.published > ALWAYS].sort_values()
    is_back = ~(published.groupby(rows.input).diff() <= DAY)
    back_since = published.where(is_back).groupby(rows.input).ffill()
    return (published - back_since <= 2 * DAY).reindex(rows.index, fill_value=False)


def _check_texts(table: Known) -> None:
    for column in ("input", "label", "sensor"):
        if long := next((t for t in table.rows[column].unique() if len(t) > LONGEST_TEXT), ""):
            raise RoadcastError(
                f"The {column} {long[:40]!r}… is over {LONGEST_TEXT} characters; shorten it."
            )


def _in_effect(table: Known, now: int, corrected: Known | None) -> Known:
    """The table with times of publication by which it counts in the forecast from slot `now`.

    A live feed's slot began some time ago, and what has been published since is known all the
    same. And the latest published wins, so an undated correction of dated rows needs a date.
    """
    clock, rows = table.clock, table.rows
    began, wall = now * clock.step + clock.phase, clock.seconds(pd.DatetimeIndex([clock.now()]))[0]
    is_due = rows.published.between(began, wall) & (wall - began <= DAY + clock.step)
    if corrected is not None:
        dated = [name for name in corrected.names if corrected.is_dated(name)]
        is_due |= (rows.published == ALWAYS) & rows.input.isin(dated)
    if not is_due.any():
        return table
    is_revised = is_due & (table.withdrawals() <= max(wall, began))
    rows = rows.assign(published=rows.published.mask(is_due, began))
    return replace(table, rows=rows[~is_revised])

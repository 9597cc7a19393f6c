"""Which slot is "now", judged from the times that are posted.

The clock follows the bulk of the feed. A wrongly dated post can look just like a feed that is
back from an outage, so no move is final: the clock comes back when the feed carries on from an
earlier slot. Readings beyond the clock stay in the store, and count once it reaches them.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from statistics import median
from typing import Any, Self

import pandas as pd

from roadcast.live.pace import Pace, hour_of
from roadcast.network import Clock

PATIENCE = 3  # successive posts, after which the clock follows a feed that it doubted
LONG_PATIENCE_HOURS = 3  # the same, for times in the future or from only the odd sensor
ODD_SENSORS = 0.1  # of those reporting
REPORTING_HOURS = 3  # over which the sensors that are reporting are counted
LONE_LEAP_DAYS = 7  # how far one slot can move the clock without a second to back it


@dataclass(frozen=True)
class News:
    """What one post changed in the store."""

    clock: Clock
    wall: int  # the wall clock's slot
    before: Mapping[int, int]  # the readings that each changed slot held, in order of slot
    counts: Mapping[int, int]  # the readings now in each slot around them, in order of slot
    overruled: bool = False  # whether it showed that readings ahead had been wrongly dated

    def is_bulk(self, slot: int, reporting: float) -> bool:
        """Whether the slot has readings from most of that many sensors."""
        return 2 * self.counts.get(slot, 0) > reporting

    def counts_up_to(self, slot: int, length: int, since: int = 0) -> list[int]:
        """The counts of the last `length` slots with readings, from `since` up to `slot`."""
        slots = list(self.counts)
        stop = bisect_right(slots, slot)
        first = max(stop - length, min(bisect_left(slots, since), stop - 1), 0)
        return [self.counts[each] for each in slots[first:stop]] or [0]

    def previous(self, slot: int) -> int | None:
        """The nearest earlier slot with readings."""
        slots = list(self.counts)
        place = bisect_left(slots, slot)
        return slots[place - 1] if place else None

    def main_slots(self) -> list[int]:
        """The changed slots, but for those that only a few of the post's sensors reach."""
        if len(self.before) == 1:
            return list(self.before)
        counts = pd.Series({slot: self.counts[slot] for slot in self.before})
        most = counts.rolling(2 * self.clock.slots_per_day, min_periods=1).max()
        return counts.index[2 * counts > most].tolist()

    def end_of_run(self, slot: int, reporting: int) -> int:
        """The last of the slots that follow `slot` without a gap, each with the bulk."""
        while not self.overruled and self.is_bulk(slot + 1, reporting):
            slot += 1
        return slot


@dataclass(frozen=True)
class FeedClock:
    """The clock's state. Each method gives the state after a post, and changes nothing."""

    now: int
    reached: int  # where the feed itself last put it; later readings came before their turn
    few_since: int = 0  # where it last followed a minority; those who left no longer count
    on_time: bool = False  # whether the wall clock agreed with the last move
    from_history: bool = False  # whether no post has moved it since a file did
    pace: Pace = field(default_factory=Pace)
    # Where posts have carried on since the last move, and how many in succession.
    doubted: Mapping[int, int] = field(default_factory=dict)

    @classmethod
    def started(cls, news: News) -> Self:
        """The clock after the first readings, which are believed however old the model is."""
        first = news.main_slots()[0]
        return cls(first, first)._moved(first, news).after(news)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        doubted = {int(slot): posts for slot, posts in saved.get("doubted", {}).items()}
        return cls(**{**saved, "pace": Pace(**saved.get("pace", {})), "doubted": doubted})

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def after(self, news: News) -> Self:
        """After a post that brought new readings."""
        slots = news.main_slots()
        possible = [slot for slot in slots if not self._is_in_the_future(slot, news)]
        long_patience = LONG_PATIENCE_HOURS * hour_of(news.clock)
        if not possible:  # in the end, it may be the wall clock that is wrong
            return self._followed(slots, news, long_patience)
        while possible and self._is_lone_leap(possible[-1], news, len(possible) == 1):
            possible.pop()
        reporting = self._reporting(news)
        bulk = [slot for slot in possible if news.is_bulk(slot, reporting)]
        if bulk and news.end_of_run(bulk[-1], reporting) > self.now:
            return self._moved(bulk[-1], news)
        if not possible or possible[-1] > self.now:
            ahead = possible or slots
            # A history says how many sensors there are, but not how many the feed will carry.
            is_odd = news.counts[ahead[-1]] <= ODD_SENSORS * reporting and not self.from_history
            return self._followed(ahead, news, long_patience if is_odd else PATIENCE)
        if posts := self._patience_to_go_back(possible[-1], news):
            return self._followed(possible, news, posts)
        return self

    def after_silence(self, slots: Sequence[int], sensors: int, news: News) -> Self:
        """After nulls from that many sensors, which say that time has passed in these slots."""
        from_most = 2 * sensors > self._reporting(news)
        now, reach = self.now, news.clock.slots_per_day if from_most else 1
        for slot in slots:
            if 0 < slot - now <= reach and not self._is_in_the_future(slot, news):
                now = slot
        return replace(self, now=now)

    def _reporting(self, news: News) -> int:
        """How many sensors have lately been reporting."""
        slots = REPORTING_HOURS * hour_of(news.clock)
        return max(news.counts_up_to(self.now, slots, self.few_since))

    def _is_in_the_future(self, slot: int, news: News) -> bool:
        return self.pace.is_in_the_future(slot, news.wall, news.clock)

    def _is_lone_leap(self, slot: int, news: News, is_whole_post: bool) -> bool:
        """Whether nothing backs a slot that lies far beyond the clock."""
        hour, previous = hour_of(news.clock), news.previous(slot)
        reach = hour
        if is_whole_post and news.counts[slot] > 1:
            reach = LONE_LEAP_DAYS * news.clock.slots_per_day
        is_backed = (
            previous is not None
            and slot - previous <= hour
            and news.is_bulk(previous, news.counts[slot])
        )
        is_on_time = self.pace.is_on_time(slot, news.wall, news.clock)
        return slot - self.now > reach and not is_backed and not is_on_time

    def _patience_to_go_back(self, slot: int, news: News) -> int | None:
        """How many posts like this one take the clock back to `slot`. None if it is just late."""
        if news.overruled:
            return 1
        if slot == self.now:
            return None
        usually = median(news.counts_up_to(self.now, news.clock.slots_per_day))
        reporting = min(self._reporting(news), usually)
        was_filled = 2 * news.before[slot] > max(reporting, news.counts[slot])
        if was_filled or not news.is_bulk(slot, reporting):
            return None
        beyond = [
            later
            for later in news.counts
            if slot < later <= self.now and news.is_bulk(later, news.counts[slot])
        ]
        if not beyond:
            return 1
        if beyond[0] == slot + 1 or self.on_time:
            return None
        hour = hour_of(news.clock)
        was_followed_up = len(beyond) > hour and not self.from_history
        return PATIENCE if was_followed_up or beyond[0] - slot <= hour else 1

    def _followed(self, slots: Sequence[int], news: News, patience: int) -> Self:
        """Moved to the last of `slots`, if this post is the `patience`-th to carry on there."""
        doubted, newest = dict(self.doubted), slots[-1]
        before = news.previous(slots[0])
        carried_on = [slot for slot in doubted if slot == before or slots[0] <= slot < newest]
        posts = 1 + max((doubted.pop(slot) for slot in carried_on), default=0)
        doubted[newest] = max(posts, doubted.get(newest, 0))
        if doubted[newest] < patience:
            return replace(self, doubted=doubted)
        return self._moved(newest, news)

    def _moved(self, slot: int, news: News) -> Self:
        reporting, few_since = max(self._reporting(news), news.counts[slot]), self.few_since
        if not news.is_bulk(slot, reporting):
            reporting, few_since = news.counts[slot], slot
        now = news.end_of_run(slot, reporting)
        if not self._is_in_the_future(slot, news):
            while self._is_in_the_future(now, news):
                now -= 1
        pace = self.pace.after(now, news.wall, news.clock)
        if self._is_in_the_future(now, news):  # the feed has outlasted the wall clock's doubts
            pace = replace(pace, lead=None)
        on_time = pace.is_on_time(now, news.wall, news.clock)
        reached = max(slot, self.reached) if now > self.now else slot
        return type(self)(now, reached, min(few_since, now), on_time, pace=pace)

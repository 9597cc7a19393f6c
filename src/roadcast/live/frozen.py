"""Which forecasts are kept as they stood, so that they can be looked up and scored later.

Every slot's forecast is kept for a day. A week at five minutes is 2,016 steps, and a day of
those would take gigabytes, so of a long horizon only the first hours are kept each time. Once
a day the whole of it is kept, until a day after its last step.
"""

from roadcast.live.pace import hour_of
from roadcast.live.snapshot import Snapshot
from roadcast.live.store import Store

MOST_STEPS_ALWAYS_KEPT = 288
HOURS_ALWAYS_KEPT = 3  # of a longer horizon
HOURS_OF_GRACE = 3  # of later forecasts, before old ones go: the clock may yet come back


def freeze(snapshot: Snapshot, store: Store) -> None:
    """Keep the forecast of a slot that is closing, and discard those that have had their time."""
    slot, steps, day = snapshot.slot, snapshot.horizon, store.clock.slots_per_day
    hour, terms, kept_until = hour_of(store.clock), store.frozen_terms(), slot + day
    if steps > min(day, MOST_STEPS_ALWAYS_KEPT):
        if not any(slot - day < issue < slot and end > issue + day for issue, end in terms.items()):
            kept_until += steps
        elif steps > MOST_STEPS_ALWAYS_KEPT:
            steps = min(steps, HOURS_ALWAYS_KEPT * hour)
    store.freeze(slot, snapshot.frozen(steps), kept_until)
    if long_closed := list(terms)[: -HOURS_OF_GRACE * hour]:
        store.discard_frozen(issue for issue, end in terms.items() if end < long_closed[-1])


def kept_issues(store: Store) -> list[int]:
    """The slots whose frozen forecasts are still offered, in order."""
    now = store.now
    return [slot for slot, end in store.frozen_terms().items() if now and slot < now <= end]

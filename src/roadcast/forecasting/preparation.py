"""A fit's data: where the held-back tail begins, and the windows on each side of that border."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from roadcast.errors import RoadcastError
from roadcast.forecasting.evidence import Evidence
from roadcast.forecasting.memory import Memory
from roadcast.forecasting.validation import COMPARED_SPANS, thinned
from roadcast.models.base import Track
from roadcast.network import Floats, Network
from roadcast.network.clock import Integers
from roadcast.windows.batch import WINDOW_STEPS
from roadcast.windows.gather import History, Inputs

HELD_BACK_SHARE, MOST_HELD_BACK_SHARE = 0.1, 0.45
MOST_HELD_BACK_CELLS = 10_000_000
MOST_TRAINING_CELLS = 60_000_000
"""Windows are drawn from this many of the latest readings. Earlier ones still shape the anchors."""

CHECKED_TOKENS = 120_000  # windows x sensors in each validation check


class NothingTrustedError(RoadcastError):
    """One side of the border has no reading to learn from or to score."""


@dataclass(frozen=True)
class TrainingData:
    memory: Memory  # as it stands at the border
    history: History  # up to the border
    issues: Integers  # the slots to train from
    held_back: Evidence
    held_back_issues: range
    checked_issues: range  # a sample of those, for the checks during training
    unread: list[int]  # the positions of sensors with no reading before the border

    @classmethod
    def of(
        cls, memory: Memory, network: Network, border: int, inputs: Inputs, steps: int, track: Track
    ) -> Self:
        """For a model of so many `steps`, from a memory that is blank or an earlier model's."""
        held_back_issues = range(border - 1, network.stop - steps)
        if not held_back_issues:
            raise RoadcastError(
                "Too little history: no whole window is left to validate on; give more."
            )
        first = max(network.start + WINDOW_STEPS, memory.tail.stop) - 1
        first = max(first, border - MOST_TRAINING_CELLS // len(network.sensors))
        issues, is_blank = range(first, border - steps), not len(memory.tail)
        memory = memory.advanced(network, first)
        if is_blank:
            history, memory = own_history(memory, network, border, track, inputs.leave_out)
        else:  # an earlier model's anchors are long enough to be followed as they are in service
            history = Evidence.of(memory, network, issues, track, steps).history
            memory = memory.advanced(network, border - 1)

        checked = thinned(held_back_issues, len(network.sensors), CHECKED_TOKENS)
        held_back = Evidence.of(memory, network, held_back_issues, track, steps)
        trainable = with_truth(history, issues, steps)
        if not len(trainable) or not len(with_truth(held_back.history, checked, steps)):
            raise NothingTrustedError(
                f"No trusted reading lies {'after' if len(trainable) else 'before'} "
                f"{network.clock.time(border)}, where validation starts; see `roadcast inspect`, "
                "then end the data earlier with --until, or use --keep-suspect."
            )
        unread = set(memory.climatology.unseen()) & set(_silent(history.readings))
        return cls(memory, history, trainable, held_back, held_back_issues, checked, sorted(unread))


def held_back_from(
    network: Network, steps: int, is_compared: bool, share: float = HELD_BACK_SHARE
) -> int | None:
    """The slot where the held-back tail begins, or None if there is too little to train on.

    A tail on which two forecasters are compared needs several horizons that do not overlap.
    Slots with no reading at all do not count.
    """
    live = network.start + np.flatnonzero(np.fmax.reduce(network.readings, axis=1) > 0)
    per_day, window = network.clock.slots_per_day, WINDOW_STEPS + steps
    if len(live) < 3 * window or live[-1] - live[0] + 1 < 2 * per_day:
        return None
    wanted = min(int(share * len(live)), MOST_HELD_BACK_CELLS // len(network.sensors))
    least = max(min(per_day, len(live) // 4), (COMPARED_SPANS + 1) * steps * is_compared, window)
    return int(live[-max(wanted, least)]) if least <= MOST_HELD_BACK_SHARE * len(live) else None


def own_history(
    memory: Memory, network: Network, border: int, track: Track, leave_out: bool
) -> tuple[History, Memory]:
    """The history up to the border under the climatology of all of it, and the memory there."""
    slots, settled = range(memory.tail.start, border), list[Floats]()
    at_border = memory.settled(network, border - 1, settled.append).advanced(network, border - 1)
    latest = at_border.replayed(network, border, border).neutral
    readings = np.concatenate([*settled, latest])
    del settled
    climatology = at_border.climatology.copy()
    climatology.absorb(latest, at_border.tail.start)
    if leave_out:
        usual = climatology.left_out(readings, slots.start, memory.lag)
    else:
        usual = climatology.lookup(slots)
    last_seen = memory.last_seen if track == "open" else None
    if track == "window":
        at_border = replace(at_border, climatology=climatology, learning=False)
    return History(
        slots.start, readings, last_seen, usual, network.clock.calendar(slots)
    ), at_border


def with_truth(history: History, issues: range, steps: int) -> Integers:
    """The issue slots with any trusted reading in the steps after them."""
    live_so_far = np.cumsum(~np.isnan(np.fmax.reduce(history.readings, axis=1)))
    rows = np.array(issues, dtype=np.int64) - history.start
    return np.compress(live_so_far[rows + steps] > live_so_far[rows], rows + history.start)


def _silent(readings: Floats) -> list[int]:
    return np.flatnonzero(np.isnan(np.fmax.reduce(readings, axis=0))).tolist()

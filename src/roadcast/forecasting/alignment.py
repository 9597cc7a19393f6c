"""Data given to a model: putting it on the model's clock, and choosing where to forecast from."""

from dataclasses import replace
from datetime import datetime

import numpy as np

from roadcast.errors import RoadcastError
from roadcast.network import Network, describe_span
from roadcast.network.spans import Span, steps_in
from roadcast.progress import logger

Time = str | datetime


def on_clock_of(model: Network, network: Network) -> Network:
    """`network` on the clock of a model's own data, or an error that says why it cannot be."""
    mine, theirs = model.clock, network.clock
    if theirs.step != mine.step:
        remedy = "aggregate it with --step" if mine.step % theirs.step == 0 else "fit again"
        raise RoadcastError(
            f"The data has a step of {describe_span(theirs.step)} but the model was fitted on "
            f"{describe_span(mine.step)}; {remedy}."
        )
    if theirs.phase != mine.phase:
        raise RoadcastError(
            f"The data's intervals start at {network.times[0]:%H:%M:%S} and the model's at "
            f"{mine.time(model.start):%H:%M:%S}, which do not line up; fit again."
        )
    if theirs.timezone == mine.timezone:
        return replace(network, clock=mine)
    slots = mine.slots(network.times)
    readings = np.full((np.ptp(slots) + 1, len(network.sensors)), np.nan, np.float32)
    if mine.follows_elapsed_time and theirs.timezone is None:
        # A wall clock's skipped hour shares a slot with the next, whose readings must stay.
        real = mine.times(slots).tz_localize(None) == network.times
        readings[slots[real] - slots.min()] = network.readings[real]
    else:
        readings[slots[::-1] - slots.min()] = network.readings[::-1]
    return replace(network, readings=readings, start=int(slots.min()), clock=mine)


def issue_slots(
    network: Network, at: Time | None = None, since: Time | None = None, every: Span = 1
) -> range:
    """The slots to forecast from: the latest or that of `at`, or each one `since` a time."""
    last = network.stop - 1 if at is None else network.until(at).clock.slot(at)
    first = last if since is None else network.since(since).start
    if first > last:
        raise RoadcastError(f"--since {since} is after --at {at}; swap them.")
    if last >= network.stop:
        logger.warning("The data ends at %s, before %s.", network.times[-1], at)
    return range(first, last + 1, steps_in(every, network.clock.step, "spacing of issue times"))

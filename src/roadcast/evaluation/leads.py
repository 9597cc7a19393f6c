"""A horizon's steps in a few groups, so that a table of them stays readable."""

from itertools import pairwise

from roadcast.network import describe_span
from roadcast.network.clock import DAY, HOUR

MOST_SINGLE_STEPS = 24
_ENDS = (
    *(15 * 60, 30 * 60),
    *(hours * HOUR for hours in (1, 3, 6, 12)),
    *(days * DAY for days in (*range(1, 15), 21, 28, 91, 182)),
)


def lead_groups(horizon: int, step: int) -> dict[str, range]:
    """Runs of steps, counted from 1, by a label such as '5 min' or '6 h to 12 h'.

    A run holds the leads over its label's first time, up to and including its second.
    """
    if horizon <= MOST_SINGLE_STEPS:
        ends = list(range(1, horizon + 1))
    else:
        whole = {seconds // step for seconds in _ENDS if seconds % step == 0}
        ends = sorted({1, horizon} | {end for end in whole if end < horizon})
    groups = {}
    for before, last in pairwise([0, *ends]):
        label = describe_span(last * step)
        if last - before > 1:
            label = f"{describe_span(before * step)} to {label}"
        groups[label] = range(before + 1, last + 1)
    return groups

"""The loop that lays the rows of a known input on the slots."""

import numpy as np
from numpy.typing import NDArray

from roadcast.compiled import compiled, inlined
from roadcast.network.clock import Integers

PARTS = 48


@compiled
def lay(
    spans: NDArray[np.float64],
    in_force: Integers,
    columns: Integers,
    values: NDArray[np.float32],
    known_by: Integers,
    total: NDArray[np.float64],
    covered: NDArray[np.float64],
    taken: Integers,
) -> None:
    """Each row in turn fills what is left of the slots that it overlaps.

    A row has a span in slots, the times when it was published and withdrawn, and a column, which
    is negative for all of them. `known_by` is a time for each slot. The last three start as zeros;
    `taken` gets a bit for each part of a slot, to tell overlaps.
    """
    for row in range(len(spans)):
        start, end, own = spans[row, 0], spans[row, 1], columns[row]
        first, stop = (0, total.shape[1]) if own < 0 else (own, own + 1)
        for slot in range(int(max(start, 0.0)), int(min(np.ceil(end), float(len(total))))):
            if in_force[row, 0] <= known_by[slot] < in_force[row, 1]:
                since, until = max(start - slot, 0.0), min(end - slot, 1.0)
                parts = (1 << round(until * PARTS)) - (1 << round(since * PARTS))
                for column in range(first, stop):
                    share = until - since
                    if parts & taken[slot, column]:
                        share *= _count(parts & ~taken[slot, column]) / _count(parts)
                    share = min(share, 1 - covered[slot, column])
                    taken[slot, column] |= parts
                    total[slot, column] += share * values[row]
                    covered[slot, column] += share


@inlined
def _count(bits: int) -> int:
    count = 0
    while bits:
        bits, count = bits & (bits - 1), count + 1
    return count

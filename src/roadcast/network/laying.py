"""The loop that lays the rows of a known input on the slots."""

import numpy as np
from numpy.typing import NDArray

from roadcast.compiled import compiled
from roadcast.network.clock import Integers


@compiled
def lay(
    spans: NDArray[np.float64],
    in_force: Integers,
    columns: Integers,
    values: NDArray[np.float32],
    known_by: Integers,
    total: NDArray[np.float64],
    covered: NDArray[np.float64],
) -> None:
    """Each row in turn fills what is left of the slots that it overlaps.

    A row has a span in slots, the times when it was published and withdrawn, and a column, which
    is negative for all of them. `known_by` is a time for each slot.
    """
    for row in range(len(spans)):
        start, end, own = spans[row, 0], spans[row, 1], columns[row]
        first, stop = (0, total.shape[1]) if own < 0 else (own, own + 1)
        for slot in range(int(max(start, 0)), int(min(np.ceil(end), len(total)))):
            if in_force[row, 0] <= known_by[slot] < in_force[row, 1]:
                for column in range(first, stop):
                    share = min(min(end, slot + 1) - max(start, slot), 1 - covered[slot, column])
                    total[slot, column] += share * values[row]
                    covered[slot, column] += share

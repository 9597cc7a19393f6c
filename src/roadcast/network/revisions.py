"""Which rows of a known table a later version of it replaces."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roadcast.network.clock import DAY, Integers


def replaced_by(
    texts: Mapping[str, list[str]],
    arrays: Mapping[str, NDArray[Any]],
    versions: Integers,
    also: Sequence[str] = (),
) -> Integers:
    """For each row of a packed table, the first later version that replaces it, or -1.

    That takes a row with the same input, sensor, start and label, and the columns in `also`.
    Another label replaces it only over the very same span, and only if it is blank or lasts under
    a day. So an hour's "rain" can become "snow", while a fair and a match can share a date.
    """
    if not versions.any():
        return np.full(len(versions), -1)
    groups = np.zeros(len(versions), np.int64)
    for name in ("input", "sensor", "start", *also):
        groups = _split(groups, arrays[name])
    is_blank = np.array(texts["label"], object)[arrays["label"]] == ""
    overrules = is_blank | (arrays["end"] - arrays["start"] < DAY - DAY // 24)
    same_label = _next(_split(groups, arrays["label"]), versions, np.ones(len(versions), bool))
    same_span = _next(_split(groups, arrays["end"]), versions, overrules)
    first = np.minimum(same_label, same_span)
    return np.where(first > versions.max(), -1, first)


def _split(groups: Integers, values: NDArray[Any]) -> Integers:
    codes, distinct = pd.factorize(values)
    return pd.factorize(groups * len(distinct) + codes)[0]


def _next(groups: Integers, versions: Integers, among: NDArray[np.bool_]) -> Integers:
    """The next version in each row's group, `among` some rows; over the last if there is none."""
    count = versions.max() + 1
    codes = groups * count + versions
    ordered = np.append(np.sort(codes[among]), codes.max() + count)
    following: Integers = ordered[ordered.searchsorted(codes, "right")] - groups * count
    return following

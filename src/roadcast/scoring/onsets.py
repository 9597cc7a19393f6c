"""How well the start of congestion is foreseen."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from roadcast.scoring.shares import Mask


@dataclass(frozen=True)
class Onsets:
    """An onset is two congested slots running, after a whole horizon without one."""

    onsets: int
    warnings: int  # forecasts of congestion, issued after a whole horizon without any
    precision: float  # the share of warnings that congestion followed within the horizon
    recall: float  # the share of onsets warned of
    lead_steps: float  # the median, from an onset's first warning

    @classmethod
    def of(cls, congested: Mask, warned: Mask, horizon: int) -> Self:
        """Both are (time, sensor): congested then, and forecast then to be within the horizon."""
        padded = np.pad(congested, ((horizon, horizon), (0, 0)))
        within = np.lib.stride_tricks.sliding_window_view(padded, horizon, axis=0).max(axis=-1)
        rows = len(congested)
        clear_before, follows = ~within[:rows], within[horizon + 1 :]
        warning = (warned & clear_before & ~congested)[: max(rows - horizon, 0)]
        onset = clear_before & congested & padded[horizon + 1 :][:rows]
        onset[:horizon] = False
        time, sensor = np.nonzero(onset)
        leads = np.arange(1, horizon + 1)
        lead = (warned[time[:, None] - leads, sensor[:, None]] * leads).max(axis=1)
        return cls(
            len(lead),
            int(warning.sum()),
            float(follows[: len(warning)][warning].mean()) if warning.any() else np.nan,
            float((lead > 0).mean()) if len(lead) else np.nan,
            float(np.median(lead[lead > 0])) if lead.any() else np.nan,
        )

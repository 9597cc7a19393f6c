"""Stable, peak and rapidly changing traffic, as the MEMD dual-branch paper divides them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from roadcast.network import Floats
from roadcast.scoring.means import Mask

_SAMPLED_CELLS = 5_000_000


@dataclass(frozen=True)
class Regimes:
    """Quartiles of a period's readings and of their absolute changes from step to step."""

    calm: float
    rapid: float
    peak: float
    peak_is_low: bool  # the paper studies flow; for speed, peak traffic is the lowest quartile

    @classmethod
    def of(cls, readings: Floats, peak_is_low: bool) -> Self:
        stride = readings.size // _SAMPLED_CELLS + 1
        pair = np.stack([readings[:-1:stride], readings[1::stride]])
        pair[~(pair > 0)] = np.nan
        changes = np.abs(pair[1] - pair[0])
        if np.isnan(changes).all():
            return cls(np.nan, np.nan, np.nan, peak_is_low)
        calm, rapid = np.nanquantile(changes, [0.25, 0.75])
        peak = np.nanquantile(pair[1], 0.25 if peak_is_low else 0.75)
        return cls(float(calm), float(rapid), float(peak), peak_is_low)

    def label(self, truth: Floats, before: Floats) -> dict[str, Mask]:
        """Each cell's regime, given the reading before it. Rapid wins over peak, then stable."""
        change = np.abs(truth - before)
        rapid = change >= self.rapid
        peak = (truth <= self.peak if self.peak_is_low else truth >= self.peak) & ~rapid
        return {"stable": (change <= self.calm) & ~peak & ~rapid, "peak": peak, "rapid": rapid}

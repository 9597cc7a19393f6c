"""How well the start of congestion is foreseen, by a backtest and by the service alike.

An alert is raised at a sensor's first sign of congestion, whether forecast or observed. It
starts when congestion is observed, and ends after half an hour without a sign.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from roadcast.scoring.means import Mask
from roadcast.scoring.metrics import Sums

IN_TIME_STEPS = 12  # congestion any later does not bear a warning out, however long the horizon
QUIET_SECONDS = 1800  # without a sign, after which an alert has ended


@dataclass(frozen=True)
class Onsets:
    """How ended alerts turned out. A share with nothing to count is NaN."""

    onsets: int  # alerts during which congestion was observed
    warnings: int  # alerts raised by a forecast, before any congestion
    precision: float  # the share of warnings that congestion followed in time
    recall: float  # the share of onsets warned of in time
    lead_steps: float  # the median, from such a warning to its onset

    @classmethod
    def of(cls, raised: ArrayLike, started: ArrayLike, horizon: int) -> Self:
        """Score alerts. A warning is in time if congestion starts within 12 steps and the horizon.

        Args:
            raised: The slot in which each alert was raised.
            started: The slot in which its congestion began; None or NaN if it never did.
            horizon: The forecasts' horizon, in steps.
        """
        leads = np.asarray(started, float) - np.asarray(raised, float)
        onsets, warnings = int((leads >= 0).sum()), int((leads != 0).sum())
        in_time = leads[(leads > 0) & (leads <= min(horizon, IN_TIME_STEPS))]
        return cls(
            onsets,
            warnings,
            len(in_time) / warnings if warnings else np.nan,
            len(in_time) / onsets if onsets else np.nan,
            float(np.median(in_time)) if len(in_time) else np.nan,
        )

    @classmethod
    def replayed(cls, congested: Mask, warned: Mask, horizon: int, step: int) -> Self:
        """Score the alerts that a run of forecasts, one from every slot, would have raised.

        Args:
            congested: (time, sensor): whether congestion was observed then.
            warned: (time, sensor): whether it was forecast then.
            horizon: The forecasts' horizon, in steps.
            step: The seconds in a slot.
        """
        raised, started = _ended_alerts(congested, warned, quiet_steps(step))
        return cls.of(raised, started, horizon)


def quiet_steps(step: int) -> int:
    """An alert has ended once its last sign is more than this many slots old."""
    return max(QUIET_SECONDS // step, 1)


def _ended_alerts(congested: Mask, warned: Mask, quiet: int) -> tuple[Sums, Sums]:
    """The slot in which each was raised, and that in which it started or else NaN."""
    sensor, slot = np.nonzero((congested | warned).T)
    # Laid end to end with a quiet spell between, the sensors' signs are one series.
    signs = sensor * (len(congested) + quiet) + slot
    first = np.flatnonzero(np.diff(signs, prepend=-quiet - 1) > quiet)
    started = np.fmin.reduceat(np.where(congested[slot, sensor], slot, np.nan), first)
    has_ended = np.maximum.reduceat(slot, first) + quiet < len(congested) - 1
    return slot[first[has_ended]].astype(float), started[has_ended]

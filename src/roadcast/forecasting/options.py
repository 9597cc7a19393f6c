"""What a fit is asked to do, checked before any work starts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from roadcast.errors import RoadcastError
from roadcast.health import Screening
from roadcast.models.base import Track
from roadcast.network import Network, describe_span
from roadcast.network.spans import Span, steps_in
from roadcast.training.loop import Run
from roadcast.windows.batch import WINDOW_STEPS

DEFAULT_HORIZON = 12  # steps
LONGEST_HORIZON = 288
VALIDATION_SHARE = 0.1
MOST_VALIDATION_CELLS = 10_000_000
MOST_TRAINING_CELLS = 60_000_000
"""Windows are drawn from this many of the latest readings. Earlier ones still shape the anchors."""


@dataclass(frozen=True)
class FitOptions:
    model: str
    effort: str = "standard"
    horizon: int = DEFAULT_HORIZON
    settings: Mapping[str, object] = field(default_factory=dict)
    track: Track = "open"
    screening: Screening = "health"
    device: str | None = None
    run: Run = field(default_factory=Run)
    checkpoint: Path | None = None
    resume: bool = False


def horizon_in_steps(horizon: Span, step: int) -> int:
    """From a count of steps, or a length of time such as '60min'."""
    steps = steps_in(horizon, step, "horizon")
    if steps > LONGEST_HORIZON:
        raise RoadcastError(f"A horizon of {horizon} is over {LONGEST_HORIZON} steps; shorten it.")
    return steps


def validation_start(network: Network, horizon: int, continuing: bool) -> int:
    """The slot where the held-back tail begins. Slots with no reading at all do not count."""
    live = network.start + np.flatnonzero(np.fmax.reduce(network.readings, axis=1) > 0)
    per_day, window = network.clock.slots_per_day, WINDOW_STEPS + horizon
    if len(live) < 3 * window or live[-1] - live[0] + 1 < 2 * per_day:
        which = " after the earlier model's own data" * continuing
        raise RoadcastError(
            f"Too little history{which}: {len(live)} steps of {describe_span(network.clock.step)} "
            f"hold readings; fitting needs two days or more, and at least {3 * window} steps."
        )
    wanted = min(int(VALIDATION_SHARE * len(live)), MOST_VALIDATION_CELLS // len(network.sensors))
    return int(live[-max(wanted, min(per_day, len(live) // 4), window)])

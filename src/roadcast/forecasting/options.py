"""What a fit is asked to do, checked before any work starts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from roadcast.errors import RoadcastError
from roadcast.forecasting.anchor import needs_days
from roadcast.forecasting.memory import Memory
from roadcast.health import Screening
from roadcast.models.anchornet.portable import FIRST_STEPS
from roadcast.models.base import Model, Track
from roadcast.models.registry import configure, model_type
from roadcast.network import Network, describe_span
from roadcast.network.clock import DAY
from roadcast.network.spans import Span, steps_in
from roadcast.training.loop import Run

DEFAULT_HORIZON = 12  # steps
LONGEST_DAYS = 14
LONGEST_STEPS = 288  # allowed even where they are more than those days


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
    inherited: Mapping[str, object] = field(default_factory=dict)  # config, before the settings

    @property
    def kind(self) -> type[Model[Any]]:
        return model_type(self.model)

    @cached_property
    def config(self) -> Any:
        return configure(self.model, self.effort, self.settings, self.inherited)

    def has_anchor(self, step: int) -> bool:
        """Whether the model is blended with the pretrained anchor, at steps of so many seconds."""
        in_reach = self.horizon * step <= LONGEST_DAYS * DAY
        return in_reach and self.kind.corrects_pretrained(self.config, self.track)

    def model_steps(self, step: int) -> int:
        """With an anchor, the model forecasts the same first steps whatever the horizon."""
        return FIRST_STEPS if self.has_anchor(step) else self.horizon

    def blank_memory(self, network: Network) -> Memory:
        """What the model remembers before the network's first reading."""
        step, inputs = network.clock.step, self.kind.inputs(self.config, self.track)
        has_days = self.has_anchor(step) and needs_days(step, self.horizon)
        return Memory.blank(network, inputs, self.model_steps(step), self.screening, has_days)


def horizon_in_steps(horizon: Span, step: int) -> int:
    """From a count of steps, or a length of time such as '7d'."""
    steps, longest = (
        steps_in(horizon, step, "horizon"),
        max(LONGEST_DAYS * DAY // step, LONGEST_STEPS),
    )
    if steps > longest:
        raise RoadcastError(
            f"The horizon {horizon} is over {describe_span(longest * step)}, or {longest:,} steps; "
            "shorten it."
        )
    return steps

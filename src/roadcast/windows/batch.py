"""What a model is given and what it returns.

Tensors are laid out (step, window, sensor), like the readings that they are gathered from, and
hold standard scores. Targets travel apart from the batch, so no forward pass can see them.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Self

import torch
from torch import Tensor

WINDOW_STEPS = 12  # the latest readings, which every model sees
INTERVAL_WEIGHT = 0.3  # of the interval's loss, beside the forecast's


@dataclass(frozen=True)
class Expected:
    """What is known of a run of steps without observing them."""

    levels: Tensor  # (level, step, window, sensor): the climatology, coarsest first
    main: int  # the level that is the usual value
    spread: Tensor  # (step, window, sensor)
    support: Tensor  # (step, window, sensor)
    slot_of_day: Tensor  # (step, window), integer
    weekday: Tensor  # (step, window), integer; Monday is 0
    holiday: Tensor  # (step, window), 0 or 1

    @property
    def usual(self) -> Tensor:
        return self.levels[self.main]

    def map(self, change: Callable[[Tensor, int], Tensor]) -> Self:
        """Apply `change(tensor, its step axis)` to every tensor."""
        names = (entry.name for entry in fields(self) if entry.name != "main")
        changed = {name: change(getattr(self, name), int(name == "levels")) for name in names}
        return replace(self, **changed)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Batch:
    """Everything that may be known at each window's issue time.

    Attributes:
        readings: (step, window, sensor), ending at the issue time; 0 where not observed.
        observed: (step, window, sensor), 0 or 1.
        past: The climatology and calendar of those steps. `past.usual` is the usual value.
        future: The same for the steps to forecast.
        last_seen: (1, window, sensor): the last reading before the window, or NaN.
        drift: (span, window, sensor): the mean departure from the usual in earlier spans.
        cached: (window, ...): what the model's `precompute` gave.
    """

    readings: Tensor
    observed: Tensor
    past: Expected
    future: Expected
    last_seen: Tensor
    drift: Tensor
    cached: Tensor | None = None

    def latest(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """`values` at the last observed step, and whether there is one: (1, window, sensor)."""
        order = torch.arange(1, len(values) + 1, device=values.device, dtype=values.dtype)
        rank = (self.observed * order[:, None, None]).amax(0, keepdim=True)
        return values.gather(0, (rank - 1).clamp(min=0).long()), rank > 0

    def persistence(self) -> Tensor:
        """The last value observed, or the usual one if none ever was: (1, window, sensor)."""
        latest, seen = self.latest(self.readings)
        before = torch.where(self.last_seen.isnan(), self.past.usual[-1:], self.last_seen)
        return torch.where(seen, latest, before)

    def with_readings(self, readings: Tensor, observed: Tensor) -> Self:
        """The same windows with other `readings`, of which only the `observed` count."""
        return replace(self, readings=readings * observed, observed=observed, cached=None)

    def windows(self, chosen: slice) -> Self:
        """Only the `chosen` windows."""

        def take(tensor: Tensor, step_axis: int = 0) -> Tensor:
            return tensor[(slice(None),) * (step_axis + 1) + (chosen,)]

        return type(self)(
            take(self.readings),
            take(self.observed),
            self.past.map(take),
            self.future.map(take),
            take(self.last_seen),
            take(self.drift),
            None if self.cached is None else self.cached[chosen],
        )


@dataclass(frozen=True)
class Targets:
    """What a batch's forecasts should have been.

    Attributes:
        values: (step, window, sensor); 0 where not observed.
        observed: Each value's weight in a loss; 0 where not observed.
    """

    values: Tensor
    observed: Tensor

    def mean(self, errors: Tensor) -> Tensor:
        """The mean of (step, window, sensor) `errors` over the observed cells."""
        return (errors * self.observed).sum() / self.observed.sum().clamp(min=1)

    def mae(self, forecast: Tensor) -> Tensor:
        """The mean absolute error of a `forecast`."""
        return self.mean((forecast - self.values).abs())

    def mae_and_pinball(self, prediction: "Prediction") -> Tensor:
        """The MAE of a `prediction`, plus the pinball loss of its 10% and 90% points."""
        assert prediction.reach is not None
        error = self.values - prediction.forecast
        # Detached, so that the interval follows the forecast and never pulls on it.
        beyond = torch.stack([-error, error]).detach() - prediction.reach
        pinball = torch.add(beyond.relu(), prediction.reach, alpha=0.1).sum(0)
        return self.mean(torch.add(error.abs(), pinball, alpha=INTERVAL_WEIGHT))

    def windows(self, chosen: slice) -> Self:
        """Only the `chosen` windows."""
        return type(self)(self.values[:, chosen], self.observed[:, chosen])


@dataclass(frozen=True)
class Prediction:
    """What a model returns.

    Attributes:
        forecast: (step, window, sensor).
        reach: (2, step, window, sensor): how far down the 10% point lies, and how far up the
            90% point. Without it, intervals follow the climatology's spread.
        candidates: Other forecasts by name, which `--parts` shows.
        gates: Unitless values by name, shown likewise.
    """

    forecast: Tensor
    reach: Tensor | None = None
    candidates: dict[str, Tensor] = field(default_factory=dict)
    gates: dict[str, Tensor] = field(default_factory=dict)


def mean_prediction(predictions: list[Prediction]) -> Prediction:
    """Of an ensemble's members, which all give a reach."""
    if len(predictions) == 1:
        return predictions[0]
    reaches = [each.reach for each in predictions if each.reach is not None]
    forecasts = [each.forecast for each in predictions]
    return Prediction(torch.stack(forecasts).mean(0), torch.stack(reaches).mean(0))

"""What every model is: a frozen config, a module from a batch to a prediction, and a recipe."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, TypeVar

from torch import Tensor, nn

from roadcast.anchors.levels import backing_off
from roadcast.network.graph import Graph
from roadcast.training.recipe import Optimiser, Stage
from roadcast.windows.batch import Batch, Prediction, Targets
from roadcast.windows.gather import History, Inputs, Scale

Track = Literal["open", "window"]
"""open: anything observed up to the issue time. window: 12 readings, and frozen anchors."""

Settings = Mapping[str, Mapping[str, Any]]
SensorAxes = Mapping[str, tuple[int, ...]]
Config = TypeVar("Config")


@dataclass(frozen=True)
class Setup:
    """The problem that a model is built for.

    Attributes:
        sensors: How many there are.
        horizon: How many steps the model forecasts.
        slots_per_day: How many steps a day has.
        graph: The sparse links between sensors, if any are known.
        scale: The mean and deviation that turn readings into standard scores.
        track: Whether the model may see anything observed so far, or only its window.
        inputs: What its batches hold.
    """

    sensors: int
    horizon: int
    slots_per_day: int
    graph: Graph | None
    scale: Scale
    track: Track
    inputs: Inputs


@dataclass(frozen=True)
class NoOptions:
    """The config of a model that has none."""


class Model(nn.Module, Generic[Config]):
    """The base of every model. A subclass needs only `forward`, and any layers that it uses.

    Args:
        config: An instance of `config_type`.
        setup: The problem to build it for.

    Attributes:
        config_type: A frozen dataclass of numbers and choices with defaults, which `--set` changes.
        settings: Named changes to the config, as in `model:setting`.
        efforts: Changes to the config for each effort. Without them, effort scales the epochs.
        sensor_axes: For each parameter or buffer that has a row for every sensor, the axes that
            count sensors. Any submodule may declare its own. They follow the sensors' ids when
            the model is updated.
    """

    config_type: ClassVar[type] = NoOptions
    settings: ClassVar[Settings] = {}
    efforts: ClassVar[Settings] = {}
    sensor_axes: ClassVar[SensorAxes] = {}
    benchmark_track: ClassVar[Track] = "window"
    screens_benchmarks: ClassVar[bool] = False  # papers' models meet benchmarks as published

    def __init__(self, config: Config, setup: Setup) -> None:
        super().__init__()
        self.config, self.setup = config, setup

    @classmethod
    def inputs(cls, config: Config, track: Track) -> Inputs:
        """What a batch should hold for this `config` and `track`.

        By default, 12 readings and the mean for each weekday and for holidays.
        """
        return Inputs(backing_off("holiday"), main=1)

    @classmethod
    def corrects_pretrained(cls, config: Config, track: Track) -> bool:
        """Whether, with this `config` and `track`, it is blended with the pretrained anchor."""
        return False

    def forward(self, batch: Batch) -> Prediction:
        """The forecast for each step, window and sensor of the `batch`, in standard scores."""
        raise NotImplementedError

    def recipe(self, windows: int) -> list[Stage]:
        """How to train on this many `windows`. By default, any parameters learn by Adam on MAE."""

        def error(batch: Batch, targets: Targets) -> Tensor:
            return targets.mae(self(batch).forecast)

        parameters, adam = list(self.parameters()), Optimiser(rate=0.01, schedule="linear")
        stage = Stage("training", parameters, [error], adam, batch_size=32, epochs=10)
        return [stage] if parameters else []

    def finishing(self, windows: int, newest: int) -> list[Stage]:
        """How to train on the `newest` windows, once they have served for validation.

        `windows` is as for `recipe`. By default, there is no such training.
        """
        return []

    def prepare(self, training: History) -> None:
        """Fill any buffers that hold statistics of the `training` readings."""

    @property
    def precomputes(self) -> bool:
        """Whether `precompute` should run before training."""
        return False

    def precompute(self, batch: Batch) -> Tensor:
        """Work on a `batch` too costly to repeat each epoch. It comes back as `Batch.cached`."""
        raise NotImplementedError

    def forward_new(self, batch: Batch) -> Prediction:
        """Forecast a `batch` of sensors that were not in training, each from its own readings."""
        return Prediction(batch.persistence().expand_as(batch.future.usual))


def sensor_axes_in(model: nn.Module) -> dict[str, tuple[int, ...]]:
    """The declared axes of every submodule, by the tensors' names in the model's state."""
    return {
        f"{path}.{name}".lstrip("."): axes
        for path, module in model.named_modules()
        for name, axes in getattr(module, "sensor_axes", {}).items()
    }

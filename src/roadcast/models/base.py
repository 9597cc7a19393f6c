"""What every model is: a frozen config, a module from a batch to a prediction, and a recipe."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, TypeVar

from torch import Tensor, nn

from roadcast.network.graph import Graph
from roadcast.training.recipe import Stage
from roadcast.windows.batch import Batch, Prediction
from roadcast.windows.gather import History, Inputs, Scale

Track = Literal["open", "window"]
"""open: anything observed up to the issue time. window: 12 readings, and frozen anchors."""

Settings = Mapping[str, Mapping[str, Any]]
Config = TypeVar("Config")


@dataclass(frozen=True)
class Setup:
    """The problem that a model is built for."""

    sensors: int
    horizon: int
    slots_per_day: int
    graph: Graph | None
    scale: Scale
    track: Track


class Model(nn.Module, Generic[Config]):
    """A parameter named `sensor_*` has a row for each sensor, and follows that sensor's id."""

    config_type: ClassVar[type]
    settings: ClassVar[Settings] = {}  # named changes to the config, as in `model:setting`
    efforts: ClassVar[Settings] = {}  # without these, effort scales the recipe's epochs
    benchmark_track: ClassVar[Track] = "window"
    screens_benchmarks: ClassVar[bool] = False  # papers' models meet benchmarks as published

    def __init__(self, config: Config, setup: Setup) -> None:
        super().__init__()
        self.config, self.setup = config, setup

    @classmethod
    def inputs(cls, config: Config, track: Track) -> Inputs:
        raise NotImplementedError

    def forward(self, batch: Batch) -> Prediction:
        raise NotImplementedError

    def recipe(self, windows: int) -> list[Stage]:
        """How to train on this many windows."""
        return []

    def prepare(self, training: History) -> None:
        """Fill any buffers that hold statistics of the training readings."""

    @property
    def precomputes(self) -> bool:
        return False

    def precompute(self, batch: Batch) -> Tensor:
        """Work too costly to repeat each epoch. It comes back as `Batch.cached`."""
        raise NotImplementedError

    def forward_new(self, batch: Batch) -> Prediction:
        """Forecast sensors that were not in training, each from its own readings alone."""
        return Prediction(batch.persistence().expand_as(batch.future.usual))

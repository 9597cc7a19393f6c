"""What a study is made of."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from roadcast.evaluation.runs import Result
from roadcast.models.base import Settings
from roadcast.report.document import Chart

Key = tuple[str, int, int]  # model, seed, fold


@dataclass(frozen=True)
class Runs:
    """An exhibit's results on one benchmark."""

    dataset: str
    results: Mapping[Key, Result]

    def __call__(self, model: str, fold: int = 100) -> Result:
        """The run with the first seed."""
        return self.seeds(model, fold)[0]

    def seeds(self, model: str, fold: int = 100) -> list[Result]:
        return [run for (name, _, at), run in self.results.items() if (name, at) == (model, fold)]


Shown = pd.DataFrame | Chart


@dataclass(frozen=True)
class Exhibit:
    """A table or figure: the runs that it needs, and how to show them for one benchmark.

    Frames from several benchmarks are stacked into one table. A frame's index names its rows,
    and `published` holds the paper's numbers by benchmark and row, for its leading columns.
    """

    title: str
    datasets: Sequence[str]
    models: Sequence[str]
    show: Callable[[Runs], Iterable[Shown]]
    published: Mapping[str, Mapping[str, Sequence[float | None]]] = field(default_factory=dict)
    note: str = ""
    over_seeds: bool = False
    folds: Sequence[int] = (100,)
    ablation: bool = False  # whether it may run on the smaller budget for ablations


@dataclass(frozen=True)
class Study:
    title: str
    exhibits: Sequence[Exhibit]
    seeds: Sequence[int] = (0, 1, 2)
    split: tuple[int, int, int] | None = None  # by default, each benchmark's own
    stand_ins: Mapping[str, str] = field(default_factory=dict)  # for a benchmark that is absent
    # By benchmark, then for the models that have some family or setting in their name.
    settings: Mapping[str, Settings] = field(default_factory=dict)

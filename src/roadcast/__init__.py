"""Forecast speed and flow across a network of road sensors.

network = roadcast.read("counts.csv", timezone="Europe/Berlin")
roadcast.load("pretrained").forecast(network, horizon="7d")
roadcast.fit(network, horizon="7d").forecast(network)
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from roadcast.anchors.memd import decompose as decompose
    from roadcast.anchors.memd import modes as modes
    from roadcast.datasets.simulator import simulate as simulate
    from roadcast.errors import RoadcastError as RoadcastError
    from roadcast.evaluation.benchmark import benchmark as benchmark
    from roadcast.evaluation.conformance import check_model as check_model
    from roadcast.evaluation.evaluate import evaluate as evaluate
    from roadcast.forecasting.fit import fit as fit
    from roadcast.forecasting.forecaster import Forecaster as Forecaster
    from roadcast.forecasting.pretrained import Pretrained as Pretrained
    from roadcast.forecasting.pretrained import load as load
    from roadcast.health.inspection import inspect as inspect
    from roadcast.models.registry import register_model as register_model
    from roadcast.network import Network as Network
    from roadcast.report.notebook import plot as plot
    from roadcast.report.pages import write_report as write_report
    from roadcast.sources import read as read
    from roadcast.sources import read_known as read_known
    from roadcast.studies.reproduce import reproduce as reproduce

# Imported on first use, so that `roadcast --help` and `read` never wait for PyTorch.
_HOMES = {
    "Forecaster": "forecasting.forecaster",
    "Network": "network",
    "Pretrained": "forecasting.pretrained",
    "RoadcastError": "errors",
    "benchmark": "evaluation.benchmark",
    "check_model": "evaluation.conformance",
    "decompose": "anchors.memd",
    "evaluate": "evaluation.evaluate",
    "fit": "forecasting.fit",
    "inspect": "health.inspection",
    "load": "forecasting.pretrained",
    "modes": "anchors.memd",
    "plot": "report.notebook",
    "read": "sources",
    "read_known": "sources",
    "register_model": "models.registry",
    "reproduce": "studies.reproduce",
    "simulate": "datasets.simulator",
    "write_report": "report.pages",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'roadcast' has no attribute {name!r}")
        return getattr(import_module(f"roadcast.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__

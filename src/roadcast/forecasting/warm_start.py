"""Continuing from an earlier model, on newer data and perhaps other sensors."""

from dataclasses import replace
from typing import Any

import torch

from roadcast.errors import RoadcastError
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.memory import Memory
from roadcast.forecasting.options import FitOptions
from roadcast.models.base import Model
from roadcast.network import Network

WARM_BUDGET = 0.25


def on_earlier_clock(earlier: Forecaster, network: Network) -> Network:
    """The earlier anchors were sorted by one calendar, so the data cannot bring another."""
    old, new = earlier.network.clock, network.clock
    if new.holidays not in (None, old.holidays):
        raise RoadcastError(
            f"The earlier model's holidays are {old.holidays or 'none'}, not {new.holidays}; "
            "leave out --holidays, or fit without --from."
        )
    return earlier.aligned(network)


def inherit_memory(
    earlier: Forecaster, blank: Memory, network: Network, options: FitOptions, config: object
) -> Memory:
    """The earlier model's anchors, unless the data goes back as far and can rebuild them."""
    if not isinstance(config, type(earlier.model.config)) or options.horizon != earlier.horizon:
        raise RoadcastError(
            f"The earlier model is {earlier.name} with a horizon of {earlier.horizon}; "
            "leave out --model and --horizon, or fit without --from."
        )
    if blank.climatology.levels != earlier.memory.climatology.levels:
        raise RoadcastError("The earlier model has other anchors; repeat its --set options.")
    memory = blank
    if network.start > earlier.record.start:
        memory = replace(earlier.memory.for_sensors(network.sensors), screening=options.screening)
    graph, old = network.graph, earlier.network
    network.measure.factor_to(old.measure, network.clock.step)  # refuses another quantity
    if graph is None and old.graph is not None:
        columns = old.sensors.index.get_indexer(network.sensors.index)
        kept = (columns >= 0) & (columns < earlier.model.setup.sensors)
        graph = (old.graph[columns * kept][:, columns * kept] * kept * kept[:, None]).tocsr()
    # The weights were learned in the earlier unit, so the readings are converted to it.
    measure = old.measure if old.measure.unit or not network.measure.quantity else network.measure
    tail = replace(memory.tail, graph=graph, measure=measure)
    return replace(memory, tail=tail, screen=replace(memory.screen, measure=measure))


@torch.no_grad()
def inherit_weights(earlier: Forecaster, model: Model[Any], network: Network) -> None:
    """Copy the weights. A sensor's own follow its id, and a new sensor's start fresh."""
    trained = earlier.network.sensors.index[: earlier.model.setup.sensors]
    rows = torch.as_tensor(trained.get_indexer(network.sensors.index))
    weights = {name: value.cpu() for name, value in earlier.model.named_parameters()}
    for name, parameter in model.named_parameters():
        per_sensor = name.rpartition(".")[2].startswith("sensor_")
        old = weights.get(name)
        if old is None or old.shape[per_sensor:] != parameter.shape[per_sensor:]:
            raise RoadcastError(
                "The earlier model has another size; repeat its --effort and --set options, "
                "or fit without --from."
            )
        if per_sensor:
            parameter[rows >= 0] = old[rows[rows >= 0]]
        else:
            parameter.copy_(old)

"""What an update takes from the earlier model: its options, its memory and its weights."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from roadcast.errors import RoadcastError
from roadcast.forecasting.forecaster import Forecaster
from roadcast.forecasting.memory import Memory
from roadcast.forecasting.options import FitOptions
from roadcast.forecasting.units import check_unit
from roadcast.models.base import Model, sensor_axes_in
from roadcast.network import Network, in_sensor_order
from roadcast.network.clock import Integers
from roadcast.network.network import reindexed


def like_earlier(earlier: Forecaster, network: Network) -> Network:
    """The data with the earlier model's clock, unit and sensors, and any graph that it lacks."""
    old, network = earlier.network, earlier.aligned(network)
    check_unit(old, network)
    # A sensor that is silent for a month may have no rows, and must not lose its past for that.
    ids = pd.Index(in_sensor_order([*old.ids, *network.ids]), name="sensor")
    widened = reindexed(network, ids)
    graph = reindexed(old, ids).graph if network.graph is None else widened.graph
    sensors = network.sensors.combine_first(old.sensors).reindex(ids)
    measure = old.measure if old.measure.unit or not network.measure.quantity else network.measure
    return replace(widened, sensors=sensors, graph=graph, measure=measure)


def inherited_config(earlier: Forecaster, model: str, effort: str) -> Mapping[str, object]:
    """The earlier config, but for what another effort or newly named settings decide."""
    kind, (family, *settings) = type(earlier.model), model.split(":")
    if family != earlier.name.partition(":")[0]:
        raise RoadcastError(
            f"The earlier model is {earlier.name}; leave out --model, or fit without --from."
        )
    changes = [
        kind.settings.get(name, {}) for name in settings if name not in earlier.name.split(":")
    ]
    if effort != earlier.record.effort:
        changes += [kind.efforts.get(effort, {}), kind.efforts.get(earlier.record.effort, {})]
    changed = {key for change in changes for key in change}
    return {key: value for key, value in asdict(earlier.model.config).items() if key not in changed}


def check_alike(earlier: Forecaster, network: Network, options: FitOptions) -> None:
    if options.horizon != earlier.horizon:
        raise RoadcastError(
            f"The earlier model has a horizon of {earlier.horizon} steps; "
            "leave out --horizon, or fit without --from."
        )
    same_anchor = options.has_anchor(network.clock.step) == (earlier.anchor is not None)
    inputs = options.kind.inputs(options.config, options.track)
    if not same_anchor or inputs.levels != earlier.model.setup.inputs.levels:
        raise RoadcastError(
            "The earlier model has other anchors; leave out --set, or fit without --from."
        )


def can_follow(earlier: Forecaster, network: Network) -> bool:
    """Whether the earlier memory stops before the data to train on, and knows what that cannot."""
    is_before = earlier.network.stop <= max(network.start, earlier.record.stop)
    return is_before and network.start > earlier.record.start


def memory_for(earlier: Memory, network: Network, options: FitOptions) -> Memory:
    """An earlier memory, with the data's sensors, graph and unit."""
    memory, measure = earlier.for_sensors(network.sensors), network.measure
    return replace(
        memory,
        tail=replace(memory.tail, graph=network.graph, measure=measure),
        screen=replace(memory.screen, measure=measure),
        screening=options.screening,
    )


@torch.no_grad()
def inherit_weights(earlier: Forecaster, model: Model[Any], network: Network) -> None:
    """Copy weights and buffers. A sensor's own follow its id, and a new sensor's start fresh."""
    trained = earlier.network.sensors.index[: earlier.model.setup.sensors]
    old_places = trained.get_indexer(network.sensors.index)
    old_places[np.isin(old_places, earlier.record.unread)] = -1
    places = np.flatnonzero(old_places >= 0)
    old_state, sensor_axes = earlier.model.state_dict(), sensor_axes_in(model)
    resized = RoadcastError(
        "The earlier model has another size; leave out --effort and --set, or fit without --from."
    )
    if old_state.keys() != model.state_dict().keys():
        raise resized
    for name, tensor in model.state_dict().items():
        old, axes = old_state[name].cpu(), sensor_axes.get(name, ())
        if axes and not (old.numel() and tensor.numel()):
            continue  # a table of pairs, which only small networks have
        if axes and not tensor.is_floating_point():
            continue  # the positions of other sensors, which may have moved
        if any(
            old.shape[axis] != size for axis, size in enumerate(tensor.shape) if axis not in axes
        ):
            raise resized
        tensor[_along(axes, places, tensor)] = old[_along(axes, old_places[places], old)]


def _along(axes: tuple[int, ...], places: Integers, tensor: torch.Tensor) -> tuple[Any, ...]:
    """An index that takes these places on the given axes, and all of every other."""
    return np.ix_(
        *(places if axis in axes else range(size) for axis, size in enumerate(tensor.shape))
    )

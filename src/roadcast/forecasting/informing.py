"""The first step of a fit with known inputs: learning their effects."""

from dataclasses import replace

import numpy as np

from roadcast.effects.learning import learned_terms
from roadcast.effects.signals import Signal
from roadcast.effects.terms import PRESENCE, Effects
from roadcast.forecasting.memory import Memory
from roadcast.forecasting.preparation import MOST_TRAINING_CELLS
from roadcast.network import Network
from roadcast.network.network import reindexed


def with_effects(memory: Memory, network: Network, border: int) -> Memory:
    """A memory that also has the effect of each input and label that has none yet.

    They have few weights, and a kind of event may be rare, so the held-back tail teaches them too.
    Those that it has stay as they are, because its anchors were cleared of them.
    """
    if network.known is None:
        return memory
    earlier, latest = memory.effects, MOST_TRAINING_CELLS // len(network.sensors)
    network = reindexed(
        network.between(network.stop - latest, network.stop), memory.tail.sensors.index
    )
    assert network.known is not None
    in_use = {(term.signal.name, term.signal.label) for term in earlier.terms}
    signals = [
        signal
        for signal in Signal.all_in(network.known, network.slots)
        if (signal.name, signal.label) not in in_use
    ]
    tried = {name: list(labels) for name, labels in earlier.tried.items()}
    given = network.known.between(network.start, network.stop)
    for name in given.names:
        tried[name] = sorted({*tried.get(name, ()), *given.labels(name)})

    with_hindsight = replace(memory, effects=replace(earlier, hindsight=network.stop))
    restarted = with_hindsight.rewound(network.start)
    readings = restarted.replayed(network, network.stop, network.stop).neutral[-len(network) :]
    terms = learned_terms(signals, network.known, readings, network.start, network.sensors.index)
    effects = Effects((*earlier.terms, *terms), tried, border)
    added = effects.blank_typical()[len(earlier.terms) :]
    if len(memory.tail):  # its anchors were not cleared of the new ones
        added[:, PRESENCE] = 0
    return replace(memory, effects=effects, typical=np.concatenate([memory.typical, added]))

"""Training both networks from nothing, and calibrating their intervals."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import nn

from roadcast.forecasting.anchor import Networks, ship
from roadcast.forecasting.intervals import PROBABILITIES, Calibration, Group, scores
from roadcast.models.anchornet.portable import FIRST_STEPS, Portable, PortableConfig
from roadcast.models.days.member import DayConfig
from roadcast.models.days.model import DayNetwork
from roadcast.models.days.training import BATCH_SIZE, day_stage
from roadcast.network import Floats
from roadcast.pretraining.corpus import Days, read_corpus
from roadcast.pretraining.days import day_source
from roadcast.pretraining.steps import step_source, step_stage
from roadcast.progress import logger
from roadcast.training.loop import Examples, Run, train
from roadcast.training.recipe import Source, Stage

# The updates and variants of each member. Long training learns the cities' habits but also their
# dates; short training carries over better to other cities. Their mean beats both on validation.
DAY_MEMBERS = ((18_000, 6_000), (6_000, 4_000))
STEP_UPDATES, STEP_VARIANTS = 6_000, 433
CALIBRATION_BATCHES = 100


def build(data: Path, output: Path, share: float = 1.0) -> None:
    """Write the weights to `output`, after this `share` of the full amount of work."""
    corpus = read_corpus(data, np.random.default_rng(0))
    steps, step_quantiles = trained_steps(corpus, share)
    members = [trained_member(corpus, share, seed) for seed in range(len(DAY_MEMBERS))]
    days, day_quantiles = joined(members, corpus, share)
    ship(Networks(steps, days), calibration_of(step_quantiles, day_quantiles), output)


def trained_steps(corpus: dict[str, Days], share: float) -> tuple[Portable, Floats]:
    torch.manual_seed(0)
    network = Portable(PortableConfig())
    source = step_source(corpus, round(STEP_VARIANTS * share**0.5), np.random.default_rng(1))
    stage = step_stage(network)
    _train(network, stage, source, STEP_UPDATES * share)
    return network, _quantiles(network, source, stage.batch_size, share)


def trained_member(corpus: dict[str, Days], share: float, number: int) -> nn.Module:
    torch.manual_seed(number)
    network, (updates, variants) = DayNetwork(DayConfig(members=1)), DAY_MEMBERS[number]
    source = day_source(corpus, round(variants * share**0.5), np.random.default_rng(2 + number))
    _train(network, day_stage(network, rate=0.006), source, updates * share)
    return network.members[0]


def joined(
    members: list[nn.Module], corpus: dict[str, Days], share: float
) -> tuple[DayNetwork, Floats]:
    network = DayNetwork(DayConfig(members=len(members)))
    network.members = nn.ModuleList(members)
    source = day_source(corpus, round(500 * share**0.5), np.random.default_rng(0))
    return network, _quantiles(network, source, BATCH_SIZE, share)


def calibration_of(step_quantiles: Floats, day_quantiles: Floats) -> Calibration:
    """Alike for every group, since the networks themselves allow for outages."""
    by_step = np.stack([*[step_quantiles] * FIRST_STEPS, day_quantiles])
    return Calibration(np.tile(by_step, (len(Group), 1, 1)))


def _train(network: nn.Module, stage: Stage, source: Source, updates: float) -> None:
    examples = Examples(source, torch.arange(max(round(updates), 1) * stage.batch_size))
    log = train(network, [stage], examples, None, Run())
    logger.info("Trained %s in %.0f s.", stage.name, log.seconds)


def _quantiles(network: nn.Module, source: Source, batch_size: int, share: float) -> Floats:
    """Of its errors, in reaches, on examples drawn afresh."""
    misses, ids = [], torch.arange(math.ceil(CALIBRATION_BATCHES * share) * batch_size)
    for batch, targets in map(source.examples, source.passes(ids)):
        prediction = network(batch)
        values = scores(
            prediction.forecast.numpy(), prediction.reach.numpy(), targets.values.numpy()
        )
        misses.append(values[targets.observed.numpy() > 0])
    quantiles: Floats = np.quantile(np.concatenate(misses), PROBABILITIES).astype(np.float32)
    return quantiles

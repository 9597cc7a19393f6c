"""Training both networks from nothing, and calibrating their intervals."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from roadcast.forecasting.anchor import Networks, ship
from roadcast.forecasting.intervals import PROBABILITIES, Calibration, Group, scores
from roadcast.models.anchornet.portable import STEPS, Portable, PortableConfig
from roadcast.models.days.model import DayConfig, DayNetwork
from roadcast.models.days.training import day_stage
from roadcast.network import Floats
from roadcast.pretraining.corpus import Days, read_corpus
from roadcast.pretraining.days import day_source
from roadcast.pretraining.steps import step_source, step_stage
from roadcast.progress import logger
from roadcast.training.loop import Examples, Run, train
from roadcast.training.recipe import Source, Stage

DAY_UPDATES, DAY_VARIANTS = 16_000, 4_000
STEP_UPDATES, STEP_VARIANTS = 8_000, 500
CHECKED_BATCHES = 100


def build(data: Path, output: Path, share: float = 1.0) -> None:
    """Write the weights to `output`, after this `share` of the full amount of work."""
    corpus = read_corpus(data, np.random.default_rng(0))
    steps, step_quantiles = trained_steps(corpus, share)
    days, day_quantiles = trained_days(corpus, share)
    ship(Networks(steps, days), calibration_of(step_quantiles, day_quantiles), output)


def trained_steps(corpus: dict[str, Days], share: float) -> tuple[Portable, Floats]:
    torch.manual_seed(0)
    network = Portable(PortableConfig())
    source = step_source(corpus, round(STEP_VARIANTS * share**0.5), np.random.default_rng(1))
    return network, _train(network, step_stage(network, 2), source, STEP_UPDATES * share)


def trained_days(corpus: dict[str, Days], share: float) -> tuple[DayNetwork, Floats]:
    torch.manual_seed(0)
    network = DayNetwork(DayConfig())
    source = day_source(corpus, round(DAY_VARIANTS * share**0.5), np.random.default_rng(2))
    return network, _train(network, day_stage(network, 0.006, 2), source, DAY_UPDATES * share)


def calibration_of(step_quantiles: Floats, day_quantiles: Floats) -> Calibration:
    """Alike for every group, since the networks themselves allow for outages."""
    by_step = np.stack([*[step_quantiles] * STEPS, day_quantiles])
    return Calibration(np.tile(by_step, (len(Group), 1, 1)))


def _train(network: nn.Module, stage: Stage, source: Source, updates: float) -> Floats:
    """Returns the quantiles of its errors, in reaches, on examples drawn afresh."""
    examples = max(round(updates), 1) * stage.batch_size
    fresh = examples + torch.arange(min(CHECKED_BATCHES * stage.batch_size, examples))
    training, checked = Examples(source, torch.arange(examples)), Examples(source, fresh)
    log = train(network, [replace(stage, keep_best=False)], training, checked, Run())
    logger.info("Trained %s in %.0f s.", stage.name, log.seconds)
    misses = []
    for batch, targets in map(source.examples, source.passes(fresh)):
        prediction = network(batch)
        values = scores(
            prediction.forecast.numpy(), prediction.reach.numpy(), targets.values.numpy()
        )
        misses.append(values[targets.observed.numpy() > 0])
    quantiles: Floats = np.quantile(np.concatenate(misses), PROBABILITIES).astype(np.float32)
    return quantiles

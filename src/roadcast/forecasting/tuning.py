"""Tuning the day network to one road network, where that clearly helps."""

from copy import deepcopy
from functools import partial

import numpy as np
import torch

from roadcast.anchors.diary import Diary
from roadcast.forecasting.validation import COMPARED_SPANS, is_clearly_better
from roadcast.models.days.almanac import Almanac
from roadcast.models.days.model import DayNetwork
from roadcast.models.days.training import BATCH_SIZE, DaySampler, DaySource, day_stage
from roadcast.network import Clock
from roadcast.scoring.metrics import Sums
from roadcast.training.loop import Examples, Run, train

UPDATES = {"quick": 40, "standard": 200, "best": 1000}
EXAMPLES_PER_PAIR = 2  # of sensor and day, at most: all sensors share a day, so days are few
RATE = 0.001
FEWEST_DAYS = 14
COMPARED_EXAMPLES = 256  # in each span of the held-back days
MARGIN = 0.005


def tuned(
    network: DayNetwork, diary: Diary, clock: Clock, border: int, effort: str, run: Run
) -> DayNetwork:
    """A copy trained on the days before slot `border`, if it is clearly better on those after.

    Otherwise `network` itself. Where the border leaves too few days to tell, more are held back.
    """
    reported = np.flatnonzero(~np.isnan(diary.means).all(axis=(0, 2)))
    if len(reported) <= FEWEST_DAYS + COMPARED_SPANS:
        return network
    stop = min(clock.day(border) - diary.first_day, int(reported[-COMPARED_SPANS - 1]))
    sampler = partial(DaySampler.of, Almanac.of(diary, clock), diary, step=clock.step)
    training = sampler(range(max(stop - 1, 0)), max(stop, 0))
    if not len(training.pairs):
        return network
    spans = np.array_split(reported[reported >= stop][:-1], COMPARED_SPANS)
    held_back = [sampler(range(days[0], days[-1] + 1), diary.days) for days in spans]

    candidate = deepcopy(network)
    count = min(
        round(UPDATES[effort] * run.budget) * BATCH_SIZE, EXAMPLES_PER_PAIR * len(training.pairs)
    )
    examples = Examples(DaySource([training]), torch.arange(max(count, 1)))
    train(candidate, [day_stage(candidate, RATE)], examples, None, Run(run.seed))
    is_better = is_clearly_better(
        _errors(candidate, held_back), _errors(network, held_back), MARGIN
    )
    return candidate if is_better else network


@torch.no_grad()
def _errors(network: DayNetwork, samplers: list[DaySampler]) -> Sums:
    """Total absolute errors in the readings' unit, on the same examples whatever the network."""
    totals = []
    for sampler in samplers:
        batch, targets, weights = sampler.draw(
            min(COMPARED_EXAMPLES, 8 * len(sampler.pairs)), np.random.default_rng(0)
        )
        errors = (
            np.abs(network(batch).forecast.numpy() - targets) * batch.scale.numpy()[:, None, None]
        )
        totals.append(errors[weights > 0].sum(dtype=float))
    return np.array(totals)

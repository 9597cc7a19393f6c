"""Training the day network: random examples from diaries, and the recipe."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from roadcast.anchors.diary import HOURS, Diary, finished_hours
from roadcast.models.days.almanac import DAYS_AHEAD, Almanac
from roadcast.models.days.features import DayBatch
from roadcast.models.days.model import DayNetwork
from roadcast.network import Floats
from roadcast.network.clock import HOUR, Integers
from roadcast.training.recipe import Optimiser, Stage
from roadcast.windows.batch import Targets

BATCH_SIZE = 96
DIARIES_PER_BATCH = 12
SAMPLES_PER_PASS = 256
# An example has yesterday, today and tomorrow, and one day from each of these spans.
LATER_DAYS = ((2, 3), (4, 5), (6, 8), (2, DAYS_AHEAD))
SILENT_SHARE = 0.25  # of the days on which a sensor was silent, which are issue days too
HIGHEST_TARGET = 15.0  # times the sensor's mean


@dataclass(frozen=True)
class DaySampler:
    """Draws examples from one diary."""

    almanac: Almanac
    diary: Diary
    pairs: Integers  # (pair, 2): the positions of a sensor and of a day to issue from
    stop: int  # the position of the first day that is not a target
    mean: float
    hours_known: Integers  # the choices of how much of an issue day is known

    @classmethod
    def of(
        cls, almanac: Almanac, diary: Diary, issue_days: range, stop: int, step: int = HOUR
    ) -> Self:
        """Days are positions in the diary. Targets lie before the day `stop`."""
        reported = ~np.isnan(diary.means[:, :stop]).all(axis=2)
        chosen = reported | (np.random.default_rng(0).random(reported.shape) < SILENT_SHARE)
        chosen &= reported.cumsum(axis=1) > 0
        pairs = np.argwhere(chosen[:, issue_days.start : issue_days.stop])
        pairs[:, 1] += issue_days.start
        mean = float(np.nanmean(diary.means[:, :stop])) if reported.any() else 0.0
        return cls(
            almanac, diary, pairs[: len(pairs) if mean > 0 else 0], stop, mean, finished_hours(step)
        )

    def draw(self, count: int, random: Generator) -> tuple[DayBatch, Floats, Floats]:
        """A batch, its targets and their weights."""
        sensors, days = self.pairs[random.integers(len(self.pairs), size=count)].T.copy()
        hours_known = random.choice(self.hours_known, count)
        later = [random.integers(first, last + 1, count) for first, last in LATER_DAYS]
        ahead = np.column_stack([np.tile([-1, 0, 1], (count, 1)), *later])
        hours = (self.diary.first_day + days) * HOURS + hours_known
        batch = DayBatch.of(self.almanac, sensors, hours, ahead)

        target_days, scale = days[:, None] + ahead, batch.scale.numpy()[:, None, None]
        truth = self.diary.means[sensors[:, None], target_days.clip(0, self.stop - 1)]
        lead = ahead[..., None] * HOURS + np.arange(1, HOURS + 1) - hours_known[:, None, None]
        scored = ~np.isnan(truth) & (lead > 0) & (target_days < self.stop)[..., None] & (scale > 0)
        targets = np.divide(truth, scale, out=np.zeros_like(truth), where=scored)
        # Busy roads matter more than quiet ones, and the first hours more than any later one.
        busyness = np.sqrt(scale / self.mean).clip(0.2, 2)
        weights = np.where(scored, busyness * (1 + 3 / np.sqrt(lead.clip(1))), 0)
        return batch, targets.clip(max=HIGHEST_TARGET), weights.astype(np.float32)


@dataclass(frozen=True)
class DaySource:
    """Batches from a mixture of diaries. The ids only seed the draw."""

    samplers: Sequence[DaySampler]
    chances: Sequence[float] = (1.0,)

    @property
    def device(self) -> torch.device:
        return torch.device("cpu")

    def examples(self, ids: Tensor) -> tuple[DayBatch, Targets]:
        random = np.random.default_rng(ids[:4].tolist())
        count = min(DIARIES_PER_BATCH, len(self.samplers), len(ids))
        chosen = random.choice(len(self.samplers), count, p=self.chances)
        drawn = (self.samplers[index].draw(len(ids) // count, random) for index in chosen)
        batches, *arrays = zip(*drawn, strict=True)
        targets, weights = (torch.from_numpy(np.concatenate(each)) for each in arrays)
        return DayBatch.joined(list(batches)), Targets(targets, weights)

    def passes(self, ids: Tensor) -> tuple[Tensor, ...]:
        return torch.split(ids, SAMPLES_PER_PASS)


def day_stage(network: DayNetwork, rate: float) -> Stage:
    """One pass through the examples, however many there are."""

    def loss(batch: DayBatch, targets: Targets) -> Tensor:
        losses = [targets.mae_and_pinball(member(batch)) for member in network.members]
        return torch.stack(losses).mean()

    optimiser = Optimiser(
        rate,
        weight_decay=0.05,
        decoupled=True,
        betas=(0.9, 0.99),
        clip=1.0,
        matrices=network.matrices(),
        matrix_rate=2.5 * rate,
        schedule="linear",
    )
    parameters = list(network.parameters())
    return Stage("days ahead", parameters, [loss], optimiser, BATCH_SIZE, 1, average=True)

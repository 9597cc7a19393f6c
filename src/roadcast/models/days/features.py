"""A batch for the day network: a token for each source day and each target day of a sample."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import torch
from torch import Tensor

from roadcast.anchors.diary import HOURS
from roadcast.models.days.almanac import Almanac
from roadcast.models.days.samples import samples
from roadcast.models.days.summary import summaries
from roadcast.models.days.tokens import source_tokens, target_tokens
from roadcast.network.clock import Integers


@dataclass(frozen=True)
class DayBatch:
    """The first axis is the sample. Values are multiples of `scale`."""

    scale: Tensor  # (sample,)
    ahead: Tensor  # (sample, target day): days after today, from yesterday's -1
    last_hour: Tensor  # (sample,): today's last known hour
    sources: Tensor  # (sample, source day, hour); 0 where not `seen`
    seen: Tensor  # (sample, source day, hour), 0 or 1
    source_features: Tensor  # (sample, source day, feature)
    source_rests: Tensor  # (sample, source day): 1 at weekends and on holidays
    source_ratios: Tensor  # (sample, source day): the log of its total over the usual day's
    target_features: Tensor  # (sample, target day, feature)
    target_rests: Tensor  # (sample, target day)
    planes: Tensor  # (sample, target day, plane, hour): see `TargetTokens`
    summary: Tensor  # (sample, feature)
    last_value: Tensor  # (sample,): the latest hour's mean, or the usual one if it is missing

    @classmethod
    def of(cls, almanac: Almanac, sensors: Integers, hours: Integers, ahead: Integers) -> Self:
        """For each sensor, from before the local hour in `hours`, to the days `ahead`.

        The first two target days must be yesterday and today, whose errors correct the rest.
        """
        today, last_hour = np.divmod(hours - 1 - almanac.first_day * HOURS, HOURS)
        found = samples(almanac, sensors, today, last_hour, ahead)
        sources = source_tokens(almanac, found, last_hour)
        targets = target_tokens(almanac, found, today, ahead)
        summary = summaries(almanac, found, sources, last_hour)
        return cls(
            *map(torch.from_numpy, (found.scale, ahead, last_hour, *sources, *targets, *summary))
        )

    @classmethod
    def joined(cls, batches: list[Self]) -> Self:
        names = (entry.name for entry in fields(cls))
        return cls(*(torch.cat([getattr(each, name) for each in batches]) for name in names))

    @property
    def usual(self) -> Tensor:
        """(sample, target day, hour): the median such day lately, at the current level."""
        return self.planes[:, :, 0]

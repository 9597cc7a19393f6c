"""The day network. No weight belongs to a sensor, so one set serves any road network."""

import numpy as np
import torch
from torch import nn

from roadcast.anchors.diary import HOURS
from roadcast.models.days.almanac import Almanac
from roadcast.models.days.features import DayBatch
from roadcast.models.days.member import DayConfig, Member
from roadcast.network import Floats
from roadcast.network.clock import Integers
from roadcast.windows.batch import Prediction, mean_prediction

TARGET_DAYS_PER_PASS = 1500  # about a CPU's cache; reading the source days costs as much as six


class DayNetwork(nn.Module):
    """The mean of members that were trained apart, and so err differently."""

    def __init__(self, config: DayConfig) -> None:
        super().__init__()
        self.config = config
        self.members = nn.ModuleList(Member(config) for _ in range(config.members))

    def matrices(self) -> list[nn.Parameter]:
        members = (each for each in self.members if isinstance(each, Member))
        return [matrix for member in members for matrix in member.matrices()]

    def forward(self, batch: DayBatch) -> Prediction:
        """Values are (sample, target day, hour), as multiples of the sample's scale."""
        return mean_prediction([member(batch) for member in self.members])

    @torch.inference_mode()
    def predict(self, almanac: Almanac, sensors: Integers, hours: Integers, days: int) -> Floats:
        """(4, sample, hour): the forecast, the usual value, and the reach below and above.

        Each sample is a sensor and the first local hour that is not known. Values are in the
        readings' unit, and run from the start of yesterday to `days` after today.
        """
        found = np.empty((4, len(sensors), (days + 2) * HOURS), np.float32)
        size = max(TARGET_DAYS_PER_PASS // (days + 6), 1)
        for first in range(0, len(sensors), size):
            part = slice(first, first + size)
            ahead = np.tile(np.arange(-1, days + 1), (len(sensors[part]), 1))
            batch = DayBatch.of(almanac, sensors[part], hours[part], ahead)
            prediction = self(batch)
            values = torch.stack([prediction.forecast, batch.usual, *prediction.reach])
            found[:, part] = (values.flatten(2) * batch.scale[:, None]).numpy()
        return found

"""The learned anchor: two networks that serve any road network, and their shares in a forecast."""

from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from roadcast.forecasting.archive import Archive, Arrays, load_weights, weights_of
from roadcast.forecasting.intervals import Calibration
from roadcast.models.anchornet.portable import FIRST_STEPS, Portable, PortableConfig
from roadcast.models.days.member import DayConfig
from roadcast.models.days.model import DayNetwork
from roadcast.network import Floats
from roadcast.network.clock import HOUR

SHIPPED = Path(__file__).parents[1] / "pretraining" / "weights.safetensors"

# The day network's share with no fit. It starts higher the coarser the step, as hourly means then
# hide less, and is halfway to its highest at this lead. Chosen on six networks' validation data.
FIRST_DAY_SHARES = {300: 0.0, 900: 0.5, HOUR: 0.8, 3 * HOUR: 1.0}
HIGHEST_DAY_SHARE, HALFWAY_LEAD = 0.8, 3 * HOUR


@dataclass(frozen=True)
class Networks:
    """Weights that belong to no sensor."""

    steps: Portable  # the first 12 steps, from the readings themselves
    days: DayNetwork | None  # any lead, from hourly means

    def describe(self) -> dict[str, Any]:
        return {
            name: None if part is None else asdict(part.config) for name, part in vars(self).items()
        }

    def arrays(self) -> Arrays:
        days = {} if self.days is None else weights_of(self.days, "shared.days.")
        return weights_of(self.steps, "shared.steps.") | days

    @classmethod
    def restored(cls, described: dict[str, Any], arrays: Arrays) -> Self:
        with torch.random.fork_rng([]):
            steps = Portable(PortableConfig(**described["steps"]))
            days = DayNetwork(DayConfig(**described["days"])) if described["days"] else None
        load_weights(steps, arrays, "shared.steps.")
        if days is not None:
            load_weights(days, arrays, "shared.days.")
        return cls(steps, days)


@dataclass(frozen=True)
class Anchor:
    """Over the first 12 steps, a forecast is a blend, with these shares at each step:

        (1 - days) * (fitted * the model's + (1 - fitted) * the step network's)
        + days * the day network's

    After them it is the day network's, plus the blend's last difference from that, fading.
    """

    networks: Networks
    fitted_share: Floats  # (step,)
    day_share: Floats  # (step,)
    unfitted_day_share: Floats  # (step,): for a sensor that the model never trained on

    @classmethod
    def pretrained(cls, step: int, horizon: int) -> Self:
        """For so many steps of so many seconds."""
        networks, lead = shipped()[0], step * np.arange(1, FIRST_STEPS + 1, dtype=np.float32)
        first = float(np.interp(step, list(FIRST_DAY_SHARES), list(FIRST_DAY_SHARES.values())))
        rise = max(HIGHEST_DAY_SHARE - first, 0) * lead / (lead + HALFWAY_LEAD)
        day_share = (first + rise).astype(np.float32)
        if not needs_days(step, horizon):
            networks, day_share = Networks(networks.steps, None), np.zeros_like(lead)
        return cls(networks, np.zeros_like(lead), day_share, day_share)


def needs_days(step: int, horizon: int) -> bool:
    """Within the next hour, fine readings need no day network, and are spared its cost."""
    return horizon > FIRST_STEPS or FIRST_STEPS * step > HOUR


@cache
def shipped() -> tuple[Networks, Calibration]:
    """The pretrained weights, with their intervals' calibration. Nothing may change them."""
    _, described, arrays = Archive.read(SHIPPED, newest=1)
    return Networks.restored(described, arrays), Calibration(arrays["calibration"])


def ship(networks: Networks, calibration: Calibration, path: Path) -> None:
    arrays = networks.arrays() | {"calibration": calibration.quantiles}
    Archive(1, networks.describe(), arrays).write(path)

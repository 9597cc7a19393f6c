"""The step network's examples: windows of variants, at steps from five minutes to an hour."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from numpy.random import Generator
from torch import Tensor

from roadcast.forecasting.evidence import Evidence
from roadcast.forecasting.memory import Memory
from roadcast.models.anchornet.augment import augment
from roadcast.models.anchornet.config import AnchorNetConfig
from roadcast.models.anchornet.features import Tokens, inputs_for
from roadcast.models.anchornet.portable import FIRST_STEPS, Portable, Rescaling
from roadcast.models.layers import matrices_in
from roadcast.network import Network
from roadcast.pretraining.corpus import SIMULATED, Days
from roadcast.pretraining.variety import excerpt, variant
from roadcast.training.recipe import Optimiser, Stage
from roadcast.windows.batch import Targets
from roadcast.windows.gather import Scale, Windows

# The share of variants from each network at each step in minutes.
SHARES = {
    ("orange-county", 5): 0.17,
    ("orange-county", 15): 0.03,
    (SIMULATED, 5): 0.2,
    (SIMULATED, 15): 0.03,
    ("orange-county-flow", 5): 0.14,
    ("orange-county-flow", 15): 0.07,
    ("orange-county-flow", 30): 0.02,
    ("muenster-bikes", 15): 0.07,
    ("muenster-bikes", 60): 0.05,
    ("auckland-pedestrians", 60): 0.05,
    ("berlin-2018-flow", 60): 0.14,
    ("berlin-2018-speed", 60): 0.03,
}
SENSORS = 16
VARIANTS_PER_BATCH = 5
BATCH_SIZE = 120  # windows
DAMAGE = AnchorNetConfig(jitter=0.2, outdated=0, corrupted=0.15, forgetful=0.03)


@dataclass(frozen=True)
class _Variant:
    windows: Windows
    issues: range
    scale: Scale
    slots_per_day: int

    def draw(self, count: int, random: Generator) -> list[Tensor]:
        """The fields of `Tokens` and of `Targets`, with every token as a window of its own."""
        issues = torch.from_numpy(random.integers(self.issues.start, self.issues.stop, count))
        batch, targets = self.windows.examples(issues)
        batch = augment(batch, DAMAGE, self.scale.zero)
        rescaling = Rescaling.of(batch, self.scale)
        tokens, values = rescaling.tokens(batch, self.slots_per_day), rescaling.into(targets.values)
        values = values.clamp(max=20) * targets.observed
        # Busy roads matter more than quiet ones, and a calm network as much as a restless one.
        weights = targets.observed * (rescaling.unit / rescaling.unit.mean()) ** 0.7
        weights *= batch.observed.amax(0) + batch.past.support[-1] > 0
        anchors_error = Targets(values, weights).mae((tokens.usual + tokens.last) / 2)
        weights /= anchors_error.clamp(min=0.05)
        calendar = tokens.calendar[..., None].expand(-1, -1, self.windows.sensors)
        planes = [*vars(replace(tokens, calendar=calendar)).values(), values, weights]
        return [plane.flatten(-2)[..., None] for plane in planes]


@dataclass(frozen=True)
class StepSource:
    """Batches from a mixture of variants. The ids only seed the draw."""

    variants: list[_Variant]

    @property
    def device(self) -> torch.device:
        return torch.device("cpu")

    def examples(self, ids: Tensor) -> tuple[Tokens, Targets]:
        random = np.random.default_rng(ids[:4].tolist())
        chosen = random.integers(len(self.variants), size=VARIANTS_PER_BATCH)
        drawn = (self.variants[index].draw(-(-len(ids) // len(chosen)), random) for index in chosen)
        features, calendar, *rest, values, weights = (
            torch.cat(x, -2) for x in zip(*drawn, strict=True)
        )
        return Tokens(features, calendar[..., 0], *rest), Targets(values, weights)

    def passes(self, ids: Tensor) -> tuple[Tensor, ...]:
        return torch.split(ids, BATCH_SIZE)


def step_source(corpus: dict[str, Days], variants: int, random: Generator) -> StepSource:
    sources = [corpus[name].at_step(60 * minutes) for name, minutes in SHARES]
    inputs, made = inputs_for("open"), list[_Variant]()
    while len(made) < variants:
        source = sources[random.choice(len(sources), p=list(SHARES.values()))]
        clock = source.users_clock(random)
        days = int(random.choice([3, 8, 28, 56], p=[0.12, 0.13, 0.45, 0.3]))
        first, values = excerpt(source.readings, SENSORS, days, random)
        values = variant(values, source.is_count, random)
        if not (values > 0).any():
            continue
        readings = np.ascontiguousarray(values.reshape(len(values), -1).T)
        ids = pd.DataFrame(index=pd.RangeIndex(len(values)).astype(str))
        network = Network(readings, (source.first_day + first) * clock.slots_per_day, clock, ids)
        issues = range(network.start + len(network) // 4, network.stop - FIRST_STEPS)
        memory = Memory.blank(network, inputs, FIRST_STEPS, "impossible").settled(
            network, issues.start
        )
        history, scale = (
            Evidence.of(memory, network, issues, "open", FIRST_STEPS).history,
            Scale.of(readings),
        )
        windows = Windows(history, inputs, FIRST_STEPS, scale, torch.device("cpu"))
        made.append(_Variant(windows, issues, scale, clock.slots_per_day))
    return StepSource(made)


def step_stage(network: Portable) -> Stage:
    def loss(tokens: Tokens, targets: Targets) -> Tensor:
        return targets.mae_and_pinball(network(tokens))

    optimiser = Optimiser(
        0.005,
        weight_decay=0.05,
        decoupled=True,
        betas=(0.9, 0.99),
        clip=1.0,
        matrices=matrices_in(network.corrector.blocks),
        matrix_rate=0.01,
        schedule="linear",
    )
    parameters = [parameter for parameter in network.parameters() if parameter.numel()]
    return Stage("first steps", parameters, [loss], optimiser, BATCH_SIZE, 1, average=True)

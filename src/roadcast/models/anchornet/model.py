"""anchornet: a gate between persistence and climatology, plus a learned correction."""

import math
from dataclasses import replace
from typing import ClassVar

import torch
from torch import Tensor, nn

from roadcast.errors import RoadcastError
from roadcast.models.anchornet.augment import augment, without_climatology
from roadcast.models.anchornet.config import EFFORTS, AnchorNetConfig
from roadcast.models.anchornet.corrector import Corrector
from roadcast.models.anchornet.features import WEEKLY, feature_count, inputs_for, tokenise
from roadcast.models.anchornet.mixing import Neighbourhood
from roadcast.models.anchornet.portable import FIRST_STEPS
from roadcast.models.base import Model, NoOptions, Settings, Setup, Track
from roadcast.models.layers import matrices_in
from roadcast.training.recipe import Optimiser, Stage
from roadcast.windows.batch import Batch, Prediction, Targets, mean_prediction
from roadcast.windows.gather import History, Inputs

REFERENCE_SENSORS = 200
FEWEST_HEADS, MOST_HEADS, HEAD_SENSORS = 2, 8, 2400  # a head costs more the more sensors it has
FEWEST_STEPS_PER_MILLION = 200
CHECKS_PER_MILLION = 1.0  # so that validation never costs more than the training that it checks
COARSE_STEP_WORK = 0.35  # from 30 minutes on, the day network does most of the forecasting
FINISHING_SHARE, FINISHING_PACE = 0.1, 0.12  # of the training's steps, and of its rates
FEWEST_FINISHING_TOKENS, FEWEST_FINISHING_STEPS = 20_000, 80
ANONYMOUS_EVERY = 25  # steps, on which a network with no pretrained anchor practises on new sensors


class AnchorNet(Model[AnchorNetConfig]):
    """The default model. docs/anchornet.md gives the reason for each ingredient."""

    config_type = AnchorNetConfig
    settings: ClassVar[Settings] = {"from-scratch": {"pretrained": False}}
    efforts = EFFORTS
    benchmark_track = "open"
    screens_benchmarks = True

    def __init__(self, config: AnchorNetConfig, setup: Setup) -> None:
        affordable = min(max(HEAD_SENSORS // setup.sensors, FEWEST_HEADS), MOST_HEADS)
        config = replace(config, heads=config.heads or affordable)
        super().__init__(config, setup)
        features = feature_count(setup.inputs, setup.horizon)
        self.around = Neighbourhood(setup, config.kin)
        self.members = nn.ModuleList(
            Corrector(config, setup.horizon, features, setup.sensors, len(self.around.roads))
            for _ in range(config.members)
        )

    @classmethod
    def inputs(cls, config: AnchorNetConfig, track: Track) -> Inputs:
        return inputs_for(track)

    @classmethod
    def corrects_pretrained(cls, config: AnchorNetConfig, track: Track) -> bool:
        return config.pretrained and track == "open"

    def prepare(self, training: History) -> None:
        self.around.measure(torch.from_numpy(training.readings - training.usual.mean[WEEKLY]))

    def forward(self, batch: Batch) -> Prediction:
        return mean_prediction(self._each(batch, self.around))

    def forward_new(self, batch: Batch) -> Prediction:
        return mean_prediction(self._each(batch, None))

    def recipe(self, windows: int) -> list[Stage]:
        config, sensors = self.config, self.setup.sensors
        million_tokens, losses = config.million_tokens, [self._loss]
        is_blended = self.corrects_pretrained(config, self.setup.track)
        if not is_blended or self.setup.horizon != FIRST_STEPS:  # as beyond the anchor's reach
            losses = [self._loss] * (ANONYMOUS_EVERY - 1) + [self._anonymous_loss]
        elif self.setup.slots_per_day <= 48:
            million_tokens *= COARSE_STEP_WORK
        # A larger network gets as many steps, each of more tokens.
        growth = math.sqrt(max(sensors / REFERENCE_SENSORS, 1))
        epochs = min(growth * million_tokens * 1e6 / (windows * sensors), config.epochs)
        # A short history gets smaller batches, or it would have too few steps to learn in.
        fewest_steps = FEWEST_STEPS_PER_MILLION * max(million_tokens, 1)
        affordable = max(epochs * windows / fewest_steps, 4)
        size = max(round(min(growth * config.batch_tokens / sensors, affordable)), 1)
        optimiser = Optimiser(
            config.rate,
            config.weight_decay,
            decoupled=True,
            betas=(0.9, 0.99),
            clip=1.0,
            matrices=matrices_in(self),
            matrix_method="soap",
            matrix_rate=config.matrix_rate,
            schedule="linear",
        )
        stage = Stage(
            "training",
            list(self.parameters()),
            losses,
            optimiser,
            size,
            epochs,
            checks=min(max(round(CHECKS_PER_MILLION * million_tokens), 2), 8),
            average=True,
            augment=lambda batch: augment(batch, config, self.setup.scale.zero),
            low_precision=True,
        )
        return [stage]

    def finishing(self, windows: int, newest: int) -> list[Stage]:
        # On validation data, a shorter or thinner tail was memorised, and did more harm than good.
        fewest = max(7 * self.setup.slots_per_day, FEWEST_FINISHING_TOKENS / self.setup.sensors)
        if newest + self.setup.horizon < fewest:
            return []
        (stage,) = self.recipe(windows)
        seen = max(
            FINISHING_SHARE * stage.epochs * windows, FEWEST_FINISHING_STEPS * stage.batch_size
        )
        return [stage.resumed("finishing", seen / newest, FINISHING_PACE)]

    def _each(self, batch: Batch, around: Neighbourhood | None) -> list[Prediction]:
        tokens = tokenise(batch, self.setup.scale, self.setup.slots_per_day)
        return [member(tokens, around) for member in self.members]

    def _loss(self, batch: Batch, targets: Targets) -> Tensor:
        return _loss(self._each(batch, self.around), targets)

    def _anonymous_loss(self, batch: Batch, targets: Targets) -> Tensor:
        return _loss(self._each(without_climatology(batch, 0.4), None), targets)


class Unfitted(Model[NoOptions]):
    """`pretrained` as a model: it has no weights of its own, and leaves all to the anchor."""

    benchmark_track = "open"
    screens_benchmarks = True

    @classmethod
    def inputs(cls, config: NoOptions, track: Track) -> Inputs:
        if track != "open":
            raise RoadcastError(
                "pretrained has seen outside data, so has no window track; use open."
            )
        return inputs_for(track)

    @classmethod
    def corrects_pretrained(cls, config: NoOptions, track: Track) -> bool:
        return True


def _loss(predictions: list[Prediction], targets: Targets) -> Tensor:
    return torch.stack([targets.mae_and_pinball(each) for each in predictions]).mean()

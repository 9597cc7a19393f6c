"""ST-FGDIR's forecast (equations 2 and 3) and its four-stage recipe (equations 29 and 30)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

import torch
from torch import Tensor, nn

from roadcast.anchors.levels import Level
from roadcast.models.base import Model, Settings, Setup, Track
from roadcast.models.layers import Dense
from roadcast.models.st_fgdir import losses
from roadcast.models.st_fgdir.config import ABLATIONS, VARIANTS, StFgdirConfig
from roadcast.models.st_fgdir.environments import ENVIRONMENT_PAIRS, damage
from roadcast.models.st_fgdir.evidence import Assignment
from roadcast.models.st_fgdir.paths import Encoding, Paths
from roadcast.training.recipe import Loss, Optimiser, Stage
from roadcast.windows.batch import Batch, Prediction, Targets
from roadcast.windows.corruptions import Corruption
from roadcast.windows.gather import History, Inputs

CHECKS_PER_JOINT_EPOCH = 4
POOLED_LEVELS = (
    Level("any"),
    Level("working", smoothing_minutes=5, shrinkage=1.0),
    Level("holiday", smoothing_minutes=3.5, shrinkage=2.0),  # the anchor
    Level("weekday", half_life=3),
)


class StFgdir(Model[StFgdirConfig]):
    config_type = StFgdirConfig
    settings: ClassVar[Settings] = {**ABLATIONS, **VARIANTS}

    def __init__(self, config: StFgdirConfig, setup: Setup) -> None:
        super().__init__(config, setup)
        self.net = Paths(config, setup)

    @classmethod
    def inputs(cls, config: StFgdirConfig, track: Track) -> Inputs:
        if config.pooled_anchor:
            return Inputs(POOLED_LEVELS, main=2, leave_out=config.leave_out)
        return Inputs((Level("weekday"),), main=0, leave_out=config.leave_out)

    def prepare(self, training: History) -> None:
        self.net.anchors.measure(training)

    def forward(self, batch: Batch) -> Prediction:
        stable, residual, logits = self._clean_pass(batch)
        gate = self.net.gate(logits)
        candidates = {"stable": stable, "corrected": stable + residual}
        return Prediction(stable + gate * residual, candidates=candidates, gates={"gate": gate})

    def recipe(self, windows: int) -> list[Stage]:
        config, net = self.config, self.net

        def stage(
            name: str, parts: list[nn.Module], steps: Sequence[Loss], rate: float, epochs: float
        ) -> Stage:
            joint = parts == [net]
            return Stage(
                name,
                [parameter for part in parts for parameter in part.parameters()],
                steps,
                self._optimiser(parts, rate),
                config.batch_size,
                epochs,
                checks=max(round(CHECKS_PER_JOINT_EPOCH * epochs), 1) if joint else 1,
                keep_best=joint,
                low_precision=config.low_precision,
            )

        stable: list[nn.Module] = [net.encoder, net.stable]
        stable += [part for part in (net.learned_graph, net.comparer) if part]
        correction, rate = [net.prototypes, net.correction], config.rate
        warm_ups = [
            stage("stable path", stable, [self._stable_loss], rate, config.stable_epochs),
            stage("correction", correction, [self._correction_loss], rate, config.warm_up_epochs),
            stage("router", [net.router], [self._router_loss], rate, config.warm_up_epochs),
        ]
        if config.routing == "damage":
            router = replace(warm_ups[2], losses=[self._fallback_loss], augment=damage)
            return [*warm_ups[:2], router]
        # An ablation's missing stages go to the joint one, so all have the same budget.
        kept = (3 if config.route_weight else 2) if config.staged else 0
        epochs = config.joint_epochs + sum(each.epochs for each in warm_ups[kept:])
        joint = [partial(self._joint_loss, pair) for pair in ENVIRONMENT_PAIRS]
        joint_rate = config.joint_rate if kept else rate
        return [*warm_ups[:kept], stage("joint", [net], joint, joint_rate, epochs)]

    def _optimiser(self, parts: list[nn.Module], rate: float) -> Optimiser:
        config = self.config
        layers = [each for part in parts for each in part.modules() if isinstance(each, Dense)]
        hidden = [layer.weight for layer in layers if min(layer.weight.shape) > 2]
        return Optimiser(
            rate,
            matrices=hidden if config.matrix_rate else (),
            matrix_rate=config.matrix_rate * rate / (config.rate or 1),
            schedule=config.schedule,
        )

    def _clean_pass(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        encoding = self.net.encode(batch)
        evidence, _ = self.net.evidence(encoding)
        stable = self.net.stable_forecast(encoding)[:, 0]
        residual = self.net.residual(evidence, encoding)
        if self.config.routing == "damage":
            # Only the anchor is safe from damaged readings, so all else counts as the correction.
            stable, residual = encoding.future.mean, stable + residual - encoding.future.mean
        return stable, residual, self.net.logits(evidence)

    def _stable_loss(self, batch: Batch, targets: Targets) -> Tensor:
        stable = self.net.stable_forecast(self.net.encode(batch))[:, 0]
        return self.config.stable_weight * targets.mae(stable)

    def _correction_loss(self, batch: Batch, targets: Targets) -> Tensor:
        encoding = self.net.encode(batch)
        evidence, assigned = self.net.evidence(encoding)
        stable = self.net.stable_forecast(encoding)[:, 0]
        residual = self.net.residual(evidence, encoding)
        return self._correction_terms(stable, residual, encoding, assigned, targets)

    def _router_loss(self, batch: Batch, targets: Targets) -> Tensor:
        stable, residual, logits = self._clean_pass(batch)
        target = losses.gain_target(stable, residual, targets, self.config.temperature)
        return self.config.route_weight * losses.route_loss(logits[0], target, targets)

    def _fallback_loss(self, batch: Batch, targets: Targets) -> Tensor:
        stable, residual, logits = self._clean_pass(batch)
        target = losses.gain_target(stable, residual, targets, self.config.temperature)
        route = self.config.route_weight * losses.route_loss(logits[0], target, targets)
        return targets.mae(stable + self.net.gate(logits) * residual) + route

    def _joint_loss(self, pair: Sequence[Corruption], batch: Batch, targets: Targets) -> Tensor:
        config, net = self.config, self.net
        encoding = net.encode(batch, [perturb(batch) for perturb in pair])
        evidence, assigned = net.evidence(encoding)
        stables, logits = net.stable_forecast(encoding).unbind(1), net.logits(evidence)
        stable, residual, gates = stables[0], net.residual(evidence, encoding), net.gate(logits)
        target = losses.gain_target(stable, residual, targets, config.temperature)
        errors = torch.stack([losses.sensor_errors(each, targets) for each in stables])
        risks = losses.selective_risks(errors, target, targets.observed.amax(0))
        return (
            targets.mae(stable + gates[0] * residual)
            + config.stable_weight * targets.mae(stable)
            + self._correction_terms(stable, residual, encoding, assigned, targets)
            + config.route_weight * losses.route_loss(logits[0], target, targets)
            + config.risk_weight * losses.risk_loss(risks, config.variance_weight)
            + config.false_activation_weight * losses.false_activation_loss(gates)
        )

    def _correction_terms(
        self,
        stable: Tensor,
        residual: Tensor,
        encoding: Encoding,
        assigned: Assignment,
        targets: Targets,
    ) -> Tensor:
        config = self.config
        loss = config.residual_weight * losses.residual_loss(stable, residual, targets)
        if config.prototype_evidence:
            codebook = self.net.prototypes.codebook
            loss += config.prototype_weight * losses.prototype_loss(assigned, codebook, config)
        if config.prototype_evidence and config.statistical_evidence:
            distance, deviation = assigned.distance[:, 0], encoding.statistics.deviation[:, 0]
            loss += config.deviation_weight * losses.deviation_loss(distance, deviation)
        return loss

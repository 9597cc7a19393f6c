"""Equations 18 to 28. Forecasts are (step, window, sensor), and the rest (window, sensor)."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize, smooth_l1_loss

from roadcast.models.st_fgdir.config import StFgdirConfig
from roadcast.models.st_fgdir.evidence import Assignment
from roadcast.windows.batch import Targets

RISK_FLOOR = 1e-6


def sensor_errors(forecast: Tensor, targets: Targets) -> Tensor:
    """Equation 18: each window and sensor's MAE over the horizon."""
    errors = (forecast - targets.values).abs() * targets.observed
    return errors.sum(0) / targets.observed.sum(0).clamp(min=1)


@torch.no_grad()
def gain_target(stable: Tensor, residual: Tensor, targets: Targets, temperature: float) -> Tensor:
    """Equation 19: q, above a half where the correction would have helped."""
    gain = sensor_errors(stable, targets) - sensor_errors(stable + residual, targets)
    return (gain / temperature).sigmoid()


def route_loss(logits: Tensor, target: Tensor, targets: Targets) -> Tensor:
    """Equation 21."""
    labelled = targets.observed.amax(0)
    entropy = binary_cross_entropy_with_logits(logits, target, reduction="none")
    return (entropy * labelled).sum() / labelled.sum().clamp(min=1)


def residual_loss(stable: Tensor, residual: Tensor, targets: Targets) -> Tensor:
    """Equation 23's L_R."""
    return targets.mae(stable.detach() + residual)


def deviation_loss(distance: Tensor, deviation: Tensor) -> Tensor:
    """Equation 24."""
    return smooth_l1_loss(distance.log1p(), deviation.detach().log1p())


def prototype_loss(assigned: Assignment, codebook: Tensor, config: StFgdirConfig) -> Tensor:
    """Equation 25, over the clean view and the anchor's."""
    pairs = [(assigned.queries[:, view], assigned.recalled[:, view]) for view in (0, -1)]
    code = sum(smooth_l1_loss(recalled, queries.detach()) for queries, recalled in pairs)
    commitment = sum(smooth_l1_loss(queries, recalled.detach()) for queries, recalled in pairs)
    unit, count = normalize(codebook, dim=1), len(codebook)
    excess = ((unit[:, None] * unit).sum(-1) - config.margin).relu()
    diversity = 2 * excess.triu(1).sum() / max(count * (count - 1), 1)
    return code + config.commitment_weight * commitment + config.diversity_weight * diversity


def selective_risks(errors: Tensor, target: Tensor, labelled: Tensor) -> Tensor:
    """Equation 26: R_k, from each environment's (environment, window, sensor) stable errors."""
    weights = (1 - target.detach()) * labelled
    return (errors * weights).sum((1, 2)) / weights.sum().clamp(min=RISK_FLOOR)


def risk_loss(risks: Tensor, variance_weight: float) -> Tensor:
    """Equation 27."""
    return risks.mean() + variance_weight * risks.var(correction=0)


def false_activation_loss(gates: Tensor) -> Tensor:
    """Equation 28, from (environment, window, sensor) gates with the clean one first."""
    return (gates[1:] - gates[0].detach()).relu().mean()

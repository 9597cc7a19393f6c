"""ST-FGDIR's options. The defaults are the paper's, with its Table 2 for the loss weights."""

from dataclasses import dataclass
from typing import Literal

from roadcast.models.base import Settings


@dataclass(frozen=True)
class StFgdirConfig:
    width: int = 16
    prototypes: int = 8
    prototype_width: int = 8
    temperature: float = 0.25  # tau_g

    batch_size: int = 16
    rate: float = 1e-3
    joint_rate: float = 3e-4
    stable_epochs: float = 1.0
    warm_up_epochs: float = 1.0  # of the correction's stage, and of the router's
    joint_epochs: float = 1.0

    stable_weight: float = 0.2  # lambda_I
    residual_weight: float = 0.2  # lambda_R
    route_weight: float = 0.1  # lambda_g
    risk_weight: float = 0.05  # lambda_sREx
    variance_weight: float = 0.1  # lambda_var
    false_activation_weight: float = 0.02  # lambda_fa
    prototype_weight: float = 0.01  # lambda_p
    deviation_weight: float = 0.01  # lambda_d
    commitment_weight: float = 0.25  # lambda_com
    diversity_weight: float = 0.05  # lambda_div
    margin: float = 0.2  # gamma

    # What the paper leaves open.
    embedding: int = 8
    skip: Literal["none", "last", "gated"] = "gated"
    graph: Literal["rows", "symmetric", "learned"] = "rows"
    log_evidence: bool = True
    leave_out: bool = True  # or the skip path's anchor holds the very target that it trains on
    schedule: Literal["constant", "linear"] = "constant"
    low_precision: bool = True

    # Not in the paper.
    decoder: Literal["direct", "recurrent"] = "direct"  # of the stable path
    future_evidence: bool = False  # whether that decoder compares readings and anchors itself
    pooled_anchor: bool = False  # whether the anchor draws on like days, beside an exact one
    matrix_rate: float = 0.0  # above 0, Muon trains the hidden layers
    # With damage, the gate chooses between the anchor and the whole forecast. The router learns
    # on corrupted windows, and no joint stage follows.
    routing: Literal["gain", "damage"] = "gain"

    # What its ablations remove.
    gate: Literal["learned", "closed", "open"] = "learned"
    anchor: bool = True
    statistical_evidence: bool = True
    prototype_evidence: bool = True
    staged: bool = True


ABLATIONS: Settings = {
    "stable-only": {"gate": "closed"},
    "always-on": {"gate": "open"},
    "no-anchor": {"anchor": False},
    "no-statistical": {"statistical_evidence": False},
    "no-prototypes": {"prototype_evidence": False},
    "no-gain-supervision": {"route_weight": 0.0},
    "no-srex": {"risk_weight": 0.0},
    "no-false-activation": {"false_activation_weight": 0.0},
    "single-stage": {"staged": False},
}
VARIANTS: Settings = {
    "extended": {"joint_epochs": 4.0},
    "recurrent": {"decoder": "recurrent"},
    "fallback": {"routing": "damage", "temperature": 0.02},
    "tuned": {
        "width": 24,
        "embedding": 16,
        "graph": "learned",
        "future_evidence": True,
        "pooled_anchor": True,
        "batch_size": 8,
        "rate": 0.008,
        "matrix_rate": 0.015,
        "schedule": "linear",
        # Nearly all the accuracy comes from the stable path, whose stage is also the cheapest.
        "stable_epochs": 2.0,
        "warm_up_epochs": 0.04,
        "joint_epochs": 0.04,
    },
}

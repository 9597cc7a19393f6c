"""memd-rnn's options, and the paper's ablations as named settings."""

from dataclasses import dataclass
from typing import Literal

from roadcast.models.base import Settings

Encoder = Literal["lstm", "gru", "bigru", "transformer"]
Fusion = Literal["concat", "gated", "attention"]


@dataclass(frozen=True)
class MemdRnnConfig:
    split: Literal["groups", "modes", "filter", "raw"] = "groups"
    components: int = 2  # the trend included
    directions: int = 256
    use: Literal["both", "trend", "fluctuation"] = "both"
    trend_encoder: Encoder = "lstm"
    residual_encoder: Encoder = "bigru"
    fusion: Fusion = "concat"
    time_of_day: bool = False
    weekday: bool = False
    weekend: bool = False

    shared: bool = False  # one encoder run on each sensor, rather than on all as one vector
    width: int = 128
    head_width: int = 256
    embedding: int = 0  # learned identities of the sensor, time of day and weekday
    loss: Literal["mse", "mae"] = "mse"
    penalty: float = 1e-7  # lambda, of equation 17
    rate: float = 2e-3
    batch_size: int = 16
    epochs: float = 10.0


_PAIRS = ("lstm-lstm", "gru-gru", "bigru-bigru", "lstm-gru", "gru-bigru", "lstm-bigru")

SETTINGS: Settings = {
    # Table 2
    "raw": {"split": "raw"},
    "trend-only": {"use": "trend"},
    "fluctuation-only": {"use": "fluctuation"},
    **{fusion: {"fusion": fusion} for fusion in ("concat", "gated", "attention")},
    # Table 3
    "mode-wise": {"split": "modes", "components": 5},
    "two-groups": {"components": 2},
    "three-groups": {"components": 3},
    "four-groups": {"components": 4},
    # Table 4
    **{
        pair: dict(zip(("trend_encoder", "residual_encoder"), pair.split("-"), strict=True))
        for pair in (*_PAIRS, "transformer-transformer")
    },
    # Table 5
    "flow-only": {"time_of_day": False, "weekday": False, "weekend": False},
    "time-of-day": {"time_of_day": True},
    "day-of-week": {"weekday": True},
    "time-and-day": {"time_of_day": True, "weekday": True},
    "full-calendar": {"time_of_day": True, "weekday": True, "weekend": True},
    # Ours
    "linear-filter": {"split": "filter"},
    "tuned": {
        "shared": True,
        "width": 32,
        "head_width": 128,
        "rate": 5e-3,
        "embedding": 16,
        "time_of_day": True,
        "loss": "mae",
    },
}

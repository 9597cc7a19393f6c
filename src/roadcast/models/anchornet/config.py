"""anchornet's options. The defaults are `--effort standard`."""

from dataclasses import dataclass

from roadcast.models.base import Settings


@dataclass(frozen=True)
class AnchorNetConfig:
    pretrained: bool = True  # whether it is blended with the pretrained anchor, on the open track
    width: int = 48
    blocks: int = 4
    members: int = 1  # networks trained side by side, whose forecasts are averaged
    embedding: int = 32  # per sensor
    heads: int = 0  # learned adjacencies, beside the roads' two; 0 lets the network's size decide
    rank: int = 16  # of each
    kin: int = 2  # in a large network, the most correlated sensors that each of them also hears
    channels: int = 4  # that each block sends by each head

    # Work is counted in tokens, one for each window and sensor, on a network of 200 sensors.
    million_tokens: float = 3.5
    batch_tokens: int = 2500
    epochs: float = 6.0  # the most, whatever the tokens: a short history is soon memorised

    rate: float = 0.02
    matrix_rate: float = 0.01
    weight_decay: float = 0.05
    dropout: float = 0.0  # of the blocks' hidden channels
    embedding_dropout: float = 0.1
    calendar_dropout: float = 0.2
    jitter: float = 0.4  # of the anchors' level, in spreads
    outdated: float = 0.1  # the share of sensors whose anchors are off by a factor, as after works
    corrupted: float = 0.25  # the share of windows with lost or noisy readings
    dark: float = 0.02  # the share of sensors with no reading in the window
    forgetful: float = 0.05  # the share of windows with no history before the last 12 steps


EFFORTS: Settings = {
    "quick": {"million_tokens": 1.4, "epochs": 3.0},
    "standard": {},
    "best": {"members": 8, "million_tokens": 9.0},
}

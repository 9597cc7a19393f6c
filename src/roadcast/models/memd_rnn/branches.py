"""The encoders of a component, and the ways to fuse them (equations 6 to 15)."""

import torch
from torch import Tensor, nn

from roadcast.models.memd_rnn.config import Encoder, Fusion
from roadcast.windows.batch import WINDOW_STEPS


class Recurrent(nn.Module):
    """From (step, sequence, feature) to the final state of each direction, side by side."""

    def __init__(self, kind: Encoder, inputs: int, width: int) -> None:
        super().__init__()
        cell = nn.LSTM if kind == "lstm" else nn.GRU
        self.cell = cell(inputs, width, bidirectional=kind == "bigru")
        self.outputs = width * (1 + self.cell.bidirectional)

    def forward(self, sequences: Tensor) -> Tensor:
        _, state = self.cell(sequences)
        return torch.cat(list(state[0] if isinstance(state, tuple) else state), 1)


class Attentive(nn.Module):
    """One Transformer layer, read at the last step."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.embed = nn.Linear(inputs, width)
        self.position = nn.Parameter(0.1 * torch.randn(WINDOW_STEPS, 1, width))
        self.layer = nn.TransformerEncoderLayer(width, 2 - width % 2, 2 * width, dropout=0.0)
        self.outputs = width

    def forward(self, sequences: Tensor) -> Tensor:
        return self.layer.forward(self.embed(sequences) + self.position)[-1]


def branch(kind: Encoder, inputs: int, width: int) -> Recurrent | Attentive:
    return Attentive(inputs, width) if kind == "transformer" else Recurrent(kind, inputs, width)


class Fuse(nn.Module):
    """The head's first linear layer, before its ReLU.

    Concatenation is the sum of each branch's own projection. Gated fusion weighs those
    projections channel by channel, and attention weighs each whole.
    """

    def __init__(self, kind: Fusion, widths: list[int], outputs: int) -> None:
        super().__init__()
        self.projections = nn.ModuleList(nn.Linear(width, outputs) for width in widths)
        self.gate = nn.Linear(sum(widths), len(widths) * outputs) if kind == "gated" else None
        self.score = nn.Linear(outputs, 1, bias=False) if kind == "attention" else None

    def forward(self, states: list[Tensor]) -> Tensor:
        pairs = zip(self.projections, states, strict=True)
        projected = torch.stack([project(state) for project, state in pairs], 1)
        if self.gate is not None:
            projected = projected * self.gate(torch.cat(states, 1)).view_as(projected).softmax(1)
        if self.score is not None:
            projected = projected * self.score(projected.tanh()).softmax(1)
        return projected.sum(1)

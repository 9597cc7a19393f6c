"""Res-TCN's and STID's backbones as one would first write them, with our models' weights."""

import torch
from torch import nn
from torch.nn.functional import pad


def convolution(dense, kernel=1, dilation=1):
    outputs, inputs = len(dense.weight), dense.weight.shape[1] // kernel
    layer = nn.Conv1d(inputs, outputs, kernel, dilation=dilation)
    layer.weight.data = dense.weight.data.view(outputs, kernel, inputs).mT.contiguous()
    layer.bias.data = dense.bias.data[:, 0].clone()
    return layer


class PlainTcn(nn.Module):
    """Every position of every layer, on (sequence, channel, step)."""

    def __init__(self, stack):
        super().__init__()
        self.layers = nn.ModuleList(convolution(x, 3, 2**i) for i, x in enumerate(stack.layers))
        self.head = convolution(stack.head)

    def forward(self, values):
        hidden = values.flatten(2).permute(2, 0, 1)
        for layer in self.layers:
            output = layer(pad(hidden, (2 * layer.dilation[0], 0))).relu()
            hidden = output + hidden if output.shape == hidden.shape else output
        return self.head(hidden[..., -1:])[..., 0].T.unflatten(1, values.shape[2:])


def plain_stid(model, batch):
    """On (window, channel, sensor), without dropout."""
    history = convolution(model.history)(model.filled(batch).transpose(0, 1))
    time = model.time_of_day[batch.past.slot_of_day[-1], :, None]
    day = model.weekday[batch.past.weekday[-1], :, None]
    hidden = torch.cat(torch.broadcast_tensors(history, model.sensor_embedding.T, time, day), 1)
    for inner, outer in zip(model.inner, model.outer, strict=True):
        hidden = hidden + convolution(outer)(convolution(inner)(hidden).relu())
    return convolution(model.head)(hidden).transpose(0, 1)

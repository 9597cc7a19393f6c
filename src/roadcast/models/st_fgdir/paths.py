"""The forward pass, in parts, so that each training stage runs only what it needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from roadcast.models.base import Setup
from roadcast.models.layers import MOST_PAIRED_SENSORS, Dense, Propagate
from roadcast.models.st_fgdir.anchors import Anchor, WeeklyAnchors
from roadcast.models.st_fgdir.comparisons import Comparer, comparisons
from roadcast.models.st_fgdir.config import StFgdirConfig
from roadcast.models.st_fgdir.decoders import Decoder, RecurrentDecoder, joined
from roadcast.models.st_fgdir.encoder import GraphGru
from roadcast.models.st_fgdir.evidence import Assignment, Prototypes, Statistics, statistics
from roadcast.models.st_fgdir.graphs import LearnedGraph, Mix, normalised_graph
from roadcast.windows.batch import Batch


@dataclass(frozen=True)
class Encoding:
    """A batch's views, the clean one first. Tensors are (channel, view, window, sensor)."""

    states: Tensor  # H^c of each view, then H^a
    paired: Tensor  # H^c, H^a, their difference and its size
    statistics: Statistics
    compared: Tensor | None  # with `future_evidence`
    last: Tensor  # each view's last observed value, or else its anchor
    future: Anchor
    future_times: Tensor  # (2, step, window)
    mix: Mix


class Paths(nn.Module):
    def __init__(self, config: StFgdirConfig, setup: Setup) -> None:
        super().__init__()
        self.config, self.setup, width = config, setup, config.width
        self.anchors = WeeklyAnchors(setup, config.anchor)
        self.roads = Propagate(normalised_graph(setup, config.graph == "symmetric"))
        learns_graph = config.graph == "learned" and setup.sensors <= MOST_PAIRED_SENSORS
        self.learned_graph = LearnedGraph(setup) if learns_graph else None
        self.encoder = GraphGru(setup, width, config.embedding)
        self.prototypes = Prototypes(width, config.prototypes, config.prototype_width)
        evidence, outputs = 4 * width + 2 * config.prototype_width + 9, 1 + (config.skip == "gated")
        decoder = RecurrentDecoder if config.decoder == "recurrent" else Decoder
        self.comparer = None
        if config.future_evidence:
            self.comparer = Comparer(setup.horizon, width, config.embedding)
        stable_evidence = 5 * width * (1 + config.future_evidence) + 5
        self.stable = decoder(stable_evidence, width, setup.horizon, outputs + config.pooled_anchor)
        self.correction = Decoder(evidence, width, setup.horizon, 1)
        self.router = nn.Sequential(Dense(evidence, width), nn.ReLU(), Dense(width, 1))

    def encode(self, batch: Batch, perturbed: Sequence[Batch] = ()) -> Encoding:
        """All the views and their one anchor, in a single pass of the encoder."""
        views, anchor = [batch, *perturbed], self.anchors(batch.past)
        # A missing reading is the sensor's median; one that a perturbation hid stays 0.
        gaps = (1 - batch.observed) * self.anchors.median
        values = torch.stack([view.readings + gaps for view in views] + [anchor.mean], 1)
        masks = torch.stack([view.observed for view in views] + [torch.ones_like(gaps)], 1)
        day = self._angle(batch.past.slot_of_day)
        week = batch.past.weekday * (2 * math.pi / 7)
        times = torch.stack([day.sin(), day.cos(), week.sin(), week.cos()], 1)
        mix = self.roads if self.learned_graph is None else self.learned_graph()
        states = self.encoder(values, masks, times, mix)
        current, usual = torch.broadcast_tensors(states[:, :-1], states[:, -1:])
        latest = (view.latest(view.readings) for view in views)
        last = torch.stack([torch.where(seen, each, anchor.mean[-1:]) for each, seen in latest], 1)
        values, masks, future = values[:, :-1], masks[:, :-1], self.anchors(batch.future)
        ahead = self._angle(batch.future.slot_of_day)
        return Encoding(
            states,
            torch.cat([current, usual, current - usual, (current - usual).abs()]),
            statistics(values, masks, anchor, mix),
            comparisons(values, masks, last, anchor, future) if self.comparer else None,
            last,
            future,
            torch.stack([ahead.sin(), ahead.cos()]),
            mix,
        )

    def stable_forecast(self, encoding: Encoding) -> Tensor:
        """Y^I (equations 11 and 17), as (step, view, window, sensor)."""
        found, around = encoding.statistics, encoding.mix(encoding.states[:, :-1])
        parts = [encoding.paired, around, found.reliability, self._scaled(found.deviation)]
        if self.comparer is not None:
            identity = self.encoder.sensor_embedding
            parts.append(self.comparer(encoding.compared, identity, encoding.mix))
        evidence, times = joined(parts, encoding.paired.dtype), encoding.future_times
        with_skip = partial(self._with_skip, encoding)
        if isinstance(self.stable, RecurrentDecoder):
            return self.stable.forward(evidence, times, encoding.last, encoding.mix, with_skip)
        return with_skip(slice(None), self.stable(evidence, times))

    def evidence(self, encoding: Encoding) -> tuple[Tensor, Assignment]:
        """F^D (equation 16), and the prototype assignment within it."""
        found, assigned = encoding.statistics, self.prototypes(encoding.states)
        recalled, entropy = (
            torch.cat(torch.broadcast_tensors(each[:, :-1], each[:, -1:]))
            for each in (assigned.recalled, assigned.entropy)
        )
        distance = assigned.distance.log1p() if self.config.log_evidence else assigned.distance
        of_prototypes = torch.cat([recalled, distance, entropy]) * self.config.prototype_evidence
        deviations = self._scaled(torch.cat([found.deviation, found.spatial]))
        parts = [encoding.paired, of_prototypes, deviations, found.reliability]
        return joined(parts, encoding.paired.dtype), assigned

    def residual(self, evidence: Tensor, encoding: Encoding) -> Tensor:
        """R^D (equation 17) of the clean view, as (step, window, sensor)."""
        return self.correction.forward(evidence[:, :1], encoding.future_times)[0, :, 0]

    def logits(self, evidence: Tensor) -> Tensor:
        """The router's (equation 20), as (view, window, sensor)."""
        logits: Tensor = self.router(evidence)[0].float()
        return logits

    def gate(self, logits: Tensor) -> Tensor:
        if self.config.gate == "learned":
            return logits.sigmoid()
        return torch.full_like(logits, self.config.gate == "open")

    def _with_skip(self, encoding: Encoding, steps: slice, decoded: Tensor) -> Tensor:
        """The stable forecast of some `steps`, from their decoder's outputs."""
        offset, future = decoded[0], encoding.future
        if self.config.pooled_anchor:
            offset = offset + 4 * decoded[-1] * future.to_exact[steps, None]
        if self.config.skip == "gated":
            usual = future.mean[steps, None]
            return offset + torch.lerp(usual, encoding.last, (4 * decoded[1]).sigmoid())
        return offset + encoding.last * (self.config.skip == "last")

    def _angle(self, slot_of_day: Tensor) -> Tensor:
        return slot_of_day * (2 * math.pi / self.setup.slots_per_day)

    def _scaled(self, deviation: Tensor) -> Tensor:
        # Divided by a MAD near its floor, a deviation runs to thousands.
        scaled = deviation.log1p() if self.config.log_evidence else deviation
        return scaled * self.config.statistical_evidence

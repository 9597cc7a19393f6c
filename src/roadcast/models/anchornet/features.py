"""One token for each window and sensor: its recent readings, set against its anchors.

Spans are counted in steps and smoothing in minutes, so the same features serve any step length.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from roadcast.anchors.levels import Level
from roadcast.models.base import Track
from roadcast.windows.batch import WINDOW_STEPS, Batch
from roadcast.windows.gather import Inputs, Scale

LEVELS = (
    Level("any"),
    Level("working", smoothing_minutes=3.5, shrinkage=1.0, half_life=15),
    Level("holiday", shrinkage=0.5, half_life=6),
    Level("working", smoothing_minutes=10, shrinkage=1.0, half_life=1.5),
)
WORKING, WEEKLY, RECENT = 1, 2, 3
DRIFT_EDGES = (WINDOW_STEPS, 18, 24, 36, 72, 144, 264, 276, 288)
RATIO_SPANS = (1, 3, 6, 12, 24)
HARMONICS = 8
CALENDAR_FEATURES = 2 * HARMONICS + 7 + 2
LEAST_SIZE = 0.15
MAGNIFY = 3.0  # differences are small beside standard scores


def inputs_for(track: Track) -> Inputs:
    if track == "window":
        return Inputs(LEVELS[:RECENT], WEEKLY, leave_out=True)
    return Inputs(LEVELS, WEEKLY, 2 * WINDOW_STEPS, DRIFT_EDGES, leave_out=True)


@dataclass(frozen=True)
class Tokens:
    features: Tensor  # (feature, window, sensor)
    calendar: Tensor  # (feature, window)
    last: Tensor  # (1, window, sensor): persistence, carried along the usual pattern over a gap
    usual: Tensor  # (step, window, sensor)
    size: Tensor  # (1, window, sensor): the sensor's level, as about a share of the network's
    directions: Tensor  # (2, step, window, sensor): two ways in which the usual tends to be wrong


def feature_count(inputs: Inputs, horizon: int) -> int:
    other_anchors = (len(inputs.levels) - 2) * (horizon + 4) + len(inputs.drift_edges[1:])
    spreads = len(range(0, horizon, 4)) + 1
    return (
        inputs.steps + 2 * WINDOW_STEPS + horizon + other_anchors + spreads + len(RATIO_SPANS) + 5
    )


def tokenise(batch: Batch, scale: Scale, slots_per_day: int) -> Tokens:
    past, future, observed = batch.past, batch.future, batch.observed

    # Where a sensor has never been seen at this time of day, its last reading is the anchor.
    warm = (torch.minimum(past.support[:1], future.support[-1:]) > 0.5).float()
    flat = (1 - warm) * batch.persistence()
    usual_past = torch.addcmul(flat, past.usual, warm)
    usual_future = torch.addcmul(flat, future.usual, warm)

    departure = (batch.readings - usual_past).mul_(observed)
    now = usual_past[-1:]
    last = now + batch.latest(departure)[0]
    anchors = [batch.drift, future.spread[::4], past.spread[-1:]]
    for level in (WORKING, RECENT)[: len(past.levels) - 2]:
        anchors += [future.levels[level] - future.usual]
        anchors += [past.levels[level, -10::3] - past.usual[-10::3]]

    # Counts depart from the usual in proportion to it, as on a holiday that no calendar names.
    expected = (usual_past - scale.zero).mul_(observed)
    ratios = [departure[-n:].sum(0) / (expected[-n:].sum(0).abs() + 0.1 * n) for n in RATIO_SPANS]

    differences = [
        departure,
        usual_past[-WINDOW_STEPS:] + departure[-WINDOW_STEPS:] - last,
        usual_future - now,
        torch.cat(anchors).mul_(warm),
        departure.diff(dim=0).abs_().mean(0, keepdim=True),
    ]
    states = [now, last, 1 - warm, 1 - observed[-WINDOW_STEPS:], 1 - observed.mean(0, keepdim=True)]
    # A side street and a motorway share weights best when each is measured by its own level.
    mean = max(-scale.zero, 1e-3)
    own_level = usual_past.mean(0, keepdim=True) + departure.mean(0, keepdim=True).clamp_(min=0)
    size = (own_level / mean + 1).clamp_(min=0) + LEAST_SIZE
    features = torch.cat([*differences, (4.5 * torch.stack(ratios)).clamp_(-4.5, 4.5), *states])
    features[: sum(map(len, differences))] *= MAGNIFY / size

    # The usual can be off in proportion to itself, or the newest climatology can know better.
    newer = future.levels[RECENT if len(future.levels) > RECENT else WORKING] - future.usual
    directions = torch.stack([0.5 * (usual_future / mean + 1), newer * warm])
    calendar = _calendar(batch, slots_per_day)
    return Tokens(features, calendar, last, usual_future, size, directions)


def _calendar(batch: Batch, slots_per_day: int) -> Tensor:
    past, device = batch.past, batch.readings.device
    turns = torch.arange(1, HARMONICS + 1, device=device)[:, None] * past.slot_of_day[-1]
    angles = turns * (2 * math.pi / slots_per_day)
    weekday = torch.arange(7, device=device)[:, None] == past.weekday[-1]
    holidays = past.holiday[-1:], batch.future.holiday[-1:]
    return torch.cat([angles.sin(), angles.cos(), weekday, *holidays])

"""Putting what is known in advance into forecasts that were made without it."""

from dataclasses import replace

import numpy as np

from roadcast.effects.course import Course
from roadcast.effects.works import Works
from roadcast.forecasting.block import ForecastBlock
from roadcast.forecasting.resampling import NORMAL_90
from roadcast.network import Floats
from roadcast.network.clock import Integers
from roadcast.network.known import OPEN


def informed(block: ForecastBlock, has_closures: bool) -> ForecastBlock:
    """From a block of neutral forecasts.

    If the data `has_closures`, they get a part even here, so that all blocks have the same ones.
    """
    slots = block.issues[:, None] + np.arange(block.forecast.shape[1] + 1)  # the issue slot first
    if block.evidence.course is not None:
        block = _with_inputs(block, block.evidence.course, slots)
    before_works = block.forecast
    if block.evidence.works is not None:
        block = _with_works(block, block.evidence.works, slots)
    if has_closures:
        block = replace(
            block, known_parts=block.known_parts | {OPEN: block.forecast - before_works}
        )
    return block


def _with_inputs(block: ForecastBlock, course: Course, slots: Integers) -> ForecastBlock:
    from scipy.special import exprel  # slow to import, and most forecasts have no inputs

    ahead = slots[:, 1:]
    typical, departures = course.typical_factors(ahead), course.departures(ahead)
    # Inputs multiply, so each takes its share of their joint change, by the size of its log.
    per_log = block.forecast * typical * exprel(sum(departures.values()))
    block = _scaled(block, course.factors(slots))
    doubt = course.doubt(ahead)
    return replace(
        block,
        usual=block.usual * typical,
        reach=block.reach
        if doubt is None
        else np.hypot(block.reach, NORMAL_90 * doubt * block.forecast),
        known_parts={name: per_log * logs for name, logs in departures.items()},
    )


def _with_works(block: ForecastBlock, works: Works, slots: Integers) -> ForecastBlock:
    shares = works.shares[slots[:, 1:] - works.start]
    block = _scaled(block, works.factors(slots, seen_until=slots[:, :1]))
    return replace(block, open=shares if (shares < 1).any() else None)


def _scaled(block: ForecastBlock, factors: Floats) -> ForecastBlock:
    """`factors` is (window, the issue slot and then each step, sensor)."""
    ahead = factors[:, 1:]
    return replace(
        block,
        forecast=block.forecast * ahead,
        persistence=block.persistence * factors[:, :1],
        reach=block.reach * ahead,
        blended={name: each * ahead[:, : each.shape[1]] for name, each in block.blended.items()},
    )

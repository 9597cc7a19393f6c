"""Putting what is known in advance into forecasts that were made without it."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.special import exprel

from roadcast.effects.course import Course
from roadcast.forecasting.block import ForecastBlock
from roadcast.forecasting.resampling import NORMAL_90
from roadcast.network import Floats
from roadcast.network.clock import Integers
from roadcast.network.known import OPEN


def informed(block: ForecastBlock, has_closures: bool) -> ForecastBlock:
    """A block of neutral forecasts, with each input's effect as it was known at each issue time."""
    evidence, steps = block.evidence, block.forecast.shape[1]
    if evidence.known is None or evidence.course is None:
        zeros = np.broadcast_to(np.float32(0), block.forecast.shape)
        return replace(block, known_parts={OPEN: zeros}) if has_closures else block
    runs = [_effects(block, issues, steps) for issues in _sharing_knowledge(block)]
    factors, typical, doubt, shares, *departures = np.concatenate(runs, axis=1)

    forecast, ordinary = block.forecast * factors, block.forecast * typical
    names = dict.fromkeys(term.signal.name for term in evidence.memory.effects.terms)
    # Inputs multiply, so each takes its share of their joint change, by the size of its log.
    per_log = ordinary * exprel(sum(departures, np.zeros_like(forecast)))
    parts = {name: per_log * logs for name, logs in zip(names, departures, strict=True)}
    # A table of many blocks needs the same columns in each, wherever its closures fall.
    if has_closures:
        others = sum(values for name, values in parts.items() if name != OPEN)
        parts[OPEN] = np.where(shares < 1, forecast - ordinary - others, parts.get(OPEN, 0))
    then = evidence.course.factors(block.issues[:, None])
    return replace(
        block,
        forecast=forecast,
        usual=block.usual * typical,
        persistence=block.persistence if then is None else block.persistence * then,
        reach=np.hypot(block.reach * factors, NORMAL_90 * doubt * forecast),
        blended={
            name: values * factors[:, : values.shape[1]] for name, values in block.blended.items()
        },
        known_parts=parts,
        open=shares if (shares < 1).any() else None,
    )


def _sharing_knowledge(block: ForecastBlock) -> list[Integers]:
    """The issue slots, in runs during which nothing is published."""
    issues, known = block.issues, block.evidence.known
    assert known is not None
    if not len(published := known.publications()):
        return [issues]
    days = block.clock.calendar(range(issues[0], issues[-1] + 1)).day[issues - issues[0]]
    changes = np.diff(published.searchsorted(issues, "right")) | np.diff(days)
    cuts = [0, *np.flatnonzero(changes) + 1, len(issues)]
    return [issues[first:stop] for first, stop in pairwise(cuts)]


def _effects(block: ForecastBlock, issues: Integers, steps: int) -> Floats:
    """(kind, window, step, sensor): the factors, the typical ones, the doubt, the share that is
    open, and then each input's departure.
    """
    evidence, clock = block.evidence, block.clock
    assert evidence.known is not None and evidence.course is not None  # noqa: PT018
    memory, today = evidence.memory, clock.day(int(issues[0]))
    course = Course.of(
        memory.effects,
        evidence.known,
        memory.tail,
        range(clock.first_slot(today), int(issues[-1]) + steps + 1),
        evidence.course.typical[today - clock.day(evidence.course.start)],
        known_at=int(issues[0]),
    )
    slots = issues[:, None] + np.arange(1, steps + 1)
    factors, doubt = course.factors(slots), course.doubt(slots)
    kinds = (
        1 if factors is None else factors,
        course.typical_factors(slots),
        0 if doubt is None else doubt,
        1 if course.open is None else course.open[slots - course.start],
        *course.departures(slots).values(),
    )
    shape = *slots.shape, len(block.sensors)
    return np.array([np.broadcast_to(each, shape) for each in kinds], np.float32)

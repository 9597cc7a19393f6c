"""What the day network is told of each day. Features are contrasts or logs, so none is large."""

from typing import NamedTuple

import numpy as np

from roadcast.anchors.diary import HOURS
from roadcast.compiled import compiled
from roadcast.models.days.almanac import (
    CALENDAR_FACTS,
    FACTS,
    RECENT_DAYS,
    SCHOOL,
    Almanac,
    mean_of,
)
from roadcast.models.days.samples import HIGHEST, HOLIDAYS, SOURCES, Samples
from roadcast.models.days.usual import LEAST_LEVEL
from roadcast.network import Floats
from roadcast.network.clock import Integers

QUIET = 0.1  # of a sensor's level: added to both sides of a contrast, so that nights stay calm

# Where each group of a source day's features begins. First comes each hour's departure in shape.
_NETWORK = HOURS  # the network's departure, in six spans of four hours
_SEEN = _NETWORK + 6  # the share of hours seen, in four spans of six
_LEVELS = _SEEN + 4
_SOURCE_FACTS = _LEVELS + 6
SOURCE_FEATURES = _SOURCE_FACTS + FACTS

# Likewise for a target day. First comes the usual day's shape.
_LAST_YEAR = HOURS  # the sensor's contrast a year before, in four spans of six hours
_SPREAD = _LAST_YEAR + 4
_HAS_LAST_YEAR = _SPREAD + 1
_SCHOOL_CHANGE = _HAS_LAST_YEAR + 1  # since today, the last week and the last three weeks
_TARGET_FACTS = _SCHOOL_CHANGE + 3
TARGET_FEATURES = _TARGET_FACTS + FACTS
GUESSES, PLANES = 4, 8
LAST_DAYS = 4


class SourceTokens(NamedTuple):
    values: Floats  # (sample, source day, hour); 0 where not seen
    seen: Floats
    features: Floats  # (sample, source day, feature)
    rests: Floats  # (sample, source day): 1 at weekends and on holidays
    ratios: Floats  # (sample, source day): the log of its total over the usual day's


class TargetTokens(NamedTuple):
    features: Floats  # (sample, target day, feature)
    rests: Floats
    planes: Floats
    """By hour, four guesses: the usual day, its kind of day's median, and the long run's median,
    both as it was and at the current level. Then the spread, last year's contrast, and the
    network's departure on the last such weekday and over the last days.
    """


def source_tokens(almanac: Almanac, found: Samples, last_hours: Integers) -> SourceTokens:
    shapes = (HOURS,), (HOURS,), (SOURCE_FEATURES,), (), ()
    tokens = SourceTokens(
        *(np.zeros((len(last_hours), SOURCES, *each), np.float32) for each in shapes)
    )
    _describe_sources(almanac, found, last_hours, tokens)
    return tokens


def target_tokens(
    almanac: Almanac, found: Samples, today: Integers, ahead: Integers
) -> TargetTokens:
    """`today` is each sample's row in the almanac, and `ahead` is (sample, target day)."""
    shapes = (TARGET_FEATURES,), (), (PLANES, HOURS)
    tokens = TargetTokens(*(np.zeros((*ahead.shape, *each), np.float32) for each in shapes))
    _describe_targets(almanac, found, today, ahead, tokens)
    return tokens


@compiled
def _describe_sources(
    almanac: Almanac, found: Samples, last_hours: Integers, into: SourceTokens
) -> None:
    for sample in range(len(last_hours)):
        quiet = QUIET * (float(mean_of(found.profile[sample])) + LEAST_LEVEL)
        for place in range(SOURCES):
            row, features = found.source_rows[sample, place], into.features[sample, place]
            day, seen = into.values[sample, place], into.seen[sample, place]
            for hour in range(HOURS):
                value = found.sources[sample, place, hour]
                seen[hour] = not np.isnan(value)
                day[hour] = value if seen[hour] else 0
            usual = found.profile[sample, almanac.weekday[row]]
            into.ratios[sample, place] = ratio = _describe_shape(day, seen, usual, quiet, features)

            is_recent, is_pooled = place < RECENT_DAYS, RECENT_DAYS <= place < SOURCES - HOLIDAYS
            is_holiday = almanac.holiday[row] and not is_pooled
            into.rests[sample, place] = almanac.weekday[row] >= 5 or is_holiday
            # Of a pooled day's facts, only the weekday applies.
            for fact in range(FACTS if is_recent else 7 if is_pooled else CALENDAR_FACTS):
                features[_SOURCE_FACTS + fact] = almanac.facts[row, fact]
            if is_recent:
                for hour in range(last_hours[sample] + 1 if place == RECENT_DAYS - 1 else HOURS):
                    features[_NETWORK + hour // 4] += almanac.departure[row, hour]
                level = np.log(found.levels[sample, place])
                daytime = features[_NETWORK + 2] + features[_NETWORK + 3] + features[_NETWORK + 4]
                features[_LEVELS + 3] = np.tanh(4 * level)
                features[_LEVELS + 4] = np.tanh(4 * (ratio - level))
                features[_LEVELS + 5] = np.tanh(4 * ratio - daytime / 3)


@compiled
def _describe_shape(
    day: Floats, seen: Floats, usual: Floats, quiet: float, features: Floats
) -> float:
    """Set a day against the usual one with the same total. Returns the log of their ratio."""
    hours = actual = expected = roughness = 0.0
    for hour in range(HOURS):
        hours += seen[hour]
        actual += day[hour]
        expected += usual[hour] * seen[hour]
        features[_SEEN + hour // 6] += seen[hour] / 6
    ratio = np.float32((actual + quiet) / (expected + quiet))
    calm = np.float32(2 * quiet * ratio)
    for hour in range(HOURS):
        alike = usual[hour] * ratio
        features[hour] = (
            np.float32(6) * seen[hour] * (day[hour] - alike) / (day[hour] + alike + calm)
        )
        roughness += abs(features[hour])
    log_ratio = float(np.log(ratio))
    features[_LEVELS], features[_LEVELS + 1] = np.tanh(4 * log_ratio), log_ratio
    features[_LEVELS + 2] = np.log1p(3 * roughness / max(hours, 1))
    return log_ratio


@compiled
def _describe_targets(
    almanac: Almanac, found: Samples, todays: Integers, ahead: Integers, into: TargetTokens
) -> None:
    for sample in range(len(todays)):
        level, today = np.float32(mean_of(found.profile[sample]) + LEAST_LEVEL), todays[sample]
        growth = growth_since(found.long_run[sample], found.profile[sample])
        for target in range(ahead.shape[1]):
            row, features = today + ahead[sample, target], into.features[sample, target]
            weekday = 6 if almanac.holiday[row] else almanac.weekday[row]  # as on a Sunday
            into.rests[sample, target] = weekday >= 5
            usual, median, old, grown, spread, last_year, last_week, last_days = into.planes[
                sample, target
            ]
            for hour in range(HOURS):
                usual[hour] = found.profile[sample, weekday, hour]
                median[hour] = found.kinds[sample, weekday // 5, 0, hour]
                spread[hour] = found.kinds[sample, weekday // 5, 1, hour]
                long_run = found.long_run[sample, weekday, hour]
                old[hour] = usual[hour] if np.isnan(long_run) else long_run
                grown[hour] = usual[hour] if np.isnan(long_run) else long_run * growth
                last_week[hour] = almanac.departure[today - 1 - (today - 1 - row) % 7, hour]
                for day in range(today - LAST_DAYS, today):
                    last_days[hour] += almanac.departure[day, hour] / LAST_DAYS
                features[hour] = 2 * np.sqrt(usual[hour] / level) - 2
                features[_SPREAD] += spread[hour] / (6 * level)
                if not np.isnan(found.last_year[sample, target, hour]):
                    last_year[hour] = found.last_year[sample, target, hour]
                    features[_LAST_YEAR + hour // 6] += last_year[hour] / 2
                    features[_HAS_LAST_YEAR] += 1 / HOURS
            for fact in range(FACTS):
                features[_TARGET_FACTS + fact] = almanac.facts[row, fact]
            for place, fact in enumerate((SCHOOL, SCHOOL + 3, SCHOOL + 4)):
                change = almanac.facts[row, SCHOOL] - almanac.facts[today, fact]
                features[_SCHOOL_CHANGE + place] = 2 * change


@compiled
def growth_since(long_run: Floats, profile: Floats) -> float:
    """The usual week's total over the long run's, in the hours that the long run has."""
    now = then = LEAST_LEVEL * HOURS
    for weekday in range(7):
        for hour in range(HOURS):
            if not np.isnan(long_run[weekday, hour]):
                now, then = now + profile[weekday, hour], then + long_run[weekday, hour]
    return min(now / then, HIGHEST)

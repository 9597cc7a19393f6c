"""What the day network is told of each day. Features are contrasts or logs, so none is large."""

from typing import NamedTuple

import numpy as np

from roadcast.anchors.diary import HOURS
from roadcast.models.days.almanac import CALENDAR_FACTS, FACTS, RECENT_DAYS, SCHOOL, Almanac
from roadcast.models.days.gaps import day_sums, pick_days, seen_in, span_sums, zeroed
from roadcast.models.days.samples import HOLIDAYS, SOURCES, Samples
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
    rows, recent, pooled = found.source_rows, slice(RECENT_DAYS), slice(RECENT_DAYS, -HOLIDAYS)
    values, seen, weekday = zeroed(found.sources), seen_in(found.sources), almanac.weekday[rows]
    features = np.zeros((len(rows), SOURCES, SOURCE_FEATURES), np.float32)

    # Each day is set against the usual one with the same total.
    alike, quiet = pick_days(found.profile, weekday), QUIET * found.level[:, None]
    ratio = (day_sums(values) + quiet) / (np.einsum("sdh,sdh->sd", alike, seen) + quiet)
    alike *= ratio[..., None]
    shape = 6 * seen * (values - alike) / (values + alike + (2 * quiet * ratio)[..., None])
    ratios = np.log(ratio)
    features[..., :HOURS] = shape
    features[..., _SEEN:_LEVELS] = span_sums(seen, 6) / 6
    features[..., _LEVELS], features[..., _LEVELS + 1] = np.tanh(4 * ratios), ratios
    features[..., _LEVELS + 2] = np.log1p(3 * day_sums(abs(shape)) / np.maximum(day_sums(seen), 1))

    departure = almanac.departure.take(rows[:, recent], axis=0)
    departure[:, -1] *= np.arange(HOURS) <= last_hours[:, None]
    features[:, recent, _NETWORK:_SEEN] = network = span_sums(departure, 4)
    level, daytime = np.log(found.levels), network[..., 2] + network[..., 3] + network[..., 4]
    features[:, recent, _LEVELS + 3] = np.tanh(4 * level)
    features[:, recent, _LEVELS + 4] = np.tanh(4 * (ratios[:, recent] - level))
    features[:, recent, _LEVELS + 5] = np.tanh(4 * ratios[:, recent] - daytime / 3)

    facts, holiday = almanac.facts.take(rows, axis=0), almanac.holiday[rows]
    facts[:, RECENT_DAYS:, CALENDAR_FACTS:] = 0
    facts[:, pooled, 7:] = holiday[:, pooled] = False  # of a pooled day, only the weekday applies
    features[..., _SOURCE_FACTS:] = facts
    rests = ((weekday >= 5) | holiday).astype(np.float32)
    return SourceTokens(values, seen, features, rests, ratios)


def target_tokens(
    almanac: Almanac, found: Samples, today: Integers, ahead: Integers
) -> TargetTokens:
    """`today` is each sample's row in the almanac, and `ahead` is (sample, target day)."""
    today, level = today[:, None], found.level[:, None]
    rows = today + ahead
    weekday = np.where(almanac.holiday[rows], 6, almanac.weekday[rows])  # as on a Sunday
    usual, long_run = pick_days(found.profile, weekday), pick_days(found.long_run, weekday)
    median, spread = np.moveaxis(pick_days(found.kinds, weekday // 5), 2, 0)
    is_new, has_last_year = np.isnan(long_run), seen_in(found.last_year)
    last_year = np.where(has_last_year, found.last_year, 0)
    last_days = almanac.departure[today - np.arange(LAST_DAYS, 0, -1)].mean(axis=1, keepdims=True)
    planes = [
        usual,
        median,
        np.where(is_new, usual, long_run),
        np.where(is_new, usual, long_run * found.growth[:, None, None]),
        spread,
        last_year,
        almanac.departure[today - 1 - (-1 - ahead) % 7],
        np.broadcast_to(last_days, usual.shape),
    ]
    features = np.empty((*ahead.shape, TARGET_FEATURES), np.float32)
    features[..., :HOURS] = 2 * np.sqrt(usual / level[..., None]) - 2
    features[..., _LAST_YEAR:_SPREAD] = span_sums(last_year, 6) / 2
    features[..., _SPREAD] = day_sums(spread) / (6 * level)
    features[..., _HAS_LAST_YEAR] = day_sums(has_last_year) / HOURS
    features[..., _TARGET_FACTS:] = facts = almanac.facts.take(rows, axis=0)
    so_far = almanac.facts[today][..., [SCHOOL, SCHOOL + 3, SCHOOL + 4]]
    features[..., _SCHOOL_CHANGE:_TARGET_FACTS] = 2 * (facts[..., SCHOOL, None] - so_far)
    return TargetTokens(features, (weekday >= 5).astype(np.float32), np.stack(planes, axis=2))

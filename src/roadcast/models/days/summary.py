"""What the day network is told of a sample as a whole: the latest hours, and how regular it is."""

from typing import NamedTuple

import numpy as np

from roadcast.anchors.diary import HOURS
from roadcast.compiled import compiled
from roadcast.models.days.almanac import RECENT_DAYS, Almanac, mean_of
from roadcast.models.days.samples import Samples
from roadcast.models.days.tokens import QUIET, SourceTokens, growth_since
from roadcast.models.days.usual import LEAST_LEVEL
from roadcast.network import Floats
from roadcast.network.clock import Integers

SPANS = (1, 2, 4, 8, 16, 24, 48, 96, 168)  # hours before the issue time
_DAYS = 3 * len(SPANS)  # where the last eight days' ratios begin
_WEEKS = _DAYS + 8  # the share seen of each of eight groups of source days
_NOW = _WEEKS + 8  # the current level and the time of day
_LIKENESS = _NOW + 2
_RECORD = _LIKENESS + 3
SUMMARY_FEATURES = _RECORD + 5


class Summaries(NamedTuple):
    features: Floats  # (sample, feature)
    last_value: Floats  # (sample,): the latest hour's mean, or the usual one if it is missing


def summaries(
    almanac: Almanac, found: Samples, sources: SourceTokens, last_hours: Integers
) -> Summaries:
    size = len(last_hours)
    made = Summaries(np.zeros((size, SUMMARY_FEATURES), np.float32), np.zeros(size, np.float32))
    _summarise(almanac, found, sources, last_hours, made)
    return made


@compiled
def _summarise(
    almanac: Almanac, found: Samples, sources: SourceTokens, last_hours: Integers, into: Summaries
) -> None:
    for sample in range(len(last_hours)):
        features, days, seen = into.features[sample], sources.values[sample], sources.seen[sample]
        level = mean_of(found.profile[sample]) + LEAST_LEVEL
        # For each span: its ratio to the usual, the share seen, and the network's departure.
        actual, expected, hours, network, span = 0.0, 0.0, 0.0, 0.0, 0
        for age in range(SPANS[-1]):
            place, hour = divmod((RECENT_DAYS - 1) * HOURS + last_hours[sample] - age, HOURS)
            row = found.source_rows[sample, place]
            usual = found.profile[sample, almanac.weekday[row], hour]
            actual += days[place, hour]
            expected += usual * seen[place, hour]
            hours += seen[place, hour]
            network += almanac.departure[row, hour]
            if age == 0:
                into.last_value[sample] = actual if hours else usual
            if age + 1 == SPANS[span]:
                ratio = (actual + QUIET * level) / (expected + QUIET * level)
                features[span] = np.arcsinh(5 * np.log(ratio))
                features[len(SPANS) + span] = hours / (age + 1)
                features[2 * len(SPANS) + span] = 4 * network / (age + 1)
                span += 1
        ratios = sources.ratios[sample]
        for index in range(8):
            features[_DAYS + index] = np.arcsinh(5 * ratios[RECENT_DAYS - 1 - index]) / 2
            features[_WEEKS + index] = mean_of(seen[7 * index : 7 * index + 7])
        features[_NOW] = np.arcsinh(3 * np.log(level))
        features[_NOW + 1] = last_hours[sample] / 12 - 1
        _likeness(days, seen, sources.rests[sample], ratios, features[_LIKENESS:])
        weekday = almanac.weekday[found.source_rows[sample, 0]]
        growth = growth_since(found.long_run[sample], found.profile[sample])
        _track_record(
            days, seen, ratios, found.long_run[sample], weekday, growth, features[_RECORD:]
        )


@compiled
def _track_record(
    days: Floats,
    seen: Floats,
    ratios: Floats,
    long_run: Floats,
    first_weekday: int,
    growth: float,
    into: Floats,
) -> None:
    """How well the last seven days were foretold by the long run, and by the weeks before them.

    Each guess is judged against the week before, at the level that the day turned out to have.
    """
    week_before = weeks_before = as_it_was = rescaled = 1e-3
    for day in range(RECENT_DAYS - 7, RECENT_DAYS):
        gains = np.exp(ratios[day] - ratios[day % 7 : day : 7])
        gain = growth * np.exp(ratios[day])
        for hour in range(HOURS):
            old, actual = long_run[(first_weekday + day) % 7, hour], days[day, hour]
            if seen[day, hour] and seen[day - 7, hour] and not np.isnan(old):
                total = count = 0.0
                for week in range(len(gains)):
                    total += gains[week] * days[day % 7 + 7 * week, hour]
                    count += seen[day % 7 + 7 * week, hour]
                week_before += abs(actual - gains[-1] * days[day - 7, hour])
                weeks_before += abs(actual - total / count)
                as_it_was += abs(actual - old)
                rescaled += abs(actual - gain * old)
    into[0] = np.arcsinh(4 * np.log(weeks_before / week_before))
    into[1] = np.arcsinh(4 * np.log(rescaled / week_before))
    into[2] = np.arcsinh(8 * np.log(rescaled / weeks_before))
    into[3] = np.arcsinh(4 * np.log(as_it_was / rescaled))
    into[4] = np.arcsinh(8 * np.log(growth))


@compiled
def _likeness(days: Floats, seen: Floats, rests: Floats, ratios: Floats, into: Floats) -> None:
    """How unlike a day is that of a week before; and against that, a day and two weeks before."""
    for place, apart in enumerate((1, 7, 14)):
        difference, total = np.float32(0), np.float32(0)
        for day in range(apart, RECENT_DAYS):
            if rests[day] == rests[day - apart]:
                rescale = np.exp(ratios[day] - ratios[day - apart])
                for hour in range(HOURS):
                    both = seen[day, hour] * seen[day - apart, hour]
                    difference += both * abs(days[day, hour] - rescale * days[day - apart, hour])
                    total += both * days[day, hour]
        into[place] = np.log(difference / total + 0.01) + 2 if total else into[max(place - 1, 0)]
    into[0], into[2] = np.tanh(4 * (into[0] - into[1])), np.tanh(4 * (into[2] - into[1]))

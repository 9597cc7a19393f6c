"""What the day network is told of a sample as a whole: the latest hours, and how regular it is."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from roadcast.anchors.diary import HOURS
from roadcast.models.days.almanac import RECENT_DAYS, Almanac
from roadcast.models.days.gaps import day_sums, pick_days, seen_in, zeroed
from roadcast.models.days.samples import Samples
from roadcast.models.days.tokens import QUIET, SourceTokens
from roadcast.network import Floats
from roadcast.network.clock import Integers

SPANS = (1, 2, 4, 8, 16, 24, 48, 96, 168)  # hours before the issue time
SUMMARY_FEATURES = 3 * len(SPANS) + 8 + 8 + 2 + 3 + 5  # in the order of `summaries`


class Summaries(NamedTuple):
    features: Floats  # (sample, feature)
    last_value: Floats  # (sample,): the latest hour's mean, or the usual one if it is missing


def summaries(
    almanac: Almanac, found: Samples, sources: SourceTokens, last_hours: Integers
) -> Summaries:
    each, today = np.arange(len(last_hours)), found.source_rows[:, RECENT_DAYS - 1]

    def last_week(days: Floats, sample: Integers, today: Integers | int) -> Floats:
        """(sample, hour): the latest hours of (sample, day, hour) values, newest first."""
        weeks = sliding_window_view(days.reshape(len(days), -1), SPANS[-1], axis=1)
        return weeks[sample, today * HOURS + last_hours + 1 - SPANS[-1], ::-1]

    def over_spans(hours: Floats) -> Floats:
        return np.add.reduceat(hours, (0, *SPANS[:-1]), axis=1).cumsum(axis=1)

    weekdays = almanac.weekday[found.source_rows[:, RECENT_DAYS - 8 : RECENT_DAYS]]
    usual = last_week(pick_days(found.profile, weekdays), each, 7)
    actual, seen = (last_week(x, each, RECENT_DAYS - 1) for x in (sources.values, sources.seen))
    network = last_week(almanac.departure[None], 0 * each, today)
    quiet = QUIET * found.level[:, None]
    ratios = (over_spans(actual) + quiet) / (over_spans(usual * seen) + quiet)
    features = [
        np.arcsinh(5 * np.log(ratios)),
        over_spans(seen) / SPANS,
        4 * over_spans(network) / SPANS,
        np.arcsinh(5 * sources.ratios[:, RECENT_DAYS - 1 : RECENT_DAYS - 9 : -1]) / 2,
        day_sums(sources.seen[:, : 8 * 7].reshape(len(each), 8, -1)) / (7 * HOURS),
        np.arcsinh(3 * np.log(found.level)),
        last_hours / 12 - 1,
        *_likeness(sources),
        *_track_record(sources, pick_days(found.long_run, weekdays[:, 1:]), found.growth),
    ]
    last_value = np.where(seen[:, 0], actual[:, 0], usual[:, 0])
    return Summaries(np.column_stack(features).astype(np.float32), last_value)


def _track_record(sources: SourceTokens, long_run: Floats, growth: Floats) -> list[Floats]:
    """How well the last seven days were foretold by the long run, and by the weeks before them.

    Each guess is judged against the week before, at the level that the day turned out to have.
    """
    days, seen, ratios = (
        each[:, :RECENT_DAYS].reshape(len(each), -1, 7, *each.shape[2:])
        for each in (sources.values, sources.seen, sources.ratios)
    )
    judged, old = seen[:, -1] * seen[:, -2] * seen_in(long_run), zeroed(long_run)

    def error(guess: Floats) -> Floats:
        total: Floats = np.einsum("sdh,sdh->s", abs(days[:, -1] - guess), judged) + 1e-3
        return total

    moved = np.exp(ratios[:, -1:] - ratios[:, :-1])[..., None] * days[:, :-1]
    week_before, as_it_was = error(moved[:, -1]), error(old)
    weeks_before = error(moved.sum(axis=1) / np.maximum(seen[:, :-1].sum(axis=1), 1))
    rescaled = error((growth[:, None] * np.exp(ratios[:, -1]))[..., None] * old)
    return [
        np.arcsinh(4 * np.log(weeks_before / week_before)),
        np.arcsinh(4 * np.log(rescaled / week_before)),
        np.arcsinh(8 * np.log(rescaled / weeks_before)),
        np.arcsinh(4 * np.log(as_it_was / rescaled)),
        np.arcsinh(8 * np.log(growth)),
    ]


def _likeness(sources: SourceTokens) -> list[Floats]:
    """How unlike a day is that of a week before; and against that, a day and two weeks before."""
    days, seen, _, rests, ratios = (each[:, :RECENT_DAYS] for each in sources)
    unlike = [np.zeros(len(days), np.float32)]
    for apart in (1, 7, 14):
        rescale = np.exp(ratios[:, apart:] - ratios[:, :-apart])[..., None]
        both = seen[:, apart:] * seen[:, :-apart]
        both[rests[:, apart:] != rests[:, :-apart]] = 0
        difference = np.einsum(
            "sdh,sdh->s", both, abs(days[:, apart:] - rescale * days[:, :-apart])
        )
        total = np.einsum("sdh,sdh->s", both, days[:, apart:])
        share = np.divide(difference, total, out=np.zeros_like(total), where=total > 0)
        unlike.append(np.where(total > 0, np.log(share + 0.01) + 2, unlike[-1]))
    _, day, week, fortnight = unlike
    return [np.tanh(4 * (day - week)), week, np.tanh(4 * (fortnight - week))]

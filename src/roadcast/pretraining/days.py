"""The day network's examples: hourly variants with histories of days, months and years."""

import numpy as np
from numpy.random import Generator

from roadcast.anchors.diary import Diary
from roadcast.models.days.almanac import CALENDAR_FACTS, DAYS_AHEAD, SCHOOL, Almanac
from roadcast.models.days.training import DaySampler, DaySource
from roadcast.network.clock import HOUR
from roadcast.pretraining.climate import in_another_climate, steadied
from roadcast.pretraining.corpus import SIMULATED, Days
from roadcast.pretraining.variety import excerpt, side_streets, variant

SHARES = {
    "berlin-2018-flow": 0.5,
    "berlin-2018-speed": 0.06,
    "muenster-bikes": 0.14,
    "auckland-pedestrians": 0.16,
    "orange-county": 0.02,
    "orange-county-flow": 0.05,
    SIMULATED: 0.07,
}
# The fewest and most days, and the shares of variants and of examples. Short variants are small
# and have few issue days, so there are many of them.
LENGTHS = (((18, 40), 0.55, 0.2), ((60, 330), 0.3, 0.42), ((500, 900), 0.15, 0.38))
COARSE_SHARE = 0.06
STEADY_SHARE = 0.2  # where a long history is worth more than the latest weeks
NO_SCHOOLS_SHARE = 0.35  # as in most countries, whose school holidays are not listed


def day_source(corpus: dict[str, Days], variants: int, random: Generator) -> DaySource:
    hourly = {name: days.at_step(HOUR) for name, days in corpus.items()}
    samplers, chances = [], []
    for _ in range(variants):
        source = hourly[random.choice(list(SHARES), p=list(SHARES.values()))]
        kind = random.choice(len(LENGTHS), p=[share for _, share, _ in LENGTHS])
        (fewest, most), share_of_variants, share_of_examples = LENGTHS[kind]
        sensors = random.choice([1, 4, 16, 32], p=[0.1, 0.1, 0.4, 0.4])
        days = int(random.integers(fewest, most))
        first, means = excerpt(source.readings, sensors, days, random)
        if not len(means):
            continue
        if source.is_count and kind > 0 and random.random() < STEADY_SHARE:
            means = side_streets(steadied(means, random), random)
        else:
            if source.is_count:
                means = in_another_climate(means, source.first_day + first, source.clock, random)
            means = variant(means, source.is_count, random)
        if random.random() < COARSE_SHARE:
            hours = random.choice([2, 3, 6, 24, 24])
            means = means.reshape(*means.shape[:2], -1, hours).mean(axis=3).repeat(hours, axis=2)
        diary = Diary(source.first_day + first, means)
        # A short variant is forecast from its first days, and a long one from its later days.
        issue_days = (
            range(diary.days - DAYS_AHEAD) if kind == 0 else range(diary.days // 5, diary.days)
        )
        almanac = Almanac.of(diary, source.users_clock(random))
        if random.random() < NO_SCHOOLS_SHARE:
            almanac.facts[:, SCHOOL:CALENDAR_FACTS] = 0
        sampler = DaySampler.of(almanac, diary, issue_days, diary.days)
        if len(sampler.pairs):
            samplers.append(sampler)
            chances.append(share_of_examples / share_of_variants * np.sqrt(min(len(means), 8)))
    return DaySource(samplers, (np.array(chances) / sum(chances)).tolist())

"""Update a model month after month, and score it on each next month beside the untouched one.

python benchmarks/updates.py DATA FIRST_MONTH [--holidays DE-BE] [--sensors 40] [--effort quick]
"""

import argparse
from itertools import pairwise

import numpy as np
import pandas as pd

import roadcast


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("first_month", help="The first month to update on, such as 2023-12.")
    parser.add_argument("--holidays")
    parser.add_argument("--model", default="anchornet")
    parser.add_argument("--sensors", type=int, default=40, help="Those with the most readings.")
    parser.add_argument("--effort", default="quick")
    given = parser.parse_args()

    network = roadcast.read(given.data, holidays=given.holidays)
    fullest = np.argsort(np.isnan(network.readings).sum(axis=0))[: given.sensors]
    network = network.select([network.ids[column] for column in fullest])
    months = pd.period_range(given.first_month, network.times[-1].tz_localize(None), freq="M")
    before = months[0].start_time - pd.Timedelta(seconds=1)
    untouched = updated = roadcast.fit(
        network, given.model, effort=given.effort, horizon=24, until=before
    )
    for month, following in pairwise(months):
        updated = roadcast.fit(
            network.between(month.start_time, month.end_time), start_from=updated
        )
        so_far = network.until(following.end_time)
        ours, theirs = (
            roadcast.evaluate(model, so_far, since=following.start_time, every=11).to_dict()["mae"]
            for model in (updated, untouched)
        )
        print(
            f"{following}: {ours:.2f} against {theirs:.2f} untouched, {ours / theirs - 1:+.1%}; "
            f"kept {updated.record.kept} weights",
            flush=True,
        )


if __name__ == "__main__":
    main()

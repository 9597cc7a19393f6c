"""What school holidays and then weather gain over the next week, with bootstrap intervals.

python benchmarks/known_inputs.py DATA REGION [--weather FILE] [--sensors 50] [--effort quick]

As in the planning protocol, each fit sees the first 80% and forecasts are issued at 23:00.
"""

import argparse
from itertools import pairwise

import numpy as np

import roadcast


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="Hourly readings.")
    parser.add_argument("region", help="One whose school holidays are listed, such as DE-BE.")
    parser.add_argument("--weather")
    parser.add_argument("--quantity")
    parser.add_argument("--sensors", type=int, default=50, help="Those with the most readings.")
    parser.add_argument("--effort", default="quick")
    given = parser.parse_args()

    def read(**options):
        network = roadcast.read(given.data, quantity=given.quantity, **options)
        fullest = np.argsort(np.isnan(network.readings).sum(axis=0), kind="stable")
        return network.select([network.ids[column] for column in fullest[: given.sensors]])

    with_schools = read(holidays=given.region)
    days = np.unique(with_schools.clock.calendar(with_schools.slots).day)
    public = days[with_schools.clock.is_holiday(days)].astype("M8[D]").tolist()
    networks = {"public holidays": read(holidays=public), "school holidays": with_schools}
    if given.weather:
        networks["weather"] = read(holidays=given.region, known=given.weather)

    issued = with_schools.times[len(with_schools) * 4 // 5].replace(hour=23)
    tables = {}
    for name, network in networks.items():
        model = roadcast.fit(network, effort=given.effort, horizon="7d", until=issued)
        tables[name] = model.forecast(network, since=issued, every="1d")
    for before, after in pairwise(tables):
        scores = roadcast.evaluate(tables[after], with_schools, against={"before": tables[before]})
        was, gap = scores.errors["before"].mae, scores.versus["before"]
        print(
            f"With {after}: {was:.4g} to {was + gap.difference:.4g}, a gain of "
            f"{-gap.difference / was:.1%} ({-gap.high / was:.1%} to {-gap.low / was:.1%})",
            flush=True,
        )


if __name__ == "__main__":
    main()

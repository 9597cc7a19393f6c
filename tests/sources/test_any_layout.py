"""A known network, written in random layouts among distractions, is never misread."""

import os
import re

import numpy as np
import pandas as pd
import pytest

from roadcast.errors import RoadcastError
from roadcast.sources import read

SEEDS = int(os.environ.get("ROADCAST_SEEDS", 60))
NAMES = {
    "time": ["timestamp", "Zeitpunkt", "aika", "horodatage", "Czas", "時刻"],
    "end": ["until", "Slutt", "loppu", "koniec"],
    "date": ["date", "Datum", "päivä", "Data", "日付"],
    "clock": ["time of day", "Uhrzeit", "kello", "godzina"],
    "half": ["AM/PM", "Tageshälfte", "午前午後"],
    "site": ["site_id", "Messstelle", "mittauspiste", "Tellepunkt", "stacja", "地点"],
    "lane": ["lane", "Felt", "kaista", "pas ruchu", "車線"],
    "value": ["volume", "Verkehrsmenge", "määrä", "natężenie", "交通量"],
    "counter": ["ID", "Number", "Lfd. Nr.", "rivi", "Lp."],
    "key": ["Row ID", "Schlüssel", "tunniste"],
    "street": ["Street", "Straße", "katu", "ulica"],
    "city": ["City", "Ort", "kunta", "District ID"],
    "sky": ["sky", "Wetter", "sää", "pogoda"],
    "hour": ["hr", "tunti", "godz"],
    "weekday": ["dow", "Wochentag", "viikonpäivä"],
    "total": ["Total", "Gesamt", "Yhteensä", "Razem", "合計"],
}
FORMATS = ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d-%b-%Y"]


def known_network(random):
    """Counts by time, site and lane, with a daily rhythm and a few gaps."""
    step = str(random.choice(["15min", "1h"]))
    times = pd.date_range("2024-03-13", periods=random.integers(30, 120), freq=step)
    is_numbered = random.random() < 0.5
    sites = [f"{4100 + 37 * n}" if is_numbered else f"K{n}x" for n in range(random.integers(1, 7))]
    lanes = [["1"], ["1", "2"], ["Nord", "Sør", "Øst"]][random.integers(3)]
    sensors = pd.MultiIndex.from_product([sites, lanes], names=["site", "lane"])
    rhythm = 1.2 + np.sin(times.hour.to_numpy() / 4)[:, None]
    counts = random.poisson(rhythm * random.uniform(20, 400, len(sensors))).astype(float)
    counts[1:-1][random.random(counts[1:-1].shape) < random.choice([0, 0.05])] = np.nan
    return pd.DataFrame(counts, times.rename("when"), sensors)


def street_of(site):
    return "Elm" if site[-1] < "5" else "Oak"


def spelled(times, pattern):
    codes, distinct = pd.factorize(times)
    return distinct.strftime(pattern)[codes]


def written(truth, random):
    """The network as some agency might lay it out, and the readings' column if there is one."""
    name = {role: str(random.choice(names)) for role, names in NAMES.items()}

    def maybe(chance=0.35):
        return random.random() < chance

    series, layout = truth.copy(), random.choice(["long", "wide", "day rows"])
    sites, lanes = truth.columns.levshape
    if lanes > 1 and maybe():
        for site in truth.columns.levels[0]:
            series[site, name["total"]] = truth[site].sum(axis=1, min_count=1)
        series = series.sort_index(axis=1)
    if sites > 1 and lanes == 1 and maybe():
        overall = truth.sum(axis=1, min_count=1) if maybe(0.6) else truth.mean(axis=1).round(1)
        series[name["total"], "1"] = overall

    if layout == "wide":
        rows = series.set_axis([" ".join(pair) for pair in series.columns], axis=1).reset_index()
    else:
        rows = series.stack(["site", "lane"], future_stack=True).rename("value").reset_index()
        rows = rows.dropna() if maybe() else rows
        if layout == "day rows":
            rows = rows.assign(at=spelled(rows["when"], "%H:%M"), when=rows["when"].dt.normalize())
            rows = rows.pivot(index=["when", "site", "lane"], columns="at", values="value")
            rows = rows.reset_index()
        rows = rows.sort_values(["site", "lane", "when"]) if maybe() else rows
        if maybe():
            rows["street"] = rows["site"].map(street_of)
    rows = rows.sample(frac=1, random_state=0) if maybe(0.15) else rows
    if maybe():
        rows = pd.concat([rows, rows.sample(frac=0.15, random_state=1)]).sort_index()

    when, day = rows.pop("when"), str(random.choice(FORMATS))
    if layout == "day rows":
        rows["date"] = spelled(when, day)
    elif maybe(0.5):
        rows["time"] = spelled(when, f"{day} %H:%M")
        if maybe():
            rows["end"] = spelled(when + truth.index.freq, f"{day} %H:%M")
    elif maybe():
        rows["date"], rows["clock"] = spelled(when, day), spelled(when, "%I:%M")
        rows["half"] = spelled(when, "%p")
    else:
        rows["date"], rows["clock"] = spelled(when, day), spelled(when, "%H:%M")
    distractions = {
        "counter": np.arange(1, len(rows) + 1),
        "key": [random.bytes(8).hex() + "z" for _ in when],
        "city": "Villebourg",
        "sky": random.choice(["Clear", "Rain", "Mist"], len(rows)),
        "hour": when.dt.hour,
        "weekday": when.dt.day_of_week + 1,
    }
    if layout == "day rows":
        del distractions["hour"]
    rows = rows.assign(**{role: cells for role, cells in distractions.items() if maybe(0.3)})
    if layout != "day rows" and maybe():
        rows = rows.iloc[:, random.permutation(rows.shape[1])]
    return rows.rename(columns=name).to_csv(
        index=False, sep=",;\t"[random.integers(3)], float_format="%.10g"
    )


def outcome(seed, folder):
    random = np.random.default_rng(seed)
    truth = known_network(random)
    path = folder / f"{seed}.csv"
    path.write_text(written(truth, random), "utf-8")
    try:
        network = read(path)
    except RoadcastError as error:
        # What the message offers must work when it is pasted.
        keyword, given = re.search(r"(?:give|as in) (\w+)='(.*?)'", str(error)).groups()
        read(path, **{keyword: given})
        return f"refused: {error}"
    found = network.to_frame().dropna(how="all")
    truth = truth.dropna(how="all")
    if found.shape != truth.shape or not found.index.equals(truth.index):
        return f"misread: {found.shape} for {truth.shape}. {network.notes}"
    for (site, lane), series in truth.items():
        same = [id for id in found if np.array_equal(found[id], series, equal_nan=True)]
        sites, lanes = truth.columns.levshape
        has_site = same and (sites == 1 or site in same[0] or street_of(site) in same[0])
        if len(same) != 1 or not has_site or (lanes > 1 and lane not in same[0]):
            return f"misread: {site} {lane} is {same}. {network.notes}"
    return "right"


@pytest.mark.filterwarnings("error")
def test_a_network_reads_back_exactly_or_is_refused(tmp_path):
    outcomes = {seed: outcome(seed, tmp_path) for seed in range(SEEDS)}
    assert {seed: said for seed, said in outcomes.items() if said.startswith("misread")} == {}
    assert sum(said == "right" for said in outcomes.values()) > 0.8 * SEEDS

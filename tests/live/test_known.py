"""Weather, events and closures in the service."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import roadcast
from roadcast.datasets.happenings import as_table
from roadcast.errors import RoadcastError
from roadcast.live import unfitted, watch
from roadcast.live.corridor import travel_times
from roadcast.live.ledger import GIVEN
from roadcast.live.posts import Post
from roadcast.live.service import Service
from serving import in_this_process, rows_of
from support import assert_same_forecasts, edited, network_of, tend


@pytest.fixture
def model_file(weatherwise, tmp_path):
    weatherwise.save(tmp_path / "city.roadcast")
    return tmp_path / "city.roadcast"


@pytest.fixture
def start(weatherwise):
    return weatherwise.record.stop


@pytest.fixture
def bare(showery):
    return replace(showery, known=None)


def tell(service, table=None, **row):
    table = pd.DataFrame([row]) if table is None else table
    return service.ingest_known(table.to_csv(index=False).encode(), is_csv=True)


def feed(service, network, slots):
    for slot in slots:
        service.ingest(Post.of(rows_of(network, slot), network))


def forecast_of(service, sensor):
    return service.snapshot().table.query("sensor == @sensor")["forecast"].to_numpy()


def test_a_post_counts_at_once_and_rewrites_no_earlier_forecast(
    restart, weatherwise, showery, bare, start, model_file
):
    service, stop = restart(), start + 80
    service.seed(bare.between(start, stop - 3))
    feed(service, bare, range(stop - 3, stop))
    without, frozen, scores = service.snapshot(), service.frozen(stop - 2), service.accuracy()
    assert "'rain' is not given" in " ".join(without.known_notes)
    assert_same_forecasts(without.table, weatherwise.forecast(bare.between(start, stop)))

    receipt = tell(service, as_table(showery.known))
    assert receipt["inputs"] == ["event", "rain", "temperature"]
    expected = weatherwise.forecast(showery.between(start, stop))
    assert (expected["forecast"] - without.table["forecast"]).abs().max() > 10
    for life in ("posted", "restarted", "with another model"):
        assert_same_forecasts(service.snapshot().table, expected, tolerance=0.01)
        assert_same_forecasts(service.frozen(stop - 2), frozen)
        assert service.accuracy()["mae"] == scores["mae"]
        assert service.snapshot().known_notes == []
        if life == "posted":
            service = restart()
        else:
            weatherwise.advanced(showery.between(start, start + 30)).save(model_file)
            tend(service)


def test_old_rows_go_and_the_forecast_stays_that_of_them_all(restart, weatherwise, showery, start):
    service = restart(keep_days=2)
    service.seed(showery.between(start, showery.stop))
    tend(service)
    service = restart(keep_days=2)
    assert start < service.store.first
    assert service.ledger.known.rows.end.min() > (service.store.first - 8 * 24) * 3600
    assert_same_forecasts(service.snapshot().table, weatherwise.forecast(showery), tolerance=0.01)


def test_superseded_weather_forecasts_go_and_change_nothing(service, weatherwise, bare, start):
    stop, random = bare.stop, np.random.default_rng(0)
    published = np.arange(start + 48, stop).repeat(48)  # after two days without
    times = {"published": published, "timestamp": published + np.arange(len(published)) % 48}
    versions = pd.DataFrame({name: bare.clock.times(slots) for name, slots in times.items()})
    versions["rain"] = random.exponential(1, len(versions)).round(1)
    service.seed(bare.between(start, stop))
    tell(service, versions)
    assert len(service.ledger.known.rows) < 0.6 * len(versions)
    expected = weatherwise.forecast(bare.between(start, stop), known=versions)
    assert_same_forecasts(service.snapshot().table, expected, tolerance=0.01)


@pytest.mark.parametrize("unit", ["veh/h", "km/h"])
def test_a_closed_road_raises_no_alert_even_if_told_late(unit, tmp_path):
    readings = np.random.default_rng(0).normal(100, 3, (24 * 10, 3))
    network = edited(network_of(readings, unit=unit), np.s_[-5:-1, 1], 0)
    model = unfitted.model_file(tmp_path, network.between(0, network.stop - 5), None)
    service = Service(model, tmp_path)
    service.seed(network.between(0, network.stop - 5))
    feed(service, network, network.slots[-5:-3])
    assert [(each.sensor, each.kind) for each in service.alerts()] == [("s1", "zeros")]
    tell(service, sensor="s1", start=network.times[-5], end=network.times[-1], open=0)
    assert (service.alerts(), service.snapshot().closed) == ([], ["s1"])
    if unit == "veh/h":
        assert forecast_of(service, "s1")[:4] == pytest.approx([0, 0, 100, 100], rel=0.1)
    else:
        trips = travel_times(service.snapshot(), ["s0", "s1"], [1])["trips"]
        assert [trip.get("closed_at") for trip in trips[:4]] == ["s1", "s1", "s1", None]
    for slot in network.slots[-3:]:
        feed(service, network, [slot])
        assert service.alerts() == []
        assert set(service.snapshot().table["health"]) == {"ok"}
    service.close()


def test_what_a_known_input_explains_is_no_alert(service, showery, bare, start):
    halved, noon = replace(showery, readings=bare.readings.copy()), start + 12
    halved.readings[noon - bare.start :, 4] *= 0.4
    service.seed(halved.between(start, noon + 3))
    assert ("R1-05", "low") in [(each.sensor, each.kind) for each in service.alerts()]
    tell(service, sensor="R1-05", start=bare.clock.time(noon), end=None, open=0.4)
    assert "R1-05" not in [each.sensor for each in service.alerts()]


def test_later_posts_correct_earlier_ones_however_they_were_dated(service, bare, start):
    feed(service, bare, [start])
    closure = {"sensor": "R1-02", "start": bare.clock.time(start + 2)}
    tell(service, **closure, end=bare.clock.time(start + 9), open=0, published="2024-01-01 00:00")
    assert np.flatnonzero(forecast_of(service, "R1-02") == 0).tolist() == list(range(1, 8))
    tell(service, **closure, end=bare.clock.time(start + 4), open=0)
    assert np.flatnonzero(forecast_of(service, "R1-02") == 0).tolist() == [1, 2]
    tell(service, **closure, end=None, open=0, published=bare.clock.time(start + 1))
    assert np.flatnonzero(forecast_of(service, "R1-02") == 0).tolist() == [1, 2]  # in a replay


def test_a_live_feed_counts_what_was_published_since_its_slot_began(
    service, bare, start, monkeypatch
):
    feed(service, bare, [start])
    now = bare.clock.time(start) + pd.Timedelta("100min")
    monkeypatch.setattr(type(bare.clock), "now", lambda clock: now)
    published = [now - pd.Timedelta("9min"), now]
    ends = bare.clock.times(start + np.array([9, 3]))
    closure = {"sensor": "R1-02", "start": bare.clock.time(start), "open": 0}
    tell(service, pd.DataFrame(closure | {"end": ends, "published": published}))
    assert np.flatnonzero(forecast_of(service, "R1-02") == 0).tolist() == [0, 1]


def test_a_file_s_new_version_withdraws_its_future_rows_but_undoes_no_post(
    restart, bare, start, tmp_path, monkeypatch
):
    monkeypatch.setattr(watch, "LOOK_SECONDS", 0)
    folder, service = tmp_path / "drop", restart()
    folder.mkdir()
    feed(service, bare, [start])
    span = {"start": bare.clock.time(start + 1), "end": bare.clock.time(start + 3)}
    works = pd.DataFrame({"sensor": ["R1-01", "R1-02", "R1-03"], "open": 0} | span)

    def closed():
        return service.snapshot().table.query("step == 1 and forecast == 0")["sensor"].tolist()

    look = watch.Watcher(service, folder, read=None)
    for rows, expected in ((works, ["R1-01", "R1-02", "R1-03"]), (works[1:], ["R1-02", "R1-03"])):
        rows.to_csv(folder / "known-roadworks.csv", index=False)
        look(), look()
        assert closed() == expected
    tell(service, sensor="R1-02", open=1, **span)
    service = restart()
    service.read_known(works[1:], GIVEN)
    assert closed() == ["R1-03"]


def test_a_note_is_logged_once(service, showery, bare, start, caplog):
    weather = as_table(showery.known.until(start + 6))
    with caplog.at_level(logging.INFO, "roadcast"):
        for slot in range(start, start + 3):
            feed(service, bare, [slot])
            tell(service, weather)
            receipt = tell(service, timestamp=bare.clock.time(start + 5), sensor="x", event="Fair")
            tend(service)
    assert "sensors that the readings lack: 'x'" in receipt["notes"][-1]
    assert [caplog.text.count(each) for each in ("'fair'", "'rain' is missing", "lack")] == [
        1,
        1,
        0,
    ]


def test_over_http_rows_come_back_as_they_can_be_posted(model_file, tmp_path):
    day = {"start": "2024-03-01T08:00:00", "published": None}
    rows = [
        day | {"end": "2024-03-01T09:00:00", "sensor": None, "event": None, "rain": 2.1},
        day | {"end": None, "sensor": "=R1", "event": "<b>", "rain": None},
    ]
    with in_this_process(Service(model_file, tmp_path), token="s3cret") as client:
        assert client.post("/known", json=rows).status_code == 401
        client.headers["Authorization"] = "Bearer s3cret"
        assert client.get("/known").json() == []
        assert client.post("/known", json=[]).json()["accepted"] == 0
        assert client.post("/known", json=rows).json()["inputs"] == ["event", "rain"]
        assert client.get("/known").json() == rows
        assert client.get("/known?sensor=R1-01").json() == rows[:1]
        assert len(client.get("/known?since=2024-03-02").json()) == 1
        as_csv = client.get("/known?format=csv").content
        assert b"'=R1" in as_csv
        assert client.delete("/known?input=rain").status_code == 204
        assert client.delete("/known?input=rain").status_code == 404
        assert "'rain' is not given" in " ".join(client.get("/known/notes").json())
        client.post("/known", content=as_csv, headers={"Content-Type": "text/csv"})
        assert client.get("/known").json() == rows
        assert "requestBody" in client.get("/openapi.json").json()["paths"]["/known"]["post"]


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ('{"rain": 1}', "not a JSON list"),
        ('[{"timestamp": "2024-03-01", "rain": {"mm": 1}}]', "Row 1 is not an object of texts"),
        ('[{"rain": 1}]', "column of times"),
        ('[{"start": "2024-03-01", "end": null}]', "only times and places"),
        ('[{"timestamp": "2024-03-01", "open": 2}]', "is 2 open"),
        ('[{"timestamp": "2024-03-02", "rain": "heavy"}]', "fitted on numbers"),
        (f'[{{"timestamp": "2024-03-01", "event": "{"x" * 201}"}}]', "over 200 characters"),
        (str([{str(each): 1} for each in range(101)]).replace("'", '"'), "over 100 different"),
    ],
    ids=range(8),
)
def test_a_refused_table_changes_nothing(service, body, fault):
    tell(service, timestamp="2024-03-01 00:00", rain=1.5)
    known, stored = service.ledger.known, service.store.known_tables()
    with pytest.raises(RoadcastError, match=fault):
        service.ingest_known(body.encode(), is_csv=False)
    assert service.ledger.known is known
    assert service.store.known_tables()[0][1].equals(stored[0][1])


def test_known_rows_tie_an_empty_store_to_its_clock(service, bare, tmp_path):
    tell(service, timestamp="2024-03-01 00:00", rain=1.5)
    service.close()
    roadcast.fit(network_of(range(99), timezone="Asia/Tokyo"), "persistence").save(tmp_path / "m")
    with pytest.raises(RoadcastError, match="time zone is Asia/Tokyo"):
        Service(tmp_path / "m", service.store.folder)

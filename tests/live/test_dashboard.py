"""The dashboard in a browser, on roads with opposite carriageways, dead sensors and long names."""

import re
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.spatial.distance import pdist

import roadcast
from browser import AWKWARD_ID, visiting
from roadcast.live.dashboard.colours import scales
from roadcast.live.dashboard.layout import layout_of
from roadcast.live.posts import Post
from roadcast.live.service import Service
from roadcast.network import Measure
from roadcast.network.roads import Roads
from serving import in_this_process, rows_of
from support import edited

LONG_NAME = "Northbound Über-Street between the old gasworks and the second river crossing"
RED_PIXELS = """() => {
    const map = document.querySelector("#map");
    const { data } = map.getContext("2d").getImageData(0, 0, map.width, map.height);
    const isRed = (pixel) => data[4 * pixel] > 100 && data[4 * pixel + 1] < 60;
    const red = [...Array(data.length / 4).keys()].filter(isRed);
    return red.map((pixel) => ({ x: pixel % map.width, y: Math.floor(pixel / map.width) }));
}"""
SHARE_IN_INK = """pixels => {
    const pen = document.querySelector("#map").getContext("2d");
    const isInk = ({ x, y }) => String(pen.getImageData(x, y, 1, 1).data) === "27,39,51,255";
    return pixels.filter(isInk).length / pixels.length;
}"""
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def town(freeway, fitted):
    """A night with a crash that backs up from R1-06, a dead R2-03, and a 999 at R1-05."""
    sensors = freeway.sensors.assign(name=[""] * 4 + [LONG_NAME] + [""] * 19)
    sensors.iloc[12:, :2] = sensors.iloc[11::-1, :2].to_numpy()  # the carriageways coincide
    sensors.index = [*freeway.ids[:-1], AWKWARD_ID]
    network, now = replace(freeway, sensors=sensors), fitted.record.stop + 7 - freeway.start
    network = edited(
        network, np.s_[now - 14 : now + 12], 105 + np.random.default_rng(0).random((26, 24))
    )
    network.readings[now - 1 : now + 2, 3:6] = 20 + np.arange(9).reshape(3, 3) / 10
    network.readings[now - 14 :, 14], network.readings[now - 4, 4] = np.nan, 999
    return network, freeway.start + now


@pytest.fixture(scope="module")
def model(town, tmp_path_factory):
    network, now = town
    path = tmp_path_factory.mktemp("town") / "model"
    roadcast.fit(network.between(0, now - 7), "climatology").save(path)
    return path


@pytest.fixture
def client(town, model, tmp_path):
    network, now = town
    service = Service(model, tmp_path)

    def feed(slots, source=network):
        for slot in slots:
            service.ingest(Post.of(rows_of(source, slot), network))

    feed(range(now - 7, now + 1))
    with in_this_process(service) as client:
        client.feed = feed
        yield client


@contextmanager
def visit(client, **options):
    with visiting(str(client.base_url), **options) as page:
        expect(page.locator("#accuracy li")).to_have_count(3)
        yield page


def test_an_operator_follows_a_crash_from_its_start_to_an_outage(client, town):
    network, now = town
    with visit(client, viewport={"width": 1400, "height": 900}) as page:
        queue = page.locator("#unusual a")
        expect(queue).to_have_count(1)
        expect(queue).to_contain_text("R1-06")
        expect(queue).to_contain_text("20 km/h, usually 10")
        expect(queue).to_contain_text("3 sensors, 1.8 km")
        expect(page.locator("#health li")).to_have_text(["R2-03silent"])
        expect(page.locator("#trip")).to_contain_text("min, leaving at 01:45")
        red = page.evaluate(RED_PIXELS)
        assert len(red) > 100
        page.get_by_label("speed").check()
        expect(page.locator("#highest")).to_have_text("110 km/h")

        # By keyboard alone, to a link that survives a reload.
        page.keyboard.press("/")
        page.keyboard.type("uber gasworks")
        page.keyboard.press("Enter")
        expect(page.locator("#sensor")).to_have_text(f"R1-05{LONG_NAME}")
        page.reload()
        expect(page.locator("#sensor")).to_contain_text("R1-05")
        expect(page.locator("#chart .legendtext").get_by_text("rejected")).to_be_visible()
        assert page.evaluate("chart.layout.yaxis.range[1]") < 200

        # A refresh keeps the zoom and the focus, and waits for a click to finish.
        box = page.locator("#chart .nsewdrag").bounding_box()
        page.mouse.move(box["x"] + 50, box["y"] + 40)
        page.mouse.down()
        page.mouse.move(box["x"] + 200, box["y"] + 42, steps=3)
        page.mouse.up()
        page.wait_for_function("() => !chart.layout.xaxis.autorange")
        zoom = page.evaluate("chart.layout.xaxis.range")
        queue.focus()
        client.feed([now + 1])
        page.wait_for_function("() => chart.layout.shapes[0].x0.includes('02:00')")
        assert page.evaluate("chart.layout.xaxis.range") == zoom
        expect(queue).to_be_focused()
        queue.hover()
        page.mouse.down()
        client.feed([now + 2])
        page.wait_for_timeout(1500)
        page.mouse.up()
        expect(page.locator("#sensor")).to_have_text("R1-06")

        expect(page.locator("#over .tag")).to_have_text("clearing")
        expect(queue).to_have_count(0)
        assert len(page.evaluate(RED_PIXELS)) < len(red) / 10
        client.feed(range(now + 3, now + 5))
        expect(page.locator("#over .tag")).to_have_text("ended")
        page.locator("#map").press("ArrowUp")
        expect(page.locator("#sensor")).not_to_have_text("R1-06")
        page.fill("#step", "12")
        expect(page.locator("#ahead")).to_have_text("forecast for 05:45")
        page.get_by_label("A step earlier").click()
        expect(page.locator("#ahead")).to_have_text("forecast for 05:30")
        page.fill("#step", "0")

        client.feed(range(now + 5, now + 11), edited(network, ..., np.nan))
        expect(page.locator("#warning")).to_contain_text("No readings for 2 h, since 02:45")
        expect(page.locator("#feed")).to_have_text("Stale")
        assert "Not known" in page.get_attribute("#unusual", "data-empty")


def test_a_phone_and_a_printer_get_the_whole_page_with_what_is_known(client, town):
    phone = {"viewport": {"width": 380, "height": 700}, "has_touch": True, "is_mobile": True}
    with visit(client, query="/?sensor=nowhere", **phone) as page:
        expect(page.locator("#problems")).to_contain_text("No sensor has the id “nowhere”")
        page.fill("#search input", "onerror")
        page.locator("#search a").tap()
        expect(page.locator("#sensor")).to_have_text(AWKWARD_ID)
        red = page.evaluate(RED_PIXELS)
        page.locator("#map").tap(position=red[0])
        expect(page.locator("#sensor")).to_contain_text(re.compile("R1-0[456]"))
        page.fill("#search input", "R1-05")
        page.locator("#search a").tap()
        expect(page.locator("#sensor")).to_contain_text(LONG_NAME)

        # The crash closes the road, and the operator is told of rain and a match.
        start, soon, later = (str(town[0].clock.time(town[1] + step)) for step in (-1, 4, 8))
        closures = [{"sensor": f"R1-0{n}", "start": start, "end": soon, "open": 0} for n in "456"]
        coming = {"start": soon, "end": later, "event": AWKWARD_ID, "<i>rain": 2.5}
        client.post("/known", json=[*closures, coming]).raise_for_status()
        expect(page.locator("#then span")).to_have_text(["3 closed", "<i>rain missing"])
        expect(page.locator("#basis")).to_have_text("the road is closed")
        expect(page.locator("#trip")).to_contain_text("closed at R1-04")
        expect(page.locator("#unusual a")).to_have_count(0)
        expect(page.locator("#closed summary")).to_have_text("3 sensors on closed roads")
        expect(page.locator("#notes")).to_contain_text("not fitted with '<i>rain', 'event'")
        expect(page.locator("#lanes path")).to_have_count(3)
        event = f"event: {AWKWARD_ID}"
        expect(page.locator("#chart .shape-label-text")).to_have_text(["closed", event])
        expect(page.locator("#chart .annotation-text")).to_have_text("<i>rain, up to 2.5")
        signs = page.evaluate(SHARE_IN_INK, red)
        page.fill("#step", "4")
        expect(page.locator("#then span")).to_have_text([event, "<i>rain 2.5"])
        expect(page.locator("#shut")).to_be_hidden()
        assert signs > 0.15 + page.evaluate(SHARE_IN_INK, red)
        assert page.evaluate("document.documentElement.scrollWidth") <= 380

        page.emulate_media(media="print")
        expect(page.locator("#search")).to_be_hidden()
        for part in ("#closed", "#map", "#legend", "#chart .main-svg"):
            expect(page.locator(part).first).to_be_visible()


def test_now_is_set_against_its_own_usual_value(client, town, model):
    network, now = town
    expected = roadcast.load(model).forecast(network.between(0, now)).query("step == 1")["usual"]
    found = client.get("/dashboard/step?step=0").json()
    np.testing.assert_allclose(found["usual"], expected, atol=0.01)
    assert found["departure"][5] == pytest.approx(100 * (20.5 / expected.iloc[5] - 1), abs=0.1)
    assert found["reading"][14] is None


@pytest.mark.parametrize("unlocated", [0, 5, 24])
def test_no_marker_covers_another(town, unlocated):
    sensors = town[0].sensors.copy()
    sensors.iloc[:unlocated, :2] = np.nan
    layout = layout_of(Roads.of(sensors, None))
    places = np.column_stack([layout["x"], layout["y"]])
    assert pdist(places).min() >= 0.999 * layout["spacing"] > 0.01 * np.ptp(places, axis=0).max()


@pytest.mark.parametrize(("unit", "jam"), [("mph", 0), ("min", -1), ("%", -1)])
def test_a_jam_is_red_whatever_is_measured(unit, jam):
    for scale in scales(Measure.parse(unit=unit), np.ones(9)).values():
        red, green, blue = bytes.fromhex(scale["colours"][jam][1:])
        assert red > 2 * max(green, blue)

"""The report in a browser: with a mouse, by touch, on paper and without scripts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import roadcast
from browser import visiting
from roadcast.report.pages import write_benchmark_report
from support import network_of

WORST = "A100_Stadtring_between_Kaiserdamm_and_Spandauer_Damm_northbound_all_lanes"
IDS = [WORST, "opposite", "dead", "0970"]
DRAWN = "() => [...document.querySelectorAll('.canvas')].every(canvas => canvas.on)"
MARKED = "document.querySelector('.card:has(select) .canvas').layout.shapes[0].x0"
OVERFLOWING = """() => [...document.querySelectorAll('.card')].filter(card => {
    const right = Math.min(card.getBoundingClientRect().right, innerWidth);
    const parts = card.querySelectorAll('table, .main-svg, .colorbar text, select');
    return [...parts].some(part => part.getBoundingClientRect().right > right + 1);
}).map(card => card.querySelector('h2').textContent)"""


@pytest.fixture(scope="module")
def network():
    """The worst sensor shares its place with a good one, and goes wrong on 30 January."""
    counts = np.random.default_rng(0).poisson([900, 100, 100, 200], (24 * 35, 4)).astype(float)
    counts[24 * 22 : 24 * 23, 0] /= 2
    counts[24 * 13 :, 2] = np.nan
    places = {"longitude": [13.3, 13.3, 13.31, 13.32], "latitude": [52.5, 52.5, 52.51, 52.5]}
    return replace(network_of(counts, unit="veh/h"), sensors=pd.DataFrame(places, IDS))


@pytest.fixture(scope="module")
def report(network, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    model = roadcast.fit(network, "climatology", until="2024-01-21 23:00")
    roadcast.write_report(model, network, path)
    return path.as_uri()


def centre(locator):
    locator.evaluate("element => element.scrollIntoView({block: 'center', behavior: 'instant'})")
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def opened(page):
    return [page.locator(f"[name={menu}] :checked").inner_text() for menu in ("sensor", "period")]


def wait_for_sensor(page, sensor):
    page.wait_for_function("id => document.querySelector('[name=sensor]').value === id", arg=sensor)


def test_every_sensor_opens_from_everywhere_in_the_dark(report):
    with visiting(report, color_scheme="dark", reduced_motion="reduce") as page:
        page.wait_for_function(DRAWN)
        assert "Nothing could be scored for 1 of 4 sensors: dead" in page.inner_text(".caveats")
        sensor, period = opened(page)
        assert sensor.startswith(WORST)
        assert period == "Mon 29 Jan 2024 to Sun 04 Feb 2024 (worst)"

        page.locator(".card:has-text('Data health') button", has_text="dead").press("Enter")
        assert opened(page)[0] == "dead (nothing scored)"

        page.locator(".card:has-text('Most abnormal') button").first.click()
        assert opened(page) == [sensor, period]
        assert page.evaluate(MARKED).startswith("2024-01-30")

        dots = page.locator(".card:has-text('Where it errs') .point")
        boxes = [dot.bounding_box() for dot in dots.all()]
        assert pdist([(box["x"], box["y"]) for box in boxes]).min() > 0.7 * boxes[0]["width"]
        assert dots.first.evaluate("dot => dot.style.fill") == "none"  # the unscored one
        page.mouse.click(*centre(dots.last))
        wait_for_sensor(page, WORST)

        cells = page.locator(".card:has-text('When it errs') .nsewdrag")
        (x, y), box = centre(cells), cells.bounding_box()
        page.mouse.click(x + 0.4 * box["width"], y + 0.4 * box["height"])
        wait_for_sensor(page, "0970")
        assert opened(page)[1].startswith("Mon 05 Feb 2024")

        backgrounds = "e => [e.closest('.card'), e].map(e => getComputedStyle(e).backgroundColor)"
        assert page.locator(".main-svg").first.evaluate(backgrounds) == ["rgb(23, 33, 44)"] * 2


def test_on_a_phone_a_swipe_over_a_chart_scrolls_and_figures_stay_in_view(report):
    phone = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
    with visiting(report, reduced_motion="reduce", **phone) as page:
        page.wait_for_function(DRAWN)
        assert page.evaluate(OVERFLOWING) == []
        x, y = centre(page.locator(".card:has-text('When it errs') .nsewdrag"))
        before = page.evaluate("scrollY")
        screen = page.context.new_cdp_session(page)
        for kind, rise in [("touchStart", 0), *(("touchMove", up) for up in (30, 80, 150))]:
            touch = {"type": kind, "touchPoints": [{"x": x, "y": y - rise}]}
            screen.send("Input.dispatchTouchEvent", touch)
        page.wait_for_function("before => scrollY > before + 50", arg=before)
        screen.send("Input.dispatchTouchEvent", {"type": "touchCancel", "touchPoints": []})
        page.touchscreen.tap(*centre(page.locator(".card:has-text('Where it errs') .point").first))
        wait_for_sensor(page, "dead")


def test_on_paper_every_column_and_scale_fits(network, tmp_path):
    board = roadcast.benchmark(network, "climatology:daytype", seeds=2)
    write_benchmark_report(board, tmp_path / "report.html")
    with visiting((tmp_path / "report.html").as_uri(), color_scheme="dark") as page:
        page.wait_for_function(DRAWN)
        page.emulate_media(media="print")
        # Read in the same turn as the event, since printing waits for nothing after it.
        printed = f"""() => {{
            dispatchEvent(new Event('beforeprint'));
            const width = document.querySelector('main').offsetWidth;
            const paper = document.querySelector('.main-svg').style.background;
            return [width, paper, ({OVERFLOWING})()];
        }}"""
        assert page.evaluate(printed) == [680, "white", []]  # 180 mm of A4's 210


def test_without_scripts_each_chart_says_why_it_is_absent(report):
    with visiting(report, java_script_enabled=False) as page:
        assert page.locator("noscript p:visible").count() == page.locator(".canvas").count() == 7
        assert page.locator(".canvas:visible").count() == 0

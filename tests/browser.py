"""Headless Chromium, for the tests of pages."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

NAMES = ("chromium", "chromium-browser", "google-chrome")
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    # A page lives for seconds, so optimising its scripts costs more than it saves.
    "--js-flags=--no-opt --no-maglev",
    # It replaces Playwright's own list, so it repeats those that would use the network.
    "--disable-features=MediaRouter,OptimizationHints,NetworkTimeServiceQuerying,AimEnabled,"
    "PreconnectToSearch,PaintHolding,HttpsUpgrades,"
    "InitialWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIReloadButton",  # an unseen toolbar
]
AWKWARD_ID = '=</script><img src=x onerror="console.error(1)">,<b>é&amp;'


@contextmanager
def visiting(url, query="", **options):
    """The page, which must log no error and ask for nothing outside `url`."""
    program = next(filter(None, map(shutil.which, NAMES)), None)
    if program is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program, args=QUIET).new_page(**options)
        errors, requests = [], []
        page.on("console", lambda entry: entry.type == "error" and errors.append(entry.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url + query)
        yield page
        assert errors == []
        assert [each for each in requests if not each.startswith((url, "data:"))] == []

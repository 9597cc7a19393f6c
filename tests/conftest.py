import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

import roadcast
from support import small_network

torch.set_num_threads(1)  # the tensors are tiny, and the tests run in parallel

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has everything but a GPU, so any other skip there means that its setup is broken."""
    report = yield
    if os.environ.get("CI") and report.skipped and "GPU" not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"Nothing may skip in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    """No test reads or fills the user's own cache."""
    monkeypatch.setenv("ROADCAST_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def real_networks():
    if not os.environ.get("ROADCAST_DATA"):
        pytest.skip("ROADCAST_DATA is not set")
    return Path(os.environ["ROADCAST_DATA"])


@pytest.fixture(scope="session")
def freeway():
    """Twelve days of speeds every 15 minutes on two roads."""
    return small_network(sensors=24, days=12, step_minutes=15)


@pytest.fixture(scope="session")
def fitted(freeway):
    """anchornet, fitted on the first nine days of `freeway`."""
    return roadcast.fit(freeway, until="2024-01-16 23:45", device="cpu")


@pytest.fixture(scope="session")
def showery():
    """Six weeks of hourly counts, with the simulator's weather and matches."""
    return small_network(6, 42, 60, quantity="flow", known=["weather", "events"])


@pytest.fixture(scope="session")
def weatherwise(showery):
    """climatology, fitted on the first five weeks of `showery`."""
    return roadcast.fit(showery, "climatology", until="2024-02-11 23:00")

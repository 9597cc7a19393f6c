"""The clock follows the bulk of the feed, and no wrong date costs a good reading."""

import tempfile
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import roadcast
from roadcast.live.posts import Post
from roadcast.live.service import Service, Settings
from serving import rows_of
from support import assert_same_forecasts, edited, small_network, tend

DAY = 96
YEAR = 365 * DAY


def dated(network, slot, as_slot, sensors=slice(None), length=1):
    """The rows of some slots, under the times of others."""
    part = network.between(slot, slot + length).select(network.ids[sensors])
    return rows_of(replace(part, start=as_slot))


@pytest.fixture
def fed(restart, freeway, start):
    """A service that keeps two days, and has been posted the day up to slot `start + DAY`."""
    service = restart(keep_days=2)
    service.post(rows_of(freeway, start, start + DAY - 2))
    for slot in (start + DAY - 2, start + DAY - 1):
        service.post(rows_of(freeway, slot))
    return service


@pytest.mark.parametrize(("leap", "length"), [(48, 1), (YEAR, 2), (3 * DAY, 30)])
def test_the_clock_comes_back_with_nothing_lost(fed, restart, fitted, freeway, start, leap, length):
    now = start + DAY
    alerts, frozen = fed.store.alerts(), fed.frozen(now - 2)
    for slot in range(length):
        fed.post(dated(freeway, start + 28 + slot, now + leap + slot))  # from the morning rush
        tend(fed)
    service = restart(keep_days=2)
    for slot in range(now, now + (1 if length <= 2 else 3)):
        assert service.post(rows_of(freeway, slot))["expired"] == 0
    assert service.store.first == start
    assert service.status()["status"] == "ok"
    assert_same_forecasts(service.snapshot().table, fitted.forecast(freeway.between(0, slot + 1)))
    assert service.alerts(start) == alerts
    if length <= 2:
        assert_same_forecasts(service.frozen(now - 2), frozen, tolerance=0)


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("fast", [1, 8])
def test_sensors_that_run_fast_move_nobody(fed, freeway, start, fast, together):
    for slot in range(start + DAY, start + DAY + 8):
        early = dated(freeway, slot, slot + 4, slice(fast))
        rest = dated(freeway, slot, slot, slice(fast, None))
        for rows in [early + rest] if together else [rest, early]:
            fed.post(rows)
            assert fed.store.now == slot


def test_the_clock_follows_the_few_once_the_rest_have_gone(fed, freeway, start):
    now, clocks = start + DAY, []
    for slot in range(now, now + 5):
        fed.post(dated(freeway, slot, slot, slice(3)))
        clocks.append(fed.store.now - now)
    assert clocks == [-1, -1, 2, 3, 4]


def test_one_sensor_alone_takes_hours_to_move_the_clock(fed, freeway, start):
    now, clocks = start + DAY, []
    for slot in range(now, now + 12):
        fed.post(dated(freeway, start, slot + 4, slice(1)))
        clocks.append(fed.store.now - now)
    assert clocks == [-1] * 11 + [15]
    fed.post(rows_of(freeway, now))
    assert fed.store.now == now


def test_a_backfill_after_an_outage_gives_the_whole_feed_s_forecast(fed, fitted, freeway, start):
    gap, end = range(start + DAY, start + 2 * DAY), start + 2 * DAY + 8
    for slot in range(gap.stop, end):
        fed.post(rows_of(freeway, slot))
        assert fed.store.now == slot
    for first in gap[::48]:
        fed.post(rows_of(freeway, first, first + 48))
        assert fed.store.now == end - 1
    assert_same_forecasts(fed.snapshot().table, fitted.forecast(freeway.between(0, end)))


def test_the_wall_clock_judges_a_feed_that_has_kept_pace(fed, freeway, start, monkeypatch):
    now = start + DAY

    def post(rows, slots_on):
        monkeypatch.setattr(time, "time", lambda: 1_800_000_000 + 900 * slots_on)
        fed.post(rows)
        return fed.store.now - now

    assert [post(rows_of(freeway, now + each), each) for each in range(8)] == list(range(8))
    assert post(dated(freeway, now, now + 56, length=2), 7) == 7
    back = 9 * DAY  # too far for one slot to be believed on its own word
    assert post(dated(freeway, now, now + back), back) == back
    assert {post(rows_of(freeway, now + each), back) for each in range(8, 16)} == {back}


@pytest.mark.parametrize("length", [1, 2, DAY])
def test_a_mistyped_date_in_the_history_costs_nothing(restart, fitted, freeway, start, length):
    good = freeway.between(start, start + 2 * DAY)
    gap = np.full((200 * DAY, 24), np.nan, np.float32)
    history = replace(good, readings=np.vstack([good.readings, gap, good.readings[:length]]))
    for slot in (good.stop, good.stop + 1):
        service = restart(keep_days=2)
        service.seed(history)
        tend(service)
        assert service.post(rows_of(freeway, slot))["expired"] == 0
        assert service.store.now == slot
    assert_same_forecasts(service.snapshot().table, fitted.forecast(freeway.between(0, slot + 1)))


@cache
def hourly():
    """A feed in which one sensor is often dark, the slot where it starts, and a model."""
    network = small_network(sensors=6, days=30, step_minutes=60)
    noise = np.random.default_rng(0).uniform(95, 105, network.readings.shape)
    network = edited(edited(network, ..., noise), np.s_[::3, 5], np.nan)
    start = network.start + 6 * 24
    return network, start, roadcast.fit(network.between(0, start), "climatology")


class Feed(RuleBasedStateMachine):
    """A good feed, with every kind of mishap that leaves its own readings standing."""

    def __init__(self):
        super().__init__()
        self.network, self.start, self.model = hourly()
        self.folder = tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name)
        self.model.save(self.path / "model")
        self.service, self.next, self.late = None, self.start, []
        self.posted = np.zeros(len(self.network), bool)
        self.restart()

    def send(self, rows):
        receipt = self.service.ingest(Post.of(rows, self.network))
        tend(self.service)
        return receipt

    def deliver(self, slots):
        assert self.send(rows_of(self.network, slots.start, slots.stop))["expired"] == 0
        self.posted[np.array(slots) - self.network.start] = True

    @rule()
    def restart(self):
        if self.service:
            self.service.close()
        self.service = Service(self.path / "model", self.path, Settings(keep_days=2))

    @rule(slots=st.sampled_from([1, 1, 2, 20]))
    def carry_on(self, slots):
        if self.late and self.next + slots - self.late[0].start > 36:
            self.catch_up()  # or it would rightly expire
        self.deliver(range(self.next, self.next + slots))
        self.next += slots

    @precondition(lambda self: len(self.late) < 2)
    @rule(slots=st.integers(1, 6))
    def fall_behind(self, slots):
        self.late.append(range(self.next, self.next + slots))
        self.next += slots

    @rule()
    def catch_up(self):
        while self.late:
            self.deliver(self.late.pop())

    @precondition(lambda self: self.posted.any())
    @rule(back=st.integers(1, 10))
    def repeat(self, back):
        slot = self.network.start + np.flatnonzero(self.posted)[-back:][0]
        self.send(rows_of(self.network, slot))

    @rule(
        leap=st.sampled_from([3, 12, 100, 24 * 365, -24 * 400]),
        length=st.integers(1, 5),
        sensors=st.sampled_from([1, 2, 5]),
        one_by_one=st.booleans(),
    )
    def misdate(self, leap, length, sensors, one_by_one):
        for offset in range(length) if one_by_one else [0]:
            as_slot, size = self.next + leap + offset, 1 if one_by_one else length
            self.send(
                dated(self.network, self.network.start + offset, as_slot, slice(sensors), size)
            )

    @invariant()
    def no_good_reading_is_lost(self):
        """The last two days' are stored. Older ones may be absorbed, as the forecast shows."""
        rows = np.flatnonzero(self.posted)[-24:]
        if len(rows):
            slots = range(self.network.start + rows[0], self.next)
            stored = self.service.readings(slots, self.network.ids).readings[rows - rows[0]]
            np.testing.assert_array_equal(stored, self.network.readings[rows])

    @rule()
    def recover(self):
        self.catch_up()
        for _ in range(3):
            self.carry_on(1)
        # Wrong dates that adjoin the feed look like readings that came early, until it passes them.
        for _ in range(20):
            if self.service.store.now != self.next - 1:
                self.carry_on(1)
        expected = self.model.forecast(self.network.between(0, self.next))
        assert_same_forecasts(self.service.snapshot().table, expected)

    def teardown(self):
        try:
            self.recover()
        finally:
            self.service.close()
            self.folder.cleanup()


TestFeed = Feed.TestCase
TestFeed.settings = settings(max_examples=15, stateful_step_count=14)


def test_a_wrongly_dated_slot_leaves_no_trace_once_the_feed_passes(fed, fitted, freeway, start):
    now = start + DAY
    network = edited(freeway, np.s_[now + 8 - freeway.start :, 3], np.nan)
    fed.post(dated(freeway, start + 30, now + 10, length=2))
    for slot in range(now, now + 12):
        fed.post(rows_of(network, slot))
    assert_same_forecasts(fed.snapshot().table, fitted.forecast(network.between(0, now + 12)))

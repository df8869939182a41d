"""No owner's destinations delay another's, or take more than their share of a server."""

import asyncio
import threading
import tracemalloc
from collections import Counter
from contextlib import contextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filter_service import Profile
from filter_service.delivery import run, send_due, shares
from filter_service.delivery.shares import Shares
from filter_service.preemption import loop_scheduler
from tests.delivery.office import Office, sqlite_only
from tests.doubles.receiver import Receiver
from tests.web.running import eventually, running


@given(st.lists(st.tuples(st.integers(1, 40), st.integers(-200, 200)), max_size=60))
def test_whatever_others_hold_a_new_owner_gets_a_slot(steps):
    slots, held = Shares(), Counter()
    for owner, count in steps:
        if count < 0:
            slots.give_back(owner, returned := min(-count, held[owner]))
            held[owner] -= returned
        elif count % 2 and held[owner]:
            held[owner] += slots.take_more(owner, count)
        else:
            held[owner] += len(slots.admit((number, owner) for number in range(count)))
    assert max(held.values(), default=0) <= 125 and held.total() < 300
    assert slots.admit([(1, 0)]) == {1: 0}


def test_owners_who_wait_together_get_equal_parts():
    waiting = [(1000 * owner + number, owner) for owner in range(4) for number in range(200)]
    assert Counter(Shares().admit(waiting).values()) == dict.fromkeys(range(4), 50)


def test_a_few_destinations_leave_slots_for_their_owners_others():
    slots = Shares()
    assert len(slots.admit((number, 0) for number in range(10))) == 10
    assert [slots.take_more(0, 15) for _ in range(10)] == [15] * 6 + [0] * 4
    assert len(slots.admit((number, 0) for number in range(10, 200))) == 25


async def test_an_owner_has_one_place_in_the_queue_for_threads():
    slots, done, release = Shares(), [], threading.Event()
    noisy = [slots.in_turn(1, lambda: release.wait(60) and done.append(1)) for _ in range(50)]
    quiet = slots.in_turn(2, lambda: (done.append(2), release.set()))
    await asyncio.gather(*noisy, quiet)
    assert done == [2] + [1] * 50


async def test_only_an_owner_with_many_slots_gives_way_to_readers():
    slots, readers_done = Shares(), asyncio.Event()
    loop_scheduler.set(readers_done.wait)
    slots.admit([(0, 2), *((number, 1) for number in range(1, 100))])
    noisy = asyncio.create_task(slots.in_turn(1, lambda: "noisy"))
    assert await slots.in_turn(2, lambda: "quiet") == "quiet"
    assert not (await asyncio.wait([noisy], timeout=0.05))[0]
    readers_done.set()
    assert await noisy == "noisy"


@pytest.fixture
def noisy(office):
    """Another owner, whose profiles match what is about tin."""
    office.service.subscribe((Profile(id=f"p{n}", rule="tin") for n in range(10)), owner="noisy")
    return Office(office.service, None, "noisy")


@contextmanager
def hanging_receiver(office):
    office.service.settings.delivery_timeout_seconds, release = 600, threading.Event()
    with Receiver() as hanging, running(office.service, [run]):
        hanging.answer = lambda request: release.wait(600) and (200, {}, b"")
        try:
            yield hanging, release
        finally:
            release.set()


@pytest.mark.slow
@sqlite_only
def test_200_hanging_webhooks_hold_their_share_and_delay_nobody(office, noisy, receiver):
    with hanging_receiver(office) as (hanging, _):
        for number in range(200):
            noisy.to("webhook", f"{hanging.url}/{number}")
        office.to("webhook", receiver.url)
        office.publish("tin", "more tin")
        eventually(lambda: len(hanging.requests) >= 125, 120)
        office.publish("oil")
        eventually(lambda: receiver.accepted, 120)
        assert len(hanging.requests) == 125


@pytest.mark.slow
def test_one_webhook_overtakes_the_backlog_of_200_healthy_ones(office, noisy, receiver):
    for number in range(200):
        noisy.to("webhook", f"{receiver.url}/{number}")
    office.to("webhook", f"{receiver.url}/quiet")
    office.publish(*["tin"] * 50, "oil")

    def paths():
        return [request.path for request in list(receiver.requests)]

    with running(office.service, [run]):
        eventually(lambda: "/quiet" in paths(), 120)
    assert paths().index("/quiet") < 2000, "of 100,000"


@sqlite_only
def test_with_more_destinations_than_slots_each_gets_its_turn(office, receiver, monkeypatch):
    monkeypatch.setattr(shares, "SLOTS", shares.KEPT_FOR_OWNERS + 4)
    monkeypatch.setattr("filter_service.delivery.session.SESSION_SECONDS", 0)
    hooks = [office.to("webhook", f"{receiver.url}/{number}") for number in range(4)]
    office.publish(*["oil"] * 70)
    office.send()
    assert all(office.states(hook) == ["sent"] * 70 for hook in hooks)
    assert len({request.path for request in receiver.requests[: 64 * 3 + 1]}) == 4


@pytest.mark.slow
@sqlite_only
@pytest.mark.parametrize("kind", ["webhook", "chat"])
def test_large_metadata_is_not_held_for_each_waiting_alert(office, receiver, kind):
    metadata = {"notes": "x" * 60_000}
    office.service.subscribe(Profile(id=f"p{n}", rule="tin", metadata=metadata) for n in range(250))
    for number in range(5):
        office.to(kind, f"{'http' if kind == 'webhook' else 'ntfy'}://{receiver.host}/t{number}")
    office.publish("tin")
    receiver.answer = lambda request: receiver.requests.clear() or (503, {}, b"")
    tracemalloc.start()
    office.send()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert {one.status for one in office.all()} == {"failing"}
    assert peak < 20_000_000, "the waiting alerts carry 75 MB"


async def test_a_send_under_way_stops_when_its_destination_is_removed(office, receiver):
    office.service.settings.delivery_timeout_seconds, release = 600, threading.Event()
    hook = office.to("webhook", receiver.url)
    office.publish(*["oil"] * 100)
    receiver.answer = lambda request: release.wait(600) and (200, {}, b"")
    sending = asyncio.create_task(send_due(office.service))
    await asyncio.to_thread(eventually, lambda: len(receiver.requests) == 16)
    office.remove(hook.id)
    await asyncio.wait_for(sending, 120)
    release.set()
    assert len(receiver.requests) == 16

import asyncio
import os
import subprocess
import sys
import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager

import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st
from standardwebhooks import Webhook

from filter_service import FilterService, Profile, Settings
from filter_service.db.schema import metadata
from filter_service.delivery import notices, outbox, run, send_due
from tests.delivery.office import SETTINGS, Office, document
from tests.doubles.receiver import Receiver
from tests.web.running import eventually, running

SENDER = """
import asyncio, sys
from filter_service import FilterService
from filter_service.delivery import run
asyncio.run(run(FilterService.open(sys.argv[1])))
"""


@contextmanager
def sender(database, mailbox, lease):
    """Another process that delivers from the same database."""
    chosen = SETTINGS | mailbox.settings | {"delivery_lease_seconds": lease}
    variables = {f"FILTER_SERVICE_{name.upper()}": str(value) for name, value in chosen.items()}
    with subprocess.Popen(
        [sys.executable, "-c", SENDER, database], env=os.environ | variables
    ) as p:
        try:
            yield p
        finally:
            p.kill()


@pytest.mark.slow
def test_killed_in_mid_delivery_nothing_is_lost_and_repeats_keep_their_id(
    office, database, mailbox, receiver
):
    hook = office.to("webhook", receiver.url)
    alerts = office.publish(*(f"oil {number}" for number in range(400)))
    for arrivals in (30, 330):
        with sender(database, mailbox, lease=2) as process:

            def answer(request, arrivals=arrivals, process=process):
                if len(receiver.requests) >= arrivals:
                    process.kill()
                return 200, {}, b""

            receiver.answer = answer
            process.wait(120)
    receiver.answer = lambda request: (200, {}, b"")
    eventually(lambda: office.send() or office.states(hook) == ["sent"] * 400, 120)

    ids = defaultdict(list)
    for request in receiver.requests:
        event = Webhook(hook.secret).verify(request.body, request.headers)
        ids[event["data"]["id"]].append(request.headers["webhook-id"])
    assert set(ids) == {alert.id for alert in alerts}
    assert any(len(seen) > 1 for seen in ids.values()), "the kill interrupted nothing"
    assert all(len(set(seen)) == 1 for seen in ids.values())
    assert len({seen[0] for seen in ids.values()}) == 400


@pytest.mark.slow
def test_killed_as_the_mail_is_accepted_the_repeat_is_the_same_message(office, database, mailbox):
    reader = office.to_reader()
    office.publish("oil 1", "oil 2")
    with sender(database, mailbox, lease=2) as process:
        mailbox.on_mail = lambda mail: (process.kill(), process.wait())
        process.wait(120)
    office.publish("oil 3")
    eventually(lambda: office.send() or office.states(reader) == ["sent"] * 2)
    first, repeat, later = mailbox.mails
    assert (first.message["message-id"], first.text) == (repeat.message["message-id"], repeat.text)
    assert later.subject == "oil: oil 3"


def test_several_servers_send_each_thing_once(office, database, mailbox, receiver):
    office.to_reader()
    hooks = [office.to("webhook", f"{receiver.url}/{number}") for number in range(3)]
    with ExitStack() as stack:
        for _ in range(3):
            service = stack.enter_context(FilterService.open(database, office.service.settings))
            stack.enter_context(running(service, [run]))
        for batch in range(5):
            office.publish(*(f"oil {batch}-{number}." for number in range(10)))
            time.sleep(0.1)
        eventually(lambda: all(office.states(hook) == ["sent"] * 50 for hook in hooks), 120)
        eventually(lambda: any("oil 4-9." in mail.text for mail in mailbox.mails))
    assert len(receiver.requests) == 150
    text = "".join(mail.text for mail in mailbox.mails)
    assert {text.count(f"oil {batch}-{number}.") for batch in range(5) for number in range(10)} == {
        1
    }


def test_a_hanging_receiver_delays_no_other_and_its_lease_is_kept(office, receiver, mailbox):
    office.service.settings.delivery_lease_seconds = 3
    office.service.settings.delivery_timeout_seconds = 300
    release = threading.Event()
    with Receiver() as hanging, running(office.service, [run, run]):
        hanging.answer = lambda request: release.wait(300) and (200, {}, b"")
        slow = office.to("webhook", hanging.url)
        office.to("webhook", receiver.url)
        office.publish("oil 1")
        eventually(lambda: hanging.requests)
        office.publish("oil 2")
        eventually(lambda: len(receiver.accepted) == 2)
        time.sleep(3.5)
        release.set()
        eventually(lambda: office.states(slow) == ["sent"] * 2)
        assert len(hanging.requests) == 2


async def test_a_clean_stop_records_what_was_in_flight(office, receiver):
    hook = office.to("webhook", receiver.url)
    office.publish("oil 1")
    release = threading.Event()
    receiver.answer = lambda request: release.wait(60) and (200, {}, b"")
    task = asyncio.create_task(run(office.service))
    await asyncio.to_thread(eventually, lambda: receiver.requests)
    task.cancel()
    await asyncio.sleep(0.05)
    release.set()
    await asyncio.gather(task, return_exceptions=True)
    assert office.states(hook) == ["sent"]
    office.publish("oil 2")
    await send_due(office.service)
    assert len(receiver.requests) == 2


def test_withdrawing_and_erasing_cancel_what_waits(office, receiver, mailbox, clock):
    office.service.subscribe(Profile(id="zeppelin", rule="airship"))
    office.to_reader()
    hook = office.to("webhook", receiver.url, profiles=["oil", "zeppelin"])
    receiver.status, mailbox.reply = 500, "451 Later"
    office.publish(document("quokka oil", id="wrong"), "airship", "plain oil")
    office.send()
    office.service.withdraw("wrong")
    office.service.unsubscribe("zeppelin", erase=True)
    with office.service.database.read() as connection:
        rows = [connection.execute(sa.select(table)).all() for table in metadata.sorted_tables]
    stored = repr([tuple(row) for table in rows for row in table])
    assert "plain oil" in stored and "quokka" not in stored and "zeppelin" not in stored

    receiver.status, mailbox.reply = 200, "250 OK"
    for _ in range(3):
        clock.shift(61)
        office.send()
    assert [request.json["data"]["title"] for request in receiver.accepted] == ["plain oil"]
    assert [mail.subject for mail in mailbox.mails] == ["oil: plain oil"]
    assert office.states(hook) == ["cancelled", "cancelled", "sent"]
    assert office.get(hook.id).profiles == ("oil",)


def test_the_owner_is_told_once_when_a_channel_stays_broken(office, receiver, mailbox, clock):
    office.to_reader(profiles=["gas"])
    office.to("webhook", receiver.url + "/password")
    receiver.status = 500
    office.publish("oil is up")
    for minutes in range(0, 120, 10):
        office.send()
        assert minutes >= 30 or not mailbox.mails
        clock.shift(600)
    (warning,) = mailbox.mails
    assert warning.subject == "Alerts are not reaching the webhook at 127.0.0.1"
    assert "HTTP 500" in warning.text and "password" not in warning.text
    receiver.status = 200
    clock.shift(3600)
    office.send()
    assert (office.notices(), len(mailbox.mails)) == ([], 1)


def test_faults_that_come_together_are_one_message(office, mailbox, clock):
    office.to_reader()
    with office.service.database.write() as connection:
        for name in "abca":
            notices.raise_notice(connection, "admin", name, f"Feed {name} is broken", "Cause.")
        notices.clear_notice(connection, "admin", "b")
    clock.shift(10)
    office.send()
    (mail,) = mailbox.mails
    assert mail.subject == "Feed a is broken (and 1 more)"
    assert "Feed c" in mail.text and "Feed b" not in mail.text


def test_the_log_is_pruned_but_keeps_what_can_be_replayed(office, receiver, clock):
    hook = office.to("webhook", receiver.url)
    for receiver.status in (200, 410):
        office.publish("oil")
        office.send()
    with office.service.database.write() as connection:
        assert outbox.prune(connection, time.time() - 3600, 10) == 0
        assert outbox.prune(connection, time.time() + 1, 10) == 1
    assert office.states(hook) == ["failed"]


STEPS = ["publish", "send", "wait", "break", "mend", "pause", "resume", "replay", "gone"]


@settings(max_examples=15)
@given(st.lists(st.sampled_from(STEPS), min_size=10, max_size=30))
def test_whatever_happens_each_alert_is_accepted_exactly_once(clock, receiver, steps):
    receiver.accepted.clear()
    with FilterService.open(":memory:", Settings(**SETTINGS)) as service:
        service.subscribe(Profile(id="oil", rule="oil"))
        office = Office(service, None)
        hook = office.to("webhook", receiver.url)
        for step in [*steps, "mend", "resume", "replay", "send"]:
            if step == "publish":
                office.publish("oil", "more oil")
            elif step == "send":
                office.send()
            elif step == "wait":
                clock.shift(40 * 3600)
            elif step in ("pause", "resume"):
                office.change(hook.id, paused=step == "pause")
            elif step != "replay":
                receiver.status = {"break": 500, "mend": 200, "gone": 410}[step]
            elif not office.get(hook.id).paused:
                office.replay(hook.id)
        accepted = Counter(request.json["data"]["id"] for request in receiver.accepted)
        assert accepted == Counter(alert.id for alert in service.alerts())

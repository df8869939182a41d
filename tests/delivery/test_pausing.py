"""A pause skips only what arrives during it, and the log names those alerts."""

from random import Random

import pytest

from filter_service.delivery import enqueue, readers
from tests.delivery.office import sqlite_only

DAY = 86_400


def test_a_digest_that_is_paused_and_resumed_at_once_loses_nothing(office, mailbox, clock):
    reader = office.to_reader(schedule="daily")
    office.publish("oil one", "oil two")
    assert office.change(reader.id, paused=True).waiting == 2
    assert office.change(reader.id, paused=False).waiting == 2
    office.publish("oil three")
    clock.shift(DAY)
    office.send()
    assert [mail.subject for mail in mailbox.mails] == ["Daily digest: 3 alerts for oil"]
    assert office.states(reader) == ["sent"]


@pytest.mark.parametrize("schedule", ["instant", "daily"])
def test_each_alert_is_sent_or_else_logged_as_skipped(
    office, mailbox, clock, monkeypatch, schedule
):
    monkeypatch.setattr(enqueue, "ALERTS_A_MESSAGE", 3)
    reader, paused, arrived = office.to_reader(schedule=schedule), False, {True: [], False: []}
    steps = Random(0).choices(["publish", "switch", "send", "wait"], [6, 5, 1, 1], k=70)
    for number, step in enumerate(steps):
        if step == "publish":
            arrived[paused] += office.publish(f"oil {number}.")
        elif step == "switch":
            office.change(reader.id, paused=(paused := not paused))
        else:
            clock.shift(DAY if step == "wait" else 1)
            office.send()
    office.change(reader.id, paused=False)
    clock.shift(DAY)
    office.send()
    text = "".join(mail.text for mail in mailbox.mails)
    for during_pause, alerts in arrived.items():
        assert {text.count(f"* {alert.title}") for alert in alerts} == {0 if during_pause else 1}
    skipped = office.log(reader.id, state="cancelled")
    assert {one.cause for one in skipped} == {"skipped during a pause"}
    assert sorted(item for one in skipped for item in one.items) == [a.id for a in arrived[True]]


@sqlite_only
def test_a_channel_that_was_paused_for_being_gone_skips_nothing(office, receiver):
    chat, receiver.status = office.to("chat", f"ntfy://{receiver.host}/topic"), 410
    for title in "oil one", "oil two":
        office.publish(title)
        office.send()
    receiver.status = 200
    assert office.change(chat.id, paused=False).waiting == 1
    assert office.replay(chat.id) == 2
    office.send()
    assert len(receiver.accepted) == 2


@sqlite_only
def test_nothing_is_replayed_to_a_reader_who_has_unsubscribed(office, mailbox):
    reader = office.to_reader()
    mailbox.reply = "550 5.2.2 Mailbox full"
    office.publish("oil is up")
    office.send()
    mailbox.reply = "250 OK"
    readers.unsubscribe(office.service, mailbox.refused[0].token("Unsubscribe"))
    office.change(reader.id, paused=False)
    assert office.replay(reader.id) == 0
    office.send()
    assert mailbox.mails == []

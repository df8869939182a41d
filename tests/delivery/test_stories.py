"""The inbox, mail and Atom agree on which alert stands for a story, and on their order."""

import io

import feedparser
import pytest

from filter_service import Document, Profile
from filter_service.delivery import atom
from filter_service.inbox import Choice, Inbox
from tests.delivery.office import document

WIRE = (
    "The port reopened its oil terminal on Friday after a week of repairs to the loading arms,"
    " and the eleven tankers that had waited in the bay began to berth in the order they came."
)


def copy(name):
    return Document(id=name, title=f"Terminal reopens, says {name}", text=WIRE, source=name)


def in_inbox(office, **choice):
    cards = Inbox(office.service).page(Choice(**choice)).cards
    return ["".join(piece for piece, _ in card.title) for card in cards]


def in_feed(office, feed):
    body = atom.feed(office.service, feed.address.rpartition("/")[2])
    return [entry.title for entry in feedparser.parse(io.BytesIO(body.encode())).entries]


@pytest.mark.parametrize("queued", [False, True])
def test_a_copy_takes_the_place_of_a_withdrawn_story(office, mailbox, queued):
    reader, feed = office.to_reader(), office.to("atom")
    office.publish(copy("alpha"), copy("beta"), copy("gamma"))
    if queued:
        settings = office.service.settings
        host, settings.smtp_host = settings.smtp_host, None
        office.send()
        assert office.states(reader) == ["retrying"]
        settings.smtp_host = host
        office.replay(reader.id)
    office.service.withdraw("alpha")
    office.send()

    title = copy("beta").title
    assert [mail.subject for mail in mailbox.mails] == [f"oil: {title}"]
    assert in_inbox(office) == in_feed(office, feed) == [title]
    assert [alert.duplicate_of for alert in office.publish(copy("delta"))] == ["beta"]
    office.send()
    assert len(mailbox.mails) == 1


def test_a_story_that_was_mailed_is_not_mailed_again_for_its_copy(office, mailbox):
    office.to_reader()
    office.publish(copy("alpha"))
    office.send()
    office.publish(copy("beta"))
    office.service.withdraw("alpha")
    office.send()
    assert len(mailbox.mails) == 1


def test_mail_and_inbox_rank_alike(office, mailbox):
    service = office.service
    service.publish((document(f"old {number}") for number in range(64)), history=True)
    service.subscribe(Profile(id="fixed", query="ferry", threshold=0.05))
    service.subscribe(Profile(id="auto", query="tidal barrage"))
    office.to_reader()
    alerts = office.publish(
        document("ferry", text=" ferry " * 9 + "quay dock pier"),
        document("tidal barrage", text="tidal barrage " + "quay dock pier " * 3),
        "oil",
    )
    office.send()

    by_cosine = [alert.title for alert in sorted(alerts, key=lambda alert: -alert.score)]
    best = in_inbox(office, order="best")
    (mail,) = mailbox.mails
    assert sorted(best, key=mail.text.index) == best != by_cosine

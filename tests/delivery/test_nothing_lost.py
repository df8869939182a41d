"""Whatever happens to documents, each matching story that stands is shown, and is sent once."""

from collections import Counter
from random import Random

import pytest

from filter_service import Document, FilterService
from filter_service.inbox import Choice, Inbox
from tests.delivery.office import Office
from tests.delivery.test_stories import in_feed

STORIES, SITES, EDITS = range(6), "abc", ["", " Cocoa rose.", " Cocoa fell."]
ACTIONS = ["publish"] * 8 + ["withdraw", "withdraw", "send", "send", "restart"]


def version(story, site, edit):
    """Each site has a copy. Even stories are about oil at once, odd ones only after an edit."""
    words = Random(story).choices([f"w{n}" for n in range(500)], k=60)
    subject = " oil" if story % 2 == 0 or edit else ""
    text = f"{' '.join(words)}{subject}.{edit}"
    return Document(id=f"{story}{site}", title=f"Story{story}x", text=text, source=site)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("database", "seed"),
    [*(("sqlite", seed) for seed in range(12)), *(("postgresql", seed) for seed in range(9, 15))],
    indirect=["database"],
)
def test_through_edits_reverts_copies_withdrawals_and_restarts(
    office, database, mailbox, receiver, seed
):
    random, settings = Random(seed), office.service.settings
    office.to_reader(), office.to("webhook", receiver.url)
    feed = office.to("atom")
    current, matched, withdrawals, erased, opened = {}, set(), Counter(), Counter(), []
    for action in random.choices(ACTIONS, k=60):
        if action == "publish":
            document = version(*map(random.choice, (STORIES, SITES, EDITS)))
            refused = {}
            office.service.publish(document, on_refused=lambda *why: refused.update(why=why))  # noqa: B023
            if not refused:
                current[document.id] = document
                matched |= {document.id} if " oil" in document.text else set()
        elif action == "withdraw" and current:
            office.service.withdraw(name := random.choice(sorted(current)))
            del current[name]
            matched.discard(name)
            withdrawals[name] += 1
            erased[int(name[0])] += all(other[0] != name[0] for other in current)
        elif action == "send":
            office.send()
        elif action == "restart":
            opened.append(FilterService.open(database, settings))
            office = Office(opened[-1], mailbox)
    office.send()

    service, standing = office.service, sorted({current[name].title for name in matched})
    assert service.documents(f"{n}{site}" for n in STORIES for site in SITES) == current
    assert sorted(alert.document_id for alert in service.alerts()) == sorted(matched)
    cards = Inbox(service).page(Choice()).cards
    assert sorted(current[card.document_id].title for card in cards) == standing != []
    assert sorted(in_feed(office, feed)) == standing
    mailed = {n: sum(f"Story{n}x" in mail.text for mail in mailbox.mails) for n in STORIES}
    for n, times in mailed.items():  # once every copy is erased, nothing is left to know it by
        assert (f"Story{n}x" in standing) <= times <= 1 + erased[n]
    hooked = Counter(request.json["data"]["document_id"] for request in receiver.accepted)
    assert all(1 <= hooked[name] <= 1 + withdrawals[name] for name in matched)
    for each in opened:
        each.close()

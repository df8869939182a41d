"""The steps that the tests of delivery share."""

import asyncio
import itertools

import pytest

from filter_service import Document
from filter_service.delivery import Destination, Destinations, readers, send_due

SETTINGS = {"allowed_networks": "127.0.0.1/32", "delivery_burst_seconds": 0}

sqlite_only = pytest.mark.parametrize("database", ["sqlite"], indirect=True)
"""For tests that are about a channel or a page, and not about the store."""

_numbers = itertools.count()


def document(title, **fields):
    """Its text is like no other's, so it is a story of its own."""
    number = next(_numbers)
    filler = " ".join(f"w{number}x{word}" for word in range(12))
    return Document(**{"id": f"d{number}", "title": title, "text": filler} | fields)


class Office(Destinations):
    def __init__(self, service, mailbox, owner="admin"):
        super().__init__(service, owner)
        self.service, self.mailbox = service, mailbox

    def to(self, kind, address="", **fields):
        return self.add(Destination(kind=kind, address=address, **fields))

    def to_reader(self, address="reader@example.org", **fields):
        """An e-mail destination, confirmed through the link that it was sent."""
        added = self.to("email", address, **fields)
        self.send()
        readers.confirm(self.service, self.mailbox.mails.pop().token("Confirm"))
        return added

    def publish(self, *titles):
        documents = [document(title) if isinstance(title, str) else title for title in titles]
        return self.service.publish(documents)

    def send(self):
        asyncio.run(send_due(self.service))

    def states(self, destination):
        log = self.log(destination.id, limit=10_000)
        return [delivery.state for delivery in reversed(log) if delivery.purpose == "alerts"]

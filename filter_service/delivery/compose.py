"""From a delivery's ids to its content, so that what was erased meanwhile is never sent."""

from collections.abc import Sequence

from sqlalchemy import Connection

from filter_service.core import alerts
from filter_service.delivery import notices
from filter_service.delivery.links import Links
from filter_service.delivery.message import Message
from filter_service.delivery.stored import StoredDestination
from filter_service.delivery.stories import add_excerpts, read_stories, undelivered
from filter_service.model.destination import Delivery
from filter_service.settings import Settings

IN_FULL = 40
"""The best stories of a message get an excerpt. The others get a line."""

ERASED = "the document was withdrawn or has expired, or the profile was erased"


def compose(
    connection: Connection,
    settings: Settings,
    destination: StoredDestination,
    due: Sequence[Delivery],
) -> tuple[list[Message], dict[int, str]]:
    """The messages to send, and for each delivery that has nothing left to say, the reason."""
    links = Links(settings.base_url, destination)
    messages = [Message(delivery, destination, links) for delivery in due]
    if destination.definition.for_people:
        reasons = {m.delivery.id: _fill(connection, settings, m) for m in messages}
        empty = {number: reason for number, reason in reasons.items() if reason}
    else:
        found = alerts.load(connection, (item for delivery in due for item in delivery.items))
        for message in messages:
            message.alert = next(map(found.get, message.delivery.items), None)
        empty = {m.delivery.id: ERASED for m in messages if m.delivery.items and not m.alert}
    return [message for message in messages if message.delivery.id not in empty], empty


def _fill(connection: Connection, settings: Settings, message: Message) -> str | None:
    delivery, destination = message.delivery, message.destination
    if delivery.purpose == "confirmation" and destination.confirmed:
        return "the address is already confirmed"
    if delivery.purpose == "notice":
        standing = notices.standing(connection, destination.owner)
        message.notices = [standing[item] for item in delivery.items if item in standing]
        return None if message.notices else "the fault was over before the notice went out"
    if delivery.purpose == "alerts":
        if not (stories := read_stories(connection, delivery.items)):
            return ERASED
        message.stories = undelivered(connection, destination.id, delivery.id, stories)
        add_excerpts(connection, message.stories[:IN_FULL], settings.language)
        return None if message.stories else "an earlier message already had this story"
    return None

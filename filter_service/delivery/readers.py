"""What the recipient of a message can do through its signed links, without an account."""

from sqlalchemy import Connection

from filter_service.core import FilterService
from filter_service.delivery import outbox, stored
from filter_service.delivery.destinations import Destinations
from filter_service.delivery.links import Action, follow
from filter_service.delivery.message import ERASED, Message, compose
from filter_service.delivery.stored import StoredDestination
from filter_service.delivery.stories import SentStory, add_excerpts, read_stories
from filter_service.errors import NotFoundError


def destination_of(service: FilterService, action: Action, token: str) -> StoredDestination:
    with service.database.read() as connection:
        return follow(connection, action, token)[0]


def confirm(service: FilterService, token: str) -> StoredDestination:
    destination = destination_of(service, "confirm", token)
    number = destination.id
    if destination.status == "unsubscribed":
        Destinations(service, destination.owner).change(number, paused=False)
    with service.database.write() as connection:
        stored.update(connection, number, confirmed=True)
        return stored.get(connection, number)


def unsubscribe(service: FilterService, token: str) -> StoredDestination:
    """Pause the destination. Its owner cannot resume it until the address is confirmed again."""
    number = destination_of(service, "unsubscribe", token).id
    with service.database.write() as connection:
        stored.update(connection, number, paused=True, confirmed=False)
        outbox.end_waiting(connection, number, "cancelled", "the reader unsubscribed")
        return stored.get(connection, number)


def story_to_vote_on(service: FilterService, token: str) -> SentStory:
    with service.database.read() as connection:
        story = _story(connection, token)
        add_excerpts(connection, [story], service.settings.language)
        return story


def vote(service: FilterService, token: str, relevant: bool | None) -> None:
    with service.database.read() as connection:
        alert = _story(connection, token).alert
    service.feedback(alert.profile_id, alert.document_id, relevant, owner=alert.owner)


def message(service: FilterService, token: str) -> Message:
    with service.database.read() as connection:
        destination, number = follow(connection, "message", token)
        if not (delivery := outbox.get(connection, destination.id, number)):
            raise NotFoundError("this message is no longer kept; its alerts are in the inbox")
        messages, empty = compose(connection, service.settings, destination, [delivery])
    if not messages:
        raise NotFoundError(empty[number])
    return messages[0]


def _story(connection: Connection, token: str) -> SentStory:
    if stories := read_stories(connection, [follow(connection, "vote", token)[1]]):
        return stories[0]
    raise NotFoundError(ERASED)

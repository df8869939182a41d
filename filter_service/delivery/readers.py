"""What the recipient of a message can do through its signed links, without an account."""

from sqlalchemy import Connection

from filter_service.core import FilterService
from filter_service.delivery import outbox, pausing, stored
from filter_service.delivery.links import Action, follow
from filter_service.delivery.message import ERASED, Message, compose
from filter_service.delivery.stored import StoredDestination
from filter_service.delivery.stories import SentStory, add_excerpts, read_stories
from filter_service.errors import NotFoundError


def destination_of(service: FilterService, action: Action, token: str) -> StoredDestination:
    with service.database.read() as connection:
        return follow(connection, action, token)[0]


def confirm(service: FilterService, token: str) -> StoredDestination:
    number = destination_of(service, "confirm", token).id  # a wrong token takes no write lock
    with service.database.write() as connection:
        if (destination := stored.get(connection, number)).status == "unsubscribed":
            pausing.resume(connection, destination)
        stored.update(connection, number, confirmed=True)
        return stored.get(connection, number)


def unsubscribe(service: FilterService, token: str) -> StoredDestination:
    number = destination_of(service, "unsubscribe", token).id
    with service.database.write() as connection:
        pausing.unsubscribe(connection, stored.get(connection, number))
        return stored.get(connection, number)


def story_to_vote_on(service: FilterService, token: str) -> SentStory:
    with service.database.read() as connection:
        _, story = _story(connection, token)
        add_excerpts(connection, [story], service.settings.language)
        return story


def vote(service: FilterService, token: str, relevant: bool | None) -> None:
    with service.database.read() as connection:
        owner, story = _story(connection, token)
    service.feedback(story.alert.profile_id, story.alert.document_id, relevant, owner=owner)


def message(service: FilterService, token: str) -> Message:
    with service.database.read() as connection:
        destination, number = follow(connection, "message", token)
        if not (delivery := outbox.get(connection, destination.id, number)):
            raise NotFoundError("this message is no longer kept; its alerts are in the inbox")
        messages, empty = compose(connection, service.settings, destination, [delivery])
    if not messages:
        raise NotFoundError(empty[number])
    return messages[0]


def _story(connection: Connection, token: str) -> tuple[str, SentStory]:
    """Return the owner and the story of a link to vote."""
    destination, alert = follow(connection, "vote", token)
    if stories := read_stories(connection, [alert]):
        return destination.owner, stories[0]
    raise NotFoundError(ERASED)

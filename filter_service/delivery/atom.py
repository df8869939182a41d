"""A private Atom feed. Its reader fetches it, so nothing waits in the outbox."""

import hashlib
from datetime import UTC, datetime

from filter_service.core import FilterService
from filter_service.delivery import notices, pending
from filter_service.delivery.links import Links, follow
from filter_service.delivery.rendering import templates
from filter_service.delivery.stories import add_excerpts, read_stories
from filter_service.inbox.excerpts import one_line

PAGE = 200


def feed(service: FilterService, token: str, before: int | None = None) -> str:
    """The latest alerts, each story once. Older ones follow the `next` link of RFC 5005."""
    with service.database.read() as connection:
        destination, _ = follow(connection, "feed", token)
        ids = pending.latest(connection, destination, before, PAGE)
        stories = [] if destination.definition.paused else read_stories(connection, ids)
        add_excerpts(connection, stories, service.settings.language)
        standing = {} if before else notices.standing(connection, destination.owner)
    stories.sort(key=lambda story: -story.lead.id)
    times = [story.lead.created for story in stories] + [n.created for n in standing.values()]
    return templates.get_template("feed.xml").render(
        name=f"urn:filter-service:{hashlib.sha256(destination.secret).hexdigest()[:24]}",
        profiles=destination.definition.profiles,
        links=Links(service.settings.base_url, destination),
        updated=max(times, default=datetime.fromtimestamp(0, UTC)),
        older=ids[-1] if len(ids) == PAGE else None,
        stories=stories,
        notices=standing,
        one_line=one_line,
    )

"""A private Atom feed. Its reader fetches it, so nothing waits in the outbox."""

import hashlib
from datetime import UTC, datetime

from filter_service.core import FilterService
from filter_service.db.alert_log import END
from filter_service.delivery import notices, stored
from filter_service.delivery.links import Links, follow
from filter_service.delivery.rendering import templates
from filter_service.delivery.stories import add_excerpts, read_stories
from filter_service.inbox.excerpts import one_line

PAGE = 200


def feed(service: FilterService, token: str, before: int | None = None) -> str:
    """The latest alerts, each story once. Older ones follow the `next` link of RFC 5005."""
    with service.database.read() as connection:
        destination, _ = follow(connection, "feed", token)
        end = END if before is None else before
        latest = stored.pending_alerts(connection, destination, PAGE, before=end, newest_first=True)
        ids = latest.id.tolist()
        stories = [] if destination.definition.paused else read_stories(connection, ids)
        add_excerpts(connection, stories, service.settings.language)
        active = {} if before else notices.active(connection, destination.owner)
    stories.sort(key=lambda story: -story.lead.id)
    times = [story.lead.created for story in stories] + [n.created for n in active.values()]
    return templates.get_template("feed.xml").render(
        name=f"urn:filter-service:{hashlib.sha256(destination.secret).hexdigest()[:24]}",
        profiles=destination.definition.profiles,
        links=Links(service.settings.base_url, destination),
        updated=max(times, default=datetime.fromtimestamp(0, UTC)),
        older=ids[-1] if len(ids) == PAGE else None,
        stories=stories,
        notices=active,
        one_line=one_line,
    )

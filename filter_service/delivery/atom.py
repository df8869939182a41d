"""A private Atom feed. Its reader fetches it, so nothing waits in the outbox."""

import hashlib
from datetime import UTC, datetime

from filter_service.core import FilterService
from filter_service.db.schema import alerts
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
        latest = stored.pending_alerts(connection, destination).order_by(alerts.c.id.desc())
        if before is not None:
            latest = latest.where(alerts.c.id < min(max(before, 0), 1 << 62))
        ids = connection.scalars(latest.limit(PAGE)).all()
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

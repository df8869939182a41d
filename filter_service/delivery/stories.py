"""Alerts as people read them: each story once, best first, with an excerpt."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import orjson
from sqlalchemy import Connection

from filter_service.delivery.excerpts import Excerpt, Highlighter, one_line, publisher, safe_link
from filter_service.engine.analysis import Analyzer, visible_text
from filter_service.model import Alert
from filter_service.store import documents, news
from filter_service.store.news import Source


@dataclass
class Story:
    alert: Alert
    """The best of its alerts. A vote goes to this one's profile."""
    source: Source
    title: str
    profiles: list[str] = field(default_factory=list)
    """Every profile that it matched, the best first."""
    excerpt: Excerpt = field(default_factory=list)

    @property
    def url(self) -> str | None:
        return safe_link(self.alert.url)

    @property
    def publisher(self) -> str:
        return publisher(self.alert.source, self.alert.url)


def read_stories(connection: Connection, ids: Iterable[int]) -> list[Story]:
    alerts = news.load(connection, ids)
    sources = news.sources(connection, alerts)
    stories: dict[int, Story] = {}
    for alert in sorted(alerts.values(), key=lambda alert: (-alert.score, alert.id)):
        source = sources[alert.id]
        story = stories.setdefault(source.story, Story(alert, source, one_line(alert.title or "")))
        story.profiles.append(alert.profile_id)
    for story in stories.values():
        story.profiles = list(dict.fromkeys(story.profiles))
        if not story.title:
            (document,) = documents.bodies(connection, [story.source.version]).values()
            story.title = one_line(visible_text(document), 90) or story.alert.document_id
    return list(stories.values())


def add_excerpts(connection: Connection, stories: Iterable[Story], language: str) -> None:
    stories, analyzer = list(stories), Analyzer(language)
    definitions = news.definitions(connection, {story.source.profile for story in stories})
    for story in stories:  # one at a time, since a document can be megabytes long
        (document,) = documents.bodies(connection, [story.source.version]).values()
        profile = orjson.loads(definitions[story.source.profile] or "{}")
        story.excerpt = Highlighter([profile], analyzer, language).excerpt(document)
        if "".join(piece for piece, _ in story.excerpt) == story.title:
            story.excerpt = []


def by_profile(stories: Iterable[Story]) -> dict[str, list[Story]]:
    """Each story under the profile that it fits best. The order of the stories is kept."""
    groups: dict[str, list[Story]] = {}
    for story in stories:
        groups.setdefault(story.alert.profile_id, []).append(story)
    return groups

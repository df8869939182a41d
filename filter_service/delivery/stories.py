"""Alerts as people are sent them: each story once, best first, with an excerpt."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple

import orjson
from sqlalchemy import Connection, func, select

from filter_service.core import alerts, documents, stories
from filter_service.db import schema
from filter_service.db.dialects import among, tuples, upsert
from filter_service.engine.analysis import Analyzer
from filter_service.inbox import excerpts
from filter_service.inbox.excerpts import Excerpt, Highlighter, one_line

a, d, p, t = schema.alerts.c, schema.documents.c, schema.profiles.c, schema.delivered_stories.c


class ShownAlert(NamedTuple):
    """What people see of an alert. It leaves out the profile's metadata, which can be large."""

    id: int
    profile_id: str
    document_id: str
    title: str | None
    url: str | None
    source: str | None
    published: datetime | None
    created: datetime


@dataclass
class SentStory:
    story: stories.Story
    lead: ShownAlert
    """Its document is the one that is shown."""
    alert: ShownAlert
    """The best of the profiles' leads. A vote goes to this one."""
    title: str
    profiles: list[str]
    """Every profile that it matched, the best first."""
    excerpt: Excerpt = field(default_factory=list)

    @property
    def others(self) -> str:
        """Name the other profiles that it matched, if any."""
        return first_three(self.profiles[1:])

    @property
    def url(self) -> str | None:
        return excerpts.safe_link(self.lead.url)

    @property
    def publisher(self) -> str:
        return excerpts.publisher(self.lead.source, self.lead.url)


def read_stories(connection: Connection, ids: Iterable[int]) -> list[SentStory]:
    """Load the stories of these alerts, best first. A copy takes an erased document's place."""
    query = select(d.story, a.profile, a.owner).select_from(alerts.with_documents)
    rows = tuples(connection, query.where(among(connection, a.id, ids)).order_by(a.id))
    if not rows:
        return []
    numbers, profiles, owners = zip(*rows, strict=True)
    wanted, found = set(zip(numbers, profiles, strict=True)), []
    for number, story in stories.load(connection, numbers, a.owner == owners[0]).items():
        if served := [alert for alert in story.alerts if (number, alert.profile) in wanted]:
            found.append(stories.Story(number, served))
    leads = _shown(connection, (lead.id for story in found for lead in story.best_first))
    sent = []
    for story in stories.ranked(found):
        first, best = story.alerts[0], [leads[lead.id] for lead in story.best_first]
        title = one_line(leads[first.id].title or "")
        title = title or excerpts.title_of(documents.body(connection, first.version))
        names = [alert.profile_id for alert in best]
        sent.append(SentStory(story, leads[first.id], best[0], title, names))
    return sent


def _shown(connection: Connection, ids: Iterable[int]) -> dict[int, ShownAlert]:
    name = func.coalesce(p.former_name, p.name)
    query = select(a.id, name, d.id, d.title, d.url, d.source, d.published, d.created)
    query = query.select_from(
        alerts.with_documents.outerjoin(schema.profiles, p.number == a.profile)
    )
    shown = {}
    for *fields, published, created in tuples(
        connection, query.where(among(connection, a.id, ids))
    ):
        fields += (
            published and datetime.fromisoformat(published),
            datetime.fromtimestamp(created, UTC),
        )
        shown[fields[0]] = ShownAlert(*fields)
    return shown


def add_excerpts(connection: Connection, sent: Sequence[SentStory], language: str) -> None:
    analyzer = Analyzer(language)

    @cache
    def highlighter(profile: int) -> Highlighter:
        definition = connection.scalar(select(p.definition).where(p.number == profile))
        return Highlighter([orjson.loads(definition or "{}")], analyzer, language)

    for each in sent:  # one at a time, since a document can be megabytes long
        document = documents.body(connection, each.story.alerts[0].version)
        each.excerpt = highlighter(each.story.best_first[0].profile).excerpt(document)


def first_three(names: list[str]) -> str:
    more = len(names) - 3
    return ", ".join(names[:3]) + (f" and {more:,} more" if more > 0 else "")


def by_profile(sent: Iterable[SentStory]) -> dict[str, list[SentStory]]:
    """Group the stories under the profile that each fits best, keeping their order."""
    groups: dict[str, list[SentStory]] = {}
    for each in sent:
        groups.setdefault(each.alert.profile_id, []).append(each)
    return groups


def undelivered(
    connection: Connection, destination: int, delivery: int, sent: Sequence[SentStory]
) -> list[SentStory]:
    """Return the stories that no other delivery has brought to the destination."""
    numbers = among(connection, t.story, (each.story.number for each in sent))
    query = select(t.story).where(t.destination == destination, t.delivery != delivery)
    delivered = set(connection.scalars(query.where(numbers)))
    return [each for each in sent if each.story.number not in delivered]


def mark_delivered(
    connection: Connection, destination: int, delivery: int, numbers: Sequence[int]
) -> None:
    shared = {"destination": destination, "delivery": delivery}
    if rows := [shared | {"story": number} for number in numbers]:
        connection.execute(
            upsert(connection, schema.delivered_stories).on_conflict_do_nothing(), rows
        )

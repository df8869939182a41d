"""Alerts as people are sent them: each story once, best first, with an excerpt."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import NamedTuple

import numpy as np
import orjson
from sqlalchemy import Connection, func, select

from filter_service.core import alerts, documents, stories
from filter_service.db import alert_log, schema
from filter_service.db.alert_log import Records
from filter_service.db.dialects import among, tuples, upsert
from filter_service.engine.analysis import Analyzer
from filter_service.inbox import excerpts
from filter_service.inbox.excerpts import Excerpt, Highlighter, one_line

p, t = schema.profiles.c, schema.delivered_stories.c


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
    given = alert_log.by_ids(connection, ids)
    if not given:
        return []
    numbers = dict.fromkeys(given.story.tolist())
    found = alert_log.of_stories(connection, numbers, int(given.owner[0]))
    served = np.isin(found.story << 32 | found.profile, given.story << 32 | given.profile)
    leads = found.where(served & found.leads_profile)
    shown, by_number, sent = _shown(connection, leads), stories.grouped(leads), []
    for story in map(by_number.__getitem__, stories.ranked(leads, numbers)):
        first, best = shown[story.alerts.id[0]], [shown[at] for at in story.leads.id.tolist()]
        title = one_line(first.title or "")
        title = title or excerpts.title_of(
            documents.body(connection, int(story.alerts.document[0]))
        )
        sent.append(SentStory(story, first, best[0], title, [alert.profile_id for alert in best]))
    return sent


def _shown(connection: Connection, leads: Records) -> dict[int, ShownAlert]:
    numbers, seqs = leads.profile.tolist(), leads.document.tolist()
    query = select(p.number, func.coalesce(p.former_name, p.name))
    names = dict(tuples(connection, query.where(among(connection, p.number, set(numbers)))))
    versions = alerts.describe_versions(connection, set(seqs))
    columns = zip(leads.id.tolist(), numbers, seqs, leads.created.tolist(), strict=True)
    return {
        at: ShownAlert._make((at, names[number], *versions[seq], schema.moment(created)))
        for at, number, seq, created in columns
    }


def add_excerpts(connection: Connection, sent: Sequence[SentStory], language: str) -> None:
    analyzer = Analyzer(language)

    @cache
    def highlighter(profile: int) -> Highlighter:
        definition = connection.scalar(select(p.definition).where(p.number == profile))
        return Highlighter([orjson.loads(definition or "{}")], analyzer, language)

    for each in sent:  # one at a time, since a document can be megabytes long
        document = documents.body(connection, int(each.story.alerts.document[0]))
        each.excerpt = highlighter(int(each.story.leads.profile[0])).excerpt(document)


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

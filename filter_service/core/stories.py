"""Which alert stands for a story, and how stories rank. Every reader of alerts asks here.

A story is a document with its near-duplicates. Its *lead*, for a profile or for a reader of
several, is their earliest alert whose document is still stored: when that document is erased, the
next copy takes its place. A story ranks by the best of its profiles' leads.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, exists, literal_column, or_, select, update

from filter_service.core.alerts import raised_by
from filter_service.db.dialects import among, tuples
from filter_service.db.schema import alerts, documents, is_copy, is_leading_copy, is_stored

a, d = alerts.c, documents.c

_VERSIONS_A_QUERY = 50
_EVEN_COSINE = 0.25
"""The cosine at which about half of the alerts are wanted, over the labelled collections."""


class StoryAlert(NamedTuple):
    id: int
    version: int
    profile: int
    score: float
    confidence: float | None

    @property
    def rank(self) -> float:
        """The chance that it is wanted. Without a confidence, the odds are cosine / 0.25."""
        if self.confidence is not None:
            return self.confidence
        return self.score / (self.score + _EVEN_COSINE)


@dataclass
class Story:
    number: int
    alerts: list[StoryAlert] = field(default_factory=list)
    """Oldest first, so the first is the story's lead."""

    @cached_property
    def leads(self) -> dict[int, StoryAlert]:
        """Each profile's earliest alert, by profile number."""
        return {alert.profile: alert for alert in reversed(self.alerts)}

    @cached_property
    def best_first(self) -> list[StoryAlert]:
        return sorted(self.leads.values(), key=lambda alert: (-alert.rank, alert.id))


def ranked(stories: Iterable[Story]) -> list[Story]:
    """Sort stories with the best first. The sort is stable."""
    return sorted(stories, key=lambda story: -story.best_first[0].rank)


def load(
    connection: Connection, numbers: Iterable[int], *chosen: ColumnElement[bool]
) -> dict[int, Story]:
    """Load these stories with the alerts that satisfy `chosen`, leaving out those with none."""
    return _load(connection, list(numbers), is_copy, *chosen)


def load_leads(connection: Connection, numbers: Iterable[int]) -> dict[int, Story]:
    """As `load`, but skip the copies that hold no lead. Only `Story.leads` is then complete."""
    return _load(connection, list(numbers), is_leading_copy)


def promote_leads(connection: Connection, numbers: Iterable[int]) -> None:
    """After an erasure, set `fresh_alerts` on the copies that now hold a lead, for `load_leads`."""
    for story in load(connection, numbers).values():
        for seq, leads in Counter(alert.version for alert in story.leads.values()).items():
            connection.execute(update(documents).where(d.seq == seq).values(fresh_alerts=leads))


def is_first(owner: Any, profile: Any = None) -> ColumnElement[bool]:
    """The condition that no earlier stored version in the story alerted this owner or profile."""
    earlier, alert = documents.alias("earlier"), alerts.alias("alert")
    e = earlier.c
    alerted = exists().where(alert.c.owner == owner, raised_by(earlier, alert))
    if profile is not None:
        alerted = alerted.where(alert.c.profile == profile)
    before = exists().where(e.seq < d.seq, is_stored(earlier), alerted.correlate_except(alert))
    before = before.correlate_except(earlier)
    # The condition of `is_copy`. A partial index is of no use to a bound parameter.
    copy = before.where(e.story == d.story, e.story != e.seq, e.alerts > literal_column("0"))
    return (d.story == d.seq) | (~before.where(e.seq == d.story) & ~copy)


def _is_lead() -> ColumnElement[bool]:
    """An alert is a lead if it is no duplicate, or is the first left after an erasure."""
    original = documents.alias("original")
    erased = exists().where(original.c.seq == a.duplicate_of, ~is_stored(original))
    return a.duplicate_of.is_(None) | (erased & is_first(a.owner, a.profile))


is_lead = _is_lead()
"""The condition that a row of `alerts.with_documents` is its profile's lead."""


def _load(
    connection: Connection, numbers: list[int], copies: Any, *chosen: ColumnElement[bool]
) -> dict[int, Story]:
    copied = connection.scalars(select(d.seq).where(among(connection, d.story, numbers), copies))
    query = select(d.seq, d.story, d.first_alert, d.first_alert + d.alerts - 1).where(
        among(connection, d.seq, [*numbers, *copied]), d.alerts > 0, is_stored()
    )
    versions = tuples(connection, query)
    query = select(a.id, a.document, a.profile, a.score, a.confidence)
    rows = []
    # The ranges are spelled out: given a join and old statistics, PostgreSQL reads the whole log.
    for start in range(0, len(versions), _VERSIONS_A_QUERY):
        part = versions[start : start + _VERSIONS_A_QUERY]
        ranges = (and_(a.id.between(first, last), *chosen) for *_, first, last in part)
        rows += tuples(connection, query.where(or_(*ranges)))
    story_of = {seq: story for seq, story, *_ in versions}
    stories = {number: Story(number) for number in numbers}
    for alert in map(StoryAlert._make, sorted(rows)):
        stories[story_of[alert.version]].alerts.append(alert)
    return {number: story for number, story in stories.items() if story.alerts}

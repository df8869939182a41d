"""An owner's stories, newest first. Each is listed once, at the position of its lead."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, select

from filter_service.core import owners, profiles
from filter_service.db import alert_log
from filter_service.db.alert_log import END, Records
from filter_service.db.counters import read_counters
from filter_service.db.dialects import among
from filter_service.db.schema import read_marks, read_stories
from filter_service.engine.vectors import Flags
from filter_service.errors import NotFoundError


@dataclass(frozen=True)
class Scope:
    """An owner's alerts, or one profile's, up to the alert id `last`."""

    owner: int
    profile: int | None
    mark: int
    """The high-water mark: alerts up to this id are read."""
    last: int

    def alerts(self, connection: Connection, stories: Iterable[int]) -> Records:
        found = alert_log.of_stories(connection, stories, self.owner)
        return found if self.profile is None else found.where(found.profile == self.profile)

    def leads(self, connection: Connection, after: int = 0, before: int = END) -> Iterator[Records]:
        """Yield the leads between two ids in batches, newest first."""
        scan = partial(alert_log.scan, connection, after=after, before=before, newest_first=True)
        if self.profile is None:
            return (batch.where(batch.leads_owner) for batch in scan("owner", [self.owner]))
        return (batch.where(batch.leads_profile) for batch in scan("profile", [self.profile]))

    def is_unread(self, connection: Connection, leads: Records) -> Flags:
        unread, r = leads.id > self.mark, read_stories.c
        if stories := leads.story[unread].tolist():
            marked = select(r.story).where(
                r.owner == self.owner, among(connection, r.story, stories)
            )
            unread &= ~np.isin(leads.story, connection.scalars(marked).all())
        return unread


class Lead(NamedTuple):
    """The alert that stands for a story."""

    story: int
    version: int
    created: float
    position: int
    """Its id."""
    unread: bool


def scope_of(connection: Connection, owner: str, profile_id: str | None = None) -> Scope:
    number = None
    if profile_id is not None:
        found = profiles.numbers(connection, owner, [profile_id], unsubscribed=True)
        if not found:
            raise NotFoundError(f"no profile has the id {profile_id!r}")
        (number,) = found.values()
    owner_id = owners.find(connection, owner)
    mark = connection.scalar(select(read_marks.c.alert).where(read_marks.c.owner == owner_id))
    return Scope(owner_id, number, mark or 0, read_counters(connection).alerts)


def leads(
    connection: Connection, scope: Scope, before: int | None = None, *, unread: bool = False
) -> Iterator[Lead]:
    """Yield the leads below the position `before`, or only the unread ones."""
    for batch in scope.leads(connection, scope.mark if unread else 0, before or END):
        columns = batch.story, batch.document, batch.created, batch.id
        rows = (column.tolist() for column in (*columns, scope.is_unread(connection, batch)))
        yield from (lead for lead in map(Lead, *rows) if lead.unread or not unread)

"""What an owner has read: every alert up to a high-water mark, and single stories beyond it."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import Any

from sqlalchemy import Connection, func, select

from filter_service.core.alerts import in_buckets, with_documents
from filter_service.db import schema
from filter_service.db.dialects import AnySelect, among, put, upsert
from filter_service.db.schema import is_stored, profiles, read_marks, read_stories
from filter_service.inbox.leads import Lead, Scope, holds_lead, is_marked_read, leads

MAX_COUNTED = 100  # unread stories

a, d = schema.alerts.c, schema.documents.c


def unread(connection: Connection, scope: Scope) -> list[Lead]:
    return list(islice(leads(connection, scope, unread=True), MAX_COUNTED))


def unread_by_profile(
    connection: Connection, scope: Scope, numbers: Iterable[int]
) -> dict[int, int]:
    number = profiles.c.number
    found = _beyond_mark(connection, scope, number, a.id).where(holds_lead(number), ~is_marked_read)
    counted = found.correlate(profiles).limit(MAX_COUNTED).subquery()
    count = select(func.count()).select_from(counted).scalar_subquery()
    query = select(number, count).where(among(connection, number, numbers))
    return dict(connection.execute(query, {"owner": scope.owner}).all())


def mark_story(connection: Connection, scope: Scope, number: int) -> None:
    if story := scope.stories(connection, [number]).get(number):
        row = {"owner": scope.owner, "story": number, "profile": story.alerts[0].profile}
        connection.execute(upsert(connection, read_stories).on_conflict_do_nothing(), row)
        _compact(connection, scope)


def mark_all(connection: Connection, scope: Scope, last: int) -> None:
    if scope.profile is not None:
        rows = _beyond_mark(connection, scope, scope.profile, a.owner, d.story, a.profile)
        insert = upsert(connection, read_stories)
        insert = insert.from_select(list(read_stories.c), rows.where(a.id <= last, is_stored()))
        connection.execute(insert.on_conflict_do_nothing())
        _compact(connection, scope)
    elif scope.owner:
        _advance_mark(connection, scope, min(last, scope.last))


def _compact(connection: Connection, scope: Scope) -> None:
    """Move the mark up to the oldest unread story, so that counting need not pass read ones."""
    left = unread(connection, replace(scope, profile=None))
    if len(left) < MAX_COUNTED:
        _advance_mark(connection, scope, left[-1].position - 1 if left else scope.last)


def _advance_mark(connection: Connection, scope: Scope, alert: int) -> None:
    if alert > scope.mark:
        put(connection, read_marks, owner=scope.owner, alert=alert)


def _beyond_mark(connection: Connection, scope: Scope, profile: Any, *columns: Any) -> AnySelect:
    query = select(*columns).select_from(with_documents).where(a.id > scope.mark)
    return query.where(in_buckets(connection, scope.mark, scope.last), a.profile == profile)

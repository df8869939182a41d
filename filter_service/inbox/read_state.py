"""What an owner has read: every alert up to a high-water mark, and single stories beyond it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

import numpy as np
from sqlalchemy import Connection

from filter_service.db import alert_log
from filter_service.db.alert_log import Records
from filter_service.db.dialects import put, upsert
from filter_service.db.schema import read_marks, read_stories
from filter_service.engine.vectors import Flags
from filter_service.inbox.leads import Lead, Scope, leads

MAX_COUNTED = 100  # unread stories


def unread(connection: Connection, scope: Scope) -> list[Lead]:
    return list(islice(leads(connection, scope, unread=True), MAX_COUNTED))


def unread_by_profile(connection: Connection, scope: Scope, numbers: Iterable[int]) -> Counter[int]:
    def is_unread_lead(alerts: Records) -> Flags:
        return alerts.leads_profile & scope.is_unread(connection, alerts)

    profiles = np.array(sorted(numbers), np.int64)
    found = alert_log.latest(
        connection, profiles, MAX_COUNTED, after=scope.mark, chosen=is_unread_lead
    )
    return Counter(found.profile.tolist())


def mark_story(connection: Connection, scope: Scope, number: int) -> None:
    if lead := scope.alerts(connection, [number]).head(1):
        _mark(connection, scope, lead)
        _compact(connection, scope)


def mark_all(connection: Connection, scope: Scope, last: int) -> None:
    if scope.profile is not None:
        for batch in filter(None, scope.leads(connection, scope.mark, min(last, scope.last) + 1)):
            _mark(connection, scope, batch)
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


def _mark(connection: Connection, scope: Scope, alerts: Records) -> None:
    pairs = zip(alerts.story.tolist(), alerts.profile.tolist(), strict=True)
    rows = [{"owner": scope.owner, "story": story, "profile": number} for story, number in pairs]
    connection.execute(upsert(connection, read_stories).on_conflict_do_nothing(), rows)

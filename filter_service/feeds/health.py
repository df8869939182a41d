"""A feed's schedule and health after each poll."""

import random
import time

from sqlalchemy import Connection, select

from filter_service.core import FilterService
from filter_service.db import schema
from filter_service.db.database import ConflictError
from filter_service.db.schema import moment
from filter_service.delivery import notices
from filter_service.feeds import stored
from filter_service.feeds.addresses import host_of, without_password
from filter_service.feeds.stored import StoredFeed
from filter_service.model import ADMIN
from filter_service.model.feed import Feed
from filter_service.model.values import clean

FAILURES_BEFORE_NOTICE = 5
LONGEST_WAIT = 2 * 3600
"""Back-off stops here, since entries roll off a feed that is left alone for long."""


def succeeded(connection: Connection, feed: StoredFeed, interval: float, **values: object) -> None:
    now = time.time()
    spread = random.uniform(0.9, 1.1)  # so that feeds added together drift apart
    healthy = {"failures": 0, "last_error": None, "last_success": now}
    schedule = {"due": now + interval * spread, "scheduled": now}
    if not stored.advance(connection, feed, **healthy | schedule | values):
        raise ConflictError  # it was removed, changed or polled by another meanwhile
    if feed.failures:
        clear_warning(connection, feed.id)


def failed(
    service: FilterService, feed: StoredFeed, cause: str, wait: float = 0, gone: bool = False
) -> None:
    now, failures, cause = time.time(), feed.failures + 1, clean(cause)[:500]
    interval = service.settings.feed_interval_seconds
    back_off = min(interval * 2 ** min(feed.failures, 20), max(interval, LONGEST_WAIT))
    due = None if gone else now + max(back_off, wait)
    state = {"failures": failures, "last_error": cause, "due": due, "scheduled": now}
    with service.database.write() as connection:
        lasting = gone or failures >= FAILURES_BEFORE_NOTICE
        if stored.advance(connection, feed, **state) and lasting:
            shown = describe(feed)
            worked = f"{shown.last_success:%Y-%m-%d %H:%M} UTC" if shown.last_success else "never"
            subject = f"The feed {shown.name} {'is gone' if gone else 'keeps failing'}"
            text = f"{shown.url}: {cause}. Last success: {worked}."
            administrators = select(schema.users.c.name).filter_by(role="admin")
            for name in sorted({ADMIN, *connection.scalars(administrators)}):
                notices.raise_notice(connection, name, f"feed {feed.id}", subject, text)


def clear_warning(connection: Connection, number: int) -> None:
    """For everyone, since an administrator who was told may no longer be one."""
    connection.execute(schema.notices.delete().where(schema.notices.c.key == f"feed {number}"))


def describe(feed: StoredFeed) -> Feed:
    shown = Feed(
        id=feed.id,
        url=without_password(feed.url),
        name=feed.name or host_of(feed.url),
        full_text=feed.full_text,
        status="ok" if feed.last_success else "new",
        entries=feed.entries,
        failures=feed.failures,
        last_error=feed.last_error,
        last_success=moment(feed.last_success),
        last_entry=moment(feed.last_entry),
        next_poll=moment(feed.due),
    )
    if feed.failures:
        shown.status = "gone" if feed.due is None else "failing"
    return shown

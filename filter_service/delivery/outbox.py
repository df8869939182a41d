"""The transactional outbox, which is also the delivery log. It holds ids, never content."""

import secrets
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Double, and_, bindparam, exists, func, or_, select

from filter_service.db.dialects import AnySelect, among, tuples
from filter_service.db.schema import deliveries, destinations, is_sendable, moment, owners
from filter_service.delivery.stored import SKEW_SECONDS
from filter_service.model.destination import Delivery, Purpose, State

c, d = deliveries.c, destinations.c
_waiting = c.next_attempt.is_not(None)
_alert_count = func.coalesce(
    func.sum(func.json_array_length(c["items"])).filter(c.purpose == "alerts"), 0
)

_now = bindparam("now", callable_=lambda: time.time(), type_=Double)
_has_alerts = exists().where(owners.c.id == d.owner, owners.c.last_alert > d.cursor)
_READY = select(d.id).where(
    is_sendable | ~d.confirmed,  # an address that has unsubscribed can be asked to confirm again
    d.rest_until <= _now,
    or_(
        and_(d.confirmed, d.pack_after <= _now, or_(d.schedule != "instant", _has_alerts)),
        exists().where(c.destination == d.id, c.next_attempt <= _now),
    ),
)


def ready(connection: Connection) -> list[tuple[int, int]]:
    """Return the id and owner of each unleased destination with work, longest unserved first."""
    unleased = _READY.add_columns(d.owner).where(d.held_until < _now)
    return tuples(connection, unleased.order_by(d.touched, d.id))


def is_ready(connection: Connection, destination: int) -> bool:
    return connection.scalar(_READY.where(d.id == destination)) is not None


def queue(
    connection: Connection,
    destination: int,
    purpose: Purpose,
    contents: Iterable[Sequence[int]] = ((),),
    *,
    delay: float = 0,
) -> None:
    """Add one delivery for each list of alert or notice ids."""
    now = time.time()
    shared: dict[str, Any] = {"destination": destination, "purpose": purpose, "state": "pending"}
    shared |= {"attempts": 0, "created": now, "queued": now, "next_attempt": now + delay}
    rows = [
        shared | {"items": ids, "message_id": f"msg_{secrets.token_hex(16)}"} for ids in contents
    ]
    if rows:
        connection.execute(deliveries.insert(), rows)


def queue_one(connection: Connection, destination: int, purpose: Purpose, delay: float) -> Delivery:
    """Add a test or a request to confirm, and return it."""
    queue(connection, destination, purpose, delay=delay)
    return log(connection, destination, limit=1)[0]


def log_skipped(connection: Connection, destination: int, ids: Sequence[int], cause: str) -> None:
    queue(connection, destination, "alerts", [ids])
    cancel(connection, {log(connection, destination, limit=1)[0].id: cause})


def queue_notice(connection: Connection, destination: int, notice: int, delay: float) -> None:
    """Add the notice to a message that no sender can have picked up yet, or else start one.

    The delay grows with each recent message, so a thousand broken feeds make a handful.
    """
    untouched = (c.purpose == "notice", c.state == "pending", c.next_attempt > _now + delay / 2)
    if found := _read(connection, _of(destination).where(*untouched).limit(1)):
        joined = deliveries.update().where(c.id == found[0].id)
        connection.execute(joined.values(items=[*found[0].items, notice]))
    else:
        recent = min(count_recent(connection, destination, "notice", 3600), 5)
        queue(connection, destination, "notice", [[notice]], delay=delay * 4**recent)


def due(connection: Connection, destination: int, limit: int) -> list[Delivery]:
    query = _of(destination).where(c.next_attempt <= _now).order_by(c.next_attempt, c.id)
    return _read(connection, query.limit(limit))


def log(
    connection: Connection,
    destination: int,
    *,
    state: State | None = None,
    before: int | None = None,
    limit: int,
) -> list[Delivery]:
    """Return a page of the delivery log, newest first."""
    query = _of(destination).order_by(c.id.desc()).limit(limit)
    if state:
        query = query.where(c.state == state)
    if before is not None:
        query = query.where(c.id < min(max(before, 0), 1 << 62))
    return _read(connection, query)


def get(connection: Connection, destination: int, number: int) -> Delivery | None:
    return next(iter(_read(connection, _of(destination).where(c.id == number))), None)


def count_recent(connection: Connection, destination: int, purpose: Purpose, seconds: float) -> int:
    lately = c.created.between(_now - seconds, _now + SKEW_SECONDS)
    recent = (c.destination == destination, lately, c.purpose == purpose)
    return connection.execute(select(func.count()).where(*recent)).scalar_one()


def waiting(connection: Connection, destination: int) -> tuple[int, float | None]:
    """Return how many alerts wait, and when the first delivery of any kind is due."""
    query = select(_alert_count, func.min(c.next_attempt))
    count, earliest = connection.execute(query.where(c.destination == destination, _waiting)).one()
    return count, earliest


def count_failed(connection: Connection, destination: int) -> int:
    failed = select(_alert_count).where(c.destination == destination, c.state == "failed")
    return int(connection.execute(failed).scalar_one())


def mark_sent(connection: Connection, numbers: Iterable[int]) -> None:
    sent = deliveries.update().where(among(connection, c.id, numbers))
    connection.execute(sent.values(_ended("sent", None) | {"attempts": c.attempts + 1}))


def mark_attempt(connection: Connection, number: int, cause: str, wait: float | None) -> None:
    """Record a failed attempt, to be retried after `wait` seconds or, if that is None, never."""
    values = _ended("failed", cause)
    if wait is not None:
        values = {"state": "retrying", "cause": cause, "next_attempt": time.time() + wait}
    failed = deliveries.update().where(c.id == number, _waiting)
    connection.execute(failed.values(values | {"attempts": c.attempts + 1}))


def cancel(connection: Connection, causes: Mapping[int, str]) -> None:
    for cause in set(causes.values()):
        chosen = among(connection, c.id, (number for number in causes if causes[number] == cause))
        connection.execute(deliveries.update().where(chosen).values(_ended("cancelled", cause)))


def end_waiting(
    connection: Connection, destination: int, state: State, cause: str, older_than: float = 0
) -> int:
    """Fail or cancel the waiting deliveries, or only those so many seconds old, and count them."""
    ended = deliveries.update().where(c.destination == destination, _waiting)
    if older_than:
        ended = ended.where(c.queued <= time.time() - older_than)
    return connection.execute(ended.values(_ended(state, cause))).rowcount


def retry_now(connection: Connection, destination: int) -> None:
    later = (c.destination == destination, c.next_attempt > time.time(), c.state == "retrying")
    connection.execute(deliveries.update().where(*later).values(next_attempt=time.time()))


def replay(connection: Connection, destination: int) -> None:
    """Put the failed alerts back, under the ids that they had."""
    failed = (c.destination == destination, c.state == "failed", c.purpose == "alerts")
    again = {"state": "pending", "next_attempt": _now, "queued": _now, "finished": None}
    connection.execute(deliveries.update().where(*failed).values(again))


def prune(connection: Connection, before: float, limit: int) -> int:
    """Shorten the log, but keep what can still be replayed."""
    done = or_(c.state != "failed", c.purpose != "alerts")
    old = select(c.id).where(c.destination.in_(select(d.id)), c.created < before)
    old = old.where(c.finished < before, done).limit(limit)
    return connection.execute(deliveries.delete().where(c.id.in_(old))).rowcount


def _ended(state: State, cause: str | None) -> dict[str, Any]:
    return {"state": state, "cause": cause, "next_attempt": None, "finished": time.time()}


def _of(destination: int) -> AnySelect:
    listed = (c[name] for name in Delivery.__annotations__)
    return select(*listed).where(c.destination == destination)


def _read(connection: Connection, query: AnySelect) -> list[Delivery]:
    """The last three fields of a `Delivery` are times."""
    return [Delivery(*row[:-3], *map(moment, row[-3:])) for row in connection.execute(query)]

"""Stored destinations: what their owners chose, each one's cursor, and who holds its lease."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Update, case, false, select

from filter_service.core import owners, profiles
from filter_service.db import alert_log, schema
from filter_service.db.alert_log import END, Records
from filter_service.db.counters import read_counters
from filter_service.db.dialects import AnyRow, among
from filter_service.db.schema import destinations
from filter_service.errors import NotFoundError
from filter_service.model.destination import Destination, Status

SKEW_SECONDS = 60
"""A stored time that is further ahead than this means that the clock was set back."""

c, p = destinations.c, schema.profiles.c
_WITH_OWNER = select(destinations, schema.owners.c.name.label("owner_name")).join(
    schema.owners, schema.owners.c.id == c.owner
)


@dataclass(slots=True, repr=False)
class StoredDestination:
    id: int
    owner: str
    owner_id: int
    definition: Destination
    profile_numbers: list[int] | None
    confirmed: bool
    secret: bytes
    old_secret: bytes | None
    rotated: float | None
    cursor: int
    """The last alert that was put into the outbox or passed over."""
    skipped: Sequence[Sequence[Any]]
    """For each pause, the last alert before it and the last in it, or None while it lasts."""
    pack_after: float
    """When alerts are next put into the outbox."""
    rest_until: float
    """When its back-off ends."""
    held_until: float
    """When the lease runs out."""
    failures: int
    failing_since: float | None
    last_error: str | None
    last_success: float | None

    @property
    def status(self) -> Status:
        if not self.confirmed:
            return "unsubscribed" if self.definition.paused else "unconfirmed"
        if self.definition.paused:
            return "paused"
        return "failing" if self.failures else "active"


def add(connection: Connection, owner: str, definition: Destination, pack_after: float) -> int:
    insert = destinations.insert().values(
        **columns(connection, owner, definition),
        **dict.fromkeys(("rest_until", "held_until", "failures"), 0),
        owner=owners.ensure(connection, owner),
        confirmed=definition.kind != "email",
        secret=new_secret(),
        created=time.time(),
        touched=time.time(),
        cursor=read_counters(connection).alerts,
        pack_after=pack_after,
    )
    return int(connection.execute(insert.returning(c.id)).scalar_one())


def new_secret() -> bytes:
    return secrets.token_bytes(32)


def columns(connection: Connection, owner: str, definition: Destination) -> dict[str, Any]:
    values = definition.model_dump()
    if definition.profiles is not None:
        numbers = profiles.numbers(connection, owner, definition.profiles, unsubscribed=True)
        if unknown := [name for name in definition.profiles if name not in numbers]:
            raise NotFoundError(f"no profile has the id {unknown[0]!r}")
        values["profiles"] = sorted(numbers.values())
    return values


def get(connection: Connection, number: int, owner: str | None = None) -> StoredDestination:
    query = _WITH_OWNER.where(c.id == number if 0 < number < 1 << 63 else false())
    row = connection.execute(query).first()
    if row is None or owner not in (None, row.owner_name):
        raise NotFoundError(f"no destination has the id {number}")
    return _stored(connection, row)


def of_owner(connection: Connection, owner: str) -> list[StoredDestination]:
    query = _WITH_OWNER.where(c.owner == owners.id_of(owner)).order_by(c.id)
    return [_stored(connection, row) for row in connection.execute(query).all()]


def update(connection: Connection, number: int, **values: object) -> None:
    connection.execute(_update(c.id == number).values(values))


def pending_alerts(
    connection: Connection,
    destination: StoredDestination,
    size: int,
    *,
    before: int = END,
    newest_first: bool = False,
) -> Records:
    """Return the first alerts after its cursor: of all for a webhook, else of the leads."""

    def chosen(alerts: Records) -> Records:
        kept = ~alerts.withdrawn & ~alerts.imported
        if destination.definition.kind != "webhook":
            kept &= alerts.leads_profile
        for after, last in destination.skipped:
            kept &= (alerts.id <= after) | (alerts.id > (END if last is None else last))
        return alerts.where(kept)

    numbers = destination.profile_numbers
    batches = alert_log.scan(
        connection,
        "owner" if numbers is None else "profile",
        [destination.owner_id] if numbers is None else numbers,
        after=destination.cursor,
        before=before,
        newest_first=newest_first,
    )
    return alert_log.first_of(map(chosen, batches), size)


def removed(connection: Connection, numbers: Sequence[int]) -> set[int]:
    present = connection.scalars(select(c.id).where(among(connection, c.id, numbers)))
    return set(numbers).difference(present)


def lease(connection: Connection, numbers: Sequence[int], holder: str, seconds: float) -> set[int]:
    """Take the sole right to send to those of the destinations that are free, and return them."""
    now = time.time()
    free = _update(among(connection, c.id, numbers), c.held_until < now)
    taken = free.values(holder=holder, held_until=now + seconds)
    return set(connection.scalars(taken.returning(c.id)))


def renew(connection: Connection, numbers: Sequence[int], holder: str, seconds: float) -> set[int]:
    """Extend those of the leases that the holder still has, and return them."""
    held = _update(among(connection, c.id, numbers), c.holder == holder)
    return set(connection.scalars(held.values(held_until=time.time() + seconds).returning(c.id)))


def release(connection: Connection, number: int, holder: str) -> None:
    held = _update(c.id == number, c.holder == holder)
    connection.execute(held.values(holder=None, held_until=0))


def _update(*chosen: ColumnElement[bool]) -> Update:
    """Start an update. It never lowers `touched`, by which a clock that was set back is noticed."""
    now = time.time()
    latest = case((c.touched > now, c.touched), else_=now)
    return destinations.update().where(*chosen).values(touched=latest)


def _stored(connection: Connection, row: AnyRow) -> StoredDestination:
    values = row._asdict() | {"owner": row.owner_name, "owner_id": row.owner}
    values["profile_numbers"] = row.profiles
    values["skipped"] = row.skipped or []
    if row.profiles is not None:
        chosen = among(connection, p.number, row.profiles)
        names = connection.scalars(select(p.name).where(chosen))
        values["profiles"] = tuple(sorted(filter(None, names)))
    values["definition"] = Destination.model_construct(
        **{name: values[name] for name in Destination.model_fields}
    )
    return StoredDestination(**{name: values[name] for name in StoredDestination.__annotations__})

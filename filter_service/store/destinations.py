"""Destinations: what their owners chose, how far each has read the alerts, and who serves it."""

import secrets
import time
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from filter_service.errors import NotFoundError
from filter_service.model.destination import Destination, Status
from filter_service.store import owners
from filter_service.store import profiles as profile_rows
from filter_service.store.counters import read_counters
from filter_service.store.schema import Serial, metadata, profiles
from filter_service.store.schema import owners as owner_table
from filter_service.store.sql import among

SKEW_SECONDS = 60
"""A stored time that is further ahead than this means that the clock was set back."""

_now = sa.bindparam("touched_at", callable_=lambda: time.time(), type_=sa.Double)
_latest = sa.case((sa.column("touched") > _now, sa.column("touched")), else_=_now)

destinations = sa.Table(
    "destinations",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("owner", sa.BigInteger, nullable=False, index=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("address", sa.Text, nullable=False),
    sa.Column("profiles", sa.JSON(none_as_null=True)),  # numbers, which outlive no erased name
    sa.Column("schedule", sa.Text, nullable=False),
    sa.Column("at", sa.Text, nullable=False),
    sa.Column("weekday", sa.Text, nullable=False),
    sa.Column("timezone", sa.Text, nullable=False),
    sa.Column("paused", sa.Boolean, nullable=False),
    sa.Column("confirmed", sa.Boolean, nullable=False),
    sa.Column("secret", sa.LargeBinary, nullable=False),  # signs webhooks, or else links
    sa.Column("old_secret", sa.LargeBinary),
    sa.Column("rotated", sa.Double),
    sa.Column("created", sa.Double, nullable=False),
    sa.Column("touched", sa.Double, nullable=False, default=_now, onupdate=_latest),
    sa.Column("cursor", sa.BigInteger, nullable=False),  # the last alert put into the outbox
    sa.Column("pack_after", sa.Double, nullable=False),  # the next digest, or a burst's end
    sa.Column("rest_until", sa.Double, nullable=False),  # back-off for the whole destination
    sa.Column("holder", sa.Text),
    sa.Column("held_until", sa.Double, nullable=False),
    sa.Column("failures", sa.Integer, nullable=False),
    sa.Column("failing_since", sa.Double),
    sa.Column("last_error", sa.Text),
    sa.Column("last_success", sa.Double),
    sqlite_autoincrement=True,
)
c = destinations.c
_WITH_OWNER = sa.select(destinations, owner_table.c.name.label("owner_name")).join(
    owner_table, owner_table.c.id == c.owner
)

sendable = sa.and_(c.kind != "atom", ~c.paused)


@dataclass(slots=True, repr=False)
class Stored:
    id: int
    owner: str
    definition: Destination
    confirmed: bool
    secret: bytes
    old_secret: bytes | None
    rotated: float | None
    created: float
    cursor: int
    pack_after: float
    rest_until: float
    held_until: float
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


def add(connection: sa.Connection, owner: str, definition: Destination, pack_after: float) -> int:
    """Call under the lock of `in_order`, so that it gets exactly the alerts that come later."""
    insert = destinations.insert().values(
        **columns(connection, owner, definition),
        **dict.fromkeys(("rest_until", "held_until", "failures"), 0),
        owner=owners.ensure(connection, owner),
        confirmed=definition.kind != "email",
        secret=new_secret(),
        created=time.time(),
        cursor=read_counters(connection).alerts,
        pack_after=pack_after,
    )
    return int(connection.execute(insert.returning(c.id)).scalar_one())


def new_secret() -> bytes:
    return secrets.token_bytes(32)


def columns(connection: sa.Connection, owner: str, definition: Destination) -> dict[str, Any]:
    values = definition.model_dump()
    if definition.profiles is not None:
        numbers = profile_rows.numbers(connection, owner, definition.profiles, unsubscribed=True)
        if unknown := [name for name in definition.profiles if name not in numbers]:
            raise NotFoundError(f"no profile has the id {unknown[0]!r}")
        values["profiles"] = sorted(numbers.values())
    return values


def get(connection: sa.Connection, number: int, owner: str | None = None) -> Stored:
    query = _WITH_OWNER.where(c.id == number if 0 < number < 1 << 63 else sa.false())
    row = connection.execute(query).first()
    if row is None or owner not in (None, row.owner_name):
        raise NotFoundError(f"no destination has the id {number}")
    return _stored(connection, row)


def of_owner(connection: sa.Connection, owner: str) -> list[Stored]:
    query = _WITH_OWNER.where(c.owner == owners.id_of(owner)).order_by(c.id)
    return [_stored(connection, row) for row in connection.execute(query).all()]


def update(connection: sa.Connection, number: int, **values: object) -> None:
    connection.execute(destinations.update().where(c.id == number).values(values))


def lock(connection: sa.Connection, number: int) -> None:
    """Keep other writers from the destination and its deliveries until the commit."""
    connection.execute(sa.select(c.id).where(c.id == number).with_for_update(key_share=True))


def remove(connection: sa.Connection, number: int) -> None:
    """Its deliveries go with it."""
    connection.execute(destinations.delete().where(c.id == number))


def remove_all(connection: sa.Connection, owner: str) -> None:
    connection.execute(destinations.delete().where(c.owner == owners.id_of(owner)))


def hold(connection: sa.Connection, number: int, holder: str, seconds: float) -> bool:
    """Take or renew the sole right to send to a destination."""
    now = time.time()
    free = sa.or_(c.holder == holder, c.held_until < now)
    taken = destinations.update().where(c.id == number, free)
    return bool(connection.execute(taken.values(holder=holder, held_until=now + seconds)).rowcount)


def release(connection: sa.Connection, number: int, holder: str) -> None:
    mine = destinations.update().where(c.id == number, c.holder == holder)
    connection.execute(mine.values(holder=None, held_until=0))


def _stored(connection: sa.Connection, row: sa.Row[*tuple[Any, ...]]) -> Stored:
    values = row._asdict() | {"owner": row.owner_name}
    if row.profiles is not None:
        chosen = among(connection, profiles.c.number, row.profiles)
        names = connection.scalars(sa.select(profiles.c.name).where(chosen))
        values["profiles"] = tuple(sorted(filter(None, names)))
    values["definition"] = Destination.model_construct(
        **{name: values[name] for name in Destination.model_fields}
    )
    return Stored(**{name: values[name] for name in Stored.__annotations__})

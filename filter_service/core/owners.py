"""Owners. Tables refer to one by its id, and everything else by its name."""

import hashlib

from sqlalchemy import Connection, ScalarSelect, exists, insert, select

from filter_service.db.dialects import storable
from filter_service.db.schema import owners, users
from filter_service.errors import NotFoundError

TOMBSTONE = "#"


def id_of(owner: str) -> ScalarSelect[int]:
    return select(owners.c.id).where(owners.c.name == storable(owner)).scalar_subquery()


def find(connection: Connection, owner: str) -> int:
    """The owner's id, or 0 for one who has never stored anything."""
    return connection.scalar(select(id_of(owner))) or 0


def ensure(connection: Connection, owner: str) -> int:
    """The id to store something under. A removed user's requests, still under way, end here."""
    if is_removed(connection, owner):
        raise NotFoundError(f"the user {owner!r} has been removed")
    added = insert(owners).values(name=storable(owner)).returning(owners.c.id)
    return find(connection, owner) or int(connection.execute(added).scalar_one())


def names(connection: Connection) -> dict[int, str]:
    return dict(connection.execute(select(owners.c.id, owners.c.name)).all())


def is_removed(connection: Connection, owner: str) -> bool:
    named = users.c.name.in_([storable(owner), tombstone(owner)])
    return bool(connection.scalar(select(exists().where(named, users.c.role.is_(None)))))


def tombstone(owner: str) -> str:
    """What stays of a removed user's name, which may have been their address."""
    return TOMBSTONE + hashlib.sha256(storable(owner).encode()).hexdigest()

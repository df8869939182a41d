"""Owners. Tables refer to one by its id, and everything else by its name."""

from sqlalchemy import Connection, ScalarSelect, insert, select

from filter_service.db.dialects import storable
from filter_service.db.schema import owners


def id_of(owner: str) -> ScalarSelect[int]:
    return select(owners.c.id).where(owners.c.name == storable(owner)).scalar_subquery()


def ensure(connection: Connection, owner: str) -> int:
    found = connection.scalar(select(id_of(owner)))
    added = insert(owners).values(name=storable(owner)).returning(owners.c.id)
    return found or int(connection.execute(added).scalar_one())


def names(connection: Connection) -> dict[int, str]:
    return dict(connection.execute(select(owners)).all())

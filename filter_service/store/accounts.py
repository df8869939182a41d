"""Users and their credentials: tokens, browser sessions and sign-in links, all kept as hashes."""

import time
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from typing import Any, Literal

import sqlalchemy as sa

from filter_service.model.account import Account, Caller, Role, Scope, Token
from filter_service.store import owners
from filter_service.store.profiles import unpack_metadata
from filter_service.store.schema import metadata, profiles

Kind = Literal["token", "session", "link"]

users = sa.Table(
    "users",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("role", sa.Text),  # null once removed: a name is never given out twice
    sa.Column("created", sa.BigInteger, nullable=False),
)

credentials = sa.Table(
    "credentials",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("digest", sa.LargeBinary, nullable=False, unique=True),
    sa.Column("user_name", sa.Text, sa.ForeignKey("users.name"), nullable=False, index=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("scope", sa.Text, nullable=False),
    sa.Column("parent", sa.Integer),  # the token that opened this session, and ends it
    sa.Column("created", sa.BigInteger, nullable=False),
    sa.Column("expires", sa.BigInteger),  # revoking sets it to 0
    sqlite_autoincrement=True,
)

_LIVE = sa.or_(
    credentials.c.expires.is_(None),
    credentials.c.expires > sa.bindparam("now", callable_=lambda: int(time.time())),
)
_CALLER = (
    sa.select(users.c.name, users.c.role, credentials.c.scope, credentials.c.id)
    .join_from(credentials, users)
    .where(credentials.c.digest == sa.bindparam("digest"))
    .where(credentials.c.kind == sa.bindparam("kind"), users.c.role.is_not(None), _LIVE)
)


def list_users(connection: sa.Connection, name: str | None = None) -> list[Account]:
    query = sa.select(users).where(users.c.role.is_not(None)).order_by(users.c.name)
    rows = connection.execute(query if name is None else query.where(users.c.name == name))
    return [Account(row.name, row.role, datetime.fromtimestamp(row.created, UTC)) for row in rows]


def name_taken(connection: sa.Connection, name: str) -> bool:
    return connection.scalar(sa.select(users.c.name).where(users.c.name == name)) is not None


def add_user(connection: sa.Connection, name: str, role: Role) -> None:
    connection.execute(users.insert().values(name=name, role=role, created=int(time.time())))


def set_role(connection: sa.Connection, name: str, role: Role | None) -> None:
    connection.execute(users.update().where(users.c.name == name).values(role=role))


def find_caller(connection: sa.Connection, digest: bytes, kind: Kind) -> Caller | None:
    row = connection.execute(_CALLER, {"digest": digest, "kind": kind}).first()
    return Caller(*row) if row else None


def digest_known(connection: sa.Connection, digest: bytes) -> bool:
    query = sa.select(credentials.c.id).where(credentials.c.digest == digest)
    return connection.scalar(query) is not None


def ever_had_token(connection: sa.Connection, user: str) -> bool:
    owned = sa.exists().where(credentials.c.user_name == user, credentials.c.kind == "token")
    return bool(connection.scalar(sa.select(owned)))


def add_credential(
    connection: sa.Connection,
    digest: bytes,
    user: str,
    kind: Kind,
    *,
    name: str = "",
    scope: Scope = "full",
    parent: int | None = None,
    lifetime: int | None = None,
) -> int:
    now = int(time.time())
    # Revoked tokens stay, so that one still named in the settings does not come back to life.
    connection.execute(credentials.delete().where(credentials.c.kind != "token", ~_LIVE))
    insert = credentials.insert().values(
        digest=digest,
        user_name=user,
        kind=kind,
        name=name,
        scope=scope,
        parent=parent,
        created=now,
        expires=None if lifetime is None else now + lifetime,
    )
    return int(connection.execute(insert.returning(credentials.c.id)).scalar_one())


def list_tokens(connection: sa.Connection, user: str | None) -> list[Token]:
    query = sa.select(credentials).where(credentials.c.kind == "token", _LIVE)
    if user is not None:
        query = query.where(credentials.c.user_name == user)
    return [
        Token(row.id, row.user_name, row.name, row.scope, datetime.fromtimestamp(row.created, UTC))
        for row in connection.execute(query.order_by(credentials.c.id))
    ]


def still_valid(connection: sa.Connection, ids: Collection[int]) -> set[int]:
    query = sa.select(credentials.c.id).where(credentials.c.id.in_(ids), _LIVE)
    return set(connection.scalars(query))


def revoke(connection: sa.Connection, credential: int) -> None:
    family = sa.or_(credentials.c.id == credential, credentials.c.parent == credential)
    connection.execute(credentials.update().where(family).values(expires=0))


def revoke_all(connection: sa.Connection, user: str, kinds: Collection[Kind]) -> None:
    owned = sa.and_(credentials.c.user_name == user, credentials.c.kind.in_(kinds))
    connection.execute(credentials.update().where(owned).values(expires=0))


def unsubscribed_profiles(
    connection: sa.Connection, owner: str
) -> Iterator[tuple[str, dict[str, Any]]]:
    """The id and metadata of each profile that was removed but not erased."""
    query = sa.select(profiles.c.name, profiles.c.metadata).where(
        profiles.c.owner == owners.id_of(owner),
        profiles.c.name.is_not(None),
        profiles.c.definition.is_(None),
    )
    return ((name, unpack_metadata(stored)) for name, stored in connection.execute(query))

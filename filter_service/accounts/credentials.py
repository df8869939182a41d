"""Credentials: API tokens, browser sessions and sign-in links. Only their hashes are stored."""

import hashlib
import secrets
import time
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Literal

from sqlalchemy import Connection, bindparam, exists, select

from filter_service.db.schema import credentials, users
from filter_service.model import ADMIN
from filter_service.model.account import Caller, Scope, Token

Kind = Literal["token", "session", "link"]

_FROM_SETTINGS = "FILTER_SERVICE_ADMIN_TOKEN"

c = credentials.c
_LIVE = c.expires.is_(None) | (c.expires > bindparam("now", callable_=lambda: int(time.time())))
_REVOKE = credentials.update().values(expires=0)
_CALLER = (
    select(users.c.name, users.c.role, c.scope, c.id)
    .join_from(credentials, users)
    .where(c.digest == bindparam("digest"), c.kind == bindparam("kind"))
    .where(users.c.role.is_not(None), _LIVE)
)


def issue(
    connection: Connection,
    user: str,
    kind: Kind,
    *,
    name: str = "",
    scope: Scope = "full",
    parent: int | None = None,
    lifetime: int | None = None,
    secret: str | None = None,
) -> str:
    """Store a credential and return its secret, which is generated unless it is given."""
    now, secret = int(time.time()), secret or "fs_" + secrets.token_urlsafe(32)
    # Revoked tokens stay, so that one still named in the settings does not come back to life.
    connection.execute(credentials.delete().where(c.kind != "token", ~_LIVE))
    insert = credentials.insert().values(
        digest=_digest(secret),
        user_name=user,
        kind=kind,
        name=name,
        scope=scope,
        parent=parent,
        created=now,
        expires=None if lifetime is None else now + lifetime,
    )
    connection.execute(insert)
    return secret


def find_caller(connection: Connection, secret: str, kind: Kind) -> Caller | None:
    row = connection.execute(_CALLER, {"digest": _digest(secret), "kind": kind}).first()
    return Caller(*row) if row else None


def ensure_admin_token(connection: Connection, configured: str | None) -> tuple[bool, str | None]:
    """Return whether the administrator never had a token, and the secret if one is generated.

    A configured secret replaces the one that was configured before.
    """
    first = not connection.scalar(select(exists().where(c.user_name == ADMIN, c.kind == "token")))
    if not configured:
        return first, issue(connection, ADMIN, "token", name="first start") if first else None
    if not connection.scalar(select(exists().where(c.digest == _digest(configured)))):
        for token in tokens(connection, ADMIN):
            if token.name == _FROM_SETTINGS:
                revoke(connection, token.id)
        issue(connection, ADMIN, "token", name=_FROM_SETTINGS, secret=configured)
    return first, None


def tokens(connection: Connection, user: str | None) -> list[Token]:
    query = select(credentials).where(c.kind == "token", _LIVE).order_by(c.id)
    return [
        Token(row.id, row.user_name, row.name, row.scope, datetime.fromtimestamp(row.created, UTC))
        for row in connection.execute(query if user is None else query.where(c.user_name == user))
    ]


def still_valid(connection: Connection, ids: Collection[int]) -> set[int]:
    return set(connection.scalars(select(c.id).where(c.id.in_(ids), _LIVE)))


def renew(connection: Connection, credential: int, lifetime: int) -> None:
    """Start its lifetime again, unless it has ended, has only just begun or has no end."""
    expires = int(time.time()) + lifetime
    due = c.id == credential, _LIVE, c.expires < expires - 3600
    connection.execute(credentials.update().where(*due).values(expires=expires))


def revoke(connection: Connection, credential: int) -> None:
    """Revoke a credential and the sessions that were opened with it."""
    connection.execute(_REVOKE.where((c.id == credential) | (c.parent == credential)))


def revoke_all(connection: Connection, user: str, *kinds: Kind) -> None:
    connection.execute(_REVOKE.where(c.user_name == user, c.kind.in_(kinds)))


def _digest(secret: str) -> bytes:
    # 256 random bits cannot be guessed from a fast hash, so a slow one would only cost time.
    return hashlib.sha256(secret.encode(errors="replace")).digest()

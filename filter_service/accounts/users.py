"""Accounts: who exists, what they may do, and how they sign in."""

import re
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime

from sqlalchemy import ColumnElement, Connection, select

from filter_service import delivery
from filter_service.accounts import credentials, removal
from filter_service.accounts.credentials import Kind
from filter_service.core import FilterService, owners, quotas
from filter_service.db.counters import sequenced_write
from filter_service.db.dialects import upsert
from filter_service.db.schema import sent_forms, users
from filter_service.errors import InputError, NotFoundError
from filter_service.model import ADMIN
from filter_service.model.account import Account, Caller, Quota, Quotas, Role, Scope, Token

LINK_SECONDS = 7 * 86400
MAILED_LINK_SECONDS = 3600
SESSION_SECONDS = 30 * 86400
"""After its last use."""
FORM_SECONDS = 7 * 86400
MAX_TOKENS = 1000

_NAME = re.compile(r"[^\W_][\w.@+-]{0,99}")


class Accounts:
    def __init__(self, service: FilterService) -> None:
        self._service = service
        self._database = service.database
        self.revocations = 0
        """Rises whenever this object revokes a credential, so that open streams check theirs."""
        with self._database.read() as connection:
            is_new = not _present(connection, users.c.name == ADMIN)
            interrupted = removal.unfinished(connection)
        if is_new:
            with self._database.write() as connection:
                _add(connection, ADMIN, "admin")
        for name in interrupted:
            with suppress(NotFoundError):  # another process has finished it
                self.remove_user(name)

    def start(self) -> tuple[bool, str | None]:
        """Return whether this is the first start, and the administrator's token if one was made."""
        self._database.scrub()  # a kill may have come between an erasure and its own
        configured = self._service.settings.admin_token
        secret = configured.get_secret_value().strip() if configured else None
        with self._database.write() as connection:
            return credentials.ensure_admin_token(connection, secret)

    def users(self) -> list[Account]:
        with self._database.read() as connection:
            return _present(connection)

    def user(self, name: str) -> Account:
        with self._database.read() as connection:
            return _get(connection, name)

    def add_user(self, name: str, role: Role = "reader") -> Account:
        name = name.strip().lower()
        if not _NAME.fullmatch(name):
            raise InputError(
                "a user name has up to 100 letters, digits and . _ - + @, and starts with a "
                "letter or digit"
            )
        with self._database.write() as connection:
            if _present(connection, users.c.name == name):
                raise InputError(f"the user {name!r} exists already")
            if owners.is_removed(connection, name):
                raise InputError(f"{name!r} was the name of a removed user; choose another")
            _add(connection, name, role)
            return _get(connection, name)

    def set_role(self, name: str, role: Role) -> Account:
        with self._database.write() as connection:
            user = _get(connection, name)
            if user.name == ADMIN and role != "admin":
                raise InputError(f"{ADMIN!r} is always an administrator")
            connection.execute(users.update().where(users.c.name == user.name).values(role=role))
        return replace(user, role=role)

    def remove_user(self, name: str) -> None:
        """End the user's access, and erase all that they had."""
        with sequenced_write(self._database) as (connection, counters):
            if (name := name.lower()) not in removal.unfinished(connection):
                _get(connection, name)
            if name == ADMIN:
                raise InputError(f"{ADMIN!r} cannot be removed")
            removal.end_access(connection, counters, name)
        self.revocations += 1
        removal.erase(self._service, name)

    def quotas(self, user: str) -> list[Quota]:
        """What the user has of each kind, and their limit."""
        with self._database.read() as connection:
            return quotas.usage(connection, _get(connection, user).name)

    def set_quotas(self, user: str, changes: Quotas) -> list[Quota]:
        """Change the limits that `changes` was given. What the user already has stays."""
        with self._database.write() as connection:
            account = _get(connection, user)
            if account.role == "admin":
                raise InputError(f"{account.name!r} is an administrator, and has no quotas")
            given = changes.model_dump(exclude_unset=True)
            limits = quotas.of(connection, account.name).model_copy(update=given)
            stored = users.update().values(quotas=limits.model_dump_json(exclude_unset=True))
            connection.execute(stored.where(users.c.name == account.name))
            return quotas.usage(connection, account.name)

    def tokens(self, user: str | None = None) -> list[Token]:
        """The valid tokens of one user, or of all."""
        with self._database.read() as connection:
            name = None if user is None else _get(connection, user).name
            return credentials.tokens(connection, name)

    def create_token(self, user: str, name: str = "", scope: Scope = "full") -> Token:
        if len(name) > 100 or not name.isprintable():
            raise InputError("a token's name is one line of up to 100 characters")
        with self._database.write() as connection:
            owner = _get(connection, user)
            if scope == "publish" and owner.role == "reader":
                raise InputError(f"{owner.name!r} may not publish: that takes the role publisher")
            if len(credentials.tokens(connection, owner.name)) >= MAX_TOKENS:
                raise InputError(f"a user can have {MAX_TOKENS} tokens; revoke one first")
            secret = credentials.issue(connection, owner.name, "token", name=name, scope=scope)
            return replace(credentials.tokens(connection, owner.name)[-1], secret=secret)

    def revoke_token(self, token: int, user: str | None = None) -> None:
        """End a token and the sessions opened with it. With `user`, it must be one of theirs."""
        with self._revoking() as connection:
            if all(known.id != token for known in credentials.tokens(connection, user)):
                raise NotFoundError(f"no token {token}")
            credentials.revoke(connection, token)

    def create_link(self, user: str, base_url: str) -> str:
        """An address that signs the user in, once."""
        with self._database.write() as connection:
            name = _get(connection, user).name
            secret = credentials.issue(connection, name, "link", lifetime=LINK_SECONDS)
        return f"{base_url}/sign-in/{secret}"

    async def mail_link(self, address: str) -> None:
        """Send a link to each reader who has confirmed this address.

        Whoever gets into a mailbox must not gain the stream or the server by it.
        """

        def link_for(name: str) -> str:
            with self._database.write() as connection:
                if _get(connection, name).role != "reader":
                    raise InputError(f"{name!r} is more than a reader")
                secret = credentials.issue(connection, name, "link", lifetime=MAILED_LINK_SECONDS)
            return f"{self._service.settings.base_url}/sign-in/{secret}"

        await delivery.mail_sign_in_links(self._service, address, link_for)

    def identify(self, secret: str, kind: Kind) -> Caller | None:
        with self._database.read() as connection:
            return credentials.find_caller(connection, secret, kind)

    def sign_in(self, secret: str, kind: Kind) -> str | None:
        """Trade a link, which is then spent, or a full token for a session's secret."""
        if not self.identify(secret, kind):  # so that a wrong secret never takes the write lock
            return None
        with self._database.write() as connection:
            caller = credentials.find_caller(connection, secret, kind)
            if caller is None or caller.scope != "full":
                return None
            if kind == "link":
                credentials.revoke(connection, caller.credential)
            parent = caller.credential if kind == "token" else None
            return credentials.issue(
                connection, caller.name, "session", parent=parent, lifetime=SESSION_SECONDS
            )

    def renew(self, session: int) -> None:
        with self._database.write() as connection:
            credentials.renew(connection, session, SESSION_SECONDS)

    def sign_out(self, session: str) -> None:
        with self._revoking() as connection:
            if caller := credentials.find_caller(connection, session, "session"):
                credentials.revoke(connection, caller.credential)

    def sign_out_everywhere(self, user: str) -> None:
        with self._revoking() as connection:
            credentials.revoke_all(connection, user, "session", "link")

    def still_valid(self, ids: Collection[int]) -> set[int]:
        """Return those of these credentials that are neither revoked nor expired."""
        with self._database.read() as connection:
            return credentials.still_valid(connection, ids)

    def claim_form(self, digest: bytes) -> bool:
        """Record that a form is being acted on. False if it has been before."""
        with self._database.write() as connection:
            now, insert = time.time(), upsert(connection, sent_forms).on_conflict_do_nothing()
            connection.execute(sent_forms.delete().where(sent_forms.c.created < now - FORM_SECONDS))
            claim = insert.values(digest=digest, created=now).returning(sent_forms.c.digest)
            return connection.scalar(claim) is not None

    def release_form(self, digest: bytes) -> None:
        with self._database.write() as connection:
            connection.execute(sent_forms.delete().where(sent_forms.c.digest == digest))

    @contextmanager
    def _revoking(self) -> Iterator[Connection]:
        with self._database.write() as connection:
            yield connection
        self.revocations += 1


def _present(connection: Connection, *chosen: ColumnElement[bool]) -> list[Account]:
    query = select(users).where(users.c.role.is_not(None), *chosen).order_by(users.c.name)
    rows = connection.execute(query)
    return [Account(row.name, row.role, datetime.fromtimestamp(row.created, UTC)) for row in rows]


def _get(connection: Connection, name: str) -> Account:
    folded = name.lower()
    if _NAME.fullmatch(folded) and (found := _present(connection, users.c.name == folded)):
        return found[0]
    raise NotFoundError(f"no user has the name {name!r}")


def _add(connection: Connection, name: str, role: Role) -> None:
    insert = upsert(connection, users).values(name=name, role=role, created=int(time.time()))
    connection.execute(insert.on_conflict_do_nothing())

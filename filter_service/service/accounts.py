"""Accounts: who exists, what they may do, and the secrets that prove who they are."""

import hashlib
import re
import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

from sqlalchemy import Connection

from filter_service.errors import InputError, NotFoundError
from filter_service.model import ADMIN
from filter_service.model.account import Account, Caller, Role, Scope, Token
from filter_service.service import FilterService
from filter_service.service.erasure import erase_profiles
from filter_service.store import accounts as store
from filter_service.store import destinations, reading

LINK_SECONDS = 7 * 86400
SESSION_SECONDS = 30 * 86400
MAX_TOKENS = 1000

_NAME = re.compile(r"[^\W_][\w.@+-]{0,99}")
_FROM_SETTINGS = "FILTER_SERVICE_ADMIN_TOKEN"


class Accounts:
    def __init__(self, service: FilterService) -> None:
        self._service = service
        self._database = service.database
        self.revocations = 0
        """Moves whenever this object ends a credential, so that open streams look again."""
        with self._database.read() as connection:
            if store.name_taken(connection, ADMIN):
                return
        with self._database.write() as connection:
            if not store.name_taken(connection, ADMIN):
                store.add_user(connection, ADMIN, "admin")

    def start(self) -> tuple[bool, str | None]:
        """Give the administrator a token: (is this the first start, the token if one was made).

        The token in the settings replaces the one that was there at the last start.
        """
        configured = self._service.settings.admin_token
        secret = configured.get_secret_value().strip() if configured else None
        with self._database.write() as connection:
            first = not store.ever_had_token(connection, ADMIN)
            if secret and not store.digest_known(connection, _digest(secret)):
                for token in store.list_tokens(connection, ADMIN):
                    if token.name == _FROM_SETTINGS:
                        store.revoke(connection, token.id)
                digest = _digest(secret)
                store.add_credential(connection, digest, ADMIN, "token", name=_FROM_SETTINGS)
        made = first and not secret
        return first, self.create_token(ADMIN, "first start").secret if made else None

    def users(self) -> list[Account]:
        with self._database.read() as connection:
            return store.list_users(connection)

    def add_user(self, name: str, role: Role = "reader") -> Account:
        name = name.strip().lower()
        if not _NAME.fullmatch(name):
            raise InputError(
                "a user name has up to 100 letters, digits and . _ - + @, and starts with a "
                "letter or digit"
            )
        with self._database.write() as connection:
            if store.list_users(connection, name):
                raise InputError(f"the user {name!r} exists already")
            if store.name_taken(connection, name):
                raise InputError(f"{name!r} was the name of a removed user; choose another")
            store.add_user(connection, name, role)
            return _user(connection, name)

    def set_role(self, name: str, role: Role) -> Account:
        with self._database.write() as connection:
            user = _user(connection, name)
            if user.name == ADMIN and role != "admin":
                raise InputError(f"{ADMIN!r} is always an administrator")
            store.set_role(connection, user.name, role)
        return replace(user, role=role)

    def remove_user(self, name: str) -> None:
        """End the user's access, and erase their profiles, votes, alerts and destinations."""
        with self._revoking() as connection:
            name = _user(connection, name).name
            if name == ADMIN:
                raise InputError(f"{ADMIN!r} cannot be removed")
            store.revoke_all(connection, name, ("token", "session", "link"))
            destinations.remove_all(connection, name)
        # The user stays listed until all is erased, so an interrupted removal can be repeated.
        erase_profiles(self._service, name, {})
        with self._database.write() as connection:
            reading.forget_owner(connection, name)
            store.set_role(connection, name, None)

    def tokens(self, user: str | None = None) -> list[Token]:
        """The valid tokens of one user, or of all."""
        with self._database.read() as connection:
            name = None if user is None else _user(connection, user).name
            return store.list_tokens(connection, name)

    def create_token(self, user: str, name: str = "", scope: Scope = "full") -> Token:
        if len(name) > 100 or not name.isprintable():
            raise InputError("a token's name is one line of up to 100 characters")
        secret = _new_secret()
        with self._database.write() as connection:
            owner = _user(connection, user)
            if scope == "publish" and owner.role == "reader":
                raise InputError(f"{owner.name!r} may not publish: that takes the role publisher")
            if len(store.list_tokens(connection, owner.name)) >= MAX_TOKENS:
                raise InputError(f"a user can have {MAX_TOKENS} tokens; revoke one first")
            digest = _digest(secret)
            store.add_credential(connection, digest, owner.name, "token", name=name, scope=scope)
            return replace(store.list_tokens(connection, owner.name)[-1], secret=secret)

    def revoke_token(self, token: int, user: str | None = None) -> None:
        """End a token and the sessions opened with it. With `user`, it must be one of theirs."""
        with self._revoking() as connection:
            if all(known.id != token for known in store.list_tokens(connection, user)):
                raise NotFoundError(f"no token {token}")
            store.revoke(connection, token)

    def create_link(self, user: str, base_url: str) -> str:
        """An address that signs the user in, once."""
        secret = _new_secret()
        with self._database.write() as connection:
            name = _user(connection, user).name
            store.add_credential(connection, _digest(secret), name, "link", lifetime=LINK_SECONDS)
        return f"{base_url}/sign-in/{secret}"

    def identify(self, secret: str, kind: store.Kind) -> Caller | None:
        with self._database.read() as connection:
            return store.find_caller(connection, _digest(secret), kind)

    def sign_in(self, secret: str, kind: store.Kind) -> str | None:
        """Trade a link, which is then spent, or a full token for a session's secret."""
        if not self.identify(secret, kind):  # a stranger never gets to take the write lock
            return None
        session = _new_secret()
        with self._database.write() as connection:
            caller = store.find_caller(connection, _digest(secret), kind)
            if caller is None or caller.scope != "full":
                return None
            if kind == "link":
                store.revoke(connection, caller.credential)
            store.add_credential(
                connection,
                _digest(session),
                caller.name,
                "session",
                parent=caller.credential if kind == "token" else None,
                lifetime=SESSION_SECONDS,
            )
        return session

    def sign_out(self, session: str) -> None:
        with self._revoking() as connection:
            if caller := store.find_caller(connection, _digest(session), "session"):
                store.revoke(connection, caller.credential)

    def sign_out_everywhere(self, user: str) -> None:
        with self._revoking() as connection:
            store.revoke_all(connection, user, ("session", "link"))

    def still_valid(self, credentials: Collection[int]) -> set[int]:
        with self._database.read() as connection:
            return store.still_valid(connection, credentials)

    @contextmanager
    def _revoking(self) -> Iterator[Connection]:
        with self._database.write() as connection:
            yield connection
        self.revocations += 1


def _user(connection: Connection, name: str) -> Account:
    found = _NAME.fullmatch(name.lower()) and store.list_users(connection, name.lower())
    if not found:
        raise NotFoundError(f"no user {name!r}")
    return found[0]


def _new_secret() -> str:
    return "fs_" + secrets.token_urlsafe(32)


def _digest(secret: str) -> bytes:
    # 256 random bits cannot be guessed from a fast hash, so a slow one would only cost time.
    return hashlib.sha256(secret.encode(errors="replace")).digest()

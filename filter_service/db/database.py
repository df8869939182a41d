"""Connections and transactions, on SQLite or PostgreSQL."""

import asyncio
import re
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar, TypeVarTuple
from urllib.parse import unquote

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, text

from filter_service.db import postgresql
from filter_service.errors import InputError, StoreError, UnavailableError
from filter_service.preemption import without_preemption

LOCK_SECONDS = 60
"""How long a writer waits for another."""

STALLED_SECONDS = 20
"""PostgreSQL ends a writer that is silent for this long, so that it cannot hold up the rest."""

_SCRUB_WAIT, _SCRUB_PAUSE = 0.1, 2
"""The seconds for which a try holds up writers, and between tries."""

_WRITE_LOCK = 0x46494C54
"""The key of PostgreSQL's advisory lock that every write transaction takes."""
_LOCK_TIMEOUT = "55P03"

_PRIVATE = 0o600
"""The mode of an SQLite file, which holds signing keys and everyone's interests."""

_PAGE_BYTES = 16_384
"""Of a new SQLite file. Each page is a write of its own, and a document can fill the usual 4 kB."""

_OLDEST_SQLITE = (3, 35)
"""The first with RETURNING."""

_SETTINGS = "SET LOCAL extra_float_digits = 3"
"""Or a server may round the floats that it sends. A pooler keeps no setting for a whole session."""

_NO_RIGHT = "Make this role the owner of the database and its tables, or give it a schema to own"
_REMEDIES = {
    "42501": _NO_RIGHT,
    "3F000": _NO_RIGHT,
    "22P05": "Move to a database with ENCODING 'UTF8', with `filter-service copy`",
}
"""By SQLSTATE, what to do about a PostgreSQL database that is set up wrongly."""

# The idle timeout covers only the pauses between statements, and no timeout interrupts a backend
# that is waiting for the rest of a COPY.
_END_STALLED_WRITERS = text(f"""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user
      AND state = 'active' AND wait_event_type = 'Client'
      AND query_start < now() - make_interval(secs => :seconds)
      AND pid IN (
        SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objid = {_WRITE_LOCK} AND granted
      )
      AND (:waited OR pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_stat_activity))
""")

T = TypeVar("T")
Args = TypeVarTuple("Args")

Hook = Callable[[Connection], None]
"""A caller's own statements, run inside a transaction of the service."""


class ConflictError(Exception):
    """A compare-and-set found that another writer came first. The transaction is rolled back."""


class Database:
    def __init__(self, location: str | Path, *, create: bool = True) -> None:
        self._resources = ExitStack()
        self._writer = threading.Lock()
        self._closed = False
        self._next_scrub: threading.Timer | None = None
        durable = location != ":memory:"
        if not durable:  # a real file, since threads cannot share SQLite's memory databases well
            folder = self._resources.enter_context(TemporaryDirectory(prefix="filter-service-"))
            location = Path(folder, "scratch.db")
        self.path = _path(location)
        """Of an SQLite file."""
        self.is_sqlite = self.path is not None
        if self.path is None:
            parameters = postgresql.parse(str(location))
            self._name, self.engine = postgresql.describe(parameters), postgresql.engine(parameters)
        elif create or self.path.exists():
            self._name, self.engine = str(self.path), _sqlite(self.path, durable)
        else:
            raise InputError(f"there is no database at {self.path}")
        self._resources.callback(self.engine.dispose)

    def __str__(self) -> str:
        return self._name

    def close(self) -> None:
        if self._next_scrub:
            self._scrub_again(10 * _SCRUB_WAIT)
        self._closed = True
        self._resources.close()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A snapshot transaction, which never waits for a writer."""
        with self._connect() as connection:
            connection.exec_driver_sql(
                "BEGIN"
                if self.is_sqlite
                else f"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; {_SETTINGS}"
            )
            yield connection

    @contextmanager
    def write(self, *, serialized: bool = True) -> Iterator[Connection]:
        """A serialized write transaction, durable once the block ends.

        It is the only writer on either database, so what it reads stays true and needs no lock.
        Unless `serialized`, PostgreSQL runs it beside others, and it must lock what it relies on.
        """
        queued = self._queued() if serialized or self.is_sqlite else nullcontext()
        lock = f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})" if serialized else ""
        with without_preemption(), queued, self._connect() as connection:
            try:
                connection.exec_driver_sql(
                    "BEGIN IMMEDIATE"
                    if self.is_sqlite
                    # A stricter level would take its snapshot before it has the lock.
                    else f"SET TRANSACTION ISOLATION LEVEL READ COMMITTED; {_SETTINGS};"
                    f"SET LOCAL idle_in_transaction_session_timeout = '{STALLED_SECONDS}s';"
                    f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s'; {lock}"
                )
            except exc.OperationalError as error:
                if getattr(error.orig, "sqlstate", None) == _LOCK_TIMEOUT:
                    self.end_stalled_writers(waited=True)
                raise
            yield connection
            connection.commit()

    def end_stalled_writers(self, *, waited: bool = False) -> int:
        """End the sessions that hold the write lock, block others, and wait for their client."""
        if self.is_sqlite:
            return 0
        values = {"seconds": STALLED_SECONDS, "waited": waited}
        with self.read() as connection:
            return len(connection.execute(_END_STALLED_WRITERS, values).all())

    def make_private(self) -> None:
        """For an empty file that was made beforehand, as by `touch`."""
        try:
            if self.path and self.path.is_file() and self.path.stat().st_mode & 0o077:
                self.path.chmod(_PRIVATE)
        except OSError as error:
            raise StoreError(f"cannot make {self} private: {error.strerror}") from error

    def use_wal(self) -> None:
        """Let readers work beside a writer. This marks the file, so first be sure it is ours."""
        if self.is_sqlite:
            with self._connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL").all()

    def scrub(self) -> None:
        """Empty SQLite's write-ahead log, which still holds what was just erased.

        That cannot be done while anyone reads an older snapshot, so it is tried until it succeeds.
        """
        if self.is_sqlite:
            self._empty_log(0 if self._next_scrub else _SCRUB_WAIT)

    def _empty_log(self, wait: float) -> None:
        with self._queued(), self._connect() as connection:
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {wait * 1000:.0f}")
            busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {LOCK_SECONDS * 1000}")
            if busy and not self._next_scrub:
                self._next_scrub = threading.Timer(_SCRUB_PAUSE, self._scrub_again, [_SCRUB_WAIT])
                self._next_scrub.daemon = True
                self._next_scrub.start()

    def _scrub_again(self, wait: float) -> None:
        self._next_scrub = None
        with suppress(StoreError):
            self._empty_log(wait)

    @contextmanager
    def _queued(self) -> Iterator[None]:
        """Queue this process's writers, which would otherwise each poll or hold a connection."""
        if not self._writer.acquire(timeout=LOCK_SECONDS):
            raise UnavailableError(f"cannot use the database {self}: it is locked")
        try:
            yield
        finally:
            self._writer.release()

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        if self._closed:
            raise StoreError(f"the database {self} has been closed")
        driver = self.engine.dialect.loaded_dbapi
        try:
            with self.engine.connect() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError, driver.Error) as error:
            cause = getattr(error, "orig", error)
            state = getattr(cause, "sqlstate", None) or ""
            # The server's further lines quote the statement, and perhaps a document.
            words = str(cause).partition("\n")[0] if state else " ".join(str(cause).split())
            message = f"cannot use the database {self}: {words}"
            if type(cause) is sqlite3.DatabaseError:
                raise StoreError(f"{message}. Check the path, or restore a backup") from error
            if state in _REMEDIES:
                raise StoreError(f"{message}. {_REMEDIES[state]}") from error
            transient = (driver.OperationalError, driver.InterfaceError, exc.TimeoutError)
            # Class 25 holds PostgreSQL's errors for a stalled writer and for a read-only standby.
            if isinstance(cause, transient) or state.startswith("25"):
                raise UnavailableError(message) from error
            raise


async def in_thread(
    transaction: Callable[[], AbstractContextManager[Connection]],
    work: Callable[[Connection, *Args], T],
    *arguments: *Args,
) -> T:
    """Run `work(connection, *arguments)` in `Database.read` or `write`, off the event loop."""

    def run() -> T:
        with transaction() as connection:
            return work(connection, *arguments)

    return await asyncio.to_thread(run)


def _path(location: str | Path) -> Path | None:
    """The SQLite file that a location names, or None for PostgreSQL."""
    if isinstance(location, str) and postgresql.is_connection_string(location):
        return None
    if url := re.fullmatch(r"sqlite(?:\+\w+)?:///(?!:memory:)([^?]+).*", str(location)):
        location = unquote(url[1])
    elif "://" in str(location):
        raise InputError("a database is a file's path, :memory:, or a postgresql:// URL")
    return Path(location).expanduser().absolute()


def _sqlite(path: Path, durable: bool) -> Engine:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise StoreError(
            f"this Python has SQLite {sqlite3.sqlite_version}, and 3.35 or later is needed. "
            "Use a Python with a newer one, such as `uv python install` gives, or PostgreSQL"
        )
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(mode=_PRIVATE)
    except OSError as error:
        raise StoreError(f"cannot create the database {path}: {error.strerror}") from error
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"isolation_level": None, "timeout": LOCK_SECONDS},
        max_overflow=-1,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        connection.executescript(
            f"PRAGMA page_size = {_PAGE_BYTES};"
            "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
            f"PRAGMA synchronous = {'FULL' if durable else 'OFF'}; PRAGMA cache_size = -16000;"
        )

    return engine

"""Connections and transactions, on SQLite or PostgreSQL."""

import asyncio
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar, TypeVarTuple

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url, text

from filter_service.errors import InputError, MissingExtraError, StoreError, UnavailableError

LOCK_SECONDS = 60
"""How long a writer waits for another."""

STALLED_SECONDS = 20
"""PostgreSQL ends a writer that is silent for this long, so that it cannot hold up the rest."""

_WRITE_LOCK = 0x46494C54
"""The key of PostgreSQL's advisory lock that every write transaction takes."""
_LOCK_TIMEOUT = "55P03"

_CLIENT_TIMEOUTS = {"connect_timeout": 10, "keepalives_idle": 20, "tcp_user_timeout": 60_000}
"""Without these, a PostgreSQL host that vanishes leaves its clients waiting for hours."""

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
        durable = location != ":memory:"
        if not durable:  # a real file, since threads cannot share SQLite's memory databases well
            location = Path(self._resources.enter_context(TemporaryDirectory())) / "scratch.db"
        self.url = _url(location)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        if self.is_sqlite and not create and not Path(str(self)).exists():
            raise InputError(f"there is no database at {self}")
        self.engine = _sqlite(self.url, durable) if self.is_sqlite else _postgresql(self.url)
        self._resources.callback(self.engine.dispose)

    def __str__(self) -> str:
        shown = self.url.set(drivername="postgresql", query={})
        return str(self.url.database if self.is_sqlite else shown)

    def close(self) -> None:
        self._closed = True
        self._resources.close()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A snapshot transaction, which never waits for a writer."""
        with self._connect() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A serialized write transaction, durable once the block ends.

        It is the only writer on either database, so what it reads stays true and needs no lock.
        """
        with self._queued(), self._connect() as connection:
            try:
                connection.exec_driver_sql(
                    "BEGIN IMMEDIATE"
                    if self.is_sqlite
                    else f"SET LOCAL idle_in_transaction_session_timeout = '{STALLED_SECONDS}s';"
                    f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s';"
                    f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})"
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

    def use_wal(self) -> None:
        """Let readers work beside a writer. This marks the file, so first be sure it is ours."""
        if self.is_sqlite:
            with self._connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL").all()

    def scrub(self) -> None:
        """Empty SQLite's write-ahead log, which still holds what was just erased."""
        if self.is_sqlite:
            with self._queued(), self._connect() as connection:
                connection.exec_driver_sql("PRAGMA busy_timeout = 1000")
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {LOCK_SECONDS * 1000}")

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
            message = f"cannot use the database {self}: {' '.join(str(cause).split())}"
            if type(cause) is sqlite3.DatabaseError:
                raise StoreError(f"{message}. Check the path, or restore a backup") from error
            transient = (driver.OperationalError, driver.InterfaceError, exc.TimeoutError)
            # Class 25 holds PostgreSQL's errors for a stalled writer and for a read-only standby.
            if isinstance(cause, transient) or str(getattr(cause, "sqlstate", "")).startswith("25"):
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


def _url(location: str | Path) -> URL:
    if "://" not in str(location):
        return URL.create("sqlite", database=str(Path(location).expanduser().absolute()))
    try:
        url = make_url(str(location))
    except (exc.ArgumentError, ValueError):
        raise InputError("the database URL cannot be read") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return _url(str(url.database))
    raise InputError("a database is a file's path, :memory:, or a postgresql:// URL")


def _sqlite(url: URL, durable: bool) -> Engine:
    path = Path(str(url.database))
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(mode=0o600)  # it holds signing keys and everyone's interests
    except OSError as error:
        raise StoreError(f"cannot create the database {path}: {error.strerror}") from error
    engine = create_engine(
        url,
        connect_args={"isolation_level": None, "timeout": LOCK_SECONDS},
        max_overflow=-1,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        connection.executescript(
            "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
            f"PRAGMA synchronous = {'FULL' if durable else 'OFF'}; PRAGMA cache_size = -16000;"
        )

    return engine


def _postgresql(url: URL) -> Engine:
    try:
        return create_engine(
            url,
            connect_args={
                name: value for name, value in _CLIENT_TIMEOUTS.items() if name not in url.query
            },
            pool_pre_ping=True,
            max_overflow=15,
            hide_parameters=True,
        )
    except ImportError:
        raise MissingExtraError("PostgreSQL", "postgres") from None

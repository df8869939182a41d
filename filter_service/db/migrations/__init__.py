"""Brings a database to this release's schema."""

import threading
import time
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from filter_service.db.database import Database
from filter_service.errors import InputError, StoreError, UnavailableError

VERSION_TABLE = "filter_service_version"
_FOLDER = Path(__file__).parent
_REVISIONS = sorted(path.name[:4] for path in (_FOLDER / "versions").glob("[0-9]*.py"))
_ALEMBIC = threading.Lock()  # its `op` and `context` are globals


def migrate(database: Database, *, create: bool = True) -> None:
    with database.read() as connection:
        revision = _revision(database, connection)
    if revision is None and not create:
        raise InputError(f"the database {database} is empty")
    if revision != _REVISIONS[-1]:
        _upgrade(database)
    # SQLite does not wait for this lock, which others who open a new file are likely to hold.
    for _ in range(200):
        with suppress(UnavailableError):
            return database.use_wal()
        time.sleep(0.05)
    return database.use_wal()


def _upgrade(database: Database) -> None:
    from alembic import command  # slow to import, and seldom needed
    from alembic.config import Config

    with _ALEMBIC, database.write() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
        command.upgrade(config, "head")


def _revision(database: Database, connection: Connection) -> str | None:
    tables = inspect(connection).get_table_names()
    if not tables:
        return None
    if VERSION_TABLE not in tables:
        raise StoreError(f"{database} holds another program's tables; name an empty database")
    revision: str = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    if revision not in _REVISIONS:
        raise StoreError(f"{database} was written by a newer release; upgrade filter-service")
    return revision

"""The sequence numbers that tell a process what it has not seen yet."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection, select, update

from filter_service.store.database import Database
from filter_service.store.schema import counters

_READ = select(counters)
_LOCK = _READ.with_for_update()
_SAVE = update(counters)


@dataclass
class Counters:
    documents: int
    alerts: int
    profiles: int
    changes: int
    """Rises with each commit that touches a profile or its votes."""
    epoch: int
    checkpoint: int
    """The last document that the stored running statistics include."""
    scoring: str | None


def read_counters(connection: Connection) -> Counters:
    return Counters(*connection.execute(_READ).one())


@contextmanager
def in_order(database: Database) -> Iterator[tuple[Connection, Counters]]:
    """A write under the one lock that orders commits. Changes to the counters are saved."""
    with database.write() as connection:
        found = connection.execute(_LOCK).one()
        current = Counters(*found)
        yield connection, current
        if current != Counters(*found):
            connection.execute(_SAVE, vars(current))

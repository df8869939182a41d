"""A process that freezes while it holds PostgreSQL's write lock does not hold up the others."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from filter_service import Document, FilterService
from filter_service.db import database, schema
from filter_service.db.counters import sequenced_write
from filter_service.db.dialects import append
from filter_service.errors import UnavailableError
from tests.servers.process import wait_until


@pytest.fixture
def service(postgres_url):
    with FilterService.open(postgres_url) as service:
        yield service


@pytest.fixture
def rival(postgres_url):
    """Another process."""
    with FilterService.open(postgres_url) as service:
        yield service


def test_frozen_between_statements(service, rival, monkeypatch):
    with monkeypatch.context() as patch, ThreadPoolExecutor() as other:
        patch.setattr(database, "STALLED_SECONDS", 1)
        with pytest.raises(UnavailableError), sequenced_write(service.database) as (_, counters):
            patch.undo()
            counters.documents = 99
            other.submit(rival.publish, Document(id="a", text="oil")).result()
    assert service.document("a")


@pytest.mark.parametrize("ended_by", ["a worker's watch", "a writer that gave up"])
def test_frozen_in_the_middle_of_a_copy(service, rival, monkeypatch, ended_by):
    def publish():
        return rival.publish(Document(id="a", text="oil"))

    def rows():
        yield 7, "half-written", 0
        monkeypatch.setattr(database, "STALLED_SECONDS", 0)  # which also turns the idle timeout off
        assert not service.database.end_stalled_writers()  # nobody is waiting yet
        with ThreadPoolExecutor() as other:
            if ended_by == "a worker's watch":
                other.submit(publish)
                wait_until(service.database.end_stalled_writers, "its end")
            else:
                monkeypatch.setattr(database, "LOCK_SECONDS", 1)
                assert "lock timeout" in str(other.submit(publish).exception())
                monkeypatch.undo()
                other.submit(publish)

    with pytest.raises(UnavailableError), sequenced_write(service.database) as (connection, _):
        append(connection, schema.owners, rows())
    assert service.document("a")

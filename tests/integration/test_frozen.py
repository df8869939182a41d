"""A process that freezes while it holds PostgreSQL's write lock does not hold up the others."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from filter_service import Document, FilterService
from filter_service.errors import UnavailableError
from filter_service.store import database, schema
from filter_service.store.counters import in_order
from filter_service.store.frozen import end_frozen_writers
from filter_service.store.sql import append
from tests.servers.process import wait_until


@pytest.fixture
def service(postgres_url):
    with FilterService.open(postgres_url) as service:
        yield service


def test_frozen_between_statements(service, monkeypatch):
    with monkeypatch.context() as patch, ThreadPoolExecutor() as other:
        patch.setattr(database, "FROZEN_SECONDS", 1)
        with pytest.raises(UnavailableError), in_order(service.database) as (_, counters):
            patch.undo()
            counters.documents = 99
            other.submit(service.publish, Document(id="a", text="oil")).result()
    assert service.document("a")


def test_frozen_in_the_middle_of_a_copy(service):
    def rows():
        yield 7, "half-written"
        assert not end_frozen_writers(service.database, seconds=0)  # nobody is waiting yet
        with ThreadPoolExecutor() as other:
            waiting = other.submit(service.publish, Document(id="a", text="oil"))
            assert not end_frozen_writers(service.database)  # nor has it been long
            wait_until(lambda: end_frozen_writers(service.database, seconds=0), "its end")
            waiting.result()

    with pytest.raises(UnavailableError), in_order(service.database) as (connection, _):
        append(connection, schema.owners, rows())
    assert service.document("a")

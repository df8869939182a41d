"""Fixtures for real servers and the browser. Each starts when a test first asks for it."""

import pytest

from tests.servers.process import Missing, skip_unless_ci


def found(server):
    """The server, not yet started; or a skip that says what to install, which fails in CI."""
    try:
        return server()
    except Missing as missing:
        skip_unless_ci(str(missing))


@pytest.fixture(scope="session")
def postgres():
    from tests.servers.postgres import Postgres

    with found(Postgres) as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    """A new, empty database, as postgresql://filter@127.0.0.1:PORT/NAME."""
    with postgres.database() as url:
        yield url


@pytest.fixture(scope="session")
def pgbouncer(postgres):
    from tests.servers.pgbouncer import PgBouncer

    with found(lambda: PgBouncer(postgres)) as server:
        yield server


@pytest.fixture(scope="session")
def kafka():
    from tests.servers.kafka import Kafka

    with found(Kafka) as server:
        yield server


@pytest.fixture(scope="session")
def chromium():
    from tests.doubles.chromium import Chromium

    return found(Chromium)

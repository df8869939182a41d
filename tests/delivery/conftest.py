import time

import psycopg
import pytest
import time_machine

from filter_service import FilterService, Profile, Settings
from tests.delivery.office import SETTINGS, Office
from tests.doubles.receiver import Receiver


@pytest.fixture
def receiver():
    with Receiver() as started:
        yield started


@pytest.fixture
def service(database, mailbox):
    if database.startswith("postgresql"):  # as on some hosts, a stored time comes back rounded
        with psycopg.connect(database, autocommit=True) as connection:
            connection.execute(
                f"ALTER DATABASE {connection.info.dbname} SET extra_float_digits = 0"
            )
    with FilterService.open(database, Settings(**SETTINGS, **mailbox.settings)) as opened:
        opened.subscribe([Profile(id="oil", rule="oil"), Profile(id="gas", rule="gas")])
        yield opened


@pytest.fixture
def office(service, mailbox):
    return Office(service, mailbox)


@pytest.fixture
def clock():
    """Moves the time of day. Timeouts, which read the monotonic clock, keep their pace."""
    with time_machine.travel(time.time()) as traveller:
        yield traveller

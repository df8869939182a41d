import time

import pytest

from filter_service import FilterService, Profile, Settings
from tests.delivery.office import SETTINGS, Office
from tests.doubles.mailbox import Mailbox
from tests.doubles.receiver import Receiver


@pytest.fixture
def mailbox():
    with Mailbox() as started:
        yield started


@pytest.fixture
def receiver():
    with Receiver() as started:
        yield started


@pytest.fixture
def service(database, mailbox):
    with FilterService.open(database, Settings(**SETTINGS, **mailbox.settings)) as opened:
        opened.subscribe([Profile(id="oil", rule="oil"), Profile(id="gas", rule="gas")])
        yield opened


@pytest.fixture
def office(service, mailbox):
    return Office(service, mailbox)


@pytest.fixture
def clock(monkeypatch):
    """Moves the time of day, which is all that delivery reads. Timeouts keep their pace."""
    real = time.time

    class Clock:
        offset = 0

        def advance(self, seconds):
            self.offset += seconds

        def set(self, moment):
            self.offset = moment.timestamp() - real()

    clock = Clock()
    monkeypatch.setattr(time, "time", lambda: real() + clock.offset)
    return clock

import pytest

from tests.inbox.reader import Reader
from tests.web.running import running


@pytest.fixture
def server(service):
    with running(service) as started:
        yield started


@pytest.fixture
def reader(server):
    return Reader(server)

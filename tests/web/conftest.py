import pytest

from tests.web.running import running


@pytest.fixture
def server(service):
    with running(service) as started:
        yield started


@pytest.fixture
def admin(server):
    return server.client()

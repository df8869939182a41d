import pytest

from filter_service import FilterService, Profile, Settings
from filter_service.feeds import Feeds
from tests.delivery.office import SETTINGS
from tests.feeds.site import Site


@pytest.fixture
def site():
    with Site() as started:
        yield started


@pytest.fixture
def service(database, mailbox):
    settings = Settings(**SETTINGS, **mailbox.settings, feed_interval_seconds=1)
    with FilterService.open(database, settings) as opened:
        opened.subscribe(Profile(id="oil", rule="oil"))
        yield opened


@pytest.fixture
def feeds(service):
    return Feeds(service)

import pytest

from filter_service import Profile
from tests.kafka.rig import Rig


@pytest.fixture
def rig(kafka, postgres_url):
    """Topics, and a database with one profile: `oil`, which gets every document with that word."""
    with Rig(kafka, postgres_url) as rig:
        rig.create_topics()
        rig.service.subscribe(Profile(id="oil", rule="oil"))
        yield rig

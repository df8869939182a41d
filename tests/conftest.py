import csv
import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from filter_service import FilterService, Settings
from filter_service.embedder import load_embedder
from filter_service.errors import InputError

pytest_plugins = ["tests.servers.plugin"]

# A run in the background ignores Ctrl-C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

csv.field_size_limit(2**31 - 1)  # as the command does

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_outside_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith("FILTER_SERVICE_"):
            monkeypatch.delenv(name)


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    """The location of an empty database, of each kind in turn."""
    if request.param == "sqlite":
        return str(tmp_path / "test.db")
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def service(database):
    with FilterService.open(database) as opened:
        yield opened


@pytest.fixture(scope="session")
def collections():
    """The folder of labelled collections, which are not part of the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"no labelled collections in {folder}")
    return folder


@pytest.fixture(scope="session")
def embedding_model():
    """The name of the real embedding model, downloaded once."""
    name = Settings.model_fields["embedding_model"].default
    try:
        load_embedder(name)
    except InputError as error:
        pytest.skip(str(error))
    return name

import csv
import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from filter_service import FilterService, Settings
from filter_service.embedder import load_embedder
from filter_service.engine.jit import stop_interpreting
from filter_service.errors import InputError
from tests.doubles.mailbox import Mailbox
from tests.servers.process import skip_unless_ci

pytest_plugins = ["tests.selection", "tests.servers.plugin"]

# A run in the background ignores Ctrl-C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

csv.field_size_limit(2**31 - 1)  # as the command does

stop_interpreting()  # tests/unit/test_interpreted.py shows that both ways agree

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks every module that the tests have loaded


@pytest.fixture(autouse=True)
def no_outside_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith("FILTER_SERVICE_"):
            monkeypatch.delenv(name)


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def database(request, tmp_path):
    """The location of an empty database, of each kind in turn."""
    if request.param == "sqlite":
        return str(tmp_path / "test.db")
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def service(database):
    with FilterService.open(database) as opened:
        yield opened


@pytest.fixture
def mailbox():
    with Mailbox() as started:
        yield started


@pytest.fixture(scope="session")
def collections():
    """The folder of labelled collections, which are not part of the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        skip_unless_ci(f"no labelled collections in {folder}")
    return folder


@pytest.fixture(scope="session")
def embedding_model():
    """The name of the real embedding model, downloaded once."""
    name = Settings.model_fields["embedding_model"].default
    try:
        load_embedder(name)
    except InputError as error:
        skip_unless_ci(str(error))
    return name

"""Marks each test by what it uses, for `make quick` and for parallel runs."""

import pytest
from hypothesis import is_hypothesis_test

SLOW_FIXTURES = {
    *("postgres", "kafka", "server", "site"),
    *("chromium", "embedding_model", "collections", "workspace"),
}
"""Servers, the browser, downloads, large data, and the command line from end to end."""


def is_slow_property(item):
    """Outside the unit tests, each example of a property costs a database."""
    generated = is_hypothesis_test(item.obj) or item.path.stem == "test_properties"
    return generated and not item.nodeid.startswith("tests/unit/")


@pytest.hookimpl(tryfirst=True)  # before `-m` and xdist read the marks
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames) or is_slow_property(item):
            item.add_marker(pytest.mark.slow)
        if "kafka" in item.fixturenames:  # all in one worker, so that one broker starts
            item.add_marker(pytest.mark.xdist_group("kafka"))


def pytest_make_parametrize_id(val, argname):
    """Every worker must collect the same ids, and bytes such as gzip's can hold the time."""
    return argname if isinstance(val, bytes) else None

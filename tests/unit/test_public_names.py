"""The names that the manual of a release has shown. Programs depend on them."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest

import filter_service
from filter_service import FilterService
from filter_service.client import RemoteService
from filter_service.interface import Service

NAMES = {
    "filter_service": "Alert Document FilterService FilterServiceError Profile Settings",
    "filter_service.errors": "FilterServiceError InputError NotFoundError RuleError StoreError "
    "UnavailableError",
    "filter_service.delivery": "Destination Destinations run send_due",
    "filter_service.feeds": "Feeds",
    "filter_service.sources.records": "read_document",
    "filter_service.web.app": "TASKS",
}
METHODS = {
    "open": "location settings",
    "subscribe": "profile owner on_refused",
    "subscribe_like": "document_id profile_id owner",
    "unsubscribe": "profile_id owner erase",
    "profile": "profile_id owner",
    "profiles": "owner after limit metadata search",
    "count_profiles": "owner",
    "publish": "document history also",
    "ingest": "documents history also",
    "withdraw": "document_id",
    "document": "document_id",
    "documents": "ids",
    "warm": "",
    "alerts": "profile_id owner after before since until order limit",
    "last_alert_id": "",
    "on_alerts": "listener",
    "feedback": "profile_id document_id relevant owner",
    "votes": "profile_id owner",
    "explain": "profile_id document_id owner",
    "preview": "profile owner limit",
    "near_misses": "profile_id owner limit",
    "learned_words": "profile_id owner limit",
    "similar": "document_id limit",
    "clusters": "limit",
    "rebuild": "progress changes",
    "close": "",
}
PACKAGE = Path(filter_service.__file__).parent


def parameters(kind, method):
    return [name for name in inspect.signature(getattr(kind, method)).parameters if name != "self"]


@pytest.mark.parametrize("module", NAMES)
def test_each_name_can_be_imported(module):
    assert [
        name for name in NAMES[module].split() if not hasattr(import_module(module), name)
    ] == []


def test_the_package_exports_nothing_else():
    assert filter_service.__all__ == NAMES["filter_service"].split()


@pytest.mark.parametrize("method", METHODS)
def test_each_method_keeps_its_parameters(method):
    promised = METHODS[method].split()
    assert parameters(FilterService, method)[: len(promised)] == promised


def test_every_method_is_in_the_manual():
    manual = (PACKAGE.parent / "docs" / "python.md").read_text()
    methods = [name for name in vars(FilterService) if not name.startswith("_")]
    assert [name for name in methods if not re.search(rf"[`.]{name}\b", manual)] == []


@pytest.mark.parametrize("kind", [FilterService, RemoteService])
def test_both_services_implement_the_whole_interface(kind):
    assert {name for name in vars(Service) if not name.startswith("_")} <= vars(kind).keys()


def test_entry_points_open_no_transactions():
    """The import contracts cannot see this way round them."""
    files = [path for package in ("web", "cli") for path in (PACKAGE / package).rglob("*.py")]
    assert files and [path for path in files if ".database" in path.read_text()] == []

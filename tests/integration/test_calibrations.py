"""A restart finds the plain profiles learned."""

import pytest
from sqlalchemy import select

from filter_service import Profile
from filter_service.core import calibrations
from filter_service.db import schema
from filter_service.engine.learning import plain
from tests.integration.test_rollout import WORDS, figures, restarted, stream

PROFILES = [Profile(id=f"p{n}", query=" ".join(WORDS[n : n + 1 + n % 3])) for n in range(20)]


@pytest.fixture
def learnt(monkeypatch, service):
    """The sizes of the batches that are learned, after a first process has stored its own."""
    service.warm()  # the first call in a process learns profiles of its own
    monkeypatch.setattr(calibrations, "WORTH_STORING", 5)
    service.publish(stream(0, 70), history=True)
    service.subscribe(PROFILES)
    service.warm()
    sizes, decide = [], plain.decide

    def watch(background, queries, *rest):
        sizes.append(len(queries))
        return decide(background, queries, *rest)

    monkeypatch.setattr(plain, "decide", watch)
    return sizes


def stored_epochs(service):
    with service.database.read() as connection:
        return connection.scalars(select(schema.calibrations.c.epoch)).all()


def matches(service):
    found = service.match(stream(200, 260))
    assert found
    return figures(found)


def test_a_restart_learns_nothing_and_matches_alike(service, learnt):
    assert matches(restarted(service)) == matches(service)
    assert learnt == []


@pytest.mark.parametrize(
    ("edit", "relearned"),
    [
        ({"query": WORDS[30]}, [1]),
        ({"query": WORDS[0].title()}, [1]),
        ({"query": f"{WORDS[0]} {WORDS[0]} {WORDS[1]}"}, [1]),
        ({"query": WORDS[0], "sensitivity": 3}, []),
    ],
)
def test_a_restart_learns_only_another_query(service, learnt, edit, relearned):
    service.subscribe(Profile(id="p0", **edit))
    found = matches(restarted(service))
    assert learnt == relearned
    assert found == matches(service)


def test_a_new_epoch_replaces_them(service, learnt):
    (before,) = stored_epochs(service)
    service.publish(stream(70, 130))
    assert learnt == [len(PROFILES)]
    assert stored_epochs(service) == [before + 1]


def test_other_settings_do_not_use_them(service, learnt):
    service.rebuild(weighting="ntc.ntc")
    restarted(service).warm()
    assert learnt == [len(PROFILES)]


def test_two_processes_that_learn_at_once_store_them_once(monkeypatch, service, learnt):
    monkeypatch.setattr(calibrations, "load", lambda *_: plain.Calibrations())
    restarted(service).warm()
    assert learnt == [len(PROFILES)]
    assert len(stored_epochs(service)) == 1


def test_an_erased_profile_leaves_no_hash_of_its_query(service, learnt):
    service.unsubscribe("p3", erase=True)
    assert stored_epochs(service) == []


def test_a_profile_that_is_erased_meanwhile_is_not_stored(monkeypatch, service, learnt):
    service.unsubscribe("p3", erase=True)
    store = calibrations.store
    monkeypatch.setattr(
        calibrations, "store", lambda *given: (service.unsubscribe("p4", erase=True), store(*given))
    )
    restarted(service).warm()
    with service.database.read() as connection:
        (entries,) = connection.scalars(select(schema.calibrations.c.entries))
    assert len(entries) == (len(PROFILES) - 2) * plain.CALIBRATION.itemsize

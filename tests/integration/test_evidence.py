"""Which votes and alerts a profile learns from, on each kind of database."""

import pytest

from filter_service import Document, Profile
from filter_service.core import judgments, profiles


def publish(service, numbers):
    service.publish(Document(id=n, text=f"tidal power site{n}x report{n}x by{n}x") for n in numbers)


def labels(service, name="p"):
    """By sequence number, which is the id for documents published once and in order from 1."""
    with service.database.read() as connection:
        rows = [profiles.get(connection, "admin", each) for each in ("other", name)]
        given = judgments.with_evidence(connection, rows).evidence.get(1)
    return {} if given is None else dict(zip(given.documents, given.labels, strict=True))


@pytest.fixture(autouse=True)
def subscribed(service):
    service.subscribe(Profile(id=name, query="tidal power") for name in ("p", "other"))
    service.subscribe(Profile(id="fixed", query="tidal power", threshold=0))
    publish(service, range(1, 13))
    assert len(list(service.alerts("p"))) == 12
    service.feedback("other", 11, False)


def test_only_alerts_older_than_the_newest_vote_are_passed_over(service):
    assert labels(service) == {}
    service.feedback("p", 4, True)
    service.feedback("p", 2, False)
    assert labels(service) == {1: 0, 2: -1, 3: 0, 4: 1}
    service.feedback("p", 4, None)
    assert labels(service) == {1: 0, 2: -1}


def test_votes_follow_the_skipped_alerts_in_the_order_cast(service):
    for document in (5, 1, 3, 5):
        service.feedback("p", document, True)
    assert list(labels(service)) == [2, 4, 1, 3, 5]


def test_a_numeric_threshold_learns_from_votes_alone(service):
    service.feedback("fixed", 4, True)
    assert labels(service, "fixed") == {4: 1}


def test_a_vote_on_an_edit_answers_the_alert_for_its_first_version(service):
    service.publish(Document(id=1, text="tidal power, corrected"))
    service.feedback("p", 1, True)
    assert labels(service) == dict.fromkeys(range(2, 13), 0) | {13: 1}


def test_withdrawn_documents_teach_nothing(service):
    service.feedback("p", 3, True)
    service.withdraw(2)
    assert labels(service) == {1: 0, 3: 1}


def test_only_the_votes_cast_last_count_with_the_alerts_among_them(service, monkeypatch):
    monkeypatch.setattr(judgments, "MAX_VOTES", 3)
    for document in (4, 7, 9, 1):
        service.feedback("p", document, True)
    assert labels(service) == {1: 1, 5: 0, 6: 0, 7: 1, 8: 0, 9: 1}


def test_only_the_latest_alerts_passed_over_count(service, monkeypatch):
    monkeypatch.setattr(judgments, "MAX_VOTES", 2)
    monkeypatch.setattr(judgments, "MAX_SKIPPED", 3)
    service.feedback("p", 1, False)
    service.feedback("p", 10, True)
    assert labels(service) == {1: -1, 7: 0, 8: 0, 9: 0, 10: 1}

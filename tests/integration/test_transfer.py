"""Export and import."""

import json
from dataclasses import replace
from ipaddress import ip_network

import pytest

from filter_service import Document, FilterService, Profile, delivery
from filter_service.cli.demo import load_sample
from filter_service.core.maintenance import importing
from filter_service.errors import NotFoundError
from tests.doubles.receiver import Receiver
from tests.web.running import eventually, listening, running


@pytest.fixture
def source():
    """Has duplicates, votes, an edit after a vote, a withdrawal, a former profile, two users."""
    profiles, first_day, second_day = load_sample()
    with FilterService.open(":memory:") as service:
        service.subscribe([*profiles, Profile(id="old", rule="oil", metadata={"a": 1})])
        service.subscribe(Profile(id="cranes", rule="cranes OR ferry"), owner="other")
        service.publish([*first_day, Document(id="x", title="Merger", type="own", n=None)])
        service.feedback("cranes", "n03", True)
        service.feedback("cranes", "n06", False)
        service.feedback("deals", "n01", False)
        service.feedback("cranes", "n30", True, owner="other")
        service.publish([*second_day, Document(id="n03", text="Corrected: a takeover.")])
        service.withdraw("n14")
        service.unsubscribe("old")
        yield service


def carry(records, target, owner="admin"):
    refused = []
    placed = ((f"line {n}", json.loads(json.dumps(record))) for n, record in enumerate(records, 1))
    added = target.import_(
        placed, lambda place, cause: refused.append(f"{place}: {cause}"), owner=owner
    )
    return +added, refused


def unnumbered(alerts):
    return [replace(alert, id=0) for alert in alerts]


def votes(service, **owner):
    return sorted(service.votes(**owner), key=lambda vote: vote.document_id)


@pytest.mark.parametrize("batch", [3, 5000])
def test_an_empty_database_gets_it_all(source, service, monkeypatch, batch):
    monkeypatch.setattr(importing, "_BATCH_RECORDS", batch)
    exported = list(source.export())
    added, refused = carry(exported, service)
    assert (added, refused) == ({"profile": 3, "vote": 3, "alert": len(list(source.alerts()))}, [])
    assert list(service.profiles()) == list(source.profiles())
    assert votes(service) == votes(source)
    assert unnumbered(service.alerts()) == unnumbered(source.alerts())
    assert service.documents(["x", "n03"]) == source.documents(["x", "n03"])
    assert list(service.export()) == exported
    assert carry(exported, service) == ({}, [])


def test_imported_votes_teach_and_imported_alerts_are_not_repeated(source, service):
    carry(source.export(), service)
    assert "wetland" in {term.word for term in service.explain("cranes", "n43").terms}
    assert service.publish(Document(id="x", title="Merger, corrected")) == []


def test_imported_alerts_are_listed_but_not_announced(source, service):
    service.settings.allowed_networks = (ip_network("127.0.0.1"),)
    with Receiver() as receiver, running(service, [delivery.run]) as server:
        delivery.Destinations(service).add(
            delivery.Destination(kind="webhook", address=receiver.url)
        )
        source.publish(Document(id="late", title="A merger after the webhook was added"))
        with listening(server.client(), after=0) as events:
            carry(source.export(), service)
            (new,) = service.publish(Document(title="Merger"))
            assert next(events)["id"] == new.id
        eventually(lambda: receiver.requests)
    assert [request.json["data"]["id"] for request in receiver.requests] == [new.id]
    assert len(list(service.alerts())) == new.id > 10


def test_nothing_of_another_user_is_exported(source):
    exported = list(source.export(owner="other"))
    assert {record["profile_id"] for record in exported if "profile_id" in record} == {"cranes"}
    assert [record["document_id"] for record in exported if record["type"] == "vote"] == ["n30"]
    assert "n04" not in json.dumps(exported)


def test_a_second_user_joins_documents_that_are_there(source, service):
    carry(source.export(), service)
    mine = list(service.alerts())
    assert carry(source.export(owner="other"), service, "other")[1] == []
    assert list(service.alerts()) == mine
    assert service.document("n03") == source.document("n03")
    assert votes(service, owner="other") == votes(source, owner="other")

    def told(one):
        return [(a.document_id, a.score, a.created) for a in one.alerts(owner="other")]

    assert told(service) == told(source)
    service.withdraw("n11")
    assert "n11" not in {alert.document_id for alert in service.alerts(owner=None)}


def test_what_is_there_stays(source, service):
    service.subscribe(Profile(id="cranes", query="mine"))
    service.publish([source.document("n06"), Document(id="n04", text="Withdrawn here")])
    service.feedback("cranes", "n06", True)
    service.withdraw("n04")
    _, (refusal,) = carry(source.export(), service)
    assert "'cranes' has another definition" in refusal
    assert service.profile("cranes").query == "mine"
    assert [vote.relevant for vote in service.votes() if vote.document_id == "n06"] == [True]
    with pytest.raises(NotFoundError):
        service.document("n04")


def test_a_damaged_export_is_reported_and_can_be_completed(source, service):
    exported = list(source.export())
    damaged = exported[:-8]
    position = next(n for n, record in enumerate(damaged) if record["type"] == "alert")
    damaged[position] = damaged[position] | {"score": "high"}
    _, refused = carry(damaged, service)
    assert refused[0].startswith(f"line {position + 1}: score:")
    assert "cut short" in refused[1]
    carry(exported, service)
    assert len(list(service.alerts())) == len(list(source.alerts()))


def test_an_import_leaves_other_users_documents_and_alerts_as_they_were(service):
    old, new = (Document(id="d", text=f"Oil at {price}") for price in (70, 80))
    coming = Document(id="coming", text="Oil terminal opens")
    with FilterService.open(":memory:") as elsewhere:
        elsewhere.subscribe(Profile(id="p", rule="oil"))
        elsewhere.publish([old, coming])
        records = list(elsewhere.export())
    service.subscribe(Profile(id="mine", rule="oil"), owner="other")
    service.publish(new)

    assert carry(records, service) == ({"profile": 1, "alert": 2}, [])
    assert service.document("d") == new
    assert [(alert.owner, alert.document_id) for alert in service.publish(coming)] == [
        ("other", "coming")
    ]
    assert carry(records, service) == ({}, [])
    assert service.publish(coming) == []
    assert [alert.document_id for alert in service.alerts()] == ["d", "coming"]


def test_a_reused_id_stays_two_profiles_through_an_export(service):
    with FilterService.open(":memory:") as elsewhere:
        for client in "first", "second":
            elsewhere.unsubscribe("p")
            elsewhere.subscribe(Profile(id="p", rule="oil", metadata={"client": client}))
            elsewhere.publish(Document(id=client, text=f"Oil for the {client}"))
        assert carry(elsewhere.export(), service)[1] == []
    assert [alert.metadata["client"] for alert in service.alerts()] == ["first", "second"]
    assert [alert.document_id for alert in service.alerts("p")] == ["second"]

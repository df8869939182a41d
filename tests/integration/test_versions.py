"""Documents that are sent again, and profile ids that are used again."""

import threading
from datetime import UTC, datetime, timedelta

import pytest

from filter_service import Document, Profile
from filter_service.core.publish import pending
from filter_service.db.counters import read_counters
from filter_service.errors import InputError, NotFoundError, WithdrawnError

OPEN, CLOSED = (Document(id="port", text=f"Port is {state}") for state in ("OPEN", "CLOSED"))


def others(count, name="other"):
    return [Document(id=f"{name}{n}", text=f"filler number {n}") for n in range(count)]


def versions(service):
    with service.database.read() as connection:
        return read_counters(connection).documents


@pytest.mark.parametrize("together", [False, True])
def test_the_last_version_sent_is_current(service, together):
    service.subscribe([Profile(id="open", rule="open"), Profile(id="port", rule="port")])
    for documents in [[OPEN, CLOSED, OPEN]] if together else [OPEN, CLOSED, OPEN]:
        service.publish(documents)
    assert service.document("port") == OPEN
    assert [alert.profile_id for alert in service.alerts()] == ["open", "port"]


@pytest.mark.parametrize("ending", [[], [OPEN]])
def test_a_replay_of_many_batches_leaves_no_trace(service, monkeypatch, ending):
    monkeypatch.setattr(pending, "BATCH_DOCUMENTS", 3)
    file = [OPEN, *others(7), CLOSED, *others(7, "more"), *ending]
    service.publish(file)
    service.subscribe(Profile(id="late", rule="port"))
    stored = versions(service)
    assert service.publish(iter(file)) == []
    assert (versions(service), service.document("port")) == (stored, (ending or [CLOSED])[0])


def test_a_return_among_unchanged_documents_alerts_those_who_subscribed_since(service, monkeypatch):
    monkeypatch.setattr(pending, "BATCH_DOCUMENTS", 3)
    service.publish([OPEN, *others(7), CLOSED])
    service.subscribe(Profile(id="waiting", rule="open"))
    assert [alert.profile_id for alert in service.publish([OPEN, *others(7)])] == ["waiting"]
    assert service.document("port") == OPEN


def test_a_withdrawn_document_is_refused_until_it_changes(service, caplog):
    service.subscribe(Profile(id="p", rule="port"))
    service.publish(OPEN)
    service.withdraw("port")
    with pytest.raises(WithdrawnError, match="'port' was withdrawn"):
        service.publish(OPEN)
    refused = []
    service.publish([OPEN, *others(1)], on_refused=lambda document, _: refused.append(document))
    service.publish([OPEN, *others(2)])
    assert (refused, len(service.documents(["port", "other0", "other1"]))) == ([OPEN], 2)
    assert "'port' was withdrawn" in caplog.text
    assert service.publish(CLOSED) == list(service.alerts()) != []


def test_a_pruned_document_is_stored_again_and_alerts_nobody(service):
    service.subscribe(Profile(id="early", rule="port"))
    service.publish([*others(4), OPEN])  # after the epoch's sample, which is never pruned
    service.prune(datetime.now(UTC) + timedelta(days=1))
    with pytest.raises(NotFoundError, match="expired"):
        service.document("port")
    service.subscribe(Profile(id="late", rule="port"))
    assert (service.publish(OPEN), service.document("port")) == ([], OPEN)


def test_a_reused_profile_id_inherits_nothing(service):
    service.subscribe(Profile(id="p", rule="port", metadata={"client": "first"}))
    (old,) = service.publish(OPEN)
    service.feedback("p", "port", True)
    service.unsubscribe("p")
    service.subscribe(Profile(id="p", rule="port", metadata={"client": "second"}))
    assert list(service.alerts("p")) == list(service.votes("p")) == []
    (new,) = service.publish(Document(id="later", text="The port again"))
    assert (list(service.alerts()), new.metadata) == ([old, new], {"client": "second"})
    assert service.erase_profiles({"client": "first"}) == 1
    assert list(service.alerts()) == list(service.alerts("p")) == [new]


def test_a_profile_from_a_document_replaces_no_other(service):
    service.publish(OPEN)
    service.subscribe(gold := Profile(id="gold", query="gold"))
    with pytest.raises(InputError, match="already"):
        service.subscribe_like("port", "gold")
    assert service.profile("gold") == gold
    with pytest.raises(InputError, match="line break"):
        service.subscribe_like("port", "two\nlines")


def test_a_listener_that_fails_stops_nothing(service, monkeypatch, caplog):
    monkeypatch.setattr(pending, "BATCH_DOCUMENTS", 10)
    heard = []
    service.on_alerts(lambda alerts: 1 / 0)
    service.on_alerts(heard.extend)
    service.subscribe(Profile(id="p", rule="filler"))
    assert service.publish(others(50)) == heard == list(service.alerts())
    assert (len(heard), "ZeroDivisionError" in caplog.text) == (50, True)


def test_a_listener_may_publish_and_all_hear_in_commit_order(service):
    def echo(alerts):
        originals = (alert.document_id for alert in alerts if alert.profile_id == "filler")
        service.publish([Document(id=f"echo {name}", text="echo") for name in originals])

    heard = []
    service.on_alerts(echo)
    service.on_alerts(heard.extend)
    service.subscribe(Profile(id=word, rule=word) for word in ("filler", "echo"))
    threads = [threading.Thread(target=service.publish, args=[others(5, name)]) for name in "abc"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (len(heard), heard) == (30, list(service.alerts()))

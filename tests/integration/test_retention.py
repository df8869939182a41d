from datetime import UTC, datetime

import pytest

from filter_service import Document, FilterService, Profile
from filter_service.core import epochs
from filter_service.core.epochs import RunningStatistics
from filter_service.core.maintenance import retention
from filter_service.db.backup import back_up
from filter_service.db.counters import read_counters, sequenced_write
from filter_service.delivery import outbox, stored
from filter_service.engine import epoch
from filter_service.errors import NotFoundError
from filter_service.kafka import relay
from filter_service.model.destination import Destination


def story(n):
    return Document(id=f"d{n}", text=f"oil w{n} w{n % 7}x {'price' if n % 2 else 'spill'}")


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(epoch, "SAMPLE_SIZE", 8)
    monkeypatch.setattr(epochs, "SAMPLE_SIZE", 8)
    monkeypatch.setattr(retention, "STEP_DOCUMENTS", 16)
    monkeypatch.setattr(retention, "STEP_ALERTS", 10)


@pytest.fixture
def filled(service):
    """Fifty documents, of which the last epoch saw 32."""
    service.subscribe([Profile(id="rule", rule="oil"), Profile(id="auto", query="oil price")])
    service.publish(map(story, range(50)))
    return service


def prune(service, before=None, **options):
    pruned = service.prune(before or datetime.now(UTC), **options)
    return pruned.documents, pruned.alerts


def kept(service, count=50):
    return {int(name[1:]) for name in service.documents(f"d{n}" for n in range(count))}


def sample(service):
    with service.database.read() as connection:
        return {seq - 1 for seq in epochs.sampled(connection).tolist()}


def test_voted_recent_edited_and_sampled_documents_stay(filled):
    cutoff = datetime.now(UTC)
    filled.feedback("auto", "d40", True)
    filled.publish([Document(id="d41", text="oil, corrected"), story(50)])
    alerts = len(list(filled.alerts()))

    forecast = prune(filled, cutoff, dry_run=True)
    assert len(kept(filled, 51)) == 51
    assert prune(filled, cutoff) == forecast == (40, alerts - len(list(filled.alerts())))
    assert kept(filled, 51) == {40, 41, 50} | sample(filled)
    assert [vote.document_id for vote in filled.votes()] == ["d40"]
    with pytest.raises(NotFoundError):
        filled.document("d42")

    assert prune(filled, cutoff) == (0, 0)
    filled.feedback("auto", "d40", None)
    assert prune(filled, cutoff)[0] == 1


def test_neither_a_replay_nor_an_edit_alerts_again(filled):
    prune(filled)
    filled.subscribe(Profile(id="newcomer", rule="oil"))
    assert filled.publish(map(story, range(50))) == []
    edit = Document(id="d45", text="oil price, corrected")
    assert [alert.profile_id for alert in filled.publish(edit)] == ["newcomer"]


def test_a_restart_finds_the_same_statistics_and_profiles(filled, tmp_path):
    filled.feedback("auto", "d49", True)
    filled.publish(story(50))
    prune(filled)
    with filled.database.read() as connection:
        assert RunningStatistics().catch_up(connection, read_counters(connection)).documents == 51

    back_up(filled.database, tmp_path / "restarted.db")
    probe = Document(id="probe", text="oil price w49")
    with FilterService.open(tmp_path / "restarted.db") as restarted:
        results = [
            [(alert.profile_id, alert.score, alert.confidence) for alert in one.publish(probe)]
            for one in (filled, restarted)
        ]
    assert results[0] == results[1]
    assert len(results[0]) == 2


def test_the_next_sample_is_whole(filled):
    prune(filled)
    filled.publish(map(story, range(50, 130)))
    assert len(sample(filled)) == 8
    assert sample(filled) <= kept(filled, 130)


def test_alerts_that_have_not_reached_kafka_stay(filled):
    last = max(alert.id for alert in filled.alerts() if alert.document_id == "d39")
    with filled.database.write() as connection:
        relay.mark_sent(connection, "alerts", last)
    prune(filled)
    assert kept(filled) == set(range(40, 50)) | sample(filled)
    prune(filled, unsent=True)
    assert kept(filled) == sample(filled)


def test_alerts_that_a_destination_waits_for_stay(filled):
    hook = Destination(kind="webhook", address="https://hooks.example.org/oil")
    with sequenced_write(filled.database) as (connection, _):
        number = stored.add(connection, "admin", hook, 0)
    newest = filled.publish([story(50), story(51)])[-1]
    prune(filled)
    assert kept(filled, 52) - sample(filled) == {50, 51}

    with filled.database.write() as connection:
        stored.update(connection, number, cursor=filled.last_alert_id())
        outbox.queue(connection, number, "alerts", [[newest.id]])
    prune(filled)
    assert kept(filled, 52) - sample(filled) == {51}


def test_sqlite_gets_its_pages_back(tmp_path):
    def pages_in_use():
        with service.database.read() as connection:
            total, free = (
                connection.exec_driver_sql(f"PRAGMA {name}").scalar()
                for name in ("page_count", "freelist_count")
            )
        return total - free

    with FilterService.open(tmp_path / "test.db") as service:
        empty = pages_in_use()
        service.publish(Document(id=f"d{n}", text=f"w{n} " * 200) for n in range(500))
        full = pages_in_use()
        prune(service)
        assert pages_in_use() - empty < (full - empty) / 4

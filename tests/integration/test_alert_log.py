"""The packed log answers as a plain list of alerts would, whatever shape its index has."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import func, select

from filter_service import Document, FilterService, Profile
from filter_service.db import alert_log, schema
from filter_service.db.alert_log import Records, blocks, postings
from filter_service.db.counters import read_counters

PROFILES = np.array([1, 2, 3, 5, 17, 64, 65, 257, 70_000, 2**30 - 1])


@pytest.fixture
def small_segments(monkeypatch):
    monkeypatch.setattr(postings, "LEVELS", (5, 3, 1))


def drawn(rng, size, first_document):
    profiles = rng.choice(PROFILES, size, p=(odds := 0.5 ** np.arange(10)) / odds.sum())
    documents = first_document + np.sort(rng.integers(0, 1 + size // 3, size))
    return Records.of(
        size,
        profile=profiles,
        owner=1 + profiles % 3,
        document=documents,
        story=documents,
        score=rng.random(size),
        confidence=np.where(rng.random(size) < 0.5, rng.random(size), np.nan),
        created=rng.random(),
    )


def same(found, expected):
    assert found.id.tolist() == expected.id.tolist()
    assert found.rows.tobytes() == expected.rows.tobytes()


def check_reading(connection, rng, everything, last):
    after, before = sorted(rng.integers(0, last + 2, 2).tolist())
    ids = rng.integers(0, last + 70, 30).tolist()
    same(alert_log.by_ids(connection, ids), everything.where(np.isin(everything.id, ids)))
    for low, high in (0, alert_log.END), (after, before):
        within = everything.where((everything.id > low) & (everything.id < high))
        for field, values in (None, []), ("owner", [2]), ("profile", rng.choice(PROFILES, 2)):
            expected = within.where(np.isin(within.rows[field], values)) if field else within
            for newest_first in False, True:
                batches = alert_log.scan(
                    connection, field, values, after=low, before=high, newest_first=newest_first
                )
                same(Records.concat(batches), expected.reversed() if newest_first else expected)

    size, bounds = int(rng.integers(1, 40)), rng.integers(0, last + 2, len(PROFILES))
    found = alert_log.latest(
        connection, PROFILES, size, before=bounds, chosen=lambda alerts: alerts.score > 0.5
    )
    each = (
        np.flatnonzero((everything.profile == p) & (everything.id < b) & (everything.score > 0.5))
        for p, b in zip(PROFILES, bounds, strict=True)
    )
    same(found, everything.take(np.concatenate([positions[-size:] for positions in each])))


def test_it_reads_what_was_written_and_not_removed(service, small_segments):
    steps = st.tuples(st.sampled_from([1, 5, 63, 64, 127, 700, 2500]), st.sampled_from([0, 0.1, 1]))

    @settings(max_examples=12)
    @given(st.lists(steps, min_size=1, max_size=5), st.integers(0, 1000))
    def check(plan, seed):
        rng, everything = np.random.default_rng(seed), Records.of()
        with service.database.read() as connection:  # which is never committed
            counters = read_counters(connection)
            for size, removed_share in plan:
                new = drawn(rng, size, counters.alerts + 1)
                alert_log.append(connection, counters, new, Records.of())
                connection.execute(schema.counters.update().values(alerts=counters.alerts))
                everything = Records.concat([everything, new])
                removed = (rng.random(len(everything)) < removed_share) & (
                    everything.profile == rng.choice(PROFILES[:4])
                )
                alert_log.remove(connection, everything.id[removed])
                everything = everything.where(~removed)
                check_reading(connection, rng, everything, counters.alerts)

            alert_log.remove(connection, everything.id)
            for table in schema.alert_blocks, schema.alert_postings:
                assert connection.execute(select(table)).all() == []

    check()


def test_a_removed_alert_leaves_no_bytes_behind(service):
    new = drawn(np.random.default_rng(0), 3, 1)
    new.score[:] = np.frombuffer(b"unwanted" + 2 * b"retained", np.float64)
    with service.database.write() as connection:
        alert_log.append(connection, read_counters(connection), new, Records.of())
        alert_log.remove(connection, new.id[:1])
        after_removal = connection.execute(select(schema.alert_blocks)).all()
        blocks.write(connection, [0], new.take(np.array([1, 2])))
        assert connection.execute(select(schema.alert_blocks)).all() == after_removal
    assert b"retained" in after_removal[0].header


def test_an_alert_takes_under_25_bytes(tmp_path):
    rng, count = np.random.default_rng(0), 200_000
    with FilterService.open(tmp_path / "a.db") as service, service.database.write() as connection:
        before = connection.exec_driver_sql("PRAGMA page_count").scalar()
        pairs = np.unique(rng.integers(1, 1000, count) << 32 | rng.integers(1, 100_000, count))
        new = Records.of(
            len(pairs),
            profile=pairs & 0xFFFFFFFF,
            owner=1,
            document=pairs >> 32,
            story=pairs >> 32,
            score=rng.random(len(pairs)),
            confidence=rng.random(len(pairs), np.float32),
        )
        alert_log.append(connection, read_counters(connection), new, Records.of())
        pages = connection.exec_driver_sql("PRAGMA page_count").scalar() - before
        page_size = connection.exec_driver_sql("PRAGMA page_size").scalar()
    assert pages * page_size / count < 25


def test_pages_by_score_are_whole_and_in_order(service, monkeypatch):
    monkeypatch.setattr("filter_service.core.service._PAGE", 70)
    service.subscribe(Profile(id=f"p{n}", query=f"oil w{n % 4}", threshold=0) for n in range(12))
    service.publish(Document(id=n, text=f"oil w{n % 7} x{n}") for n in range(100))
    listed = list(service.alerts(order="score"))
    assert sorted(alert.id for alert in listed) == list(range(1, 1201))
    assert all((-a.score, a.id) < (-b.score, b.id) for a, b in pairwise(listed))


def test_an_alert_can_be_added_later_for_an_earlier_document(service):
    service.subscribe(Profile(id="early", rule="oil"))
    service.publish(Document(id=n, text=f"oil gas w{n}") for n in range(100))
    with FilterService.open(":memory:") as other:
        other.subscribe(Profile(id="late", rule="gas"))
        other.publish(Document(id=3, text="oil gas w3"))
        service.import_(enumerate(other.export()), print)

    (late,) = service.alerts("late")
    assert (late.id, late.document_id) == (101, "3")
    assert service.explain("late", 3).alerted
    with service.database.read() as connection:
        assert connection.scalar(select(func.count()).select_from(schema.documents)) == 100
        found = alert_log.of_stories(connection, [4])
    assert (found.id.tolist(), found.leads_owner.tolist()) == ([4, 101], [True, False])
    assert service.publish(Document(id=3, text="oil gas, corrected")) == []

    service.unsubscribe("early", erase=True)
    with service.database.read() as connection:
        assert alert_log.of_stories(connection, [4]).leads_owner.tolist() == [True]
    service.withdraw(3)
    assert list(service.alerts()) == []

"""The database of each earlier release opens whole, and work goes on in it."""

import gzip
import json
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from standardwebhooks import Webhook

from filter_service import Document, FilterService, Settings
from filter_service.accounts import Accounts
from filter_service.cli.demo import load_sample
from filter_service.db import alert_log, fulltext
from filter_service.db.alert_log import Records
from filter_service.db.database import Database
from filter_service.db.migrations import VERSION_TABLE
from filter_service.db.schema import documents, metadata, profiles
from filter_service.errors import NotFoundError
from filter_service.feeds import Feeds, stored
from tests.delivery.office import SETTINGS, Office
from tests.doubles.receiver import Receiver
from tests.feeds.site import Site, item
from tests.releases.write import FOLDER, analysed, bike, shown


@pytest.fixture(params=[path.name.removesuffix(".db.gz") for path in FOLDER.glob("*.db.gz")])
def release(request):
    return request.param


@pytest.fixture
def facts(release):
    return json.loads(gzip.decompress((FOLDER / f"{release}.json.gz").read_bytes()))


@pytest.fixture
def restored(release, database):
    if database.startswith("postgresql"):
        with psycopg.connect(database) as connection:
            connection.execute(gzip.decompress((FOLDER / f"{release}.sql.gz").read_bytes()))
    else:
        Path(database).write_bytes(gzip.decompress((FOLDER / f"{release}.db.gz").read_bytes()))
    return database


@pytest.fixture
def old(restored):
    with FilterService.open(restored, Settings(**SETTINGS)) as service:
        yield service


@pytest.mark.filterwarnings("ignore:.*expression-based index")
def test_the_migrations_lead_to_the_declared_tables(old):
    with old.database.read() as connection:
        options = {"version_table": VERSION_TABLE, "include_name": is_declared}
        assert (
            compare_metadata(MigrationContext.configure(connection, opts=options), metadata) == []
        )


def is_declared(name, kind, _parents):
    return not (kind == "table" and name.startswith(fulltext.PREFIX))


def test_its_documents_can_be_searched(old):
    unindexed = old.search("cranes", limit=100)
    old.indexer.catch_up()
    assert old.search("cranes", limit=100) == unindexed != []


def test_it_shows_all_that_it_showed(old, release, facts, time_machine):
    """What is due depends on the clock, so it is set to when the release's facts were saved."""
    with gzip.open(FOLDER / f"{release}.json.gz") as saved:
        saved.peek(1)  # reads the header
        time_machine.move_to(saved.mtime + 1)  # which holds whole seconds
    now = shown(old)
    for what, items in facts["shown"].items():
        for then, new in zip(items, now[what], strict=True):
            if then.get("next_attempt"):  # one that is overdue is now shown as due at once
                assert new["next_attempt"] >= then.pop("next_attempt")
            # A later release may add fields and tables.
            assert {name: new[name] for name in then} == then, what
    assert Accounts(old).identify(facts["token"], "token").name == "reader"


def test_text_is_still_analysed_as_it_was_stored(old):
    """Otherwise old profiles would miss new documents. Such a change needs a migration."""
    d, p = documents.c, profiles.c
    queries = (
        sa.select(d.id, d.key, d.content, d.terms, d.sketch).where(d.seq == d.origin),
        sa.select(p.name, p.query, p.rule, p.examples).where(p.name != "fixed"),
    )
    with FilterService.open(":memory:") as new:
        analysed(new)
        new.withdraw("n14")
        with new.database.read() as today, old.database.read() as then:
            for query in queries:
                assert set(today.execute(query)) <= set(then.execute(query))


@pytest.mark.parametrize("release", ["1.0.0"])
def test_a_long_log_of_alerts_with_gaps_is_packed_whole(restored):
    """Alerts for a stored document, of which some were erased, as were the latest."""
    first, count, last = 1000, 250_000, 400_000
    with closing(Database(restored)) as database, database.write() as connection:
        seq = connection.scalar(sa.text("SELECT max(seq) FROM documents WHERE alerts = 0"))
        for statement in (
            f"WITH RECURSIVE n(i) AS (SELECT {first} UNION ALL SELECT i + 1 FROM n"
            f" WHERE i < {first + count - 1})"
            " INSERT INTO alerts (id, owner, profile, document, score)"
            f" SELECT i, 1, i, {seq}, 1.0 / i FROM n WHERE i % 1000 < 900",
            f"UPDATE documents SET first_alert = {first}, alerts = {count} WHERE seq = {seq}",
            f"UPDATE counters SET alerts = {last}",
        ):
            connection.execute(sa.text(statement))

    ids = [i for i in range(first, first + count) if i % 1000 < 900]
    with FilterService.open(restored) as service, service.database.read() as connection:
        assert service.last_alert_id() == last
        found = Records.concat(alert_log.scan(connection, "owner", [1], after=first - 1))
        assert found.id.tolist() == found.profile.tolist() == ids
        assert found.score == pytest.approx(1 / found.id)
        assert found.leads_profile.all()
        assert found.id[found.leads_owner].tolist() == [first]
        (one,) = alert_log.scan(connection, "profile", [ids[-1]])
        assert one.id.tolist() == [ids[-1]]


def test_a_withdrawn_document_stays_withdrawn(old):
    with pytest.raises(NotFoundError, match="was withdrawn"):
        old.document("n14")


def test_publishing_goes_on(old):
    _, first_day, second_day = load_sample()
    old.judge()  # a candidate that was left waiting is overdue
    last = old.last_alert_id()
    assert old.publish(first_day) == []
    retold = old.document("n16").model_copy(update={"id": "again"})
    alerts = old.publish([*second_day, retold, Document(id="r", title="Apple in 東京", n=2)])
    assert alerts[0].id == last + 1
    found = {(alert.profile_id, alert.document_id): alert for alert in alerts}
    assert {("deals", "n65"), ("tidal-power", "n55"), ("rule", "r")} <= set(found)
    assert found["tidal-power", "again"].duplicate_of == "n16"
    bird, machine = (old.explain("cranes", name).score for name in ("n43", "n41"))
    assert bird > machine


def test_feeds_and_owed_deliveries_go_on(old, facts):
    office = Office(old, None)
    hook, *_ = facts["shown"]["destinations of admin"]
    (feed,) = facts["shown"]["feeds"]
    with Site() as site, Receiver() as receiver:
        office.change(hook["id"], address=receiver.url)
        with old.database.write() as connection:
            stored.change(connection, stored.id_at(connection, feed["url"]), url=site.feed)
        site.items = [item(2), item(1), item(0)]
        Feeds(old).poll([feed["id"]])
        office.send()
    events = [Webhook(hook["secret"]).verify(r.body, r.headers) for r in receiver.requests]
    assert sorted(event["data"]["title"] for event in events) == sorted(
        item(n)["title"] for n in (1, 2)
    )


@pytest.mark.parametrize("release", ["2.0.0"])
def test_a_waiting_candidate_gets_one_alert(old):
    assert [(each.document_id, each.verdict) for each in old.judge()] == [("waiting", "unjudged")]
    assert old.judge() == []


@pytest.mark.parametrize("release", ["2.0.0"])
def test_what_was_private_or_muted_stays_so(old):
    old.judge()
    assert old.search("bike") == [] != old.search("bike", owner="reader")
    assert old.publish(bike(260)) == []
    assert old.publish(bike(240).model_copy(update={"id": "other", "source": "tabloid"})) == []
    (alert,) = old.publish(bike(200))
    assert (alert.owner, alert.fields) == ("reader", {"price": 200})


def test_its_profiles_are_found_by_their_metadata(old):
    labelled = [profile for profile in old.profiles() if profile.metadata]
    assert labelled
    for profile in labelled:
        assert profile in old.profiles(metadata=profile.metadata)

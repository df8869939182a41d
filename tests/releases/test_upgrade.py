"""What 1.0.0 stored goes on matching, although rules and words are now read differently."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from sqlalchemy import select

from filter_service import Document, FilterService, Profile, Settings
from filter_service.accounts import Accounts
from filter_service.core import scoring, subscriptions
from filter_service.core.maintenance.rebuild import Reindexer
from filter_service.db import schema
from filter_service.db.counters import read_counters, sequenced_write
from filter_service.engine.analysis import terms
from filter_service.errors import RuleError
from tests.releases.words.write import RULES, SAVED, TEXTS, fill
from tests.releases.write import FOLDER


@pytest.fixture
def path(tmp_path):
    (tmp_path / "old.db").write_bytes(gzip.decompress(SAVED.read_bytes()))
    return tmp_path / "old.db"


@pytest.fixture
def old(path):
    with FilterService.open(path) as service:
        yield service


def alerted(service, text, **fields):
    return {alert.profile_id for alert in service.publish(Document(text=text, **fields))}


def test_a_rule_that_was_misread_now_means_what_it_says(old):
    assert "reversed" in alerted(old, "coffee from Kenya")
    assert "reversed" not in alerted(old, "coffee from Brazil")
    assert "range" in alerted(old, "a bicycle", price=250)
    assert [c.text for c in old.explain("reversed", "0").clauses] == ["coffee", "NOT Brazil"]


def test_a_rule_that_is_now_refused_goes_on_and_its_owner_is_told(old):
    def check(service, step):
        assert "doubtful" in alerted(service, f"Brent or OPEC, after {step}")
        assert "doubtful" not in alerted(service, f"OPEC alone, after {step}")
        warnings = {each.profile_id: each for each in service.profile_warnings(RULES)}
        assert warnings.keys() == {"doubtful", "both"}
        assert warnings["doubtful"].kind == "doubtful"
        assert "column 6, the operator is OR" in warnings["doubtful"].message

    check(old, "opening")
    old.rebuild(language="german")
    check(old, "a rebuild")
    for change in ({"paused": True}, {"paused": False}, {"query": "opec", "threshold": "all"}):
        old.subscribe(old.profile("doubtful").model_copy(update=change))
    check(old, "edits")
    assert old.preview(old.profile("doubtful")).matches == 3
    assert [c.text for c in old.explain("doubtful", "0").clauses] == ["opec", "or", "brent"]
    with FilterService.open(":memory:") as new:
        new.import_((("", record) for record in old.export()), pytest.fail)
        check(new, "an import")

    for name, rule in (("another", RULES["doubtful"]), ("doubtful", "opec or wti")):
        with pytest.raises(RuleError, match="operator is OR"):
            old.subscribe(Profile(id=name, rule=rule))
    old.subscribe(Profile(id="doubtful", rule="opec OR brent"))
    assert old.profile_warnings(["doubtful"]) == []


def test_a_translated_rule_joins_the_conditions_of_a_query(old):
    old.subscribe(Profile(id="p", query="tea -iced", rule="green !mint", threshold="all"))
    found = ["p" in alerted(old, f"{kind} green tea") for kind in ("hot", "iced", "mint")]
    assert found == [True, False, False]


def stored(service):
    d, p = schema.documents.c, schema.profiles.c
    queries = (
        select(d.seq, d.terms, d.sketch),
        select(p.name, p.query, p.rule, p.examples, p.timeline),
        select(schema.epochs.c.statistics),
        select(schema.rebuilt),
    )
    with service.database.read() as connection:
        return [set(connection.execute(query)) for query in queries]


def test_it_holds_what_this_release_would_have_stored(old, monkeypatch):
    monkeypatch.setattr(subscriptions, "is_unchanged", lambda *_: True)
    with FilterService.open(":memory:") as new:
        fill(new)
        assert stored(old) == stored(new)
        for service in (old, new):
            service.publish(Document(id="z", text="A zeppelin is in the harbour."))
        assert old.explain("voted", "z") == new.explain("voted", "z")


def test_profiles_and_votes_match_under_the_new_folding(old):
    assert {"voted", "query"} <= alerted(old, "A zeppelin landed at the harbour today.")
    assert "example" in alerted(old, "Schrödinger")
    assert {"index", "arabic", "german"} <= alerted(old, "S&P 500, الكتاب, Muenster")
    assert "both" in alerted(old, "diabetes (MeSH) and insulin")
    assert [hit.document_id for hit in old.preview("injunction").hits] == ["0"]


def test_an_interrupted_upgrade_is_taken_up_again(path, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    shutil.copy(path, tmp_path / "twin.db")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Reindexer, "finish", interrupt)
        FilterService.open(path)
    with closing(sqlite3.connect(path)) as connection:
        staged = connection.execute("SELECT seq FROM rebuilt ORDER BY seq").fetchall()
    assert staged == [(1,), (2,), (3,), (4,), (305,)]  # only those that read differently
    with FilterService.open(path) as resumed, FilterService.open(tmp_path / "twin.db") as twin:
        assert stored(resumed) == stored(twin)


def test_nothing_is_rewritten_where_no_text_is_affected(database):
    with FilterService.open(database) as service:
        service.subscribe(Profile(id="p", query="parish fete", rule="notice"))
        service.publish(Document(text=text) for text in TEXTS)
        with sequenced_write(service.database) as (_, counters):
            before, counters.syntax = replace(counters), 0
    with FilterService.open(database) as service, service.database.read() as connection:
        assert read_counters(connection) == before


def test_documents_keep_their_embeddings(database, embedding_model, monkeypatch):
    def written(location):
        with FilterService.open(location, Settings(model="hybrid")) as service:
            service.publish(Document(text=text) for text in TEXTS[:3])
            with sequenced_write(service.database) as (_, counters):
                counters.syntax = 0
            return stored(service)[0]

    with monkeypatch.context() as patch:
        patch.setattr(terms, "rejoined", lambda text: [])
        before = written(database)
    wanted = written(":memory:")
    monkeypatch.setattr(scoring, "load_embedder", None)
    with FilterService.open(database) as service:
        assert stored(service)[0] == wanted != before


@pytest.mark.parametrize(
    ("profiles", "size", "exempt"),
    [
        (500, 0, set()),
        (501, 0, {"profiles", "alerts_per_day"}),
        (200, 60_000, {"megabytes", "alerts_per_day"}),
    ],
)
def test_an_account_near_a_quota_is_exempt_from_it(tmp_path, profiles, size, exempt):
    saved = gzip.decompress((FOLDER / "1.0.0.db.gz").read_bytes())
    (path := tmp_path / "old.db").write_bytes(saved)
    with closing(sqlite3.connect(path)) as old, old:
        old.row_factory = sqlite3.Row
        own = "owner = (SELECT id FROM owners WHERE name = 'reader') AND definition IS NOT NULL"
        rows = old.execute(f"SELECT * FROM profiles WHERE {own}").fetchall()
        for number in range(1000 + len(rows), 1000 + profiles):
            fields = {"id": f"p{number}", "metadata": {"k": "x" * size}}
            definition = json.dumps(json.loads(rows[0]["definition"]) | fields)
            row = {**rows[0], "number": number, "name": fields["id"], "definition": definition}
            old.execute(f"INSERT INTO profiles VALUES (:{', :'.join(row)})", row)
    with FilterService.open(path) as service:
        quotas = Accounts(service).quotas("reader")
    assert {each.name for each in quotas if each.limit is None} == exempt


def test_long_integers_become_exact_and_quoted_numbers_stay_numbers(path):
    rules = {"range": f"fields.n={2**53 + 1}", "reversed": 'fields.price="5.0"'}
    with closing(sqlite3.connect(path)) as connection, connection:
        for name, rule in rules.items():
            definition = json.dumps({"id": name, "rule": rule})
            connection.execute("UPDATE profiles SET definition=? WHERE name=?", (definition, name))
    with FilterService.open(path) as service:
        assert alerted(service, "one", n=2**53 + 1, price=5) >= set(rules)
        assert not alerted(service, "two", n=2**53, price=6) & set(rules)
        assert service.profile("reversed").rule == "fields.price=5.0"

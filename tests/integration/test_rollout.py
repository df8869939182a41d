"""Profiles move to a new epoch in steps, and a restart finds the costly ones learned."""

import random

import pytest
from sqlalchemy import select

from filter_service import Document, FilterService, Profile, Settings
from filter_service.core import epochs
from filter_service.core.publish import pending, profile_index, speculation
from filter_service.db.counters import read_counters
from filter_service.db.schema import learned_profiles
from filter_service.engine import epoch, rollout
from filter_service.engine.learning import Learner

WORDS = [f"word{letter}{other}" for letter in "abcdefgh" for other in "ghjkm"]
KINDS = [
    {},
    {"threshold": 0.3},
    {"pseudo_feedback": True},
    {"examples": [" ".join(WORDS[:9])]},
    {"rule": f"-{WORDS[0]}"},
    {"query": f"{WORDS[1]} {WORDS[2]} OR {WORDS[3]} {WORDS[4]}"},
    {"query": None, "rule": f"{WORDS[5]} {WORDS[6]}"},
]
PROFILES = 21
VOTERS = range(0, PROFILES, 2)


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    """An epoch takes about six steps, with four documents between them."""
    monkeypatch.setattr(rollout, "STEP_COST", 60)
    monkeypatch.setattr(rollout, "STEP_DOCUMENTS", 4)
    monkeypatch.setattr(profile_index, "WORTH_STORING", 1)
    monkeypatch.setattr(profile_index, "WORTH_CACHING", 2)


@pytest.fixture
def learnt(monkeypatch):
    """For each profile that a learner is given, whether it has evidence."""
    with FilterService.open(":memory:") as scratch:
        scratch.warm()  # the first call in a process learns profiles of its own
    seen, learn = [], Learner.learn

    def watch(self, batch, *stored):
        seen.extend(at in batch.evidence for at in range(len(batch.profiles)))
        return learn(self, batch, *stored)

    monkeypatch.setattr(Learner, "learn", watch)
    return seen


def stream(first, last):
    texts = (" ".join(random.Random(n).choices(WORDS, k=12)) for n in range(first, last))
    return [Document(id=str(n), text=text) for n, text in enumerate(texts, first)]


def prepare(service, history=60):
    rng = random.Random(0)
    service.publish(stream(0, history), history=True)
    service.subscribe(
        Profile(**{"id": f"p{n}", "query": " ".join(rng.sample(WORDS, 3)), **KINDS[n % len(KINDS)]})
        for n in range(PROFILES)
    )
    for number in VOTERS:
        service.feedback(f"p{number}", number, True)
        if number % 4:
            service.feedback(f"p{number}", number + 1, False)


def restarted(service):
    return FilterService(service.database, Settings())


def figures(alerts):
    return [(a.profile_id, a.document_id, a.score, a.confidence) for a in alerts]


def state(service):
    """The epochs in use, and by profile number the epoch of each stored entry."""
    with service.database.read() as connection:
        stored = connection.execute(select(*learned_profiles.c["profile", "epoch"]))
        return epochs.in_use(connection, read_counters(connection)), dict(stored.all())


def run(service, publish):
    """Across the epoch at 64 documents, with changes on both sides of the rollout."""
    prepare(service)
    found = publish(stream(60, 70))
    for name in ("p0", f"p{PROFILES - 1}"):
        service.feedback(name, 65, False)
    service.subscribe([Profile(id="p17", query=WORDS[7]), Profile(id="late", query=WORDS[8])])
    service.unsubscribe("p18")
    return figures(found + publish(stream(70, 100)))


@pytest.mark.parametrize("way", ["singly", "restarting", "two processes", "two cores"])
def test_the_alerts_do_not_depend_on_how_the_documents_come(monkeypatch, service, way):
    with FilterService.open(":memory:") as other:
        expected = run(other, other.publish)
    pair = [service, restarted(service)]

    def publish(documents):
        if way == "two cores":
            monkeypatch.setattr(speculation, "cores", lambda: 2)
            monkeypatch.setattr(pending, "BATCH_DOCUMENTS", 3)
            return service.publish(documents)
        found = []
        for first in range(0, len(documents), size := 1 if way == "singly" else 3):
            if way == "two processes":
                pair.reverse()
            publisher = restarted(service) if way == "restarting" else pair[0]
            found += publisher.publish(documents[first : first + size])
        return found

    assert run(service, publish) == expected != []


def test_no_commit_waits_for_all_profiles_and_all_end_in_the_new_epoch(monkeypatch, learnt):
    with FilterService.open(":memory:") as service:
        prepare(service)
        service.publish(stream(60, 64))
        steps = []
        for document in stream(64, 100):
            learnt.clear()
            service.publish(document)
            steps += [len(learnt)] if learnt else []
        assert len(steps) > 4
        assert max(steps) < PROFILES / 2 < PROFILES <= sum(steps)
        after_steps = figures(service.publish(stream(100, 120)))

    monkeypatch.setattr(rollout, "STEP_COST", 10**6)
    with FilterService.open(":memory:") as service:
        prepare(service)
        service.publish(stream(60, 64))
        assert len(state(service)[0]) == 1
        service.publish(stream(64, 100))
        assert figures(service.publish(stream(100, 120))) == after_steps


def test_explain_agrees_with_matching_during_a_rollout(service):
    prepare(service)
    service.publish(stream(60, 64))
    compared = set()
    for document in stream(64, 67):  # before the second step
        for alert in service.publish(document):
            found = service.explain(alert.profile_id, alert.document_id)
            assert found.score == pytest.approx(alert.score, abs=1e-6)
            assert found.confidence == pytest.approx(alert.confidence, abs=1e-6)
            compared.add(alert.profile_id)
    assert len(state(service)[0]) == 2
    assert len(compared) > 5


def test_a_short_epoch_ends_its_rollout_before_the_next(service):
    prepare(service, history=PROFILES + 1)
    service.publish(stream(PROFILES + 1, 32))
    assert len(state(service)[0]) == 2
    service.publish(stream(32, 63), history=True)
    assert len(state(service)[0]) == 1


@pytest.mark.parametrize("model", ["tfidf", "lsi"])
def test_a_restart_learns_only_what_has_changed(learnt, model):
    settings = Settings(model=model)
    with (
        FilterService.open(":memory:", settings) as one,
        FilterService.open(":memory:", settings) as two,
    ):
        for service in one, two:
            prepare(service)
            service.publish(stream(60, 70))
            service.feedback("p2", 61, True)
        expected = figures(one.publish(stream(70, 100)))
        learnt.clear()
        (again := restarted(two)).warm()
        assert 1 <= sum(learnt) <= 3  # p2, and the alternatives of p12, which are never stored
        found = figures(again.publish(stream(70, 100)))
    assert [row[:2] for row in found] == [row[:2] for row in expected]
    assert [row[2] for row in found] == pytest.approx([row[2] for row in expected], abs=1e-6)


def test_other_settings_do_not_use_the_stored_rows(service, learnt):
    prepare(service)
    service.warm()
    first = sum(learnt)
    service.rebuild(beta=0.5)
    service.warm()
    assert sum(learnt) == 2 * first


@pytest.mark.parametrize(
    "change",
    [
        lambda service: service.feedback("p0", 0, None),
        lambda service: service.subscribe(Profile(id="p0", query=WORDS[9])),
        lambda service: service.unsubscribe("p0"),
        lambda service: service.withdraw(59),
    ],
)
def test_stored_rows_go_with_what_they_were_learned_from(service, change):
    prepare(service)
    service.feedback("p0", 59, True)
    service.warm()
    before = state(service)[1]
    change(service)
    assert state(service)[1].keys() == before.keys() - {1} != before.keys()


def test_rows_are_not_stored_if_their_profile_changed_meanwhile(monkeypatch, service):
    prepare(service)
    store = profile_index.learned.store
    monkeypatch.setattr(
        profile_index.learned, "store", lambda *given: (service.unsubscribe("p0"), store(*given))
    )
    service.warm()
    assert {1, 3} & state(service)[1].keys() == {3}


@pytest.mark.parametrize("documents", [66, 120])
def test_a_withdrawn_document_of_the_previous_sample_leaves_no_influence(
    monkeypatch, service, documents
):
    """Whether the rollout is under way or, with only history since, has left old rows behind."""
    monkeypatch.setattr(epoch, "SAMPLE_SIZE", 16)
    prepare(service)
    service.warm()
    with service.database.read() as connection:
        earlier = set(epochs.sampled(connection).tolist())
    service.publish(stream(60, documents), history=True)
    with service.database.read() as connection:
        current = epochs.load_epoch(connection, read_counters(connection).epoch)
    assert state(service)[1]

    service.withdraw(max(earlier - set(current.sampled.tolist())) - 1)
    in_use, stored = state(service)
    assert (len(in_use), stored) == (1, {})
    (document,) = stream(documents, documents + 1)
    for alert in service.publish(document):
        found = restarted(service).explain(alert.profile_id, document.id)
        assert found.confidence == pytest.approx(alert.confidence, abs=1e-6)

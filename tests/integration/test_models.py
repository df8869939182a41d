"""One suite for every model."""

import pytest

from filter_service import Document, FilterService, Profile, Settings
from tests.subjects import SUBJECTS, stream

COLLISION = Document(id="crash", text="An automobile collision closed the highway on Monday.")
EMBEDDING = [pytest.param(model, marks=pytest.mark.slow) for model in ("dense", "hybrid")]


@pytest.fixture(params=["tfidf", "Lnu.ltu", "bm25", "lm", "lsi", *EMBEDDING])
def settings(request):
    if request.param in ("dense", "hybrid"):
        request.getfixturevalue("embedding_model")
    return Settings(**{"weighting" if "." in request.param else "model": request.param})


@pytest.fixture
def service(settings):
    with FilterService.open(":memory:", settings) as opened:
        yield opened


def subjects(found):
    return [int(each.document_id) % 4 for each in found]


def test_the_very_first_document_alerts(service):
    if service.settings.weighting:
        pytest.skip("SMART's unsmoothed idf is 0 while there is one document")
    service.subscribe(Profile(id="oil", query="crude oil"))
    (alert,) = service.publish(Document(text="Crude oil prices rise"))
    assert 0.3 < alert.score <= 1
    assert service.publish(Document(text="The choir sang at a wedding")) == []


@pytest.mark.parametrize("threshold", ["auto", 0.2])
def test_a_profile_gets_its_subject(service, threshold):
    if threshold != "auto" and service.settings.model == "dense":
        threshold = 0.35  # any two lists of words look somewhat alike to an embedding
    service.publish(stream(64), history=True)
    service.subscribe(Profile(id="farm", query="wheat barley harvest", threshold=threshold))
    plain = Document(id="201", text="A good harvest of wheat and barley")
    alerts = service.publish([*stream(60, first=100), plain])
    assert (
        set(subjects(alerts)) == set(subjects(service.preview(service.profile("farm")).hits)) == {1}
    )
    assert alerts[-1].document_id == "201"
    assert all((0 if threshold == "auto" else threshold) <= alert.score <= 1 for alert in alerts)


def test_explain_agrees_with_the_alert(service):
    service.publish(stream(70), history=True)
    service.subscribe(
        [Profile(id="a", query="wheat harvest"), Profile(id="b", query="wheat", threshold=0.1)]
    )
    service.feedback("b", "1", True)
    alerts = service.publish(Document(id="new", text="A poor wheat harvest for farmers"))
    assert len(alerts) == 2
    for alert in alerts:
        why = service.explain(alert.profile_id, "new")
        assert why.matches
        assert why.score == pytest.approx(alert.score, abs=1e-4)
        assert sum(term.weight for term in why.terms) == pytest.approx(why.score, abs=1e-4)
        assert why.confidence == pytest.approx(alert.confidence, abs=1e-4)


def test_votes_teach_and_can_be_undone(service):
    service.publish(stream(64), history=True)
    service.subscribe(Profile(id="p", query="wheat harvest"))
    before = service.explain("p", "63")
    for liked in "3", "7", "11", "15":
        service.feedback("p", liked, True)
    after = service.explain("p", "63")
    assert after.score > before.score + 0.05
    assert after.confidence > service.explain("p", "62").confidence
    assert {term.word for term in service.learned_words("p")} & set(SUBJECTS[3])
    for liked in "3", "7", "11", "15":
        service.feedback("p", liked, None)
    assert service.explain("p", "63") == before


def test_no_vote_overrides_a_rule(service):
    service.publish(stream(40), history=True)
    service.subscribe(
        Profile(id="p", examples=["wheat barley harvest"], rule="-drought", threshold=0.1)
    )
    service.subscribe(Profile(id="only", rule="piano"))
    service.feedback("p", "1", True)
    documents = {each.id: f"{each.title} {each.text}" for each in stream(60, first=100)}
    alerts = service.publish(stream(60, first=100))
    found = {
        name: {a.document_id for a in alerts if a.profile_id == name} for name in ("p", "only")
    }
    assert found["p"]
    assert not any("drought" in documents[each] for each in found["p"])
    assert found["only"] == {each for each, text in documents.items() if "piano" in text}


def test_batches_restarts_and_other_workers_change_nothing(service, settings, database):
    def begin(target):
        target.subscribe(Profile(id=str(n), query=" ".join(SUBJECTS[n][:2])) for n in range(4))
        target.subscribe(Profile(id="fixed", query="piano concert", threshold=0.2))
        target.publish(stream(20))
        target.feedback("1", "1", True)
        target.feedback("1", "2", False)

    later = stream(60, first=20)  # across two epochs, which LSI is fitted at
    begin(service)
    service.publish(later)
    with FilterService.open(database, settings) as first:
        begin(first)
    with FilterService.open(database) as one, FilterService.open(database) as other:
        for at in range(0, 60, 10):
            (other if at % 20 else one).publish(later[max(at - 3, 0) : at + 10])
        found, expected = list(one.alerts()), list(service.alerts())
    pairs = [(alert.profile_id, alert.document_id) for alert in found]
    assert pairs == [(alert.profile_id, alert.document_id) for alert in expected]
    assert len(set(pairs)) == len(pairs) > 10
    assert [a.score for a in found] == pytest.approx([a.score for a in expected], abs=1e-4)


@pytest.mark.parametrize("model", ["dense", "hybrid"])
@pytest.mark.parametrize("history", [0, 3, 100])
def test_car_accident_gets_an_automobile_collision(embedding_model, model, history):
    with FilterService.open(":memory:", Settings(model=model)) as service:
        service.publish([each for each in stream(history) if int(each.id) % 4], history=True)
        service.subscribe(Profile(id="p", query="car accident"))
        alerts = service.publish([COLLISION, Document(text="The central bank held its rates.")])
        assert service.explain("p", "crash").terms[0].word in ("automobile", "collision")
    assert [alert.document_id for alert in alerts] == ["crash"]


def test_lsi_learns_synonyms_from_the_stream_and_keeps_new_words():
    with FilterService.open(":memory:", Settings(model="lsi", lsi_dimensions=4)) as service:
        service.publish(stream(128), history=True)
        service.subscribe(
            Profile(id=word, query=word, threshold=0.5) for word in ("car", "volcano")
        )
        texts = ["automobile", "volcano", "wheat"]
        alerts = service.publish(Document(id=text, text=text) for text in texts)
    assert [(a.profile_id, a.document_id) for a in alerts] == [
        ("car", "automobile"),
        ("volcano", "volcano"),
    ]


def test_similar_documents_share_the_subject(service):
    service.publish(stream(70))
    hits = service.similar("2", limit=8)
    assert subjects(hits) == [2] * 8
    assert "2" not in [hit.document_id for hit in hits]
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


def test_topics_are_the_subjects(service):
    assert service.clusters() == []
    service.publish(stream(70))
    topics = service.clusters()
    assert sorted(subjects(topic.hits)[0] for topic in topics) == [0, 1, 2, 3]
    for topic in topics:
        assert set(topic.query.split()) <= {"car", "automobile", *SUBJECTS[subjects(topic.hits)[0]]}
        assert 15 <= topic.size <= 18

import pytest

from filter_service import Document, FilterService, Profile, Settings
from filter_service.errors import InputError, NotFoundError
from tests.subjects import stream


def ids(hits):
    return [hit.document_id for hit in hits]


def test_the_score_is_the_cosine_under_present_statistics(database):
    with FilterService.open(database, Settings(weighting="ntc.ntc", language="none")) as service:
        service.publish(Document(id=text, text=text) for text in ("ash elm", "ash fir", "elm oak"))
        # idf is log 1.5 for the shared words and log 3 for the others
        assert [hit.score for hit in service.similar("ash elm")] == pytest.approx(
            [0.2448] * 2, 1e-3
        )
        assert ids(service.similar("ash fir")) == ["ash elm"]


def test_it_follows_new_edited_and_withdrawn_documents(service, database):
    service.publish([*stream(40), Document(id="a", text="volcano lava ash")])
    assert service.similar("a") == []
    with FilterService.open(database) as other:
        other.publish(Document(id=name, text=f"volcano lava {name}") for name in ("b", "c", "e"))
        assert sorted(ids(service.similar("a"))) == ["b", "c", "e"]
        other.publish(Document(id="b", text="corrected: a landslide"))
        other.publish(Document(id="e", text="volcano lava ash cloud"))
        other.withdraw("c")
    assert ids(service.similar("a")) == ["e"]
    with pytest.raises(NotFoundError, match="withdrawn"):
        service.similar("c")


def test_many_old_versions_crowd_nothing_out(service):
    service.publish(Document(id="live", text=f"volcano lava ash {n}") for n in range(600))
    service.publish([Document(id="far", text="a volcano sleeps quietly"), *stream(8)])
    assert ids(service.similar("live")) == ["far"]


def test_refusals(service):
    service.publish(Document(id="empty", text="it is 42"))
    with pytest.raises(NotFoundError):
        service.similar("absent")
    with pytest.raises(InputError, match="limit"):
        service.similar("empty", limit=-1)
    with pytest.raises(InputError, match="no words"):
        service.subscribe_like("empty")
    assert service.similar("empty") == service.clusters() == []


def test_a_profile_from_a_document_gets_more_like_it(service):
    service.publish(stream(40), history=True)
    profile = service.subscribe_like("3", owner="ann")
    assert [vote.document_id for vote in service.votes(profile.id, owner="ann")] == ["3"]
    alerts = service.publish(stream(60, first=100))
    assert {(alert.owner, int(alert.document_id) % 4) for alert in alerts} == {("ann", 3)}
    first, second = (service.subscribe_like("3", owner="bo") for _ in range(2))
    assert second.id == f"{first.id}-2"


def test_a_topic_can_be_subscribed_to_and_counts_a_story_once(service):
    retold = "Lava from the volcano buried three villages overnight, officials on the island said"
    service.publish([*stream(40), *(Document(id=f"copy{n}", text=retold) for n in range(20))])
    topics = service.clusters()
    assert [topic.size for topic in topics] == [10] * 4
    service.subscribe(Profile(id="topic", query=topics[0].query))
    alerts = service.publish(stream(60, first=100))
    assert {int(a.document_id) % 4 for a in alerts} == {int(topics[0].hits[0].document_id) % 4}

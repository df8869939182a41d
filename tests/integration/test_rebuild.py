import pytest
from sqlalchemy import func, select

from filter_service import Document, FilterService, Profile, Settings
from filter_service.core.maintenance import rebuild
from filter_service.db.schema import rebuilt
from filter_service.errors import InputError
from tests.subjects import stream

PROFILES = [
    Profile(id="auto", query="engines"),
    Profile(id="fixed", query="harvests wheat", threshold=0.1),
    Profile(id="rule", rule="~surgeons OR clinic"),
    Profile(id="example", examples=["guitars and drums in concerts"], metadata={"a": 1}),
]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(rebuild, "BATCH", 16)


def fill(service):
    service.subscribe(PROFILES)
    service.subscribe(Profile(id="auto", query="tractors"), owner="other")
    service.publish(stream(70), history=True)
    service.publish(Document(id="0", text="An edit about engines and wheels"), history=True)
    service.feedback("auto", "4", True)
    service.feedback("auto", "1", False)


def future(service):
    alerts = service.publish(stream(80, first=1000))
    assert {alert.profile_id for alert in alerts} >= {"fixed", "rule"}
    return [(a.owner, a.profile_id, a.document_id, round(a.score, 4), a.metadata) for a in alerts]


def from_scratch(**settings):
    with FilterService.open(":memory:", Settings(**settings)) as fresh:
        fill(fresh)
        return future(fresh)


def staged(service):
    with service.database.read() as connection:
        return connection.scalar(select(func.count()).select_from(rebuilt))


def stop_at(count):
    def progress(done, total):
        if done >= count:
            raise KeyboardInterrupt

    return progress


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"language": "none"}, {"language": "english"}),
        ({"weighting": "ntc.ntc"}, {"model": "bm25"}),
        ({}, {"model": "lsi"}),
        pytest.param({}, {"model": "hybrid"}, marks=pytest.mark.slow),
        pytest.param({"model": "dense"}, {"model": "tfidf"}, marks=pytest.mark.slow),
        ({}, {}),
    ],
)
def test_the_result_equals_a_database_that_began_so(database, before, after, request):
    if {before.get("model"), after.get("model")} & {"dense", "hybrid"}:
        request.getfixturevalue("embedding_model")
    with FilterService.open(database, Settings(**before)) as service:
        fill(service)
        service.warm()
        service.rebuild(**after)
        assert future(service) == from_scratch(**after)
        assert staged(service) == 0


def test_nobody_is_alerted_again(service):
    service.subscribe(PROFILES)
    service.publish(stream(40))
    before = list(service.alerts())
    service.rebuild(language="none", model="lm")
    assert service.publish(stream(40)) == []
    assert list(service.alerts()) == before != []


def test_an_interrupted_rebuild_changes_nothing_and_resumes(service, monkeypatch):
    fill(service)
    score = service.explain("auto", "8").score
    with pytest.raises(KeyboardInterrupt):
        service.rebuild(language="none", progress=stop_at(30))
    assert (service.settings.language, service.explain("auto", "8").score) == ("english", score)
    assert staged(service) == 32

    read, bodies = [], rebuild.documents.bodies
    with monkeypatch.context() as patch:
        patch.setattr(rebuild.documents, "bodies", lambda c, s: read.extend(s) or bodies(c, s))
        service.rebuild(language="none")
    assert read == list(range(33, 72))
    assert future(service) == from_scratch(language="none")


def test_work_for_other_settings_is_not_taken_for_its_own(service):
    fill(service)
    with pytest.raises(KeyboardInterrupt):
        service.rebuild(language="german", progress=stop_at(30))
    service.rebuild(language="none")
    assert future(service) == from_scratch(language="none")


def test_withdrawal_erases_staged_vectors(service):
    fill(service)
    with pytest.raises(KeyboardInterrupt):
        service.rebuild(language="none", progress=stop_at(30))
    service.withdraw("3")
    assert staged(service) == 31
    service.rebuild(language="none")
    assert service.documents(["3"]) == {}


def test_another_process_works_throughout_and_then_follows(database):
    with (
        FilterService.open(database, Settings(language="none")) as worker,
        FilterService.open(database) as operator,
    ):
        fill(worker)
        worker.warm()

        def meanwhile(done, total):
            if done == total:
                worker.subscribe(Profile(id="late", query="volcanoes", threshold=0.3))
                worker.unsubscribe("fixed")
                assert not worker.publish(Document(id="before", text="volcano"))

        operator.rebuild(language="en", progress=meanwhile)
        alerts = worker.publish(Document(id="after", text="the volcano"))
        assert [alert.profile_id for alert in alerts] == ["late"]
        assert worker.explain("late", "before").score == pytest.approx(1)
        assert worker.settings.language == "english"
        assert "fixed" not in {profile.id for profile in worker.profiles()}


def test_of_two_rebuilds_at_once_the_later_gives_way(service, database):
    fill(service)

    def overtake(done, total):
        with FilterService.open(database) as other:
            other.rebuild(language="none")

    with pytest.raises(InputError, match="another rebuild"):
        service.rebuild(language="german", progress=overtake)
    assert future(service) == from_scratch(language="none")


def test_a_profile_that_would_stop_working_stops_the_rebuild(service):
    service.subscribe(Profile(id="articles", query="der und das"))
    with pytest.raises(InputError, match="'articles' of admin: it can never fire"):
        service.rebuild(language="german")
    assert service.settings.language == "english"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model": "magic"}, "bm25"),
        ({"language": "klingon"}, "klingon"),
        ({"modle": "bm25"}, "cannot change 'modle'"),
        ({"model": "dense", "embedding_model": "/absent/folder"}, "no folder|semantic"),
    ],
)
def test_bad_settings_are_refused(changes, cause):
    with FilterService.open(":memory:") as service:
        with pytest.raises(InputError, match=cause):
            service.rebuild(**changes)
        assert service.publish(Document(text="still works")) == []


def test_a_database_never_remembers_a_model_that_cannot_load(database):
    with pytest.raises(InputError):
        FilterService.open(database, Settings(model="dense", embedding_model="/absent/folder"))
    FilterService.open(database, Settings(model="bm25", language="de")).close()
    with FilterService.open(database, Settings(language="German")) as service:
        assert service.settings.model == "bm25"
    with pytest.raises(InputError, match="filter-service rebuild"):
        FilterService.open(database, Settings(model="lm"))

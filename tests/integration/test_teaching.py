"""The automatic threshold as a person meets it, on a made-up stream of four subjects."""

import pytest

from filter_service import Document, FilterService, Profile
from filter_service.errors import NotFoundError
from tests.subjects import SUBJECTS, stream

ROAD, FARM, CLINIC, MUSIC = range(4)


@pytest.fixture
def service():
    with FilterService.open(":memory:") as opened:
        opened.publish(stream(128), history=True)
        yield opened


def subject(item):
    return int(item.document_id) % 4


def read(service, first, wanted, votes=lambda wanted: True, count=120):
    """Publishes in batches, votes, and gives each subject's share that alerted in the last 40."""
    for start in range(first, first + count, 8):
        for alert in service.publish(stream(8, start)):
            if votes(subject(alert) in wanted):
                service.feedback(alert.profile_id, alert.document_id, subject(alert) in wanted)
    last = [subject(a) for a in service.alerts("p") if int(a.document_id) >= first + count - 40]
    return [last.count(each) / 10 for each in range(4)]


@pytest.mark.parametrize("votes", [lambda wanted: True, lambda wanted: wanted], ids=["all", "up"])
def test_votes_widen_a_profile_to_its_subject_and_no_further(service, votes):
    service.subscribe(Profile(id="p", query="wheat"))
    shares = read(service, 200, {FARM}, votes)
    assert shares.pop(FARM) >= 0.9
    assert max(shares) <= 0.1


def test_down_votes_alone_drop_one_sense_and_keep_the_other(service):
    service.subscribe(Profile(id="p", query="car"))
    for start in range(200, 400, 4):
        both = [each.model_copy(update={"title": "car"}) for each in stream(2, start)]
        for alert in service.publish(both):
            if subject(alert) != ROAD:
                service.feedback("p", alert.document_id, False)
    last = [subject(alert) for alert in service.alerts("p") if int(alert.document_id) >= 320]
    assert last.count(ROAD) >= 18
    assert last.count(FARM) <= 2


def test_one_profile_can_have_two_sides(service):
    service.subscribe(Profile(id="p", query="wheat piano"))
    for miss in service.near_misses("p", limit=6):
        service.feedback("p", miss.document_id, True)
    shares = read(service, 200, {FARM, MUSIC}, count=200)
    assert min(shares[FARM], shares[MUSIC]) >= 0.9
    assert max(shares[ROAD], shares[CLINIC]) <= 0.1


def test_a_profile_follows_a_reader_who_changes_subject(service):
    service.subscribe(Profile(id="p", query="wheat"))
    assert read(service, 200, {FARM}, count=400)[FARM] >= 0.9
    for liked in (591, 595, 599):
        service.feedback("p", liked, True)
    shares = read(service, 600, {MUSIC}, count=200)
    assert shares[MUSIC] >= 0.9
    assert shares[FARM] <= 0.1


@pytest.mark.parametrize("votes", [[], [True]])
def test_a_stream_that_is_all_on_topic_keeps_alerting(votes):
    with FilterService.open(":memory:") as service:
        service.subscribe(Profile(id="p", query="crude oil"))
        for n in range(70):
            (alert,) = service.publish(Document(text=f"crude oil at{n}x by{n}x for{n}x"))
            for vote in votes:
                service.feedback("p", alert.document_id, vote)


def test_examples_alone_find_their_subject(service):
    service.subscribe(Profile(id="p", examples=[" ".join(SUBJECTS[CLINIC][:7])]))
    found = [subject(alert) for alert in service.publish(stream(40, 200))]
    assert set(found) == {CLINIC}
    assert len(found) >= 5


def test_sensitivity_moves_the_cut_but_not_the_confidence(service):
    levels = (-3, 0, 3)
    service.subscribe(Profile(id=n, query="wheat barley soil", sensitivity=n) for n in levels)
    alerts = service.publish(stream(120, 200))
    few, usual, many = (
        {a.document_id: a.confidence for a in alerts if a.profile_id == str(n)} for n in levels
    )
    assert few.keys() < usual.keys() < many.keys()
    assert {key: many[key] for key in usual} == pytest.approx(usual, abs=1e-4)


@pytest.mark.parametrize("threshold", ["auto", 0.2])
def test_pseudo_feedback_adds_the_words_of_the_best_matches(service, threshold):
    for name, widened in (("plain", False), ("wide", True)):
        service.subscribe(
            Profile(id=name, query="wheat", threshold=threshold, pseudo_feedback=widened)
        )
    service.publish(Document(id="new", text="barley harvest, drought and soil"))
    plain, wide = (service.explain(name, "new") for name in ("plain", "wide"))
    assert wide.score > 0.1 > plain.score == 0
    assert {term.word for term in service.learned_words("wide", limit=5)} <= set(SUBJECTS[FARM])


def test_near_misses_are_unvoted_unalerted_and_within_the_rule(service):
    service.subscribe(Profile(id="p", query="wheat barley soil", rule="-drought"))
    alerted = {alert.document_id for alert in service.publish(stream(80, 200))}
    misses = service.near_misses("p", limit=5)
    assert [subject(miss) for miss in misses] == [FARM] * 5
    assert [m.confidence for m in misses] == sorted((m.confidence for m in misses), reverse=True)
    for miss in misses:
        why = service.explain("p", miss.document_id)
        assert why.rule_satisfied and not why.matches and miss.document_id not in alerted
    service.feedback("p", misses[0].document_id, False)
    assert misses[0].document_id not in {miss.document_id for miss in service.near_misses("p")}


def test_a_new_profile_is_also_asked_about_earlier_matches(service):
    service.subscribe(Profile(id="p", query="wheat barley soil"))
    asked = [service.explain("p", miss.document_id) for miss in service.near_misses("p")]
    assert {why.matches for why in asked} == {True, False}


@pytest.mark.parametrize("before", [0, 40])
def test_matches_that_arrived_during_a_pause_are_no_near_misses(service, before):
    profile = Profile(id="p", query="wheat barley soil")
    service.subscribe(profile)
    service.publish(stream(before, 200))
    service.subscribe(profile.model_copy(update={"paused": True}))
    service.publish(stream(80, 300))
    service.subscribe(profile)
    later = [miss for miss in service.near_misses("p", limit=50) if int(miss.document_id) >= 200]
    assert later
    assert not any(service.explain("p", miss.document_id).matches for miss in later)


def test_a_name_is_wanted_whole_until_a_like_shows_otherwise(service):
    service.subscribe(Profile(id="p", query="Acme Farms"))
    named = [d.model_copy(update={"text": f"{d.text} Acme Farms"}) for d in stream(40, 200)[1::4]]
    assert len(service.publish(named)) == 10
    for document in named:
        service.feedback("p", document.id, True)
    assert service.publish([*stream(40, 300), Document(text="Acme Motors")]) == []
    for liked in (301, 305, 309):
        service.feedback("p", liked, True)
    assert {subject(alert) for alert in service.publish(stream(40, 400))} == {FARM}


def test_learned_words_are_for_and_against(service):
    service.subscribe(Profile(id="p", query="harvest"))
    assert service.learned_words("p") == []
    for document in range(24):
        if document % 4 in (FARM, MUSIC):
            service.feedback("p", document, document % 4 == FARM)
    words = service.learned_words("p", limit=8)
    assert {term.word for term in words if term.weight > 0} <= set(SUBJECTS[FARM])
    assert {term.word for term in words if term.weight < 0} <= set(SUBJECTS[MUSIC])
    assert [term.weight > 0 for term in words] == [True] * 6 + [False] * 2


def test_help_needs_a_profile_and_copes_with_no_documents():
    with FilterService.open(":memory:") as service:
        service.subscribe([Profile(id="p", query="wheat"), Profile(id="rule", rule="wheat")])
        assert service.near_misses("p") == service.near_misses("rule") == []
        for ask in (service.near_misses, service.learned_words):
            with pytest.raises(NotFoundError):
                ask("unknown")

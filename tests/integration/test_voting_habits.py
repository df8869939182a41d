"""Votes as people cast them, on real news and abstracts: they must not make a profile worse."""

import re
from collections import defaultdict

import pytest

from filter_service import FilterService, Profile, Settings
from filter_service.evaluation.collection import read_collection

HISTORY, DAY = 1100, 200


@pytest.fixture(scope="module")
def reuters(collections):
    return read_collection(collections / "reuters", Settings())


@pytest.fixture
def service():
    with FilterService.open(":memory:") as opened:
        yield opened


def mentioning(collection, name):
    word = re.compile(rf"\b{name}\b", re.IGNORECASE)
    return {each.id for each in collection.documents if word.search(f"{each.title} {each.text}")}


def like_the_best(alerts, wanted):
    return [(alert, True) for alert in alerts if alert.document_id in wanted][:1]


def vote_on_five(alerts, wanted):
    return [(alert, alert.document_id in wanted) for alert in alerts[:5]]


def never_vote(alerts, wanted):
    return []


def follow(service, documents, wanted, habits, **profile):
    """Each habit gets the same profile, and a day's alerts with the best first. Gives all sent."""
    service.publish(documents[:HISTORY], history=True)
    service.subscribe(Profile(id=habit.__name__, **profile) for habit in habits)
    sent = defaultdict(set)
    for start in range(HISTORY, len(documents), DAY):
        alerts = sorted(
            service.publish(documents[start : start + DAY]), key=lambda a: -a.confidence
        )
        for habit in habits:
            own = [alert for alert in alerts if alert.profile_id == habit.__name__]
            sent[habit].update(alert.document_id for alert in own)
            for alert, up in habit(own, wanted):
                service.feedback(alert.profile_id, alert.document_id, up)
    return [sent[habit] for habit in habits]


def test_liking_the_days_best_alert_loses_no_good_ones(service, reuters):
    wanted, habits = reuters.relevant["wheat"], [never_vote, like_the_best]
    unvoted, liked = follow(service, reuters.documents, wanted, habits, query="wheat")
    assert len(liked & wanted) >= len(unvoted & wanted) > 200
    assert len(liked & wanted) > 2 * len(liked - wanted)


@pytest.mark.parametrize("query", ["Cargill", "I want news about Volcker"])
def test_a_name_stays_a_name(service, reuters, query):
    name = query.split()[-1]
    wanted = mentioning(reuters, name) - {each.id for each in reuters.documents[:HISTORY]}
    habits = [like_the_best, vote_on_five]
    for sent in follow(service, reuters.documents, wanted, habits, query=query):
        assert sent >= wanted
        assert len(sent - wanted) < len(sent) / 10


def test_a_subject_typed_with_a_capital_is_no_name(service, reuters):
    wanted = reuters.relevant["grain"]
    (sent,) = follow(service, reuters.documents[:4000], wanted, [vote_on_five], query="Grain")
    assert len(sent & wanted - mentioning(reuters, "grains?")) > 20


def test_examples_survive_a_like_a_day(service, collections):
    ohsumed = read_collection(collections / "ohsumed", Settings())
    documents, wanted = ohsumed.documents[:6000], ohsumed.relevant["C14"]
    examples = [f"{each.title}\n{each.text}" for each in documents if each.id in wanted][:3]
    habits = [never_vote, like_the_best]
    unvoted, liked = follow(service, documents, wanted, habits, examples=examples)
    assert len(liked & wanted) >= len(unvoted & wanted) > 10


def test_weeding_a_mostly_right_profile_does_not_thin_it(service, collections):
    def vote_down(alerts, wanted):
        return [(alert, False) for alert in alerts if alert.document_id not in wanted]

    ohsumed = read_collection(collections / "ohsumed", Settings())
    wanted, habits = ohsumed.relevant["C04"], [never_vote, vote_down]
    unvoted, weeded = follow(service, ohsumed.documents[:4000], wanted, habits, query="cancer")
    assert len(weeded & wanted) > 0.75 * len(unvoted & wanted)
    assert len(weeded - wanted) < len(unvoted - wanted)


def test_a_few_down_votes_do_not_silence_a_profile(service, reuters):
    wanted, downs = reuters.relevant["lead"], []

    def four_down_votes(alerts, wanted):
        wrong = [alert for alert in alerts if alert.document_id not in wanted][: 4 - len(downs)]
        downs.extend(wrong)
        return [(alert, False) for alert in wrong]

    habits = [never_vote, four_down_votes]
    unvoted, sent = follow(service, reuters.documents, wanted, habits, query="lead")
    assert len(downs) == 4
    assert len(sent & wanted) >= 10
    assert len(sent - wanted) < len(unvoted - wanted) / 2


def test_later_votes_win_whatever_the_age_of_their_documents(service, reuters):
    documents = reuters.documents[:3000]
    service.publish(documents, history=True)
    talks = reuters.relevant["coffee"] & mentioning(reuters, "quotas") & mentioning(reuters, "ICO")
    coffee = [each.id for each in documents if each.id in talks]
    older, newer, others = coffee[:4], coffee[4:8], coffee[8:20]
    ups, downs = [(each, True) for each in newer], [(each, False) for each in older]
    chances = {}
    for name, votes in {"turned away": ups + downs, "won over": downs + ups}.items():
        service.subscribe(Profile(id=name, query="coffee"))
        for vote in votes:
            service.feedback(name, *vote)
        chances[name] = sum(service.explain(name, each).confidence for each in others) / len(others)
    assert chances["turned away"] < 0.5 < chances["won over"]


def test_one_down_vote_teaches_words_that_mean_something(service, reuters):
    documents = reuters.documents[:3000]
    service.publish(documents, history=True)
    texts = [f"{each.title} {each.text}".lower() for each in documents]
    for hit in service.preview(Profile(id="p", query="gold")).hits[:4]:
        number = hit.document_id
        service.subscribe(Profile(id=number, query="gold"))
        service.feedback(number, hit.document_id, False)
        against = [term.word for term in service.learned_words(number) if term.weight < 0]
        assert against
        for word in against:
            assert any(map(str.isalpha, word))
            assert sum(word.lower()[:5] in text for text in texts) > 1

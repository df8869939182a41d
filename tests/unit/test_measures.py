"""The measures and the simulated readers."""

import pytest

from filter_service.evaluation.measures import Outcome, Tally
from filter_service.evaluation.readers import SimulatedReader


@pytest.mark.parametrize(
    ("tally", "utility", "f05"),
    [
        (Tally(relevant=10, right=0, wrong=0), 1 / 3, 0),
        (Tally(10, 10, 0), 1, 1),
        (Tally(10, 6, 4), 0.6, 0.6),
        (Tally(10, 1, 500), 0, 1.25 / 503.5),
    ],
)
def test_utility_and_f05(tally, utility, f05):
    assert (tally.utility, tally.f05) == pytest.approx((utility, f05))


def test_a_stretch_counts_only_the_topics_that_had_something_in_it():
    outcome = Outcome(10, {"a": [1, 7], "b": [2]}, {"a": {7: None, 8: None}, "b": {9: None}})
    assert outcome.tallies(5) == {"a": Tally(1, 1, 1)}
    assert outcome.mean("recall") == 0.25


@pytest.mark.parametrize(
    ("habit", "voted"),
    [
        ("all", "0123456"),
        ("fifth", "05"),
        ("up", "0246"),
        ("down", "135"),
        ("none", ""),
        ("setup", ""),
        ("start", "0123456"),
        ("late", ""),
    ],
)
def test_which_alerts_get_a_vote(habit, voted):
    reader = SimulatedReader(habit, 4000)
    for number in range(7):
        reader.receive("p", str(number), relevant=number % 2 == 0, confidence=0.5)
    assert reader.votes(20) == [("p", each, int(each) % 2 == 0) for each in voted]
    assert len(reader.votes(2000)) == (7 if habit == "late" else 0)


@pytest.mark.parametrize(("habit", "voted"), [("best", "4"), ("top", "543")])
def test_a_sitting_covers_the_three_surest_alerts_since_the_last(habit, voted):
    reader = SimulatedReader(habit, 1300)  # a sitting after every three batches
    for number in range(6):
        reader.receive("p", str(number), relevant=number % 2 == 0, confidence=number / 10)
    assert reader.votes(20) == reader.votes(40) == []
    assert reader.votes(60) == [("p", each, int(each) % 2 == 0) for each in voted]
    assert reader.votes(120) == []


def test_a_reader_at_the_start_stops_after_ten_alerts_of_each_profile():
    reader = SimulatedReader("start", 4000)
    for number in range(30):
        reader.receive("pq"[number % 2], str(number), relevant=True, confidence=0.5)
    assert {int(vote.document) for vote in reader.votes(20)} == set(range(20))


def test_votes_harm_a_topic_that_loses_over_five_points_of_utility():
    relevant = {topic: list(range(10)) for topic in "abcd"}

    def outcome(*right):
        sent = [dict.fromkeys(range(count)) for count in right]
        return Outcome(10, relevant, dict(zip(relevant, sent, strict=True)))

    assert outcome(4, 5, 6, 10).harmed(outcome(5, 5, 5, 5)) == 0.25


def test_noise_turns_that_share_of_the_votes():
    reader = SimulatedReader("all", 4000, noise=0.1)
    for number in range(2000):
        reader.receive("p", str(number), relevant=True, confidence=0.5)
    assert 160 < sum(not up for *_, up in reader.votes(20)) < 240

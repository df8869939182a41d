"""Rocchio's formula, against worked examples."""

import numpy as np
import pytest

from filter_service.engine.epoch import Epoch
from filter_service.engine.learning import (
    ALL,
    AUTO,
    DOWN,
    SKIPPED,
    UP,
    Evidence,
    Learner,
    ProfileBatch,
)
from filter_service.engine.learning.judgments import Judgments
from filter_service.engine.learning.lexicon import Lexicon
from filter_service.engine.learning.rocchio import formula
from filter_service.engine.statistics import Statistics
from filter_service.engine.vectors import Vectors
from filter_service.engine.weighting import Weighting
from filter_service.settings.scoring import ScoringSettings


def vectors(*rows):
    return Vectors.of({term: n for term, n in enumerate(row) if n} for row in rows)


def dense(rows, width):
    matrix = np.zeros((len(rows), width))
    matrix[rows.row_numbers, rows.terms] = rows.values
    return matrix


def learn(query, stream, labels, weighting=None, threshold=0.5, examples=()):
    """One profile; `labels` maps positions in the stream to votes."""
    statistics = Statistics()
    statistics.add(stream)
    epoch = Epoch(1, statistics, np.arange(len(stream)), stream)
    voted = np.array(list(labels), np.int64)
    evidence = Evidence(
        vectors(*examples), voted, stream.take(voted), np.array(list(labels.values()), np.int64)
    )
    batch = ProfileBatch(
        np.array([1]),
        vectors(query),
        np.array([threshold]),
        np.zeros(1),
        np.zeros(1, bool),
        {0: evidence} if labels or examples else {},
    )
    return Learner(epoch, Weighting(weighting), ScoringSettings()).learn(batch)


CARS = vectors((0, 0, 1, 1, 0, 1), (1, 2, 5, 0, 0, 0), (3, 1, 0, 2, 0, 0), (0, 2, 3, 0, 4, 3))
BEST_CAR_INSURANCE = (0, 1, 1, 1, 0, 0)


@pytest.mark.parametrize(
    ("labels", "cosines"),
    [({}, [0.686, 0.425, 0.516, 0.086]), ({0: UP, 1: DOWN, 2: UP}, [0.802, 0.348, 0.671, 0.117])],
)
def test_best_car_insurance(labels, cosines):
    statistics = Statistics()
    statistics.add(CARS)
    documents = Weighting("ntc.ntc").documents(CARS, statistics.frequencies(CARS))
    rocchio = learn(BEST_CAR_INSURANCE, CARS, labels, "ntc.ntc").rocchio
    assert dense(documents, 6) @ dense(rocchio, 6)[0] == pytest.approx(cosines, abs=5e-4)


def test_jaguar():
    """The formula alone, on vectors that are taken as they are."""
    judged = vectors((1, 0, 1, 1), (1, 0, 1, 0), (1, 1, 0, 1))
    judgments = Judgments(np.array([0, 3]), np.arange(3), np.array([UP, UP, DOWN]), judged)
    lexicon = Lexicon(vectors((1, 0, 0, 0)), judgments)
    moved = formula(lexicon, ScoringSettings(), scales=np.ones(3))
    assert moved[np.argsort(lexicon.terms)].clip(0) == pytest.approx([1.6, 0, 0.75, 0.225])


def test_an_example_counts_as_a_liked_document():
    liked = learn(BEST_CAR_INSURANCE, CARS, {2: UP})
    shown = learn(BEST_CAR_INSURANCE, CARS, {}, examples=[(3, 1, 0, 2, 0, 0)])
    assert shown.rocchio.pack() == liked.rocchio.pack()


def test_a_numeric_threshold_is_the_cut_and_ignores_skipped_alerts():
    learned = learn(BEST_CAR_INSURANCE, CARS, {0: SKIPPED, 2: UP}, threshold=0.3)
    assert learned.rows.cuts.tolist() == [0.3]
    assert learned.rows.weights.pack() == learn(BEST_CAR_INSURANCE, CARS, {2: UP}).rocchio.pack()


def test_votes_rank_but_add_no_row_when_the_rule_alone_decides():
    learned = learn((), CARS, {2: UP}, threshold=ALL)
    assert len(learned.rows.profiles) == 0
    assert learned.rocchio.terms.tolist() == [0, 1, 3]


@pytest.mark.parametrize("examples", [(), [(1, 1)]])
def test_an_automatic_profile_can_be_learned_from_an_empty_stream(examples):
    rows = learn((1, 1), vectors(), {}, threshold=AUTO, examples=examples).rows
    assert 0 < rows.cuts[0] < np.sum(0.5 * rows.weights.values + rows.bonus_by_entry())

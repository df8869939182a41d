"""The parts of the automatic threshold, each against a plain reference."""

from collections import Counter
from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

from filter_service.engine.analysis import Analyzer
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
    is_common_noun,
    mark_names,
    split_names,
)
from filter_service.engine.learning.automatic import decide
from filter_service.engine.learning.background import Background
from filter_service.engine.learning.constants import WORDS
from filter_service.engine.learning.decision import Feature, Labels, correct
from filter_service.engine.learning.drift import retention
from filter_service.engine.learning.implicit import with_implicit_feedback
from filter_service.engine.learning.judgments import EXAMPLE, Judgments
from filter_service.engine.learning.lexicon import Lexicon
from filter_service.engine.learning.plain import Calibrations, plain_rows
from filter_service.engine.statistics import Statistics
from filter_service.engine.vectors import Vectors
from filter_service.engine.weighting import Weighting
from filter_service.settings.scoring import ScoringSettings

TERMS = np.sort(np.random.default_rng(0).integers(-(2**63), 2**63 - 1, 600))
NO_QUERY = Vectors.of([{}])


def documents(count, seed=0, size=30, terms=TERMS):
    """Every eleventh has no terms."""
    draw = np.random.default_rng(seed)
    return Vectors.of(
        {term: draw.integers(1, 4) for term in draw.choice(terms, size * (n % 11 != 10))}
        for n in range(count)
    )


def dense(rows):
    matrix = np.zeros((len(rows), len(TERMS)))
    matrix[rows.row_numbers, np.searchsorted(TERMS, rows.terms)] = rows.values
    return matrix


def epoch_of(stream):
    statistics = Statistics()
    statistics.add(stream)
    return Epoch(1, statistics, np.arange(len(stream)), stream)


def judgments_of(vectors, labels):
    return Judgments(np.array([0, len(labels)]), np.arange(len(labels)), np.array(labels), vectors)


STREAM = documents(80)
EPOCH = epoch_of(STREAM)
BACKGROUND = Background(EPOCH, Weighting())

profiles = st.tuples(
    st.lists(st.sampled_from(TERMS.tolist()), max_size=4),
    st.sampled_from([AUTO, AUTO, 0.2, ALL]),
    st.booleans(),
    st.integers(0, 2),
    st.dictionaries(st.integers(0, 79), st.sampled_from([UP, DOWN, SKIPPED]), max_size=40),
)


def batch_of(numbered):
    numbers, described = zip(*numbered, strict=True)
    queries, thresholds, expanded, examples, votes = zip(*described, strict=True)
    evidence = {}
    for place, (shown, cast) in enumerate(zip(examples, votes, strict=True)):
        judged, labels = np.array(sorted(cast.items()), np.int64).reshape(-1, 2).T
        if shown or cast:
            evidence[place] = Evidence(documents(shown, 7), judged, STREAM.take(judged), labels)
    asked = Vectors.of(dict.fromkeys(query, 1) for query in queries)
    zeros = np.zeros(len(numbers))
    return ProfileBatch(
        np.array(numbers), asked, np.array(thresholds), zeros, np.array(expanded), evidence
    )


def by_profile(learned):
    rows = learned.rows
    bonus = rows.bonus_by_entry()
    assert np.isfinite([*rows.weights.values, *bonus, *rows.cuts, *learned.rocchio.values]).all()
    assert all((np.diff(rows.weights.row(n)[0] >> 1) > 0).all() for n in range(len(rows.cuts)))
    parts = zip(rows.weights.pack(), rows.weights.with_values(bonus).pack(), rows.cuts, strict=True)
    owned = {}
    for number, row in zip(rows.profiles.tolist(), parts, strict=True):
        owned.setdefault(number, []).append(row)
    vectors = zip(learned.profiles.tolist(), learned.rocchio.pack(), strict=True)
    return {number: (vector, owned.get(number)) for number, vector in vectors}


@settings(max_examples=60)
@given(st.lists(profiles, min_size=1, max_size=8), st.sampled_from([0, 1, 80]))
def test_a_profile_is_the_same_to_the_bit_in_any_batch(batch, size):
    learner = Learner(epoch_of(STREAM.take(range(size))), Weighting(), ScoringSettings())
    alone = {}
    for one in enumerate(batch, 1):
        alone |= by_profile(learner.learn(batch_of([one])))
    assert by_profile(learner.learn(batch_of(list(enumerate(batch, 1))))) == alone


@given(st.lists(st.integers(-2, 6), max_size=60), st.integers(1, 30))
def test_the_heaviest_columns_are_those_that_a_stable_sort_gives(importance, limit):
    lexicon = Lexicon(
        Vectors.of([dict.fromkeys(range(len(importance)), 1)]), judgments_of(Vectors.of([]), [])
    )
    order = np.argsort(-np.array(importance), kind="stable")[:limit]
    expected = sorted(column for column in order if importance[column] > 0)
    assert lexicon.heaviest(np.array(importance, float), limit).tolist() == expected


@pytest.mark.parametrize("size", [1, 3, 200])
def test_moments_leave_out_the_judged_documents(size):
    vector = BACKGROUND.weigh(documents(1, seed=3, size=size))
    sample = dense(BACKGROUND.sample)
    scores = sample[5:] @ dense(vector)[0]
    scores = scores.clip(max=0.1)
    judged = BACKGROUND.judged(judgments_of(STREAM.take(range(5)), [UP] * 5))
    mean, square = BACKGROUND.moments(vector, judged, 0.1)
    assert [mean[0], square[0]] == pytest.approx([scores.mean(), (scores**2).mean()], rel=1e-3)


def test_the_correction_finds_the_most_probable_coefficients():
    draw = np.random.default_rng(1)
    vectors = BACKGROUND.sample.take(range(60))
    weights = draw.choice([1, -1, -0.4, 0], 60)
    judgments, values = judgments_of(vectors, np.sign(weights)), draw.normal(size=60) + weights
    features = [Feature(np.ones(60), -2.0, 3.0), Feature(values, 0.5, 1.0)]
    lexicon = Lexicon(NO_QUERY, judgments)
    moved, residuals = correct(
        judgments,
        features,
        Labels.of(weights),
        (lexicon.columns, np.full(len(lexicon.terms), 20, np.float32)),
        None,
    )

    design = np.column_stack([np.full(60, 3**0.5), values, dense(vectors) * 20**0.5])

    def loss(x):
        margins = np.sign(weights) * (0.5 * values - 2 + design @ x)
        pulls = weights / (1 + np.exp(margins))
        return np.abs(weights) @ np.logaddexp(0, -margins) + x @ x / 2, x - pulls @ design

    best = minimize(loss, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B").x
    found = [each.coefficient[0] for each in moved]
    assert found == pytest.approx([-2 + 3**0.5 * best[0], 0.5 + best[1]], abs=0.1)
    assert 20 * residuals @ dense(vectors) == pytest.approx(20**0.5 * best[2:], abs=0.1)


def skipped_alerts(votes):
    """The prior chances, labels and shares of a vote of the alerts that this habit skips."""
    draw = np.random.default_rng(2)
    logits = draw.uniform(-1.5, 3, 150)
    chances = 1 / (1 + np.exp(-logits))
    wanted = draw.random(150) < chances
    cast = np.array([(UP if w else DOWN) if votes(n, w) else SKIPPED for n, w in enumerate(wanted)])
    explicit = Labels.of(cast.astype(float))
    labels = with_implicit_feedback(judgments_of(documents(150), cast), explicit, logits, WORDS)
    skipped = cast == SKIPPED
    for name, values in vars(labels).items():
        assert np.array_equal(values[~skipped], vars(explicit)[name][~skipped])
    return chances[skipped], Labels(*(values[skipped] for values in vars(labels).values()))


def test_a_skip_speaks_against_an_alert_as_far_as_the_reader_likes_diligently():
    chances, diligent = skipped_alerts(lambda n, wanted: wanted)
    assert diligent.weights.min() > 0.3
    assert diligent.targets.mean() < chances.mean() / 2
    _, lazy = skipped_alerts(lambda n, wanted: wanted and n % 10 == 0)
    assert diligent.votes.sum() < 10 * lazy.votes.sum() < 0


def test_a_skip_speaks_for_an_alert_if_the_reader_only_votes_down():
    _, labels = skipped_alerts(lambda n, wanted: not wanted)
    assert labels.weights.min() > 0.3
    assert labels.targets.min() > 0.8
    assert labels.votes.min() > 0


def test_a_skip_says_nothing_if_the_reader_votes_both_ways():
    _, labels = skipped_alerts(lambda n, wanted: n % 5 == 0)
    assert not labels.weights.any()
    assert not labels.votes.any()


def rows_of(votes):
    learner = Learner(EPOCH, Weighting(), ScoringSettings())
    learned = learner.learn(batch_of([(1, (TERMS[:2].tolist(), AUTO, False, 1, votes))]))
    return by_profile(learned)[1][1]


def test_a_profile_keeps_the_row_it_had_without_votes_until_a_down_vote():
    assert rows_of({1: UP, 2: UP})[1:] == rows_of({})
    assert len(rows_of({1: UP, 2: UP, 3: DOWN})) == 1


def retentions(labels, sides):
    """Each judgment is on one of two subjects, which share no term."""
    parts = [documents(1, n, terms=TERMS[100 * side :][:100]) for n, side in enumerate(sides)]
    judgments = judgments_of(BACKGROUND.weigh(Vectors.concat(parts)), labels)
    judgments.documents[0] = EXAMPLE
    return retention(Lexicon(NO_QUERY, judgments))


def test_a_run_of_down_votes_overturns_older_up_votes_on_its_subject_only():
    stands = retentions([UP] * 200 + [DOWN] * 25, [0, 1] * 100 + [0] * 25)
    assert stands[100:200:2].mean() < 0.05
    assert stands[1:200:2].min() == 1
    assert stands[0] == 1  # an example is part of the definition


def test_up_votes_stand_among_as_many_down_votes():
    labels = np.random.default_rng(3).choice([UP, DOWN], 600)
    assert retentions(labels, [0] * 600).mean() > 0.99


def test_a_run_of_up_votes_overturns_an_earlier_down_vote_on_its_subject_only():
    retained = retentions([UP, DOWN, DOWN] + [UP] * 10, [0, 0, 1] + [0] * 10)
    assert retained[1:3].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("query", "language", "is_name"),
    [
        ("Cargill", "english", True),
        ("Bank of England", "english", True),
        ("iPhone", "english", True),
        ("wheat", "english", False),
        ("Japanese yen", "english", False),
        ("The Effects Of Heat On Thin Metal Wings", "english", False),
        ("Wirtschaft", "german", False),
        ("", "english", False),
    ],
)
def test_a_short_query_with_capitals_is_marked_as_a_name(query, language, is_name):
    analyzer, texts = Analyzer(language), ["gold", query, "OPEC"]
    counts = analyzer.queries(texts, [language] * 3)
    marked = mark_names(counts, texts, [language] * 3, analyzer)
    plain, names = split_names(Vectors.unpack(marked.pack()))
    assert names.tolist() == [False, is_name, language == "english"]
    assert plain.pack() == counts.pack()


@pytest.mark.parametrize(
    ("query", "name", "text", "common"),
    [
        ("Coffee", "Coffee", "Coffee rose. Traders bought coffee, and more coffees.", True),
        ("Apple or pear", "Apple", "Apple sued. An apple is Apple's logo, no pear.", False),
        ("Cargill", "Cargill", "No mention.", False),
        ("I want news on Cargill", "Cargill", "Cargill is in it, I hear.", False),
        ("Cargill OR Coffee", "Cargill", "Cargill buys coffee or sells coffee.", False),
        ("Meta", "Meta", "Meta buys metal and more metals.", False),
        ("WHO", "WHO", "The WHO knows who is who.", False),
        ("Bank of Oz", "Bank of Oz", "Bank of Oz, a bank that lends to banks, is no bank.", False),
    ],
)
def test_documents_show_whether_a_capital_makes_a_name(query, name, text, common):
    analyzer = Analyzer("english")
    terms = analyzer.queries([name], [None]).terms
    assert is_common_noun(query, terms, [text], analyzer) == common


@given(
    st.lists(st.lists(st.sampled_from([7, *TERMS.tolist()]), max_size=6), min_size=1), st.booleans()
)
def test_three_numbers_hold_a_plain_profiles_row(words, is_name):
    counts = Vectors.of(map(Counter, words))
    queries = Weighting().queries(counts, EPOCH.statistics.frequencies(counts))
    numbers, names, first = 1 + np.arange(len(words)), np.full(len(words), is_name), Calibrations()
    lexicon = Lexicon(queries, Judgments.of(len(words), {}, BACKGROUND.weigh))
    whole = decide(BACKGROUND, queries, lexicon, names, WORDS)

    rows = plain_rows(BACKGROUND, numbers, queries, names, first)
    assert rows.weights.values == pytest.approx(whole.weights.values, rel=1e-6)
    np.testing.assert_equal((rows.cuts, rows.bonus), (whole.cuts, whole.bonus))

    again = plain_rows(BACKGROUND, numbers, queries, names, known := Calibrations.of(first.new))
    np.testing.assert_equal(astuple(again), astuple(rows))
    assert not known.new

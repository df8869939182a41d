from math import log

import bm25s
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from filter_service.engine.statistics import Statistics
from filter_service.engine.vectors import Vectors
from filter_service.engine.weighting import Weighting
from filter_service.settings.scoring import ScoringSettings

# auto, best, car, insurance, loan, rate
TABLE = np.array([[0, 0, 1, 1, 0, 1], [1, 2, 5, 0, 0, 0], [3, 1, 0, 2, 0, 0], [0, 2, 3, 0, 4, 3]])
QUERY = np.array([[0, 1, 1, 1, 0, 0]])
SCHEMES = [
    {},
    {"weighting": "Lnu.ltu"},
    {"weighting": "atn.bpn"},
    {"model": "bm25"},
    {"model": "lm"},
]


def vectors(table):
    return Vectors.of({term: tf for term, tf in enumerate(row) if tf} for row in table)


def weigh(table, queries, **options):
    """Documents' and queries' weights as matrices, once all documents are counted."""
    chosen = ScoringSettings(**options)
    weighting, statistics = Weighting(chosen.weighting, chosen), Statistics()
    statistics.add(vectors(table))
    for side, counts in (
        (weighting.documents, vectors(table)),
        (weighting.queries, vectors(queries)),
    ):
        weights = side(counts, statistics.frequencies(counts))
        matrix = np.zeros((len(counts), table.shape[1]))
        matrix[weights.row_numbers, weights.terms] = weights.values
        yield matrix


def scores(table, queries, **options):
    documents, weighted = weigh(table, queries, **options)
    return weighted @ documents.T


def unit(vector):
    return np.array(vector) / np.linalg.norm(vector)


def test_cosine_worked_example():
    expected = [0.686, 0.425, 0.516, 0.086]
    assert scores(TABLE, QUERY, weighting="ntc.ntc")[0] == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize(
    ("weighting", "expected"),
    [  # the second document: tf 1, 2 and 5, of terms that 2, 3 and 3 of 4 documents have
        (None, [log(5 / 2.5), (1 + log(2)) * log(5 / 3.5), (1 + log(5)) * log(5 / 3.5)]),
        ("nnc.nnc", [1, 2, 5]),
        ("lnc.nnc", [1, 1 + log(2), 1 + log(5)]),
        ("anc.nnc", [0.6, 0.7, 1]),
        ("btc.nnc", [log(2), log(4 / 3), log(4 / 3)]),
    ],
)
def test_letters(weighting, expected):
    documents, _ = weigh(TABLE, QUERY, weighting=weighting)
    assert documents[1, :3] == pytest.approx(unit(expected), abs=1e-6)


def test_probabilistic_idf_is_never_negative():
    documents, _ = weigh(TABLE, QUERY, weighting="npc.npc")
    assert documents[3].tolist() == [0, 0, 0, 0, 1, 0]  # only "loan" is in under half


def test_pivoted_worked_example():
    best, car, insurance = log(4 / 3), log(4 / 3), log(2)
    short, long = 0.8 * 3.25 + 0.2 * 3, 0.8 * 3.25 + 0.2 * 4
    expected = [
        (car + insurance) / short,
        (best * (1 + log(2)) + car * (1 + log(5))) / (1 + log(8 / 3)) / short,
        (best + insurance * (1 + log(2))) / (1 + log(2)) / short,
        (best * (1 + log(2)) + car * (1 + log(3))) / (1 + log(3)) / long,
    ]
    assert unit(scores(TABLE, QUERY, weighting="Lnu.ltu")[0]) == pytest.approx(unit(expected))


def test_bm25_worked_example():
    def part(tf, df, length):
        idf = log(1 + (4 - df + 0.5) / (df + 0.5))
        return idf * tf * 2.2 / (tf + 1.2 * (0.25 + 0.75 * length / 7.25))

    expected = [
        part(1, 3, 3) + part(1, 2, 3),
        part(2, 3, 8) + part(5, 3, 8),
        part(1, 3, 6) + part(2, 2, 6),
        part(2, 3, 12) + part(3, 3, 12),
    ]
    assert unit(scores(TABLE, QUERY, model="bm25")[0]) == pytest.approx(unit(expected))


def test_query_likelihood_worked_example():
    def part(tf, df, length):
        background = df / (13 + 1000)
        return log((tf + 50 * background) / (length + 50) / background)

    expected = [
        part(1, 3, 3) + part(1, 2, 3),
        part(2, 3, 8) + part(5, 3, 8),
        part(1, 3, 6) + part(2, 2, 6),
        part(2, 3, 12) + part(3, 3, 12),
    ]
    assert unit(scores(TABLE, QUERY, model="lm", lm_mu=50)[0]) == pytest.approx(unit(expected))


def zipf_table(rows, words, seed):
    random = np.random.default_rng(seed)
    shares = 1 / np.arange(20, 10020)
    return random.multinomial(random.integers(*words, rows), shares / shares.sum())


@pytest.mark.parametrize(("k1", "b"), [(1.2, 0.75), (0.9, 0.4), (2.0, 1.0)])
def test_bm25_is_proportional_to_bm25s(k1, b):
    table, queries = zipf_table(300, (5, 400), 1), zipf_table(20, (2, 9), 2)

    def tokens(row):
        return [str(term) for term in np.repeat(np.arange(len(row)), row)]

    peer = bm25s.BM25(k1=k1, b=b, method="lucene")
    peer.index([tokens(row) for row in table], show_progress=False)
    ours = scores(table, queries, model="bm25", bm25_k1=k1, bm25_b=b)
    for query, row in zip(queries, ours, strict=True):
        assert unit(row) == pytest.approx(unit(peer.get_scores(tokens(query))), abs=1e-6)


@pytest.mark.parametrize("options", SCHEMES)
def test_every_scheme_is_on_the_scale_of_a_cosine(options):
    documents, queries = weigh(zipf_table(500, (20, 80), 3), zipf_table(9, (2, 9), 4), **options)
    assert 2 / 3 < np.linalg.norm(documents, axis=1).mean() < 3 / 2
    assert np.linalg.norm(queries, axis=1) == pytest.approx(1)


@pytest.mark.parametrize("options", SCHEMES)
@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.lists(st.dictionaries(st.integers(0, 9), st.integers(1, 10**6)), min_size=1, max_size=6))
def test_running_weights_are_finite_and_ignore_batches(options, rows):
    chosen = ScoringSettings(**options)
    weighting, statistics, counts = (
        Weighting(chosen.weighting, chosen),
        Statistics(),
        Vectors.of(rows),
    )
    assert np.isfinite(weighting.queries(counts, statistics.frequencies(counts)).values).all()
    together = weighting.documents(
        counts, statistics.running_frequencies(counts, np.ones(len(rows), bool))
    )
    assert (np.isfinite(together.values) & (together.values >= 0)).all()
    for row in range(len(rows)):
        one = counts.take([row])
        statistics.add(one)
        alone = weighting.documents(one, statistics.frequencies(one))
        assert alone.values.tolist() == together.row(row)[1].tolist()


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"weighting": "xyz"}, "SMART"), ({"weighting": "ntc.ntc", "model": "bm25"}, "own weights")],
)
def test_unusable_weighting_is_refused(options, cause):
    with pytest.raises(ValidationError, match=cause):
        ScoringSettings(**options)

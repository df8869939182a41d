import numpy as np
import pytest

from filter_service.engine.index import ForwardIndex, Index
from filter_service.engine.index import dense as dense_module
from filter_service.engine.rows import Bonus, Learned, Rows
from filter_service.engine.vectors import Vectors

TERMS, DIMENSIONS = 40, 8


def draw(random, rows, dense):
    """Vectors, and the same as one matrix: words, and then the dense part."""
    words = random.uniform(0.05, 0.5, (rows, TERMS)) * (random.random((rows, TERMS)) < 0.1)
    meanings = random.normal(0, 0.2, (rows, DIMENSIONS)).astype(np.float32) * dense
    vectors = Vectors.of({term: value for term, value in enumerate(row) if value} for row in words)
    return vectors.with_dense(meanings if dense else None), np.hstack([words, meanings])


@pytest.mark.parametrize("seed", range(4))
def test_matches_equal_a_plain_product_through_changes(seed, monkeypatch):
    monkeypatch.setattr(dense_module, "DOCUMENTS", 70)
    monkeypatch.setattr(dense_module, "ROWS", 150)
    random = np.random.default_rng(seed)
    index, held = Index(), {}
    documents, matrix = draw(random, 200, dense=True)
    for size in 300, 1, 40, 2, 1, 200, 3:
        numbers = np.sort(random.choice(400, size, replace=False)) + 1
        dense = random.random() < 0.8
        (weights, rows), (rocchio, vectors) = draw(random, size, dense), draw(random, size, dense)
        cuts = random.uniform(-0.1, 0.6, size)
        bonus = Bonus(np.full(size, 0.1, np.float32), np.ones(len(weights.terms), np.bool_))
        index.put(Learned(numbers, rocchio, Rows(numbers, weights, bonus, cuts)))
        shared = (matrix[:, :TERMS] > 0).astype(int) @ (rows[:, :TERMS] > 0).T
        margins, scores = matrix @ rows.T + 0.1 * shared - cuts, matrix @ vectors.T
        held |= {number: (margins[:, at], scores[:, at]) for at, number in enumerate(numbers)}
        gone = random.choice(400, 60, replace=False) + 1
        index.remove(gone)
        held = {number: both for number, both in held.items() if number not in gone}

    expected = np.full((2, len(matrix), 401), -1.0)
    for number, both in held.items():
        expected[:, :, number] = both
    batch = ForwardIndex.of(documents)
    matches = index.match(batch)
    pairs = matches.documents, matches.profiles
    assert len(matches.margins) > 1000
    assert np.abs(matches.margins - expected[0][pairs]).max() < 1e-5
    assert np.abs(index.scores(batch, matches) - expected[1][pairs].clip(0, 1)).max() < 1e-5
    expected[0][pairs] = -1
    assert expected[0].max() < 1e-5  # none was missed

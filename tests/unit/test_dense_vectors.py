"""Dense parts: in storage, in the latent space and in shortlists."""

import numpy as np
import pytest

from filter_service.engine.retrieval.algebra import products, unit_rows
from filter_service.engine.retrieval.latent import Latent
from filter_service.engine.retrieval.neighbours import SEGMENT, Neighbours
from filter_service.engine.retrieval.weightings import EmbeddedWeighting
from filter_service.engine.vectors import Vectors
from filter_service.settings.scoring import ScoringSettings


def random_vectors(rows, dimensions, seed):
    random = np.random.default_rng(seed)
    vectors = Vectors.of(
        {int(term) * 2654435761: random.uniform(0, 0.5) for term in random.integers(-99, 99, size)}
        for size in random.integers(0, 20, rows)
    )
    dense = unit_rows(random.normal(size=(rows, dimensions))) if dimensions else None
    return vectors.with_dense(dense)


@pytest.mark.parametrize("dimensions", [0, 1, 3, 384])
def test_stored_forms_keep_the_dense_part(dimensions):
    vectors = random_vectors(30, dimensions, 1)
    for back in Vectors.unpack(vectors.pack()), Vectors.load(vectors.dump()):
        for part in "offsets", "terms", "values", "dense":
            assert np.array_equal(getattr(back, part), getattr(vectors, part))


def test_rows_without_a_dense_part_get_zeros_beside_others():
    plain, dense = random_vectors(2, 0, 1), random_vectors(3, 4, 2)
    for joined in Vectors.concat([plain, dense]), Vectors.unpack(plain.pack() + dense.pack()):
        assert not joined.dense[:2].any()
        assert joined.take([2, 3, 4]).pack() == dense.pack()


def test_a_hybrid_score_is_the_mean_of_two_cosines():
    rocchio = Vectors.of([{1: 0.6, 2: 0.8}, {}]).with_dense(np.float32([[3, 4], [0, 2]]))
    document = Vectors.of([{1: 1}]).with_dense(np.float32([[0, 1]]))
    hybrid, dense = (EmbeddedWeighting(ScoringSettings(), share) for share in (0.5, 1))
    assert products(hybrid.blend(rocchio), document)[:, 0] == pytest.approx([(0.6 + 0.8) / 2, 1])
    assert products(dense.blend(rocchio), document)[:, 0] == pytest.approx([0.8, 1])


def test_latent_cosines_are_those_of_a_truncated_svd():
    matrix = np.random.default_rng(3).poisson(0.4, (64, 40)).astype(float)
    rows = Vectors.of({term: tf for term, tf in enumerate(row) if tf} for row in matrix)
    expected = unit_rows(matrix @ np.linalg.svd(matrix)[2][:5].T)
    folded = Latent(rows, 5).fold(rows)
    assert folded @ folded.T == pytest.approx(expected @ expected.T, abs=1e-4)


def test_latent_worked_example():
    """Car and automobile never meet, but both come with engine; the space has two dimensions."""
    car, automobile, engine, wheat, harvest, unknown = range(6)
    sample = [{car: 1, engine: 1}, {automobile: 1, engine: 1}] * 4 + [{wheat: 1, harvest: 1}] * 8
    words = Vectors.of({term: 1} for term in (car, automobile, wheat, unknown))
    latent = Latent(Vectors.of(sample), 2)
    folded = latent.fold(words)
    assert folded @ folded[0] == pytest.approx([1, 1, 0, 0], abs=1e-5)
    assert latent.known_share(words).tolist() == [1, 1, 1, 0]


@pytest.mark.parametrize("sample", [[{}] * 32, [{term: 1} for term in range(32)], [{1: 1}] * 32])
def test_a_degenerate_sample_gives_finite_vectors(sample):
    assert np.isfinite(Latent(Vectors.of(sample), 9).fold(Vectors.of([{1: 1}, {}]))).all()


@pytest.mark.parametrize("dimensions", [0, 24])
def test_a_shortlist_holds_the_best(dimensions):
    documents, queries = random_vectors(5000, dimensions, 4), random_vectors(10, dimensions, 5)
    neighbours = Neighbours(5000)
    for rows in np.array_split(np.arange(5000), 7):
        neighbours = neighbours.plus(rows + 1, documents.take(rows))
    for at, scores in enumerate(products(queries, documents)):
        best = {row + 1 for row in np.argsort(-scores)[:10] if scores[row] > 0}
        assert best <= set(neighbours.shortlist(queries.take([at]), 20))


def test_only_the_latest_documents_are_held():
    neighbours, same = Neighbours(SEGMENT), Vectors.of([{1: 1}] * SEGMENT)
    for part in range(3):
        neighbours = neighbours.plus(np.arange(SEGMENT) + part * SEGMENT, same)
    assert neighbours.shortlist(same.take([0]), 10**6).min() == 2 * SEGMENT

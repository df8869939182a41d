"""The index against a SciPy brute force."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from filter_service.engine import index as index_module
from filter_service.engine.index import Index
from filter_service.engine.index.block import BlockBuilder
from filter_service.engine.index.forward import ForwardIndex
from filter_service.engine.rows import Bonus, Learned, Rows
from filter_service.engine.vectors import Vectors

TERMS = np.sort(np.append(np.random.default_rng(0).integers(-(2**63), 2**63 - 1, 599), 0))
ZIPF = np.random.default_rng(1).permutation(1 / np.arange(1, len(TERMS) + 1))


def random_vectors(rng, count, sizes, negative=0.0, scale=1.0):
    rows = []
    for size in rng.choice(sizes, count):
        terms = rng.choice(TERMS, size, replace=False, p=ZIPF / ZIPF.sum())
        values = rng.exponential(size=size) * np.where(rng.random(size) < negative, -1, 1)
        values *= scale / (np.linalg.norm(values) or 1) * (rng.random(size) < 0.95)
        rows.append(dict(zip(terms.tolist(), values.tolist(), strict=True)))
    return Vectors.of(rows)


def random_learned(rng, profiles):
    if rng.random() < 0.3:  # numeric thresholds: the row is the Rocchio vector
        vectors = random_vectors(rng, len(profiles), [1, 3, 40])
        return Learned(profiles, vectors, Rows(profiles, vectors, None, rng.random(len(profiles))))
    owners = rng.permutation(np.repeat(profiles, rng.choice([0, 1, 1, 1, 3], len(profiles))))
    weights = random_vectors(rng, len(owners), [0, 1, 3, 40, 300], negative=0.3, scale=3)
    amounts = rng.normal(0.2, 0.3, len(owners)).astype(np.float32)
    bonus = Bonus(amounts, rng.random(len(weights.terms)) < 0.2)
    rows = Rows(owners, weights, bonus, rng.normal(0.6, 0.5, len(owners)))
    return Learned(profiles, random_vectors(rng, len(profiles), [0, 3, 40]), rows)


def for_every_term(weights, bonus):
    return Bonus(np.full(len(weights), bonus, np.float32), np.ones(len(weights.terms), np.bool_))


def matrix(vectors, values=None):
    values = vectors.values if values is None else values
    parts = values.astype(np.float64), np.searchsorted(TERMS, vectors.terms), vectors.offsets
    return sparse.csr_array(parts, shape=(len(vectors), len(TERMS)))


def brute_force(current, documents):
    """{(document, profile): (margin, score)}, for the latest batch that each profile came in."""
    weights, present = matrix(documents), matrix(documents, np.ones(len(documents.terms)))
    expected = {}
    for learned in {id(learned): learned for learned in current.values()}.values():
        rows = learned.rows
        margins = (weights @ matrix(rows.weights).T).toarray() - rows.cuts
        if rows.bonus is not None:
            margins += (present @ matrix(rows.weights, rows.bonus_by_entry()).T).toarray()
        scores = (weights @ matrix(learned.rocchio).T).toarray().clip(0, 1)
        position = {profile: at for at, profile in enumerate(learned.profiles.tolist())}
        for document, row in np.argwhere(margins >= 0).tolist():
            profile = int(rows.profiles[row])
            if current.get(profile) is learned:
                found = margins[document, row], scores[document, position[profile]]
                expected[document, profile] = max(found, expected.get((document, profile), found))
    return dict(sorted(expected.items()))


def results(index, documents):
    batch = ForwardIndex.of(documents)
    matches = index.match(batch)
    pairs = zip(matches.documents.tolist(), matches.profiles.tolist(), strict=True)
    figures = zip(matches.margins.tolist(), index.scores(batch, matches).tolist(), strict=True)
    return list(zip(pairs, figures, strict=True))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32),
    block=st.sampled_from([8, 64, 4096]),
    steps=st.lists(st.tuples(st.booleans(), st.sampled_from([0, 1, 2, 9, 150])), max_size=10),
    negative=st.sampled_from([0, 0.3]),
    scale=st.sampled_from([1, 1, 40, 5000]),
)
def test_agrees_with_brute_force_under_any_updates(seed, block, steps, negative, scale):
    rng = np.random.default_rng(seed)
    index, current = Index(), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(index_module, "BLOCK", block)
        for removing, size in [(False, 100), *steps]:
            profiles = rng.choice(np.arange(1, 200), size, replace=False)
            if removing:
                index.remove(profiles)
                current = {key: value for key, value in current.items() if key not in profiles}
            else:
                learned = random_learned(rng, profiles)
                index.put(learned)
                current |= dict.fromkeys(profiles.tolist(), learned)
            documents = random_vectors(rng, 6, [0, 2, 30, 200], negative, scale)
            found, expected = results(index, documents), brute_force(current, documents)
            assert [pair for pair, _ in found] == list(expected)
            assert np.allclose([f for _, f in found], list(expected.values()), rtol=0, atol=1e-8)


def test_results_are_identical_whatever_the_batch_and_the_order_of_puts():
    rng = np.random.default_rng(5)
    parts = [random_learned(rng, np.arange(first, first + 5)) for first in range(1, 400, 5)]
    documents = random_vectors(rng, 20, [2, 30, 200])
    at_once, piecemeal = Index(), Index()
    at_once.put(Learned.concat(parts))
    for part in reversed(parts):
        piecemeal.put(part)
    one_by_one = [
        ((document, profile), figures)
        for document in range(len(documents))
        for (_, profile), figures in results(piecemeal, documents.take([document]))
    ]
    assert one_by_one
    assert results(at_once, documents) == one_by_one


@pytest.mark.parametrize("negative", [0, 0.5])
@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_pruning_keeps_a_row_exactly_at_its_cut_and_drops_one_just_below(negative, scale):
    rng = np.random.default_rng(7)
    profiles = np.arange(1, 301)
    weights = random_vectors(rng, 300, [1, 2, 40, 300], negative)
    document = ForwardIndex.of(random_vectors(rng, 1, [400], negative, scale))

    def index_with(cuts):
        index = Index()
        index.put(Learned(profiles, weights, Rows(profiles, weights, None, cuts)))
        return index

    learned = Learned(profiles, weights, Rows(profiles, weights, None, np.zeros(300)))
    block = BlockBuilder().add(learned).build()
    sums = block.scores(document, np.zeros(300, np.int64), profiles - 1)
    assert index_with(sums).match(document).profiles.tolist() == profiles.tolist()
    assert not len(index_with(np.nextafter(sums, np.inf)).match(document).profiles)


@pytest.mark.parametrize("bonus", [0, 0.05])
def test_stopping_early_loses_no_row_that_common_terms_bring_to_its_cut(bonus):
    """Enough rows for every tier, most far from firing, and a few just at it by common terms."""
    rng = np.random.default_rng(3)
    profiles = np.arange(1, 3001)
    weights = random_vectors(rng, 3000, [3, 5], negative=0.1)
    bonuses = for_every_term(weights, bonus)
    for document in (random_vectors(rng, 1, [size]) for size in [3, 10, 30, 100] * 3):
        rows = Rows(profiles, weights, bonuses, np.full(3000, -10.0))
        sums = brute_force(dict.fromkeys(profiles, Learned(profiles, weights, rows)), document)
        cuts = np.array([margin - 10 - 1e-9 for margin, _ in sums.values()])
        cuts[rng.permutation(3000)[5:]] = 5
        index = Index()
        index.put(Learned(profiles, weights, Rows(profiles, weights, bonuses, cuts)))
        assert (
            index.match(ForwardIndex.of(document)).profiles.tolist() == profiles[cuts < 5].tolist()
        )


@pytest.mark.parametrize("terms", [500, 1300, 5000, 70_000])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("bonus", [0, 1e-4, 1])
@pytest.mark.parametrize("copies", [1, 60])
def test_no_sum_overflows_when_a_long_row_meets_itself(terms, sign, bonus, copies):
    """One copy is in postings lists, and many are in columns."""
    values = np.full(terms, sign / np.sqrt(terms), np.float32)
    document = Vectors(np.array([0, terms]), np.arange(terms), values)
    profiles, weights = np.arange(copies), document.take([0] * copies)
    bonuses = for_every_term(weights, bonus)
    for cut, expected in (0.99, copies), (1.01, 0):
        index = Index()
        cuts = np.full(copies, cut + terms * bonus)
        index.put(Learned(profiles, weights, Rows(profiles, weights, bonuses, cuts)))
        assert len(index.match(ForwardIndex.of(document)).profiles) == expected


def test_a_block_takes_more_terms_than_16_bits_can_number():
    index, profiles = Index(), np.arange(30_000)
    weights = Vectors(3 * np.arange(30_001), np.arange(90_000), np.ones(90_000, np.float32))
    learned = Learned(profiles, weights, Rows(profiles, weights, None, np.full(30_000, 2.5)))
    index.put(learned)
    wanted = np.array([0, 21_845, 29_999])
    assert index.match(ForwardIndex.of(weights.take(wanted))).profiles.tolist() == wanted.tolist()
    (given_back,) = index.learned(wanted, 10)
    assert given_back.rows.weights.pack() == weights.take(wanted).pack()


def test_many_single_changes_leave_few_blocks():
    rng = np.random.default_rng(9)
    index = Index()
    vector = random_vectors(rng, 1, [3])
    for number in rng.integers(1, 300, 1000):
        profiles = np.array([number])
        index.put(Learned(profiles, vector, Rows(profiles, vector, None, np.ones(1))))
        index.flush()
    assert len(index._blocks) <= 4


def test_nothing_to_match():
    index = Index()
    index.remove(np.array([3]))
    assert results(index, Vectors.of([{1: 1.0}])) == []
    index.put(random_learned(np.random.default_rng(0), np.arange(1, 9)))
    assert results(index, Vectors.of([])) == []

"""Derives a batch of profiles: each one's Rocchio vector, and its row for the index."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from filter_service.engine.epoch import Epoch
from filter_service.engine.learning.automatic import decide
from filter_service.engine.learning.background import Background
from filter_service.engine.learning.batch import Evidence, ProfileBatch
from filter_service.engine.learning.constants import BY_MODEL, WORDS
from filter_service.engine.learning.decision import SENSITIVITY_STEP
from filter_service.engine.learning.expansion import pseudo_feedback, stand_in
from filter_service.engine.learning.judgments import Judgments
from filter_service.engine.learning.lexicon import Lexicon
from filter_service.engine.learning.rocchio import rocchio
from filter_service.engine.rows import Learned, Rows
from filter_service.engine.vectors import Ints, Vectors
from filter_service.engine.weighting import Weighting
from filter_service.settings.scoring import ScoringSettings

MATCHING_TERMS = 2000
"""What a Rocchio vector keeps beside the query, where it decides on alerts."""
RANKING_TERMS = 200
"""The same, where it only gives their scores."""
_PART = 2000
"""Judgments worked on at once, so that their arrays stay in the processor's cache."""


class Learner:
    """Serves one epoch. A profile's result never depends on its batch."""

    def __init__(self, epoch: Epoch, weighting: Weighting, settings: ScoringSettings) -> None:
        self._statistics, self._weighting, self._settings = epoch.statistics, weighting, settings
        self._background = Background(epoch, weighting)

    def learn(self, interests: ProfileBatch) -> Learned:
        counts = interests.queries
        typed = self._weighting.queries(counts, self._statistics.frequencies(counts))
        queries = _patched(
            typed,
            {
                place: pseudo_feedback(typed.take([place]), self._background)
                for place in np.flatnonzero(interests.pseudo_feedback).tolist()
            },
        )
        places = list(_parts(interests))
        parts = [self._learn(interests, part, typed, queries) for part in places]
        learned = parts[0]
        if len(parts) > 1:
            learned = _chosen(_joined(parts), np.argsort(np.concatenate(places)))
        with_row = np.flatnonzero(np.isfinite(learned.rows.cuts))
        if len(with_row) < len(interests.profiles):
            learned = replace(learned, rows=_chosen(learned, with_row).rows)
        return learned

    def _learn(
        self, interests: ProfileBatch, part: Ints, typed: Vectors, queries: Vectors
    ) -> Learned:
        """A row for each of these profiles, which are all automatic or all not."""
        profiles, cuts = interests.profiles[part], interests.thresholds[part]
        automatic = bool(np.isnan(cuts).any())
        if len(part) < len(queries):
            typed, queries = typed.take(part), queries.take(part)
        evidence: dict[int, Evidence] = {}
        if len(part) and part[0] in interests.evidence:
            evidence = {at: interests.evidence[place] for at, place in enumerate(part.tolist())}
        if not evidence and not automatic:
            vectors = self._weighting.blend(queries)
            return Learned(profiles, vectors, Rows(profiles, vectors, None, cuts))
        ballots = Judgments.of(len(part), evidence, self._background.weigh)
        lexicon = Lexicon(queries, ballots)
        vectors = queries
        if evidence:
            limit = RANKING_TERMS if automatic else MATCHING_TERMS
            vectors = rocchio(lexicon, self._settings, limit)
        vectors = self._weighting.blend(vectors)
        if not automatic:
            return Learned(profiles, vectors, Rows(profiles, vectors, None, cuts))

        wordless = {
            at: stand_in(self._background.weigh(given.examples))
            for at, given in evidence.items()
            if len(given.examples) and queries.offsets[at] == queries.offsets[at + 1]
        }
        if wordless:
            typed, queries = _patched(typed, wordless), _patched(queries, wordless)
            lexicon = Lexicon(queries, ballots)
        constants = WORDS if queries.dense is None else BY_MODEL[self._settings.model]
        weights, bonus, cuts = decide(self._background, typed, lexicon, constants)
        cuts -= SENSITIVITY_STEP * interests.sensitivities[part]
        return Learned(profiles, vectors, Rows(profiles, weights, bonus, cuts))


def _parts(interests: ProfileBatch) -> Iterator[Ints]:
    """Positions of profiles of one kind: automatic or not, with evidence or without."""
    automatic = np.isnan(interests.thresholds)
    sizes = np.zeros(len(automatic), np.int64)
    sizes[list(interests.evidence)] = [
        1 + len(given.examples) + len(given.labels) for given in interests.evidence.values()
    ]
    if not len(sizes):
        yield sizes
    for kind in (automatic, ~automatic):
        if len(plain := np.flatnonzero(kind & (sizes == 0))):
            yield plain
        if len(taught := np.flatnonzero(kind & (sizes > 0))):
            yield from np.split(
                taught, 1 + np.flatnonzero(np.diff(sizes[taught].cumsum() // _PART))
            )


def _patched(rows: Vectors, changes: dict[int, Vectors]) -> Vectors:
    if not changes:
        return rows
    order = np.arange(len(rows))
    order[list(changes)] = len(rows) + np.arange(len(changes))
    return Vectors.concat([rows, *changes.values()]).take(order)


def _joined(parts: list[Learned]) -> Learned:
    profiles, rows = np.concatenate([part.profiles for part in parts]), [p.rows for p in parts]
    bonus = None
    if any(each.bonus is not None for each in rows):
        bonus = np.concatenate(
            [np.zeros_like(r.weights.values) if r.bonus is None else r.bonus for r in rows]
        )
    weights = Vectors.concat([each.weights for each in rows])
    cuts = np.concatenate([each.cuts for each in rows])
    vectors = Vectors.concat([part.rocchio for part in parts])
    return Learned(profiles, vectors, Rows(profiles, weights, bonus, cuts))


def _chosen(learned: Learned, places: Ints) -> Learned:
    """Of profiles that have one row each."""
    rows, profiles = learned.rows, learned.profiles[places]
    bonus = None
    if rows.bonus is not None:
        bonus = Vectors(rows.weights.offsets, rows.weights.terms, rows.bonus).take(places).values
    chosen = Rows(profiles, rows.weights.take(places), bonus, rows.cuts[places])
    return Learned(profiles, learned.rocchio.take(places), chosen)

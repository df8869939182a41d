"""Derives a batch of profiles: each one's Rocchio vector, and its rows for the index."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from filter_service.engine.epoch import Epoch
from filter_service.engine.learning.automatic import decide
from filter_service.engine.learning.background import Background
from filter_service.engine.learning.batch import Evidence, ProfileBatch
from filter_service.engine.learning.constants import BY_MODEL, WORDS
from filter_service.engine.learning.decision import SENSITIVITY_STEP
from filter_service.engine.learning.expansion import example_query, pseudo_feedback
from filter_service.engine.learning.judgments import Judgments
from filter_service.engine.learning.lexicon import Lexicon
from filter_service.engine.learning.names import split_names
from filter_service.engine.learning.plain import Calibrations, plain_rows
from filter_service.engine.learning.rocchio import rocchio
from filter_service.engine.rows import Learned, Rows
from filter_service.engine.vectors import Flags, Ints, Vectors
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

    def learn(self, batch: ProfileBatch, stored: Calibrations | None = None) -> Learned:
        """Plain profiles are taken from `stored` if it knows them, and else added to its new."""
        counts, names = split_names(batch.queries)
        names[[place for place, given in batch.evidence.items() if given.common_noun]] = False
        typed = self._weighting.queries(counts, self._statistics.frequencies(counts))
        queries = _patched(
            typed,
            {
                place: pseudo_feedback(typed.take([place]), self._background)
                for place in np.flatnonzero(batch.pseudo_feedback).tolist()
            },
        )
        stored = stored or Calibrations()
        parts = [self._learn(batch, part, typed, queries, names, stored) for part in _parts(batch)]
        vectors, rows = parts[0].rocchio, parts[0].rows
        if len(parts) > 1:
            joined = Learned.concat(parts)
            vectors = joined.rocchio.take(np.argsort(joined.profiles))
            rows = joined.rows.take(np.argsort(joined.rows.profiles, kind="stable"))
        if not np.isfinite(rows.cuts).all():
            rows = rows.take(np.flatnonzero(np.isfinite(rows.cuts)))
        rows = replace(rows, profiles=batch.profiles[rows.profiles])
        return Learned(batch.profiles, vectors, rows)

    def _learn(
        self,
        batch: ProfileBatch,
        part: Ints,
        typed: Vectors,
        queries: Vectors,
        names: Flags,
        stored: Calibrations,
    ) -> Learned:
        """These positions, which are of one kind. They stand in for the profiles' numbers."""
        cuts = batch.thresholds[part]
        automatic = bool(np.isnan(cuts).any())
        if len(part) < len(queries):
            typed, queries = typed.take(part), queries.take(part)
        evidence: dict[int, Evidence] = {}
        if len(part) and part[0] in batch.evidence:
            evidence = {at: batch.evidence[place] for at, place in enumerate(part.tolist())}
        if not evidence and not automatic:
            vectors = self._weighting.blend(queries)
            return Learned(part, vectors, Rows(part, vectors, None, cuts))
        judgments = Judgments.of(len(part), evidence, self._background.weigh)
        lexicon = Lexicon(queries, judgments)
        vectors = queries
        if evidence:
            limit = RANKING_TERMS if automatic else MATCHING_TERMS
            vectors = rocchio(lexicon, self._settings, limit)
        vectors = self._weighting.blend(vectors)
        if not automatic:
            return Learned(part, vectors, Rows(part, vectors, None, cuts))

        if evidence or queries.dense is not None or batch.pseudo_feedback[part].any():
            rows = self._decide(typed, lexicon, names[part], evidence)
        else:
            rows = plain_rows(self._background, batch.profiles[part], queries, names[part], stored)
        owners = part[rows.profiles]
        cuts = rows.cuts - SENSITIVITY_STEP * batch.sensitivities[owners]
        return Learned(part, vectors, replace(rows, profiles=owners, cuts=cuts))

    def _decide(
        self, typed: Vectors, lexicon: Lexicon, names: Flags, evidence: dict[int, Evidence]
    ) -> Rows:
        queries = lexicon.queries
        from_examples = {
            at: example_query(self._background.weigh(given.examples))
            for at, given in evidence.items()
            if len(given.examples) and queries.offsets[at] == queries.offsets[at + 1]
        }
        if from_examples:
            typed, queries = _patched(typed, from_examples), _patched(queries, from_examples)
            lexicon = Lexicon(queries, lexicon.judgments)
        constants = WORDS if queries.dense is None else BY_MODEL[self._settings.model]
        return decide(self._background, typed, lexicon, names, constants)


def _parts(batch: ProfileBatch) -> Iterator[Ints]:
    """Positions of profiles of one kind: automatic or not, and with evidence, expanded or plain."""
    automatic = np.isnan(batch.thresholds)
    sizes = np.zeros(len(automatic), np.int64)
    sizes[list(batch.evidence)] = [
        1 + len(given.examples) + len(given.labels) for given in batch.evidence.values()
    ]
    if not len(sizes):
        yield sizes
    for kind in (automatic, ~automatic):
        for expansion in (batch.pseudo_feedback, ~batch.pseudo_feedback):
            if len(unjudged := np.flatnonzero(kind & expansion & (sizes == 0))):
                yield unjudged
        if len(judged := np.flatnonzero(kind & (sizes > 0))):
            yield from np.split(
                judged, 1 + np.flatnonzero(np.diff(sizes[judged].cumsum() // _PART))
            )


def _patched(rows: Vectors, changes: dict[int, Vectors]) -> Vectors:
    if not changes:
        return rows
    order = np.arange(len(rows))
    order[list(changes)] = len(rows) + np.arange(len(changes))
    return Vectors.concat([rows, *changes.values()]).take(order)

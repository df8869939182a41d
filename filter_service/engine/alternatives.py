"""Profiles whose query is a list. Each alternative is learned and matched as a profile would be.

So a list finds what its parts find, and a vote on one part leaves the others as they were.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from filter_service.engine.analysis import Extracted
from filter_service.engine.index import ForwardIndex
from filter_service.engine.learning import SKIPPED, Evidence, Learner, ProfileBatch, split_names
from filter_service.engine.matcher import Matcher
from filter_service.engine.retrieval import Model
from filter_service.engine.rows import Matches
from filter_service.engine.statistics import CollectionStatistics
from filter_service.engine.vectors import Doubles, Flags, Ints, Vectors


def share_evidence(evidence: Evidence, queries: Vectors) -> list[Evidence]:
    """Each example and judged document goes to the alternatives whose terms it covers best."""
    queries, _ = split_names(queries)
    judged, examples = _closest(queries, evidence.counts), _closest(queries, evidence.examples)
    # An alert counts as skipped only before a vote on the same alternative.
    voted = judged & (evidence.labels != SKIPPED)
    judged &= evidence.documents <= (voted * evidence.documents).max(axis=1, initial=0)[:, None]
    return [
        evidence.take(np.flatnonzero(own), np.flatnonzero(own_examples))
        for own, own_examples in zip(judged, examples, strict=True)
    ]


def _closest(queries: Vectors, documents: Vectors) -> Flags:
    """By query and document. One that shares no term with any is equally close to all."""
    shared = np.isin(documents.terms, queries.terms)
    terms, rows = documents.terms[shared], documents.row_numbers[shared]
    coverage = np.zeros((len(queries), len(documents)))
    for at in range(len(queries)):
        own = queries.row(at)[0]
        coverage[at] = np.bincount(rows[np.isin(terms, own)], minlength=len(documents))
        coverage[at] /= max(len(own), 1)
    return np.asarray(coverage == coverage.max(axis=0))


class AlternativesMatcher:
    """Gives each alternative a number of its own in a `Matcher`, and reports their profiles."""

    def __init__(self, model: Model) -> None:
        self._matcher = Matcher(model)
        self._numbers: dict[int, list[int]] = {}
        self._profiles: dict[int, int] = {}
        self._unused, self._freed = count(), list[int]()

    def put(
        self,
        batch: ProfileBatch,
        rules: Sequence[bytes | None],
        learner: Learner,
        statistics: CollectionStatistics,
    ) -> None:
        """`batch` has a profile's number once for each of its alternatives."""
        self.remove(batch.profiles)
        numbers = []
        for profile in batch.profiles.tolist():
            numbers.append(self._freed.pop() if self._freed else next(self._unused))
            self._numbers.setdefault(profile, []).append(numbers[-1])
            self._profiles[numbers[-1]] = profile
        batch = replace(batch, profiles=np.array(numbers, np.int64))
        self._matcher.put_rules(batch, rules, statistics)
        self._matcher.learn(learner, [batch])

    def remove(self, profiles: Ints) -> None:
        """Unknown numbers are ignored."""
        if known := self._numbers and self._numbers.keys() & profiles.tolist():
            freed = [number for profile in known for number in self._numbers.pop(profile)]
            self._matcher.remove(np.array(freed, np.int64))
            self._freed += freed

    def add_matches(
        self,
        matches: Matches,
        scores: Doubles,
        documents: Sequence[Extracted],
        weights: ForwardIndex,
    ) -> tuple[Matches, Doubles]:
        """To those of the other profiles. Margin and score are the best alternative's."""
        if not self._numbers:
            return matches, scores
        found, own_scores = self._matcher.match(documents, weights)
        owners = np.array([self._profiles[number] for number in found.profiles.tolist()], np.int64)
        best = Matches.best_of(found.documents, owners, found.margins)
        best_scores = Matches.best_of(found.documents, owners, own_scores).margins
        places = np.searchsorted(matches.pairs, best.pairs)
        return Matches(
            np.insert(matches.documents, places, best.documents),
            np.insert(matches.profiles, places, best.profiles),
            np.insert(matches.margins, places, best.margins),
        ), np.insert(scores, places, best_scores)

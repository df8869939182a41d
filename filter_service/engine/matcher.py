"""The index and the rules together: which profiles get which documents."""

from collections.abc import Iterable, Sequence

import numpy as np

from filter_service.engine.analysis import Analyzer, Extracted
from filter_service.engine.index import Index
from filter_service.engine.learning import ALL, Learner, ProfileBatch
from filter_service.engine.parallel import ahead
from filter_service.engine.rows import Matches
from filter_service.engine.rules import RuleIndex
from filter_service.engine.statistics import Statistics
from filter_service.engine.vectors import Doubles, Ints, Vectors


class Matcher:
    """Holds profiles as one epoch's learner derives them."""

    def __init__(self, analyzer: Analyzer) -> None:
        self._rules = RuleIndex(analyzer)

    def begin_epoch(self, index: Index, learner: Learner, statistics: Statistics) -> None:
        """Start from an empty index. The rules stay."""
        self._index, self._learner, self._statistics = index, learner, statistics

    def learn(self, batches: Iterable[ProfileBatch]) -> None:
        for learned in ahead(self._learner.learn, batches):
            self._index.put(learned)
        self._index.flush()

    def put_rules(self, batch: ProfileBatch, rules: Sequence[bytes | None]) -> None:
        self._rules.remove(batch.profiles)
        if any(rules):
            ruled = np.flatnonzero([rule is not None for rule in rules])
            programs = [rule for rule in rules if rule is not None]
            rule_only = batch.thresholds[ruled] == ALL
            self._rules.put(batch.profiles[ruled], programs, rule_only, self._statistics)

    def remove(self, profiles: Ints) -> None:
        self._index.remove(profiles)
        self._rules.remove(profiles)

    def match(self, documents: Sequence[Extracted], weights: Vectors) -> tuple[Matches, Doubles]:
        """The pairs that pass both cut and rule, and their scores."""
        matches = self._rules.apply(documents, self._index.match(weights))
        return matches, self._index.scores(weights, matches)

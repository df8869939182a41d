"""The index and the rules together: which profiles get which documents."""

from collections.abc import Iterable, Sequence

import numpy as np

from filter_service.engine.analysis import Extracted
from filter_service.engine.index import ForwardIndex
from filter_service.engine.learning import ALL, Learner, ProfileBatch
from filter_service.engine.learning.plain import Calibrations
from filter_service.engine.parallel import ahead
from filter_service.engine.retrieval import Model
from filter_service.engine.rows import Matches
from filter_service.engine.rules import RuleIndex
from filter_service.engine.statistics import CollectionStatistics
from filter_service.engine.vectors import Doubles, Ints


class Matcher:
    def __init__(self, model: Model) -> None:
        self.index = model.index()
        self._rules = RuleIndex(model.analyzer)

    def learn(
        self, learner: Learner, batches: Iterable[ProfileBatch], stored: Calibrations | None = None
    ) -> None:
        for learned in ahead(lambda batch: learner.learn(batch, stored), batches):
            self.index.put(learned)

    def put_rules(
        self, batch: ProfileBatch, rules: Sequence[bytes | None], statistics: CollectionStatistics
    ) -> None:
        """The statistics only choose the words that a rule is indexed by."""
        self._rules.remove(batch.profiles)
        if any(rules):
            ruled = np.flatnonzero(np.fromiter(map(bool, rules), np.bool_, len(rules)))
            programs = list(filter(None, rules))
            rule_only = batch.thresholds[ruled] == ALL
            self._rules.put(batch.profiles[ruled], programs, rule_only, statistics)

    def remove(self, profiles: Ints) -> None:
        self.index.remove(profiles)
        self._rules.remove(profiles)

    def match(
        self, documents: Sequence[Extracted], weights: ForwardIndex
    ) -> tuple[Matches, Doubles]:
        """The pairs that pass both cut and rule, and their scores."""
        matches = self._rules.apply(documents, self.index.match(weights))
        return matches, self.index.scores(weights, matches)

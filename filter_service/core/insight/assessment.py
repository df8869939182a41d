"""One profile against stored documents, whether or not they pass its cut."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from filter_service.core import alternatives, documents
from filter_service.core.insight.view import View
from filter_service.core.profiles import StoredProfile
from filter_service.engine.analysis import extract
from filter_service.engine.learning import confidence
from filter_service.engine.rows import Learned, Matches
from filter_service.engine.rules import RuleIndex
from filter_service.engine.vectors import Doubles, Flags, Ints, Vectors
from filter_service.preemption import preemption_point

_DEPTH = 4096.0
"""Cuts are lowered by this much, so that the index reports every document."""
_CHUNK = 50


@dataclass(frozen=True)
class Assessment:
    """For each document, how the alternative that fits it best sees it."""

    learned: Learned
    """The profile's alternatives, numbered from 0."""
    alternatives: Ints
    scores: Doubles
    margins: Doubles
    """0 where the rule alone decides."""
    satisfied: Flags
    confidences: Doubles | None
    """None unless the threshold is automatic."""


def assess(view: View, profile: StoredProfile, seqs: Sequence[int], weights: Vectors) -> Assessment:
    batch, rules = alternatives.load(view.connection, [profile])
    numbers, positions = np.arange(len(rules)), np.arange(len(seqs))
    learned = view.model_of(profile.number).learner.learn(replace(batch, profiles=numbers))
    preemption_point()
    index = view.model.scoring.model.index()
    index.put(replace(learned, rows=replace(learned.rows, cuts=learned.rows.cuts - _DEPTH)))
    found = index.match(weights)
    margins = np.zeros((len(numbers), len(seqs)))
    margins[learned.rows.profiles] = -_DEPTH
    margins[found.profiles, found.documents] = found.margins - _DEPTH

    satisfied = _satisfied(view, rules, seqs)
    best = np.argmax(margins + 2 * _DEPTH * satisfied, axis=0)
    margin = margins[best, positions]
    return Assessment(
        learned=learned,
        alternatives=best,
        scores=index.scores(weights, Matches(positions, best, margin)),
        margins=margin,
        satisfied=satisfied[best, positions],
        confidences=confidence(margin, profile.sensitivity) if profile.threshold is None else None,
    )


def _satisfied(view: View, rules: Sequence[bytes | None], seqs: Sequence[int]) -> Flags:
    """By rule and document. Where there is no rule, every document satisfies it."""
    satisfied = np.ones((len(rules), len(seqs)), np.bool_)
    if ruled := {at: rule for at, rule in enumerate(rules) if rule}:
        index, numbers = RuleIndex(view.model.analyzer), np.array(list(ruled))
        alone = np.ones(len(ruled), np.bool_)
        index.put(numbers, list(ruled.values()), alone, view.model.epoch.statistics)
        satisfied[numbers] = False
        none = Matches(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
        for start in range(0, len(seqs), _CHUNK):
            preemption_point()
            bodies = documents.bodies(view.connection, chunk := seqs[start : start + _CHUNK])
            found = index.apply(extract(bodies[seq] for seq in chunk), none)
            satisfied[found.profiles, start + found.documents] = True
    return satisfied

"""One profile against stored documents, whether or not they pass its cut."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from filter_service.core import alternatives, documents
from filter_service.core.insight.view import View
from filter_service.core.profiles import StoredProfile
from filter_service.engine.analysis import extract
from filter_service.engine.index import ForwardIndex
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
    """The profile's alternatives, numbered from 0, as the last learner has them."""
    alternatives: Ints
    scores: Doubles
    margins: Doubles
    """0 where the rule alone decides."""
    satisfied: Flags
    confidences: Doubles | None
    """None unless the threshold is automatic."""
    mutes: Ints
    """The position in `View.mutes.rules` of one that the document satisfies, or -1."""

    @property
    def allowed(self) -> Flags:
        """By the profile's rule and its owner's mutes."""
        return self.satisfied & (self.mutes < 0)


def assess(view: View, profile: StoredProfile, seqs: Sequence[int], weights: Vectors) -> Assessment:
    batch, rules = alternatives.load(view.connection, [profile])
    batch, positions = replace(batch, profiles=np.arange(len(rules))), np.arange(len(seqs))
    satisfied, mutes = _rules(view, rules, seqs)
    model = view.model_of(profile.number)
    learners = [(model.learner, positions)]
    if profile.threshold is None and (epoch := view.private_epoch):
        is_private = np.isin(seqs, documents.private(view.connection, seqs))
        learners = [(model.learner_of(epoch), positions[is_private])]
        learners += [(model.learner, positions[~is_private])] * (not is_private.all())

    best, margins, scores = np.zeros_like(positions), np.zeros(len(seqs)), np.zeros(len(seqs))
    for learner, own in learners:
        learned = learner.learn(batch)
        preemption_point()
        part = weights if len(own) == len(seqs) else weights.take(own)
        best[own], margins[own], scores[own] = _decide(view, learned, part, satisfied[:, own])
    return Assessment(
        learned=learned,
        alternatives=best,
        scores=scores,
        margins=margins,
        satisfied=satisfied[best, positions],
        confidences=confidence(margins, profile.sensitivity) if profile.threshold is None else None,
        mutes=mutes,
    )


def _decide(
    view: View, learned: Learned, weights: Vectors, satisfied: Flags
) -> tuple[Ints, Doubles, Doubles]:
    """For each document, the best alternative with its margin and score."""
    index, positions = view.model.scoring.model.index(), np.arange(len(weights))
    index.put(replace(learned, rows=replace(learned.rows, cuts=learned.rows.cuts - _DEPTH)))
    batch = ForwardIndex.of(weights)
    found = index.match(batch)
    margins = np.zeros(satisfied.shape)
    margins[learned.rows.profiles] = -_DEPTH
    margins[found.profiles, found.documents] = found.margins - _DEPTH
    best = np.argmax(margins + 2 * _DEPTH * satisfied, axis=0)
    margin = margins[best, positions]
    return best, margin, index.scores(batch, Matches(positions, best, margin))


def _rules(view: View, rules: Sequence[bytes | None], seqs: Sequence[int]) -> tuple[Flags, Ints]:
    """By rule and document, whether it is satisfied, as a missing rule is; and `mutes`."""
    satisfied, mutes = np.ones((len(rules), len(seqs)), np.bool_), np.full(len(seqs), -1)
    ruled = {at: rule for at, rule in enumerate(rules) if rule}
    if not ruled and not view.mutes.rules:
        return satisfied, mutes
    index, numbers = RuleIndex(view.model.analyzer), np.array(list(ruled), np.int64)
    alone = np.ones(len(ruled), np.bool_)
    index.put(numbers, list(ruled.values()), alone, view.model.epoch.statistics)
    satisfied[numbers] = False
    for start in range(0, len(seqs), _CHUNK):
        preemption_point()
        bodies = documents.bodies(view.connection, chunk := seqs[start : start + _CHUNK])
        arrivals = documents.arrivals(view.connection, chunk)
        texts = extract((bodies[seq] for seq in chunk), arrivals)
        found, muted = index.satisfied(texts), view.mutes.satisfied(texts)
        satisfied[found.profiles, start + found.documents] = True
        mutes[start + muted.documents] = muted.profiles
    return satisfied, mutes

"""What a profile would have got from the latest documents."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from filter_service.core import documents, judgments, profiles
from filter_service.core.insight.margins import best_margins
from filter_service.core.insight.view import View
from filter_service.core.profiles import StoredProfile
from filter_service.core.subscriptions import analyse
from filter_service.engine.analysis import extract
from filter_service.engine.learning import confidence
from filter_service.engine.rows import Matches
from filter_service.engine.rules import RuleIndex
from filter_service.engine.vectors import Doubles, Flags, Ints, Vectors
from filter_service.errors import InputError, NotFoundError
from filter_service.model import Hit, Preview, Profile

LOOK_BACK = 10_000
_CHUNK = 500
_DAY = 86_400


@dataclass(frozen=True)
class LookBack:
    """One profile's view of the latest documents."""

    rows: Sequence[Any]
    scores: Doubles
    margins: Doubles
    satisfied: Flags
    confidences: Doubles | None
    """None unless the threshold is automatic."""

    def hits(self, positions: Ints, limit: int) -> list[Hit]:
        """The best of these, one for each story."""
        order = np.lexsort((-self.scores[positions], -self.margins[positions]))
        best: dict[int, int] = {}
        for position in positions[order].tolist():
            if len(best) == limit:
                break
            best.setdefault(self.rows[position].story, position)
        sure = self.confidences
        return [
            hit(self.rows[at], self.scores[at], None if sure is None else float(sure[at]))
            for at in best.values()
        ]


def hit(row: Any, score: float, sure: float | None = None) -> Hit:
    published = row.published and datetime.fromisoformat(row.published)
    return Hit(row.id, float(score), sure, row.title, row.url, row.source, published)


def preview(view: View, owner: str, profile: Profile, limit: int) -> Preview:
    """Votes count when the owner has a profile with this id."""
    analysed = analyse([profile], view.model.scoring)[0]
    if isinstance(analysed, InputError):
        raise analysed
    draft = StoredProfile(0, 0, analysed.name, False, 0, *analysed[2:-1])
    with suppress(NotFoundError):
        stored = profiles.get(view.connection, owner, profile.id)
        draft = draft._replace(number=stored.number, voted=stored.voted, since=stored.since)
    seen = look_back(view, draft)
    matched = np.flatnonzero(seen.satisfied & (seen.margins >= 0))
    daily = _documents_a_day(seen.rows)
    return Preview(
        documents=len(seen.rows),
        matches=len(matched),
        below_cut=int(seen.satisfied.sum()) - len(matched) if profile.rule else 0,
        alerts_per_day=daily and daily * len(matched) / len(seen.rows),
        hits=seen.hits(matched[::-1], limit),
    )


def look_back(view: View, profile: StoredProfile) -> LookBack:
    rows = documents.latest(view.connection, LOOK_BACK)
    weights = view.weigh(Vectors.unpack([row.terms for row in rows]))
    learned = view.model.learner.learn(judgments.with_evidence(view.connection, [profile]))
    scores, margins = best_margins(view.model, learned, weights)
    satisfied = _satisfied(view, profile.rule, rows) if profile.rule else np.ones(len(rows), bool)
    sure = confidence(margins, profile.sensitivity) if profile.threshold is None else None
    return LookBack(rows, scores, margins, satisfied, sure)


def _satisfied(view: View, rule: bytes, rows: Sequence[Any]) -> Flags:
    index = RuleIndex(view.model.analyzer)
    index.put(np.array([1]), [rule], np.array([True]), view.model.epoch.statistics)
    none = Matches(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
    satisfied = np.zeros(len(rows), np.bool_)
    for start in range(0, len(rows), _CHUNK):
        seqs = [row.seq for row in rows[start : start + _CHUNK]]
        bodies = documents.bodies(view.connection, seqs)
        satisfied[start + index.apply(extract(bodies[seq] for seq in seqs), none).documents] = True
    return satisfied


def _documents_a_day(rows: Sequence[Any]) -> float | None:
    """By the documents' own dates where most have one, since history arrives all at once."""
    times = [datetime.fromisoformat(row.published).timestamp() for row in rows if row.published]
    if 2 * len(times) <= len(rows):
        times = [row.created for row in rows]
    if len(times) < 2:
        return None
    early, late = np.quantile(times, [0.1, 0.9]).tolist()  # a few stray dates must not count
    return 0.8 * len(rows) * _DAY / (late - early) if late - early >= 3600 else None

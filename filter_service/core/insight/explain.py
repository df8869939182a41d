"""Why a profile gets a document, or why not."""

from collections.abc import Iterable

import numpy as np

from filter_service.core import alerts, documents, judgments, profiles, votes
from filter_service.core.insight.margins import best_margins
from filter_service.core.insight.meaning import closest_words
from filter_service.core.insight.view import View
from filter_service.engine.analysis import Analyzer, visible_text
from filter_service.engine.learning import confidence
from filter_service.engine.rules import check_rule
from filter_service.engine.vectors import Vectors
from filter_service.model import Document, Explanation, Term

TERMS = 20


def explain(view: View, owner: str, profile_id: str, document_id: str) -> Explanation:
    connection, analyzer = view.connection, view.model.analyzer
    row = profiles.get(connection, owner, profile_id)
    profile = profiles.definition(connection, owner, profile_id)
    version = documents.current(connection, document_id)
    document = documents.body(connection, version.seq)
    weights = view.weigh(documents.counts(connection, [version.seq])[1])
    learned = view.model.learner.learn(judgments.with_evidence(connection, [row]))
    scores, margins = best_margins(view.model, learned, weights)

    cut = float(learned.rows.cuts[0]) if len(learned.rows.cuts) else None
    margin = float(margins[0])
    language = profile.language or view.model.scoring.settings.language
    rule = check_rule(profile.rule, language, document, analyzer) if profile.rule else None
    seqs = [old.seq for old in documents.versions_of(connection, document_id)]
    asked = spellings(analyzer, [profile.query or ""], language)
    present = set(weights.terms.tolist())
    explanation = Explanation(
        profile_id=profile_id,
        document_id=document_id,
        matches=margin >= 0 and (rule is None or rule.satisfied),
        reason="",
        score=float(scores[0]),
        confidence=float(confidence(margins, row.sensitivity)[0])
        if row.threshold is None
        else None,
        strength=None if cut is None else cut + margin,
        cut=cut,
        terms=_contributions(view, document, weights, learned.rocchio),
        missing=[word for term, word in asked.items() if term not in present],
        rule_satisfied=rule.satisfied if rule else None,
        clauses=rule.clauses if rule else [],
        alerted=any(number == row.number for _, number in alerts.of_versions(connection, seqs)),
        vote=next(iter(votes.of(connection, [row.number], [version.origin]).values()), None),
    )
    explanation.reason = _reason(explanation, profile.paused, version.seq <= row.since)
    return explanation


def spellings(analyzer: Analyzer, texts: Iterable[str], language: str | None) -> dict[int, str]:
    """Each term's first spelling in the texts."""
    words: dict[int, str] = {}
    for text in texts:
        for start, end, term in analyzer.words(text, language):
            words.setdefault(term, text[start:end])
    return words


def _contributions(
    view: View, document: Document, weights: Vectors, rocchio: Vectors
) -> list[Term]:
    shared, own, theirs = np.intersect1d(weights.terms, rocchio.terms, return_indices=True)
    products = weights.values[own] * rocchio.values[theirs]
    parts = dict(zip(shared.tolist(), products.tolist(), strict=True))
    texts = [visible_text(document), document.title or ""]
    words = spellings(view.model.analyzer, texts, document.language)
    if weights.dense is not None and rocchio.dense is not None:
        total = float(weights.dense[0] @ rocchio.dense[0])
        closest = closest_words(view, weights, words, document.language, rocchio.dense[0])
        for term, share in closest.items():
            parts[term] = parts.get(term, 0) + share * total
    named = [Term(words[term], part) for term, part in parts.items() if term in words and part > 0]
    return sorted(named, key=lambda term: -term.weight)[:TERMS]


def _reason(found: Explanation, paused: bool, came_first: bool) -> str:
    if found.rule_satisfied is False:
        now = "It does not satisfy the rule."
    elif found.cut is None:
        now = "It satisfies the rule, which alone decides."
    elif found.confidence is not None:
        enough = "enough" if found.matches else "too low"
        now = f"The chance that you want it is about {found.confidence:.0%}, {enough} for an alert."
    else:
        side = "reaches" if found.matches else "is below"
        now = f"Its score of {found.score:.3f} {side} the threshold of {found.cut:.3g}."
    if found.alerted == found.matches:
        return now
    if found.alerted:
        return f"{now} It matched when it arrived."
    if came_first:
        return f"{now} It arrived before the profile, so there was no alert."
    if paused:
        return f"{now} The profile is paused."
    return f"{now} It arrived as history, or before the profile took its present form."

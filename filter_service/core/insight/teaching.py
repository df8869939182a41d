"""Help with teaching a profile: what to vote on next, and what it has learned so far."""

from dataclasses import replace

import numpy as np

from filter_service.core import alerts, alternatives, documents, profiles, votes
from filter_service.core.insight.explain import spellings
from filter_service.core.insight.meaning import closest_words
from filter_service.core.insight.preview import look_back
from filter_service.core.insight.view import View
from filter_service.engine.analysis import visible_text
from filter_service.engine.learning import UP, Evidence, term_effects
from filter_service.engine.rows import Learned
from filter_service.engine.vectors import Floats, Ints, Vectors
from filter_service.model import Hit, Profile, Term


def near_misses(view: View, owner: str, profile_id: str, limit: int) -> list[Hit]:
    """The best recent documents that satisfy the rule, but have had neither alert nor vote.

    Matches from before the profile's time were not missed, and are left to `preview`.
    """
    profile = profiles.get(view.connection, owner, profile_id)
    if profile.threshold == profiles.RULE_ALONE:
        return []
    seen = look_back(view, profile)
    since = np.array([row.seq > profile.since for row in seen.rows], np.bool_)
    missed = seen.satisfied & (seen.scores > 0) & (since | (seen.margins < 0))
    if not missed.any():
        return []
    voted = votes.of(view.connection, [profile.number], [row.origin for row in seen.rows])
    alerted = alerts.origins_of(view.connection, profile.number, min(r.origin for r in seen.rows))
    known = {origin for _, origin in voted} | alerted
    seen_stories = {row.story for row in seen.rows if row.origin in known}
    missed &= np.array([row.story not in seen_stories for row in seen.rows])
    return seen.hits(np.flatnonzero(missed), limit)


def learned_words(view: View, owner: str, profile_id: str, limit: int) -> list[Term]:
    """The words that count most for a document, then those that count against it."""
    row = profiles.get(view.connection, owner, profile_id)
    batch = alternatives.load(view.connection, [row])[0]
    if not batch.evidence and not row.pseudo_feedback:
        return []
    learned = view.model.learner.learn(replace(batch, profiles=np.arange(len(batch.profiles))))
    terms, effects = _largest_effects(learned, automatic=row.threshold is None)
    order = np.argsort(-effects, kind="stable")
    against = order[effects[order] < 0][::-1][: limit // 4][::-1]
    chosen = np.concatenate([order[effects[order] > 0][: limit - len(against)], against])

    profile, analyzer = profiles.definition(view.connection, owner, profile_id), view.model.analyzer
    if not len(chosen) and learned.rocchio.dense is not None and batch.evidence:
        first = min(batch.evidence)
        return _meant_words(view, profile, batch.evidence[first], learned.rocchio.dense[first])[
            :limit
        ]
    words = spellings(analyzer, [profile.query or "", *profile.examples], profile.language)
    sources = [(given.documents, given.counts) for given in batch.evidence.values()]
    for seqs, counts in [*sources, (view.model.epoch.sampled, view.model.epoch.sample)]:
        unnamed = [term for term in terms[chosen].tolist() if term not in words]
        for document in documents.bodies(
            view.connection, _first_with(seqs, counts, unnamed)
        ).values():
            texts = [visible_text(document), document.title or ""]
            words = spellings(analyzer, texts, document.language) | words
    named = zip(terms[chosen].tolist(), effects[chosen].tolist(), strict=True)
    return [Term(words[term], effect) for term, effect in named if term in words]


def _largest_effects(learned: Learned, *, automatic: bool) -> tuple[Ints, Floats]:
    """Each term's effect in the alternative where it counts most."""
    terms, effects = learned.rocchio.terms, learned.rocchio.values
    if automatic:
        terms, effects = term_effects(learned)
    order = np.argsort(-np.abs(effects), kind="stable")
    firsts = order[np.unique(terms[order], return_index=True)[1]]
    return terms[firsts], effects[firsts]


def _meant_words(view: View, profile: Profile, given: Evidence, direction: Floats) -> list[Term]:
    """For a profile that weighs no words: those of what it likes that lie closest to it."""
    liked = np.flatnonzero(given.labels == UP)[-20:]
    texts = [profile.query or "", *profile.examples]
    for document in documents.bodies(view.connection, given.documents[liked].tolist()).values():
        texts += [visible_text(document), document.title or ""]
    words = spellings(view.model.analyzer, texts, profile.language)
    weights = view.weigh(Vectors.concat([given.examples, given.counts.take(liked)]))
    closest = closest_words(view, weights, words, profile.language, direction)
    return [Term(words[term], share) for term, share in closest.items()]


def _first_with(seqs: Ints, counts: Vectors, terms: list[int]) -> list[int]:
    """For each term, the first document that has it."""
    entries = np.flatnonzero(np.isin(counts.terms, terms))
    _, firsts = np.unique(counts.terms[entries], return_index=True)
    return list(set(seqs[counts.row_numbers[entries[firsts]]].tolist()))

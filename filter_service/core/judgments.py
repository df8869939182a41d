"""The relevance judgments that profiles learn from: their votes, and the alerts skipped."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import orjson
from sqlalchemy import Connection, and_, exists, func, select

from filter_service.core import documents as stored_documents
from filter_service.core.alerts import in_buckets
from filter_service.core.profiles import StoredProfile, batch_of, columns_of
from filter_service.db.counters import read_counters
from filter_service.db.dialects import AnySelect, among, tuples
from filter_service.db.schema import alerts, bucket, documents, votes
from filter_service.db.schema import profiles as stored_profiles
from filter_service.engine.analysis import visible_text
from filter_service.engine.learning import (
    DOWN,
    MAX_SKIPPED,
    MAX_VOTES,
    SKIPPED,
    UP,
    Evidence,
    ProfileBatch,
    is_common_noun,
    split_names,
)
from filter_service.engine.vectors import Ints, Vectors

_NO_EXAMPLES = Vectors.of([])
_SPELLING_SAMPLE = 5


def with_evidence(connection: Connection, profiles: Sequence[StoredProfile]) -> ProfileBatch:
    owners, judged, labels = _labels(connection, [row for row in profiles if row.voted])
    seqs, stored = stored_documents.counts(connection, np.unique(judged).tolist())
    kept = np.isin(judged, seqs)  # the others are erased
    owners, judged, labels = owners[kept], judged[kept], labels[kept]
    counts = stored.take(np.searchsorted(seqs, judged))

    numbers = np.array([row.number for row in profiles], np.int64)
    starts, ends = (np.searchsorted(owners, numbers + step).tolist() for step in (0, 1))
    evidence = {
        position: Evidence(
            examples=Vectors.load(row.examples) if row.examples else _NO_EXAMPLES,
            documents=judged[start:end],
            counts=_slice(counts, start, end),
            labels=labels[start:end],
        )
        for position, (row, start, end) in enumerate(zip(profiles, starts, ends, strict=True))
        if row.examples or start < end
    }
    return with_common_nouns(connection, replace(batch_of(columns_of(profiles)), evidence=evidence))


def with_common_nouns(connection: Connection, batch: ProfileBatch) -> ProfileBatch:
    """People also capitalise `Coffee`. The documents that they like show what they meant."""
    evidence = dict(batch.evidence)
    for position in evidence.keys() & np.flatnonzero(split_names(batch.queries)[1]).tolist():
        given, number = evidence[position], int(batch.profiles[position])
        evidence[position] = replace(given, common_noun=_is_common_noun(connection, number, given))
    return replace(batch, evidence=evidence)


def _is_common_noun(connection: Connection, number: int, given: Evidence) -> bool:
    liked = given.documents[given.labels == UP][-_SPELLING_SAMPLE:].tolist()
    if not liked:
        return False
    p = stored_profiles.c
    definition = connection.scalar(select(p.definition).where(p.number == number)) or "{}"
    texts = map(visible_text, stored_documents.bodies(connection, liked).values())
    return is_common_noun(orjson.loads(definition).get("query", ""), texts)


def _labels(connection: Connection, voted: Sequence[StoredProfile]) -> Ints:
    """Three rows: ascending profile numbers, documents and labels, in the order of `Evidence`."""
    if not voted:
        return np.empty((3, 0), np.int64)
    v = votes.c
    query = select(v.profile, v.document, v.relevant, v.created, v.origin)
    cast = _columns(
        connection, query.where(among(connection, v.profile, [r.number for r in voted]))
    )
    cast = cast[:, np.lexsort((cast[1], cast[3], cast[0]))].astype(np.int64)
    remembered = _among_last(cast[0], MAX_VOTES)
    found = np.stack([cast[0], cast[1], np.where(cast[2], UP, DOWN)])[:, remembered]

    if automatic := [row for row in voted if row.threshold is None]:
        numbers, since = np.array(sorted((row.number, row.since) for row in automatic)).T
        # Alerts among forgotten votes are forgotten too, or they would outweigh the votes left.
        forgotten = cast[:2, ~remembered & np.isin(cast[0], numbers)]
        np.maximum.at(since, np.searchsorted(numbers, forgotten[0]), forgotten[1])
        sent = _columns(connection, _unvoted(connection, numbers.tolist())).astype(np.int64)
        sent = sent[:, sent[1] > since[np.searchsorted(numbers, sent[0])]]
        sent = sent[:, np.lexsort(sent[::-1])]
        sent = sent[:, _among_last(sent[0], MAX_SKIPPED)]
        found = np.hstack([np.vstack([sent, np.full(sent.shape[1], SKIPPED)]), found])
    return found[:, np.argsort(found[0], kind="stable")]


def _unvoted(connection: Connection, numbers: list[int]) -> AnySelect:
    """Among each profile's last alerts before its newest voted document, those without a vote.

    A duplicate is left out, since the inbox folds it away unseen.
    """
    a, d, v = alerts.c, documents.c, votes.c
    anywhere = in_buckets(connection, 0, read_counters(connection).alerts)
    newest = (
        select(v.profile, func.max(v.document).label("document"))
        .where(among(connection, v.profile, numbers))
        .group_by(v.profile)
        .subquery()
    )
    last_too_old = (
        select(a.id)
        .where(anywhere, a.profile == newest.c.profile, a.id < d.first_alert)
        .order_by(bucket.desc(), a.id.desc())
        .offset(MAX_VOTES + MAX_SKIPPED)
        .limit(1)
        .scalar_subquery()
    )
    spans = (
        select(newest.c.profile, func.coalesce(last_too_old, 0).label("after"), d.first_alert)
        .join_from(newest, documents, d.seq == newest.c.document)
        .cte()
        .prefix_with("MATERIALIZED")
    )
    within = and_(
        anywhere, a.profile == spans.c.profile, a.id > spans.c.after, a.id < spans.c.first_alert
    )
    origin = select(d.origin).where(d.seq == a.document).correlate(alerts).scalar_subquery()
    has_vote = exists().where(v.profile == a.profile, v.origin == origin)
    return (
        select(a.profile, a.document)
        .join_from(spans, alerts, within)
        .where(a.duplicate_of.is_(None), ~has_vote)
    )


def _columns(connection: Connection, query: AnySelect) -> Any:
    numbers = np.fromiter(chain.from_iterable(tuples(connection, query)), np.float64)
    return numbers.reshape(-1, len(query.selected_columns)).T


def _among_last(owners: Ints, limit: int) -> Any:
    """For ascending owners, whether each entry is among its owner's last `limit`."""
    return np.searchsorted(owners, owners, "right") - np.arange(len(owners)) <= limit


def _slice(rows: Vectors, start: int, end: int) -> Vectors:
    offsets = rows.offsets[start : end + 1]
    entries = slice(offsets[0], offsets[-1])
    dense = None if rows.dense is None else rows.dense[start:end]
    return Vectors(offsets - offsets[0], rows.terms[entries], rows.values[entries], dense)

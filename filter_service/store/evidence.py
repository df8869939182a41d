"""What profiles learn from, gathered for a batch of them."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from sqlalchemy import Connection, Select, and_, exists, func, select

from filter_service.engine.learning import (
    ALL,
    AUTO,
    DOWN,
    MAX_SKIPPED,
    MAX_VOTES,
    SKIPPED,
    UP,
    Evidence,
    ProfileBatch,
)
from filter_service.engine.vectors import Ints, Vectors
from filter_service.store import documents as document_rows
from filter_service.store.alerts import in_buckets
from filter_service.store.counters import read_counters
from filter_service.store.profiles import RULE_ALONE
from filter_service.store.schema import alerts, bucket, documents, votes
from filter_service.store.sql import among, tuples

_NO_EXAMPLES = Vectors.of([])


def interests(connection: Connection, profiles: Sequence[Any]) -> ProfileBatch:
    """`profiles` have the columns of the profiles table."""
    owners, judged, labels = _labels(connection, [row for row in profiles if row.voted])
    seqs, stored = document_rows.counts(connection, np.unique(judged).tolist())
    kept = np.isin(judged, seqs)  # the others are withdrawn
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
    thresholds = np.array([AUTO if row.threshold is None else row.threshold for row in profiles])
    thresholds[thresholds == RULE_ALONE] = ALL
    return ProfileBatch(
        profiles=numbers,
        queries=Vectors.unpack([row.query for row in profiles]),
        thresholds=thresholds,
        sensitivities=np.array([row.sensitivity for row in profiles], np.float64),
        pseudo_feedback=np.array([row.pseudo_feedback for row in profiles], np.bool_),
        evidence=evidence,
    )


def alerted(connection: Connection, profile: int, first: int) -> set[int]:
    """The origins of a profile's alerts, from this stored document on."""
    a, d = alerts.c, documents.c
    start = connection.execute(select(d.first_alert).where(d.seq == first)).scalar_one()
    recent = in_buckets(connection, start, read_counters(connection).alerts)
    query = select(d.origin).outerjoin_from(alerts, documents, d.seq == a.document)
    return set(connection.scalars(query.where(recent, a.profile == profile, a.id >= start)))


def _labels(connection: Connection, voted: Sequence[Any]) -> Ints:
    """Three rows, ordered by the first two: profile numbers, documents and labels."""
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
        found = np.hstack([found, np.vstack([sent, np.full(sent.shape[1], SKIPPED)])])
    return found[:, np.lexsort(found[1::-1])]


def _unvoted(connection: Connection, numbers: list[int]) -> Select[*tuple[Any, ...]]:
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


def _columns(connection: Connection, query: Select[*tuple[Any, ...]]) -> Any:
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

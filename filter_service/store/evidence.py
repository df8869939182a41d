"""What profiles learn from, gathered for a batch of them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, select

from filter_service.engine.learning import ALL, AUTO, Evidence, Interests
from filter_service.engine.vectors import Vectors
from filter_service.store import documents as document_rows
from filter_service.store.alerts import in_buckets
from filter_service.store.counters import read_counters
from filter_service.store.profiles import RULE_ALONE
from filter_service.store.schema import alerts, documents, votes
from filter_service.store.sql import among

PASSED_OVER = 200
"""How many of a profile's latest passed-over alerts count."""


def interests(connection: Connection, profiles: Sequence[Any]) -> Interests:
    """`profiles` have the columns of the profiles table."""
    labels = _labels(connection, {row.number: row.since for row in profiles if row.voted})
    seqs, counts = document_rows.counts(connection, set().union(*labels.values()))
    evidence = {}
    for position, row in enumerate(profiles):
        if row.voted or row.examples:
            judged = np.array(sorted(labels[row.number].items()), np.int64).reshape(-1, 2)
            judged = judged[np.isin(judged[:, 0], seqs)]
            evidence[position] = Evidence(
                examples=Vectors.load(row.examples) if row.examples else Vectors.of([]),
                documents=judged[:, 0].copy(),
                counts=counts.take(np.searchsorted(seqs, judged[:, 0])),
                labels=judged[:, 1].copy(),
            )
    thresholds = np.array([AUTO if row.threshold is None else row.threshold for row in profiles])
    thresholds[thresholds == RULE_ALONE] = ALL
    return Interests(
        profiles=np.array([row.number for row in profiles], np.int64),
        queries=Vectors.unpack([row.query for row in profiles]),
        thresholds=thresholds,
        sensitivities=np.array([row.sensitivity for row in profiles], np.float64),
        pseudo_feedback=np.array([row.pseudo_feedback for row in profiles], np.bool_),
        evidence=evidence,
    )


def _labels(connection: Connection, since: dict[int, int]) -> dict[int, dict[int, int]]:
    """For each profile, document to 1 (up), -1 (down) or 0 (passed over)."""
    labels: dict[int, dict[int, int]] = defaultdict(dict)
    if not since:
        return labels
    voted = set()
    cast = select(votes.c.profile, votes.c.origin, votes.c.document, votes.c.relevant)
    for profile, origin, document, relevant in connection.execute(
        cast.where(among(connection, votes.c.profile, since))
    ):
        labels[profile][document] = 1 if relevant else -1
        voted.add((profile, origin))

    newest = {profile: max(judged) for profile, judged in labels.items()}
    passed = defaultdict(list)
    sent = (
        select(alerts.c.profile, documents.c.origin, alerts.c.document)
        .outerjoin_from(alerts, documents, documents.c.seq == alerts.c.document)
        .where(in_buckets(connection, 0, read_counters(connection).alerts))
        .where(among(connection, alerts.c.profile, newest))
    )
    for profile, origin, document in connection.execute(sent):
        if since[profile] < document < newest[profile] and (profile, origin) not in voted:
            passed[profile].append(document)
    for profile, unvoted in passed.items():
        labels[profile].update(dict.fromkeys(sorted(unvoted)[-PASSED_OVER:], 0))
    return labels

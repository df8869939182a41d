"""The alternatives of a query, as they are stored with their profile and handed to the engine."""

from collections.abc import Sequence
from typing import NamedTuple

import orjson
from sqlalchemy import Connection

from filter_service.core import judgments
from filter_service.core.profiles import StoredProfile
from filter_service.engine.alternatives import share_evidence
from filter_service.engine.learning import Evidence, ProfileBatch
from filter_service.engine.vectors import Vectors


class Alternative(NamedTuple):
    """As the columns of these names, which serve a query that has only one."""

    threshold: float | None
    query: bytes
    rule: bytes | None


def pack(alternatives: Sequence[Alternative]) -> str:
    return orjson.dumps([list(each) for each in alternatives], default=bytes.hex).decode()


def _as_profiles(profile: StoredProfile) -> list[StoredProfile]:
    if not profile.alternatives:
        return [profile]
    return [
        profile._replace(
            threshold=cut, query=bytes.fromhex(query), rule=rule and bytes.fromhex(rule)
        )
        for cut, query, rule in orjson.loads(profile.alternatives)
    ]


def load(
    connection: Connection, profiles: Sequence[StoredProfile]
) -> tuple[ProfileBatch, list[bytes | None]]:
    """An entry for each alternative, with its share of the profile's evidence; and their rules."""
    given = judgments.evidence_of(connection, profiles)
    entries: list[StoredProfile] = []
    evidence: dict[int, Evidence] = {}
    for position, profile in enumerate(profiles):
        own = _as_profiles(profile)
        if position in given:
            shares = share_evidence(given[position], Vectors.unpack([each.query for each in own]))
            numbered = enumerate(shares, len(entries))
            evidence |= {
                at: share for at, share in numbered if len(share.labels) + len(share.examples)
            }
        entries += own
    return judgments.batch_with(connection, entries, evidence), [each.rule for each in entries]

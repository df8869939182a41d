"""An export of a user's profiles, votes and alerts, with the documents that they name.

It is a run of records, each with a `type`: a heading, the profiles, each document followed by its
alerts and votes, and an end mark.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, select, union

from filter_service.core import documents, owners, profiles
from filter_service.core.alerts import raised_by
from filter_service.db import schema
from filter_service.db.database import Database
from filter_service.db.dialects import among
from filter_service.model.transfer import FORMAT, FormerProfile, SavedAlert, SavedVote

_PAGE = 5000
_VERSIONS_AT_ONCE = 50

a, d, p, v = schema.alerts.c, schema.documents.c, schema.profiles.c, schema.votes.c

Record = dict[str, Any]


def export(database: Database, owner: str) -> Iterator[Record]:
    yield {"type": "export", "format": FORMAT}
    # One transaction, so that every alert and vote has its profile above it.
    with database.read() as connection:
        after = None
        while page := profiles.page(connection, owner, after, _PAGE):
            yield from (_record("profile", profile) for profile in page)
            after = page[-1].id
        for name, metadata in profiles.former(connection, owner).items():
            yield _record("former_profile", FormerProfile(id=name, metadata=metadata))
        seqs = _referenced_versions(connection, owner)
        for start in range(0, len(seqs), _VERSIONS_AT_ONCE):
            yield from _versions(connection, owner, seqs[start : start + _VERSIONS_AT_ONCE])
    database.scrub()  # this snapshot has kept whatever was erased meanwhile
    yield {"type": "end"}


def _referenced_versions(connection: Connection, owner: str) -> list[int]:
    """The versions with an alert or vote of this owner, and those documents' current ones."""
    owner_id = owners.id_of(owner)
    named = union(
        select(a.document).where(a.owner == owner_id),
        select(v.document).where(p.number == v.profile, p.owner == owner_id),
    )
    wanted = set()
    query = select(d.seq, d.id).where(d.seq.in_(named), schema.is_stored())
    for rows in connection.execute(query.execution_options(yield_per=_PAGE)).partitions():
        stored = documents.versions(connection, (document_id for _, document_id in rows))
        wanted |= {seq for seq, _ in rows} | {versions[-1].seq for versions in stored.values()}
    return sorted(wanted)


def _versions(connection: Connection, owner: str, seqs: list[int]) -> Iterator[Record]:
    original = schema.documents.alias("original")
    about = d.seq, p.name.label("profile_id"), d.id.label("document_id")
    chosen = among(connection, d.seq, seqs), p.owner == owners.id_of(owner)
    sent = (
        select(*about, a.score, a.confidence, original.c.id.label("duplicate_of"), d.created)
        .join_from(schema.documents, schema.alerts, raised_by())
        .outerjoin(schema.profiles, p.number == a.profile)
        .outerjoin(original, original.c.seq == a.duplicate_of)
        .order_by(d.seq, a.id)
    )
    cast = (
        select(*about, v.relevant, v.created)
        .join_from(schema.documents, schema.votes, (v.origin == d.origin) & (v.document == d.seq))
        .outerjoin(schema.profiles, p.number == v.profile)
        .order_by(p.name)
    )
    following = defaultdict(list)
    for kind, model, query in ("alert", SavedAlert, sent), ("vote", SavedVote, cast):
        for row in connection.execute(query.where(*chosen)):
            fields = row._asdict() | {"created": schema.moment(row.created)}
            following[row.seq].append(_record(kind, model(**fields)))
    for seq, document in sorted(documents.bodies(connection, seqs).items()):
        # Nested, since a document may have a `type` of its own.
        yield {"type": "document", "document": document.model_dump(mode="json")}
        yield from following[seq]


def _record(kind: str, model: BaseModel) -> Record:
    return {"type": kind, **model.model_dump(mode="json")}

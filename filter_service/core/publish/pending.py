"""Documents on their way in: batched, told apart from those already stored, and numbered."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from filter_service.core import documents
from filter_service.core.audiences import PUBLIC, audience_of
from filter_service.core.documents import Version
from filter_service.db.schema import Arrival, DocumentState
from filter_service.model import Document

BATCH_DOCUMENTS = 1000
BATCH_BYTES = 16_000_000
_STORED = DocumentState.STORED.value
_LATER = 2**62
"""Stands for a seq after every stored document and every subscription."""


@dataclass(slots=True, eq=False)
class PendingDocument:
    document: Document
    body: bytes
    content: int
    arrival: Arrival
    audience: int
    """These, with `seq`, `origin` and `story`, are columns of the table `documents`."""
    seq: int = 0
    origin: int = 0
    story: int = 0
    is_edit: bool = False
    stored_versions: Sequence[Version] = ()
    repeats: int = 0
    """The seq at which its id last had this content. Only later subscribers may be alerted."""

    @property
    def is_private(self) -> bool:
        return self.audience != PUBLIC

    @property
    def is_counted(self) -> bool:
        """Only the first version of a public document counts into the statistics."""
        return not self.is_edit and not self.is_private


def batches(incoming: Iterable[Document], arrival: Arrival) -> Iterator[list[PendingDocument]]:
    """Split the stream. There is always at least one batch, even if it is empty."""
    batch: list[PendingDocument] = []
    size = 0
    for document in incoming:
        if len(batch) == BATCH_DOCUMENTS or size > BATCH_BYTES:
            yield batch
            batch, size = [], 0
        body, audience = document.to_json(), audience_of(document.visible_to)
        batch.append(PendingDocument(document, body, documents.digest(body), arrival, audience))
        size += len(body)
    yield batch


def changes(
    connection: Connection, batch: Sequence[PendingDocument], *, replay: bool = False
) -> tuple[list[PendingDocument], list[PendingDocument]]:
    """Return the documents to store, and those that cannot be because they were withdrawn.

    The last version sent is the current one. Content that an id has had before counts only as the
    batch's last word on that id, so a replay leaves no trace, and not at all in a known `replay`.
    """
    last = {pending.document.id: pending for pending in batch}
    stored = documents.versions(connection, last)
    if not stored and len(last) == len(batch):  # all are new, as nearly always
        for pending in batch:
            pending.repeats, pending.is_edit, pending.stored_versions = 0, False, ()
        return list(batch), []
    so_far = {key: list(versions) for key, versions in stored.items()}
    kept, withdrawn = [], []
    for pending in batch:
        versions = so_far.setdefault(pending.document.id, [])
        same = [version for version in versions if version.content == pending.content]
        if same and any(version.state == DocumentState.WITHDRAWN for version in same):
            withdrawn += [] if replay else [pending]
            continue
        pending.repeats = 0
        if same and (same[-1].arrival != Arrival.IMPORTED or pending.arrival == Arrival.IMPORTED):
            is_latest = same[-1] is versions[-1]
            unchanged = is_latest and not same[-1].erased and same[-1].audience == pending.audience
            if unchanged or replay or pending is not last[pending.document.id]:
                continue
            pending.repeats = _LATER if is_latest else same[-1].seq
        pending.is_edit = bool(versions)
        pending.stored_versions = stored.get(pending.document.id, ())
        versions.append(
            Version(_LATER, pending.content, 0, 0, _STORED, pending.arrival, pending.audience)
        )
        kept.append(pending)
    return kept, withdrawn


def may_wait(batch: Sequence[PendingDocument]) -> bool:
    """Whether these look like the start of a replay, which the next batch may undo."""
    return (
        0 < len(batch) <= BATCH_DOCUMENTS
        and all(pending.repeats for pending in batch)
        and sum(len(pending.body) for pending in batch) <= BATCH_BYTES
    )


def number(batch: Sequence[PendingDocument], last: int) -> None:
    """Give each document its `seq`, counting on from `last`, and its `origin`."""
    origins: dict[str, int] = {}
    for seq, pending in enumerate(batch, last + 1):
        first = pending.stored_versions[0].seq if pending.stored_versions else seq
        pending.seq, pending.origin = seq, origins.setdefault(pending.document.id, first)

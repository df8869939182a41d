"""Documents on their way in: batched, told apart from those already stored, and numbered."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from filter_service.core import documents
from filter_service.model import Document

BATCH_DOCUMENTS = 1000
BATCH_BYTES = 16_000_000


@dataclass(slots=True, eq=False)
class PendingDocument:
    document: Document
    body: bytes
    content: int
    """`body`, `content`, `seq`, `origin` and `story` are columns of the table `documents`."""
    seq: int = 0
    origin: int = 0
    story: int = 0
    is_edit: bool = False
    stored_versions: Sequence[documents.Version] = ()


def batches(incoming: Iterable[Document]) -> Iterator[list[PendingDocument]]:
    """Split the stream. There is always at least one batch, even if it is empty."""
    batch: list[PendingDocument] = []
    size = 0
    for document in incoming:
        if len(batch) == BATCH_DOCUMENTS or size > BATCH_BYTES:
            yield batch
            batch, size = [], 0
        body = document.to_json()
        batch.append(PendingDocument(document, body, documents.digest(body)))
        size += len(body)
    yield batch


def unseen(connection: Connection, batch: Sequence[PendingDocument]) -> list[PendingDocument]:
    """Drop each document whose id has had this content before, and mark the edits."""
    stored = documents.versions(connection, (pending.document.id for pending in batch))
    seen = {key: {version.content for version in versions} for key, versions in stored.items()}
    kept = []
    for pending in batch:
        contents = seen.setdefault(pending.document.id, set())
        if pending.content not in contents:
            pending.is_edit = bool(contents)
            pending.stored_versions = stored.get(pending.document.id, ())
            contents.add(pending.content)
            kept.append(pending)
    return kept


def number(batch: Sequence[PendingDocument], last: int) -> None:
    """Give each document its `seq`, counting on from `last`, and its `origin`."""
    origins: dict[str, int] = {}
    for seq, pending in enumerate(batch, last + 1):
        first = pending.stored_versions[0].seq if pending.stored_versions else seq
        pending.seq, pending.origin = seq, origins.setdefault(pending.document.id, first)

"""Documents on their way in: batched, told apart from those already stored, and numbered."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from filter_service.model import Document
from filter_service.store import documents

BATCH_DOCUMENTS = 1000
BATCH_BYTES = 16_000_000


@dataclass(slots=True, eq=False)
class Arrival:
    document: Document
    body: bytes
    content: int
    seq: int = 0
    origin: int = 0
    """The seq of the id's first version."""
    story: int = 0
    is_edit: bool = False
    stored_versions: Sequence[documents.Version] = ()


def batches(incoming: Iterable[Document]) -> Iterator[list[Arrival]]:
    """At least one batch, and all but the last are full."""
    batch: list[Arrival] = []
    size = 0
    for document in incoming:
        if len(batch) == BATCH_DOCUMENTS or size > BATCH_BYTES:
            yield batch
            batch, size = [], 0
        body = document.to_json()
        batch.append(Arrival(document, body, documents.digest(body)))
        size += len(body)
    yield batch


def unseen(connection: Connection, batch: Sequence[Arrival]) -> list[Arrival]:
    """Those with content that their id has not had before."""
    stored = documents.versions(connection, (arrival.document.id for arrival in batch))
    seen = {key: {version.content for version in versions} for key, versions in stored.items()}
    kept = []
    for arrival in batch:
        contents = seen.setdefault(arrival.document.id, set())
        if arrival.content not in contents:
            arrival.is_edit = bool(contents)
            arrival.stored_versions = stored.get(arrival.document.id, ())
            contents.add(arrival.content)
            kept.append(arrival)
    return kept


def up_to(batch: list[Arrival], new_ids: int) -> list[Arrival]:
    """The start of the batch, ending with its so-manyth new id."""
    for position, arrival in enumerate(batch):
        new_ids -= not arrival.is_edit
        if new_ids <= 0:
            return batch[: position + 1]
    return batch


def number(batch: Sequence[Arrival], last: int) -> None:
    origins: dict[str, int] = {}
    for seq, arrival in enumerate(batch, last + 1):
        first = arrival.stored_versions[0].seq if arrival.stored_versions else seq
        arrival.seq, arrival.origin = seq, origins.setdefault(arrival.document.id, first)

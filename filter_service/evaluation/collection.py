"""A labelled collection: documents in stream order, topics, and TREC relevance judgments."""

from dataclasses import dataclass
from pathlib import Path

from filter_service.errors import InputError
from filter_service.model import Document, Profile
from filter_service.settings.records import RecordSettings
from filter_service.sources.files import Reader

_SUFFIXES = (".jsonl.gz", ".jsonl", ".json.gz", ".json", ".csv.gz", ".csv", ".tsv.gz", ".tsv")


@dataclass(frozen=True)
class Collection:
    name: str
    documents: list[Document]
    topics: list[Profile]
    relevant: dict[str, set[str]]
    """For each topic, the ids of its relevant documents."""
    language: str | None = None


def read_collection(
    folder: Path, settings: RecordSettings, language: str | None = None
) -> Collection:
    """Stops at the first bad record, since figures from part of a collection would mislead."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder with docs.jsonl, topics.jsonl and qrels.txt")
    reader = Reader(_refuse)
    documents: dict[str, Document] = {}
    source = _find(folder, "docs", _SUFFIXES)
    for document, _ in reader.documents([str(source)], settings):
        if documents.setdefault(document.id, document) is not document:
            raise InputError(f"{source}: the id {document.id!r} occurs twice")
    topics: dict[str, Profile] = {}
    for topic, place in reader.profiles([str(_find(folder, "topics", _SUFFIXES))]):
        if topics.setdefault(topic.id, topic) is not topic:
            raise InputError(f"{place}: the id {topic.id!r} occurs twice")

    judgments = _find(folder, "qrels", (".txt", ".tsv"))
    relevant: dict[str, set[str]] = {topic: set() for topic in topics}
    for topic_id, document_id in _relevant_pairs(judgments):
        if topic_id in topics and document_id in documents:
            relevant[topic_id].add(document_id)
    if not any(relevant.values()):
        raise InputError(
            f"{judgments}: no line names both a known topic and a known document as relevant"
        )
    name = folder.absolute().name
    return Collection(name, list(documents.values()), list(topics.values()), relevant, language)


def _refuse(place: str, error: InputError) -> None:
    raise InputError(f"{place}: {error}")


def _find(folder: Path, stem: str, suffixes: tuple[str, ...]) -> Path:
    for suffix in suffixes:
        if (path := folder / f"{stem}{suffix}").is_file():
            return path
    raise InputError(f"{folder} has no {stem}{suffixes[0].removesuffix('.gz')}")


def _relevant_pairs(path: Path) -> list[tuple[str, str]]:
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeError:
        raise InputError(f"{path}: not valid UTF-8 text") from None
    pairs = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            topic, _, document, grade = line.split("\t" if line.count("\t") == 3 else None)
            if float(grade) > 0:
                pairs.append((topic.strip(), document.strip()))
        except ValueError:
            raise InputError(
                f"{path}, line {number}: expected TOPIC 0 DOCUMENT GRADE, the last a number"
            ) from None
    return pairs

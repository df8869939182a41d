"""From a parsed feed to published documents, committed together with the feed's new state."""

import time
from dataclasses import dataclass, field

import xxhash
from sqlalchemy import Connection

from filter_service.core import FilterService
from filter_service.feeds import health, stored
from filter_service.feeds.addresses import MAX_URL_CHARACTERS, host_of
from filter_service.feeds.parsing import Parsed
from filter_service.feeds.recognition import fingerprint_of, recognise, wording
from filter_service.feeds.stored import Fingerprint, KnownEntry, StoredFeed
from filter_service.model import Document
from filter_service.outgoing import Response


@dataclass
class Plan:
    """What one poll found."""

    name: str
    known: list[KnownEntry]
    shown: list[KnownEntry] = field(default_factory=list)
    history: list[Document] = field(default_factory=list)
    live: list[Document] = field(default_factory=list)
    """New entries and edits, to be matched."""
    added: int = 0


def plan(service: FilterService, feed: StoredFeed, parsed: Parsed) -> Plan:
    with service.database.read() as connection:
        known = stored.known(connection, feed.id)
    shown = {fingerprint_of(entry): entry.document for entry in parsed.entries}
    now = time.time()
    pairs = recognise(shown, known, service.documents, now)
    found = Plan(feed.name or parsed.title or host_of(feed.url), known)
    taken = {old.document_id for old in known}
    names = {"source": found.name}
    if feed.former_names:
        names["former_sources"] = feed.former_names
    for fingerprint, document in shown.items():
        date = fingerprint.published or now
        if old := pairs.get(fingerprint):
            entry = old._replace(fingerprint=fingerprint, since=old.since or date)
            # Release 1.0.0 read entries differently, and a new reading is no news.
            history = old.history or old.since is None
        else:
            history = _is_back_catalogue(feed, fingerprint)
            entry = KnownEntry(_new_id(feed, fingerprint, taken), fingerprint, history, date)
            found.added += 1
        found.shown.append(entry)
        if not old or wording(old.fingerprint) != wording(fingerprint):
            named = document.model_copy(update={"id": entry.document_id, **names})
            (found.history if history else found.live).append(named)
    return found


def commit(
    service: FilterService, feed: StoredFeed, response: Response, parsed: Parsed, found: Plan
) -> None:
    """Save ETag and Last-Modified with the entries. Saved first, they would hide a lost entry."""
    state: dict[str, object] = {
        "name": found.name,
        "etag": _validator(response, "etag"),
        "modified": _validator(response, "last-modified"),
        "entries": feed.entries + found.added,
        "last_entry": time.time() if found.added else feed.last_entry,
        "last_error": f"skipped {parsed.refused[0]:.400}" if parsed.refused else None,
    }

    def save(connection: Connection) -> None:
        moved = response.moved_to
        if moved and len(moved) <= MAX_URL_CHARACTERS and not stored.by_url(connection, moved):
            state["url"] = moved
        health.succeeded(connection, feed, service.settings.feed_interval_seconds, **state)
        stored.remember(connection, feed, found.shown, found.known)

    if found.live and found.history:
        service.publish(found.history, history=True, on_refused=_leave_withdrawn)
    service.publish(
        found.live or found.history, history=not found.live, also=save, on_refused=_leave_withdrawn
    )


def _leave_withdrawn(*_: object) -> None:
    """A feed goes on showing an entry that was withdrawn here."""


def _new_id(feed: StoredFeed, fingerprint: Fingerprint, taken: set[str]) -> str:
    """Hash the wording alone, so that a poll repeated after a crash gives the same ids."""
    identity = repr((feed.first_url, wording(fingerprint)))
    stem = candidate = xxhash.xxh3_64_hexdigest(identity.encode())
    copies = 1
    while candidate in taken:
        copies += 1
        candidate = f"{stem}-{fingerprint.guid or 0:x}-{fingerprint.published or 0:.0f}-{copies}"
    taken.add(candidate)
    return candidate


def _is_back_catalogue(feed: StoredFeed, fingerprint: Fingerprint) -> bool:
    """What the first good poll shows is history, unless it came out while earlier polls failed."""
    if feed.last_success is not None:
        return False
    return not (feed.failures and feed.added < (fingerprint.published or 0) < time.time() - 60)


def _validator(response: Response, name: str) -> str | None:
    value: str = response.headers.get(name, "")
    return value if value and value.isascii() and value.isprintable() else None

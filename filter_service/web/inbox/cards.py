"""What the pages show of a document: its marked title and excerpt, and the profiles to vote for."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import orjson
from sqlalchemy import Connection

from filter_service.delivery.excerpts import Excerpt, Highlighter, one_line, publisher, safe_link
from filter_service.engine.analysis import visible_text
from filter_service.model import Document, Profile
from filter_service.service import FilterService
from filter_service.store import documents, inbox, overview
from filter_service.store.inbox import Head, Match, Scope

NAMED = 6
"""The most profiles and copies that a card in a list names. The document's page has the rest."""


@dataclass
class Ballot:
    profile_id: str
    document_id: str
    """The copy of the story that this profile was alerted to."""
    vote: bool | None = None
    subscribed: bool = True


@dataclass
class Copy:
    document_id: str
    label: str


@dataclass
class Card:
    document_id: str
    title: Excerpt
    excerpt: Excerpt
    link: str | None
    publisher: str
    when: datetime | None
    story: int | None = None
    position: int = 0
    unread: bool = False
    ballots: list[Ballot] = field(default_factory=list)
    more_profiles: int = 0
    copies: list[Copy] = field(default_factory=list)
    more_copies: int = 0


def highlighter(service: FilterService, profiles: Iterable[Mapping[str, Any]]) -> Highlighter:
    scoring = service.scoring.latest
    return Highlighter(profiles, scoring.model.analyzer, scoring.settings.language)


def card(document: Document, marker: Highlighter) -> Card:
    title = one_line(document.title or "") or one_line(visible_text(document), 90) or document.id
    excerpt = marker.excerpt(document)
    return Card(
        document.id,
        marker.pieces(title, document.language),
        excerpt if "".join(piece for piece, _ in excerpt) != title else [],
        safe_link(document.url),
        publisher(document.source, document.url),
        document.published,
    )


def document_cards(
    service: FilterService,
    ids: Iterable[str],
    profile: Profile | None = None,
    votes: Mapping[str, bool] | None = None,
) -> list[Card]:
    """Marked with the profile's words. Given its `votes`, they can be voted on."""
    ids = list(ids)
    found = service.documents(ids)
    marker = highlighter(service, [vars(profile)] if profile else [])
    cards = [card(found[name], marker) for name in ids if name in found]
    if profile and votes is not None:
        for each in cards:
            each.ballots = [Ballot(profile.id, each.document_id, votes.get(each.document_id))]
    return cards


class Stories:
    """The owner's alerts for some stories, loaded together."""

    def __init__(
        self, connection: Connection, scope: Scope, stories: Iterable[int], named: int = NAMED
    ) -> None:
        self._named = named
        self._best: defaultdict[int, list[Match]] = defaultdict(list)
        self._versions_of: defaultdict[int, dict[int, None]] = defaultdict(dict)
        told = set()
        for match in inbox.matches(connection, scope, stories):
            self._versions_of[match.story][match.version] = None
            if (match.story, match.profile) not in told:
                told.add((match.story, match.profile))
                self._best[match.story].append(match)
        for matches in self._best.values():
            matches.sort(key=lambda match: -match.rank)
        shown = [match for matches in self._best.values() for match in matches[:named]]
        seqs = (seq for versions in self._versions_of.values() for seq in versions)
        self._profiles = overview.describe_profiles(connection, {m.profile for m in shown})
        self._versions = overview.describe_versions(connection, seqs)
        origins = (version.origin for version in self._versions.values())
        self._votes = overview.votes_on(connection, self._profiles, origins)

    def definitions(self, story: int) -> list[dict[str, Any]]:
        rows = (self._profiles[match.profile] for match in self._best[story][:NAMED])
        return [orjson.loads(row.definition) for row in rows if row.definition]

    def complete(self, shown: Card, story: int) -> Card:
        """Add the profiles that the story matched, and its other copies."""
        shown.story = story
        for match in self._best[story][: self._named]:
            profile, version = self._profiles[match.profile], self._versions[match.version]
            vote = self._votes.get((match.profile, version.origin))
            shown.ballots.append(Ballot(profile.name, version.id, vote, bool(profile.definition)))
        shown.more_profiles = len(self._best[story]) - len(shown.ballots)
        others = {self._versions[seq].id: self._versions[seq] for seq in self._versions_of[story]}
        others.pop(shown.document_id, None)
        shown.copies = [
            Copy(row.id, publisher(row.source, row.url) or one_line(row.title or row.id, 40))
            for row in list(others.values())[: self._named]
        ]
        shown.more_copies = len(others) - len(shown.copies)
        return shown


def story_cards(
    service: FilterService, connection: Connection, scope: Scope, heads: Sequence[Head]
) -> list[Card]:
    """Each shows its document as it reads now, corrections included."""
    stories = Stories(connection, scope, (head.story for head in heads))
    versions = documents.versions(connection, (head.document_id for head in heads))
    bodies = documents.bodies(connection, (stored[-1].seq for stored in versions.values()))
    cards = []
    for head in heads:
        if document := bodies.get(versions[head.document_id][-1].seq):
            shown = card(document, highlighter(service, stories.definitions(head.story)))
            shown.position, shown.unread = head.position, head.unread
            shown.when = shown.when or datetime.fromtimestamp(head.created, UTC)
            cards.append(stories.complete(shown, head.story))
    return cards

"""FilterService: the public face of the service."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Self, get_args

from filter_service.errors import InputError
from filter_service.model import (
    ADMIN,
    Alert,
    Document,
    Explanation,
    Hit,
    Preview,
    Profile,
    Term,
    Topic,
    Vote,
)
from filter_service.service import feedback, subscriptions
from filter_service.service.insight import similar
from filter_service.service.insight.explain import explain
from filter_service.service.insight.preview import preview
from filter_service.service.insight.teaching import learned_words, near_misses
from filter_service.service.insight.view import Viewer
from filter_service.service.publishing import Hook, Publisher
from filter_service.service.rebuild import Progress, rebuild
from filter_service.service.scoring import RememberedScoring
from filter_service.settings import Settings
from filter_service.store import alerts, documents, profiles
from filter_service.store.alerts import Order, Selection
from filter_service.store.counters import read_counters
from filter_service.store.database import Database
from filter_service.store.migrations import migrate

_PAGE = 2000


class FilterService:
    """Safe to share among threads, and beside other processes on the same database.

    Where a method takes `also`, it calls that with the connection of its last transaction, so
    that a source can store its position together with the effects.
    """

    def __init__(self, database: Database, settings: Settings) -> None:
        migrate(database)
        self.database = database
        self.scoring = RememberedScoring(database, settings)
        self.viewer = Viewer(database, self.scoring)
        self._publisher = Publisher(database, self.scoring)

    @classmethod
    def open(cls, location: str | Path, settings: Settings | None = None) -> Self:
        """Open a file, a database URL or ":memory:", creating what is missing."""
        database = Database(location)
        try:
            return cls(database, settings or Settings())
        except BaseException:
            database.close()
            raise

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    @property
    def settings(self) -> Settings:
        """Those given, completed by what the database remembers."""
        return self.scoring.latest.settings

    def warm(self) -> None:
        """Load the profiles now, instead of at the first publish."""
        self._publisher.warm()

    def rebuild(self, *, progress: Progress | None = None, **changes: object) -> None:
        """Change `model`, `language` or another remembered setting. Alerts nobody.

        The database works as before until the end, and an interrupted rebuild resumes.
        """
        rebuild(self.database, self.scoring, changes, progress)

    # Profiles

    def subscribe(
        self,
        profile: Profile | Iterable[Profile],
        *,
        owner: str = ADMIN,
        on_refused: subscriptions.OnRefused | None = None,
    ) -> int:
        """Add or replace profiles, and count them.

        A bad profile never stops the others. It goes to `on_refused`, or else its error is
        raised once the others are stored.
        """
        refused: list[tuple[str, InputError]] = []
        stored = subscriptions.subscribe(
            self.database,
            self.scoring,
            owner,
            [profile] if isinstance(profile, Profile) else profile,
            on_refused or (lambda bad, error: refused.append((bad.id, error))),
        )
        if refused and isinstance(profile, Profile):
            raise refused[0][1]
        if refused:
            causes = "; ".join(f"{name!r}: {error}" for name, error in refused[:10])
            raise InputError(f"{stored} profiles stored and {len(refused)} refused: {causes}")
        return stored

    def subscribe_like(
        self, document_id: str | int, profile_id: str | None = None, *, owner: str = ADMIN
    ) -> Profile:
        """Subscribe to a stored document's key words, with an up vote on that document."""
        with self.viewer.view() as view:
            profile = similar.profile_like(view, owner, str(document_id), profile_id)
        self.subscribe(profile, owner=owner)
        self.feedback(profile.id, document_id, True, owner=owner)
        return profile

    def unsubscribe(
        self, profile_id: str | Iterable[str], *, owner: str = ADMIN, erase: bool = False
    ) -> int:
        """Remove profiles with their votes, and count them. Their alerts stay unless `erase`."""
        ids = [profile_id] if isinstance(profile_id, str) else profile_id
        return subscriptions.unsubscribe(self.database, owner, ids, erase)

    def profiles(
        self,
        *,
        owner: str = ADMIN,
        after: str | None = None,
        limit: int | None = None,
        metadata: Mapping[str, object] | None = None,
        search: str | None = None,
    ) -> Iterator[Profile]:
        """In the order of their ids. `search` looks for words in id, query and rule."""
        found = subscriptions.listing(self.database, owner, after, metadata or {}, search or "")
        return islice(found, limit)

    def profile(self, profile_id: str, *, owner: str = ADMIN) -> Profile:
        with self.database.read() as connection:
            row = profiles.get(connection, owner, profile_id)
        return Profile.model_validate_json(row.definition)

    def count_profiles(self, *, owner: str | None = ADMIN) -> int:
        with self.database.read() as connection:
            return profiles.count(connection, owner)

    # Documents

    def publish(
        self,
        document: Document | Iterable[Document],
        *,
        history: bool = False,
        also: Hook | None = None,
    ) -> list[Alert]:
        """Store and match; returns the new alerts once durable. History alerts nobody."""
        incoming = [document] if isinstance(document, Document) else document
        return self._publisher.publish(incoming, history, also)

    def ingest(
        self, documents: Iterable[Document], *, history: bool = False, also: Hook | None = None
    ) -> int:
        """As `publish`, but only counts the new alerts, so that a long stream takes no memory."""
        return self._publisher.ingest(documents, history, also)

    def withdraw(self, document_id: str | int, *, also: Hook | None = None) -> None:
        """Erase every version of a document, with its votes, and hide its alerts."""
        feedback.withdraw(self.database, str(document_id), also)

    def document(self, document_id: str | int) -> Document:
        with self.database.read() as connection:
            seq = documents.current(connection, str(document_id)).seq
            return documents.bodies(connection, [seq])[seq]

    def documents(self, ids: Iterable[str]) -> dict[str, Document]:
        """The current versions. Unknown and withdrawn ids are left out."""
        with self.database.read() as connection:
            seqs = [versions[-1].seq for versions in documents.versions(connection, ids).values()]
            return {found.id: found for found in documents.bodies(connection, seqs).values()}

    # Alerts and votes

    def alerts(
        self,
        profile_id: str | None = None,
        *,
        owner: str | None = ADMIN,
        after: int | None = None,
        before: int | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        order: Order = "oldest",
        limit: int | None = None,
        imported: bool = True,
    ) -> Iterator[Alert]:
        """`after` and `before` are alert ids; `since` and `until` bound `created`.

        With `owner=None`, and no profile, these are everyone's alerts. `imported=False` leaves
        out those that came from an import.
        """
        if order not in get_args(Order):
            raise InputError(f"order is one of {', '.join(get_args(Order))}, not {order!r}")
        selection = Selection(owner, profile_id, after or 0, before, since, until, order, imported)
        return islice(self._alerts(selection, min(limit or _PAGE, _PAGE)), limit)

    def _alerts(self, selection: Selection, size: int) -> Iterator[Alert]:
        page: list[Alert] = []
        while True:  # a transaction a page, so that a slow reader holds nothing open
            with self.database.read() as connection:
                page = alerts.page(connection, selection, page[-1] if page else None, size)
            yield from page
            if len(page) < size:
                return

    def last_alert_id(self) -> int:
        with self.database.read() as connection:
            return read_counters(connection).alerts

    def on_alerts(self, listener: Callable[[list[Alert]], None]) -> None:
        """Call `listener` after each commit of alerts by this object. It must be quick."""
        self._publisher.listeners.append(listener)

    def feedback(
        self,
        profile_id: str,
        document_id: str | int,
        relevant: bool | None,
        *,
        owner: str = ADMIN,
        also: Hook | None = None,
    ) -> None:
        """Vote on any stored document. A later vote replaces the earlier, and None undoes it."""
        feedback.vote(self.database, owner, profile_id, str(document_id), relevant, also)

    def votes(self, profile_id: str | None = None, *, owner: str = ADMIN) -> Iterator[Vote]:
        return feedback.listing(self.database, owner, profile_id)

    # Questions

    def explain(
        self, profile_id: str, document_id: str | int, *, owner: str = ADMIN
    ) -> Explanation:
        with self.viewer.view() as view:
            return explain(view, owner, profile_id, str(document_id))

    def preview(self, profile: Profile | str, *, owner: str = ADMIN, limit: int = 20) -> Preview:
        """What a profile, or a plain query, would have got from the latest documents."""
        if isinstance(profile, str):
            profile = Profile(id="(preview)", query=profile)
        with self.viewer.view() as view:
            return preview(view, owner, profile, limit)

    def near_misses(self, profile_id: str, *, owner: str = ADMIN, limit: int = 10) -> list[Hit]:
        """Recent documents that fell just short, where a vote teaches the profile most."""
        with self.viewer.view() as view:
            return near_misses(view, owner, profile_id, limit)

    def learned_words(self, profile_id: str, *, owner: str = ADMIN, limit: int = 20) -> list[Term]:
        """The words that votes and examples added, heaviest first. Some count against."""
        with self.viewer.view() as view:
            return learned_words(view, owner, profile_id, limit)

    def similar(self, document_id: str | int, *, limit: int = 10) -> list[Hit]:
        """The stored documents most like this one, the best first."""
        with self.viewer.view() as view:
            return similar.similar(view, str(document_id), limit)

    def clusters(self, *, limit: int = 12) -> list[Topic]:
        """What the latest documents are about, the largest topic first."""
        with self.viewer.view() as view:
            return similar.clusters(view, limit)

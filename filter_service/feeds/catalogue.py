"""Adding, listing, changing and removing feeds."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from sqlalchemy import Connection, select

from filter_service.core import FilterService
from filter_service.db.schema import feeds
from filter_service.errors import InputError, NotFoundError
from filter_service.feeds import articles, health, stored
from filter_service.feeds.addresses import feed_url, without_password
from filter_service.feeds.discovery import discover
from filter_service.feeds.opml import read_opml, write_opml
from filter_service.feeds.parsing import feed_name
from filter_service.feeds.poller import Poller
from filter_service.feeds.stored import StoredFeed
from filter_service.model.feed import Feed, Imported


class Feeds:
    """The feeds of one service. A feed is named by its id or its address."""

    def __init__(self, service: FilterService) -> None:
        self._service = service
        self._database = service.database

    def add(self, url: str, *, name: str | None = None, full_text: bool = False) -> Feed:
        """Add a feed, or the one that a page names. What it shows now is stored as history."""
        if full_text:
            articles.require_extractor()
        url, response = asyncio.run(discover(feed_url(url), self._service.settings))
        with self._database.write() as connection:
            stored.add(connection, url, feed_name(name), full_text, time.time())
        self.change(url, name=name, full_text=full_text or None)
        asyncio.run(Poller(self._service).poll(self._find(url), response))
        return self.get(url)

    def all(self) -> list[Feed]:
        return [health.describe(feed) for feed in self._every()]

    def get(self, feed: int | str) -> Feed:
        return health.describe(self._find(feed))

    def change(
        self, feed: int | str, *, name: str | None = None, full_text: bool | None = None
    ) -> Feed:
        """Change the name or `full_text`, for the entries from now on.

        Rules that name the feed as it was called go on matching it.
        """
        if full_text:
            articles.require_extractor()
        with self._database.write() as connection:
            found = _find(connection, feed)
            if (name := feed_name(name)) and name != found.name:
                stored.rename(connection, found, name)
            if full_text is not None and full_text != found.full_text:
                stored.change(connection, found.id, full_text=full_text)
        return self.get(found.id)

    def remove(self, feed: int | str) -> None:
        """Remove a feed. Its documents and their alerts stay."""
        with self._database.write() as connection:
            number = _find(connection, feed).id
            stored.remove(connection, number)
            health.clear_warning(connection, number)

    def poll(
        self, chosen: Iterable[int | str] = (), *, done: Callable[[], None] = lambda: None
    ) -> list[Feed]:
        """Fetch these feeds now, or all of them, due or not. `done` is called after each."""
        polled = {feed.id: feed for feed in [*map(self._find, chosen)] or self._every()}
        asyncio.run(Poller(self._service).poll_all(polled.values(), done))
        return [feed for feed in self.all() if feed.id in polled]

    def import_opml(self, content: bytes) -> Imported:
        """Add the feeds without fetching them. Their first poll stores history."""
        outcome = Imported(0, 0, [])
        listed = read_opml(content)
        exported = {feed.url for feed in self.all()}  # without their passwords
        with self._database.write() as connection:
            for position, (url, name) in enumerate(listed, 1):
                try:
                    address = feed_url(url)
                    new = address not in exported and stored.add(
                        connection, address, feed_name(name), False, time.time()
                    )
                except InputError as error:
                    outcome.refused.append(f"feed {position} ({name or url:.80}): {error}")
                else:
                    outcome.added += new
                    outcome.known += not new
        return outcome

    def export_opml(self, *, passwords: bool = False) -> bytes:
        """Addresses keep their `user:password@` only with `passwords`."""
        return write_opml(
            (feed.url if passwords else without_password(feed.url), health.describe(feed).name)
            for feed in self._every()
        )

    def _every(self) -> list[StoredFeed]:
        with self._database.read() as connection:
            return list(connection.execute(select(feeds).order_by(feeds.c.id)))

    def _find(self, feed: int | str) -> StoredFeed:
        with self._database.read() as connection:
            return _find(connection, feed)


def _find(connection: Connection, feed: int | str) -> StoredFeed:
    found, named = None, str(feed)
    with suppress(InputError):
        if named.isdecimal() and len(named) < 19:
            found = connection.execute(select(feeds).where(feeds.c.id == int(named))).first()
        else:
            found = stored.by_url(connection, feed_url(named))
            named = without_password(feed_url(named)) if "@" in named else named
    if found is None:
        raise NotFoundError(f"no feed has the id or address {named!r:.200}")
    return found

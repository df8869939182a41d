"""Finds the feed behind the address of a page."""

import re
from contextlib import aclosing, suppress
from html.parser import HTMLParser

from filter_service.errors import InputError
from filter_service.feeds.addresses import feed_url, without_password
from filter_service.feeds.formats import NotAFeedError
from filter_service.feeds.parsing import parse
from filter_service.feeds.poller import ACCEPT
from filter_service.outgoing import Client, RequestError, Response, parse_url, redirected
from filter_service.settings import Settings

_TYPES = ("application/atom+xml", "application/rss+xml", "application/feed+json")
_LINK = re.compile(rb"<link\s[^<>]{0,4000}+>", re.IGNORECASE)
_USUAL_PLACES = ("/feed", "/rss.xml", "/atom.xml", "/feed.xml", "/index.xml")


async def discover(url: str, settings: Settings) -> tuple[str, Response]:
    """Return the address and response of the feed at `url`, or of one that the page links to."""
    async with aclosing(Client(settings.allowed_networks)) as client:

        async def fetch(address: str) -> Response:
            timeout = settings.feed_timeout_seconds
            response = await client.get(address, headers={"accept": ACCEPT}, timeout=timeout)
            if not response.ok:
                raise RequestError(response.status_line)
            return response

        try:
            page = await fetch(url)
            with suppress(NotAFeedError):
                parse(page)
                return feed_url(page.moved_to or url), page
        except (RequestError, InputError) as error:
            raise InputError(f"{without_password(url)}: {error}") from None
        for link in [*_announced(page)[:5], *_USUAL_PLACES]:
            with suppress(RequestError, ValueError):
                address = feed_url(str(redirected(parse_url(page.url), link)))
                response = await fetch(address)
                parse(response)
                return feed_url(response.moved_to or address), response
    raise InputError(f"{without_password(url)} is not a feed, and names none that works")


def _announced(page: Response) -> list[str]:
    """The feeds that a page links to in its head, with feeds of comments last."""
    links = _FeedLinks()
    for tag in _LINK.findall(page.body):  # alone, so that no other markup can take long
        links.reset()
        links.feed(tag.decode(errors="replace"))
    return sorted(links.found, key=lambda href: "comments" in href)


class _FeedLinks(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        if given.get("href") and given.get("type", "").lower().split(";")[0].strip() in _TYPES:
            self.found.append(given["href"])

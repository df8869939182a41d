"""Finds the feed behind the address of a page."""

from contextlib import aclosing, suppress
from urllib.parse import urljoin

from selectolax.lexbor import LexborHTMLParser

from filter_service.errors import InputError
from filter_service.feeds.addresses import feed_url, without_password
from filter_service.feeds.parsing import NotAFeedError, parse
from filter_service.feeds.poller import ACCEPT
from filter_service.outgoing import Client, RequestError, Response
from filter_service.settings import Settings

_TYPES = ("application/atom+xml", "application/rss+xml", "application/feed+json")
_USUAL_PLACES = ("/feed", "/rss.xml", "/atom.xml", "/feed.xml", "/index.xml")


async def discover(url: str, settings: Settings) -> tuple[str, Response]:
    """The feed's address, and its answer."""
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
                address = feed_url(urljoin(page.url, link))
                response = await fetch(address)
                parse(response)
                return feed_url(response.moved_to or address), response
    raise InputError(f"{without_password(url)} is not a feed, and names none that works")


def _announced(page: Response) -> list[str]:
    """The feeds that a page links to in its head, with feeds of comments last."""
    links = [
        node.attributes
        for node in LexborHTMLParser(page.body.decode(errors="replace")).css("link[href]")
        if (node.attributes.get("type") or "").lower().partition(";")[0].strip() in _TYPES
    ]
    return sorted((link["href"] or "" for link in links), key=lambda href: "comments" in href)

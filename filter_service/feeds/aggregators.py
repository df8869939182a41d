"""The story behind an aggregator's link, as far as the feed itself tells. Nothing is fetched."""

import re
from urllib.parse import unquote, urlsplit

from filter_service.feeds.addresses import entry_link
from filter_service.feeds.elements import unescape
from filter_service.feeds.formats import Item


def _at(host_and_path: str) -> re.Pattern[str]:
    return re.compile(rf"([\w-]+\.)?{host_and_path}")


_REDIRECTORS = {
    _at(r"google(\.com?)?(\.\w\w)?/(news/)?url"): "(?:url|q)",
    _at(r"scholar\.google(\.com?)?(\.\w\w)?/scholar_url"): "url",
    _at(r"bing\.com/news/apiclick\.aspx"): "url",
    _at(r"facebook\.com/l\.php"): "u",
    _at(r"out\.reddit\.com/.*"): "url",
}
"""By host and path, the query parameter that holds the story's address."""
_FORUMS = {
    _at(r"reddit\.com/.*"): r'<a href="(?!https://\w\.redd\.it/)([^"<>]++)">\[link\]</a>',
    _at(r"news\.ycombinator\.com/item"): r'Article URL: <a href="([^"<>]++)"',
}
"""By host and path, where the entry's HTML links to the story under discussion."""
_OPAQUE = _at(r"news\.google\.com/.*")
"""These links do not hold the story's address, but the entry's <source> gives its site."""


def addresses(item: Item, link: str | None) -> dict[str, str | None]:
    """Return `url`, with `via` if that is not the entry's own link, and perhaps `publisher_url`."""
    url = entry_link("", item.original_link) or link
    for _ in range(3):  # one aggregator may list another
        if not (url and (story := entry_link("", _behind(url, item)))):
            break
        url = story
    found = {"url": url}
    if link and link != url:
        found["via"] = link
    if url and (site := entry_link("", item.source_url)) and _OPAQUE.fullmatch(_place(url)):
        found["publisher_url"] = site
    return found


def _behind(url: str, item: Item) -> str | None:
    place = _place(url)
    for redirector, parameter in _REDIRECTORS.items():
        if redirector.fullmatch(place) and (
            found := re.search(f"[?&]{parameter}=(http[^&#]+)", url)
        ):
            return unquote(found[1])
    for forum, anchor in _FORUMS.items():
        for part in item.parts if forum.fullmatch(place) else ():
            if found := re.search(anchor, part.html or ""):
                return unescape(found[1])
    return None


def _place(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.hostname}{parts.path}"

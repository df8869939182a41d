"""A response's body to entries, for RSS, Atom and JSON Feed."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from xml.sax import SAXException

import feedparser

from filter_service.engine.analysis import visible_text
from filter_service.errors import InputError
from filter_service.feeds.addresses import entry_link, without_password
from filter_service.model import Document
from filter_service.model.dates import read_date
from filter_service.model.values import clean
from filter_service.outgoing import Response
from filter_service.sources.records import parse_json

MAX_ENTRIES = 20_000
MAX_NAME_CHARACTERS = 200

Record = dict[str, Any]


class NotAFeedError(InputError):
    """The answer is something else, such as a login page."""


@dataclass(frozen=True, slots=True)
class Entry:
    guid: str | None
    document: Document
    """Its id and source are given later."""


@dataclass(frozen=True, slots=True)
class Parsed:
    title: str | None
    entries: list[Entry]
    """The oldest first, as far as the feed tells."""
    refused: list[str]


def parse(response: Response) -> Parsed:
    is_json = response.body.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
    title, records = (_json_feed if is_json else _xml_feed)(response)
    if len(records) > MAX_ENTRIES:
        raise InputError(f"the feed has more than the limit of {MAX_ENTRIES:,} entries")
    base = without_password(response.url)
    entries, refused = [], []
    for position, record in enumerate(records, 1):
        guid, link = record.pop("guid"), entry_link(base, record["url"])
        try:
            entries.append(Entry(str(guid) if guid else None, _document(record | {"url": link})))
        except InputError as error:
            refused.append(f"entry {position}: {error}")
    entries.reverse()
    if all(entry.document.published for entry in entries):
        entries.sort(key=lambda entry: entry.document.published or 0)
    return Parsed(feed_name(title), entries, refused)


def feed_name(title: object) -> str | None:
    words = clean(title).split() if isinstance(title, str) else []
    return " ".join(words)[:MAX_NAME_CHARACTERS] or None


def _document(record: Record) -> Document:
    if not any(str(record.get(name) or "").strip() for name in ("title", "text", "html")):
        record["title"] = record["url"]
    if isinstance(record["title"], str):
        record["title"] = " ".join(record["title"].split())[:2000]
    return Document.from_record(record)


def _xml_feed(response: Response) -> tuple[object, list[Record]]:
    # Given no address, feedparser leaves guids alone. Markup is only ever read for its text.
    headers = {"content-type": response.headers.get("content-type", "application/xml")}
    try:
        found = feedparser.parse(
            io.BytesIO(response.body),
            response_headers=headers,
            sanitize_html=False,
            resolve_relative_uris=False,
        )
    except Exception as error:  # what it raises on broken input is not documented
        raise InputError(f"the feed cannot be read: {error}") from error
    if not found.get("version"):
        is_page = b"<html" in response.body[:4096].lower() or "html" in headers["content-type"]
        raise NotAFeedError(f"the answer is {'a web page, ' if is_page else ''}not a feed")
    if not found.entries and isinstance(found.get("bozo_exception"), SAXException):
        raise InputError(f"the feed is damaged: {found.bozo_exception.getMessage()}")
    return _plain_title(found.feed), [_xml_entry(entry, found.feed) for entry in found.entries]


def _xml_entry(entry: Any, feed: Any) -> Record:
    bodies = [*entry.get("content", []), entry.get("summary_detail") or {}]
    body = max(bodies, key=lambda part: len(part.get("value", "")))
    link = entry.get("link")
    if entry.get("guidislink") and link == entry.get("id") and "://" not in link:
        link = None
    enclosure = next((each.get("href") for each in entry.get("enclosures", [])), None)
    dates = (entry[key] for key in ("published_parsed", "updated_parsed") if key in entry)
    authors = entry.get("authors") or feed.get("authors", [])
    return {
        "guid": entry.get("id"),
        "url": link or enclosure,
        "title": _plain_title(entry),
        "html" if "html" in body.get("type", "") else "text": body.get("value"),
        "authors": [author.get("name") or author.get("email") or "" for author in authors],
        "tags": [tag.get("label") or tag.get("term") or "" for tag in entry.get("tags", [])],
        "language": body.get("language") or entry.get("language") or feed.get("language"),
        "published": _date(next(filter(None, dates), None)),
    }


def _plain_title(part: Any) -> str | None:
    title: str | None = part.get("title")
    if title and "html" in part.get("title_detail", {}).get("type", ""):
        return visible_text(Document.model_construct(html=title))
    return title


def _json_feed(response: Response) -> tuple[object, list[Record]]:
    feed = parse_json(response.body)
    if not isinstance(feed, dict) or not isinstance(feed.get("items"), list):
        raise NotAFeedError("the answer is JSON, but not a JSON Feed")
    return feed.get("title"), list(_json_entries(feed))


def _json_entries(feed: Record) -> Iterator[Record]:
    for item in feed["items"]:
        if isinstance(item, dict):
            credited = item if item.get("authors") or item.get("author") else feed
            authors = credited.get("authors") or [credited.get("author")]
            text = item.get("content_text")
            html = None if text else item.get("content_html")
            yield {
                "guid": item.get("id"),
                "url": item.get("url") or item.get("external_url"),
                "title": item.get("title"),
                "text": text or (None if html else item.get("summary")),
                "html": html,
                "authors": _names(authors),
                "tags": _names(item.get("tags")),
                "language": item.get("language") or feed.get("language"),
                "published": _date(item.get("date_published") or item.get("date_modified")),
            }


def _names(values: object) -> list[str]:
    listed = values if isinstance(values, list) else [values]
    names = (value.get("name") if isinstance(value, dict) else value for value in listed)
    return [name for name in names if isinstance(name, str)]


def _date(value: object) -> datetime | None:
    """Return None for a bad date, since nobody can mend it and the entry is still wanted."""
    with suppress(ValueError):
        return read_date(datetime(*value[:6]) if isinstance(value, tuple) else value or "")
    return None

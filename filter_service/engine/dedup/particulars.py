"""What tells two notices from one template apart, beside their text: titles and fields."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

import regex

from filter_service.model import Document
from filter_service.model.aliases import names_text, values_in

_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|\w+")
_ASCII_GAPS = bytes(code if code > 127 or _WORD.match(chr(code)) else 32 for code in range(256))
STEM = 5
"""So many letters serve as a word's stem."""
SLOT = 3
"""A template's slot holds up to this many words."""

_LABEL = re.compile(
    r"^\W*(update|correct|breaking|exclusive|watch|video|opinion|refile|rpt|fwd)\w*( \d+)?",
    re.IGNORECASE,
)
# Each pattern must match a field's whole name, so `bedroom_count` and `power_source` are facts.
_HANDLED = "created|updated|modified|published|pub|fetched|crawled|scraped|received|seen|indexed"
_BOOKKEEPING = re.compile(
    r"(.+ )?(g?u?u?id|hash|etag|slug|ur[il]|link|image|img|thumbnail|timestamp|embedding)s?( .+)?"
    rf"|(.+ )?({_HANDLED}|ingested|retrieved|added|collected|posted)( ?(at|on|date|time|utc))*"
    r"|((num|total) )?(view|like|share|comment|word|char)s?( count)?|(content|text|body) length"
    r"|((news|rss) )?(source|feed|domain|outlet|publisher|byline|author|creator)s?( name| title)?"
    r"|site name|headline|lang"
)
"""Fields about the record itself: its ids, its handling, its audience and where it was found."""
_FILING = re.compile(
    r"(.+ )?(key|section|category|categories|topic|tag|keyword|score|rank)s?( name)?"
    r"|provider|date|time|date ?time"
)
"""Fields that each site fills in its own way, so they say something only within one site."""
_SPACES = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")
_ADDRESS = re.compile(r"://|^(?:[a-z][a-z\d-]*+\.)+[a-z]{2,}$")
"""A URL or a host's name."""


def words_in(text: str) -> list[str]:
    """Not `analysis.words.scan`: every word of both texts is needed, and this is far quicker."""
    pieces = text.encode().translate(_ASCII_GAPS).decode().split()
    if text.isascii():
        return pieces
    return [
        word for each in pieces for word in ((each,) if each.isascii() else _WORD.findall(each))
    ]


def fields_differ(a: Document, b: Document) -> bool:
    """Whether both have a field, such as a price or a place, with other values."""
    if not (a.model_extra and b.model_extra):
        return False
    # A site may also file one page under two sections.
    filed_alike = site(a) == site(b) and not (a.url and a.url == b.url)
    ours, theirs = _facts(a, filed_alike), _facts(b, filed_alike)
    return any(ours[field] != theirs[field] for field in ours.keys() & theirs.keys())


def titles_differ(a: Document, b: Document, texts: set[str]) -> bool:
    """Whether the titles are of one form, with another name or number that only they give.

    Wholly different titles prove nothing, since each site writes its own for a wire story.
    """
    titles = _title(a), _title(b)
    shared = _stems(titles[0]) & _stems(titles[1])
    slots = [[word for word in title if _stem(word) not in shared] for title in titles]
    if not shared or 2 * len(shared) < min(map(len, titles)) or max(map(len, slots)) > SLOT:
        return False
    if any("".join(title).isupper() for title in titles) and list(map(len, slots)) != [1, 1]:
        slots = [[word.lower() for word in slot] for slot in slots]  # capitals show no names there
    names = [_stems(word for word in slot if not word.islower()) for slot in slots if slot]
    if not names or not all(names):
        return False
    known = _stems(texts)
    return all(each - known for each in names)


def site(document: Document) -> str:
    host = (document.url or "").partition("//")[2].partition("/")[0]
    return f"{document.source or ''} {host}".lower()


def _title(document: Document) -> list[str]:
    """Its words, without an opening label or the site's name. Lower case marks a common word."""
    title = _LABEL.sub("", (document.title or "")[:1000])
    own = site(document).replace(" ", "")
    *parts, last = re.split(r" [-–—|] ", title)
    if parts and any(word in own for word in words_in(last.lower()) if len(word) > 2):
        title = " ".join(parts)
    return words_in(title.upper() if title.islower() else title)


def _stem(word: str) -> str:
    return word.lower()[:STEM] if word.isalpha() else word.lower()


def _stems(words: Iterable[str]) -> set[str]:
    return set(map(_stem, words))


def _facts(document: Document, with_filing: bool) -> dict[str, set[str]]:
    """By field, the values that tell what a document is about. A list's order does not count."""
    facts, source = defaultdict(set), (document.source or "").lower()
    for path, value in values_in(document.model_extra):
        if field := _fact_name(path, with_filing):
            text = " ".join(str(value).lower().split()).removesuffix(".0")
            if text and text != source and not _ADDRESS.search(text):
                facts[field].add(text)
    return facts


@lru_cache(maxsize=4096)
def _fact_name(path: tuple[str, ...], with_filing: bool) -> str:
    """Empty for a field that holds no fact, or lies inside one that holds none."""
    names = [_SPACES.sub(" ", name[:200]).strip().lower() for name in path]
    for name in names:
        is_filing = not with_filing and _FILING.fullmatch(name)
        if is_filing or _BOOKKEEPING.fullmatch(name) or names_text(name):
            return ""
    return ".".join(names)

"""What tells two notices from one template apart, beside their text: titles and fields."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import regex

from filter_service.model import Document
from filter_service.model.aliases import names_text

WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|\w+")
"""Not `analysis.words.scan`: every word of both texts is needed, and `findall` is far quicker."""
STEM = 5
"""So many letters serve as a word's stem."""
SLOT = 3
"""A template's slot holds up to this many words."""

_LABEL = re.compile(
    r"^\W*(update|correct|breaking|exclusive|watch|video|opinion|refile|rpt|fwd)\w*( \d+)?",
    re.IGNORECASE,
)
_BOOKKEEPING = re.compile(
    r"^(date|time|datetime)$|\b(at|g?u?u?id|key|hash|etag|slug|ur[il]|link|image|img|thumbnail"
    r"|created|updated|modified|published|pub|pubdate|fetched|crawled|scraped|received|timestamp"
    r"|source|site|feed|domain|publisher|outlet|provider|author|byline|creator|headline|lang"
    r"|section|category|topic|count|views|likes|shares|comments|score|rank|words|length)\b"
)
"""The fields that say where and when a copy was found, not what it is about."""


def fields_differ(a: Document, b: Document) -> bool:
    """Whether both have a field, such as a price or a place, with another value."""
    if not (a.model_extra and b.model_extra):
        return False
    theirs = dict(_facts(b.model_extra))
    return any(theirs.get(path, value) != value for path, value in _facts(a.model_extra))


def titles_differ(a: Document, b: Document, texts: list[str]) -> bool:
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
    known = _stems(texts)
    particular = (
        any(not word.islower() and _stem(word) not in known for word in slot)
        for slot in slots
        if slot
    )
    return any(slots) and all(particular)


def site(document: Document) -> str:
    host = (document.url or "").partition("//")[2].partition("/")[0]
    return f"{document.source or ''} {host}".lower()


def _title(document: Document) -> list[str]:
    """Its words, without an opening label or the site's name. Lower case marks a common word."""
    title = _LABEL.sub("", (document.title or "")[:1000])
    own = site(document).replace(" ", "")
    *parts, last = re.split(r" [-–—|] ", title)
    if parts and any(word in own for word in WORD.findall(last.lower()) if len(word) > 2):
        title = " ".join(parts)
    return list(WORD.findall(title.upper() if title.islower() else title))


def _stem(word: str) -> str:
    return word.lower()[:STEM] if word.isalpha() else word.lower()


def _stems(words: list[str]) -> set[str]:
    return set(map(_stem, words))


def _facts(fields: dict[str, Any], path: str = "") -> Iterator[tuple[str, object]]:
    for name, value in fields.items():
        if value is None or _is_bookkeeping(name):
            continue
        if isinstance(value, dict):
            yield from _facts(value, f"{path}{name.lower()}.")
        elif isinstance(value, str):
            if value.strip() and "://" not in value:
                yield path + name.lower(), " ".join(value.lower().split())
        elif not isinstance(value, list):
            yield path + name.lower(), str(value).lower().removesuffix(".0")


@lru_cache(maxsize=4096)
def _is_bookkeeping(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower()
    return bool(_BOOKKEEPING.search(words)) or names_text(name)

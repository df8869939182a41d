"""A record's other fields: those that stand for its text and title, and the values of all."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from filter_service.model.markup import escape_stray_brackets, looks_like_html

TEXT_ALIASES = ("body", "content")
"""These become `text`. Those below stay fields too."""
_TEXTS = re.compile(
    "(?:article|job|product|item|post|message|full|long|short|plain|raw|self)?"
    "(?:abstract|abstractnote|description|summary|text|body|content|message|excerpt|snippet|teaser)"
    "(?:text|html|plain)?"
)
_TITLES = (
    "headline",
    "articletitle",
    "documenttitle",
    "jobtitle",
    "productname",
    "subject",
    "name",
)
"""The first that a record has is its title."""
_TITLE_CHARACTERS = 1000
_NESTED = (dict, list, tuple)


def implied(extra: Mapping[str, Any]) -> dict[str, str]:
    """The `title`, `text` and `html` that a record's other fields stand for."""
    titles, texts = {}, {}
    for name, value in sorted(extra.items()):
        if isinstance(value, str) and value.strip():
            if names_text(name):
                texts[value] = "html" if looks_like_html(value) else "text"
            elif _bare(name) in _TITLES:
                titles[_TITLES.index(_bare(name))] = value.strip()
    found = {"title": titles[min(titles)][:_TITLE_CHARACTERS]} if titles else {}
    for kind in set(texts.values()):
        joined = "\n\n".join(value for value in texts if texts[value] == kind)
        found[kind] = escape_stray_brackets(joined) if kind == "html" else joined
    return found


@lru_cache(maxsize=4096)
def names_text(name: str) -> bool:
    """`Abstract Note`, `abstractNote` and `abstract_note` are one name."""
    return bool(_TEXTS.fullmatch(_bare(name)))


@lru_cache(maxsize=4096)
def _bare(name: str) -> str:
    return re.sub("[ _-]", "", name.lower())


def values_in(
    fields: object, numbered: bool = False, path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each plain value in nested fields, with the names that lead to it.

    A list's items share its path, unless they are to be `numbered`.
    """
    if isinstance(fields, dict):
        for name, value in fields.items():
            if isinstance(value, _NESTED):
                yield from values_in(value, numbered, (*path, name))
            elif value is not None:
                yield (*path, name), value
    elif isinstance(fields, _NESTED):
        for number, item in enumerate(fields):
            yield from values_in(item, numbered, (*path, str(number)) if numbered else path)
    elif fields is not None:
        yield path, fields


def texts_in(fields: object) -> list[tuple[str, str]]:
    """Each text in nested fields, with its path as the setting `fields` takes it."""
    found = values_in(fields, numbered=True)
    return [(".".join(path), value) for path, value in found if isinstance(value, str)]

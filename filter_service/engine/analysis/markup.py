"""The text that a reader of a document sees.

HTML is scanned once, without a tree: building one takes quadratic time on deep nesting.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from html import unescape
from itertools import chain, repeat
from typing import NamedTuple

from filter_service.engine.analysis.attachments import without_attachments
from filter_service.model.document import Document

_ATTRIBUTES = r"""(?:[^>=]++|=\s*+(?:"[^"]*+"|'[^']*+')?+)*+"""
_MARKUP = re.compile(
    rf"""
      <!--(?:-?>|.*?(?:--!?>|\Z))
    | <(?P<raw>script|style|title|iframe|noembed|noframes)(?=[\s/>]){_ATTRIBUTES}
        (?:(?<=/)>|.*?(?:</(?P=raw)\b[^>]*+>?|\Z))
    | <(?P<closing>/)?(?P<name>[a-z][^\s/>]*+)(?P<attributes>{_ATTRIBUTES})>?
    | <!\[CDATA\[ | \]\]>
    | <[!?/][^>]*+>?
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""([^\s=/]++)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|\S*+))?""")
_HIDING_STYLE = re.compile(r"display\s*+:\s*+none|visibility\s*+:\s*+hidden")
_OVERLONG_NUMBER = re.compile(r"&#\d{10,}+;?")  # unescape raises on thousands of digits
_UNSEEN = {"template", "noscript", "datalist", "rt", "rp"}
_SPACED = {"td", "th", "sup", "img"}
_INLINE = {
    *("a", "abbr", "b", "bdi", "bdo", "big", "cite", "code", "data", "del", "dfn", "em", "font"),
    *("i", "ins", "kbd", "mark", "nobr", "rb", "rp", "rt", "ruby", "s", "samp", "small", "span"),
    *("strike", "strong", "sub", "time", "tt", "u", "var", "wbr"),
}


class Extracted(NamedTuple):
    """A document with its text, which terms, rules and sketches all read."""

    document: Document
    title: str
    body: str
    arrival: float = math.nan
    """A Unix time, which is the `now` of relative dates. Without it, none is satisfied."""


def extract(documents: Iterable[Document], arrivals: Iterable[float] = ()) -> list[Extracted]:
    return [
        Extracted(each, each.title or "", without_attachments(visible_text(each)), arrival)
        for each, arrival in zip(documents, chain(arrivals, repeat(math.nan)), strict=False)
    ]


def visible_text(document: Document) -> str:
    """The body without markup or title. With both `text` and `html`, each counts."""
    text = document.text or ""
    if not document.html:
        return text
    shown = _shown(document.html)
    if text and text.split() == shown.split():
        return text
    return f"{text}\n\n{shown}".strip()


def _shown(html: str) -> str:
    # For each open element of a name: where its text starts if it is hidden, else None.
    opened: defaultdict[str, list[int | None]] = defaultdict(list)
    parts = iter(_MARKUP.split(html))  # text, then each tag's four groups and the text after it
    pieces = [_text(next(parts))]
    for _, closing, name, attributes, text in zip(*[parts] * 5, strict=True):
        if name:
            name = name.lower()
            if not closing:
                hidden = name in _UNSEEN or (attributes and _hides(attributes.lower()))
                opened[name].append(len(pieces) if hidden else None)
            elif opened[name] and (start := opened[name].pop()) is not None:
                del pieces[start:]
            if name not in _INLINE:
                pieces.append(" " if name in _SPACED else "\n")
        pieces.append(text and _text(text))
    lines = map(" ".join, map(str.split, "".join(pieces).split("\n")))
    return "\n".join(filter(None, lines))


def _text(source: str) -> str:
    if "&" in source:
        source = unescape(_OVERLONG_NUMBER.sub("\ufffd", source))
    return source.replace("\n", " ")


def _hides(attributes: str) -> bool:
    if "hidden" not in attributes and "none" not in attributes:
        return False
    return any(
        (name == "hidden" and "until-found" not in value)
        or (name == "style" and _HIDING_STYLE.search(value))
        for name, value in _ATTRIBUTE.findall(attributes)
    )

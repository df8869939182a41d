"""An entry's descriptions, contents and captions, to one body that says everything once."""

import html
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from filter_service.engine.analysis import visible_text
from filter_service.feeds.elements import read_attributes, unescape
from filter_service.model import Document
from filter_service.model.markup import escape_stray_brackets, looks_like_html

_LEAD_CHARACTERS = 5000
"""A teaser is looked for in so much of the article, which keeps the search linear."""

_SURROGATE = r"&#(?:5[5-7]\d{3}|[xX][dD][89a-fA-F][0-9a-fA-F]{2});"
_SURROGATE_PAIR = re.compile(_SURROGATE * 2)
_IMAGE = re.compile(r"""<img\s((?:[^<>"]++|"[^"<]*+")*+)""", re.IGNORECASE)
_SENTENCE_END = re.compile(r"[.!?…\]。！？](?:(?=\s)|(?<=[。！？]))")
_CUT_SHORT = ("…", "...", "…]", "...]")
_WORD = re.compile(r"\w+")
_EMPTY = Document.model_construct()


class Part(NamedTuple):
    """One piece of an entry's text."""

    shown: str
    html: str | None = None

    @classmethod
    def from_html(cls, source: str) -> Self:
        """Read what a feed calls HTML, which is as often plain text with a < in it."""
        source = _SURROGATE_PAIR.sub(lambda pair: unescape(pair[0]), escape_stray_brackets(source))
        return cls(_shown(source), source)

    @classmethod
    def from_either(cls, source: str) -> Self:
        """Read text whose type the feed does not give."""
        return cls.from_html(source) if looks_like_html(source) else cls(source)


def body(title: str, parts: Sequence[Part], captions: Sequence[Part] = ()) -> Part:
    """The longest part, and then whatever the others add to it."""
    main = max(parts, key=lambda part: len(part.shown.strip()), default=Part(""))
    others = [part.shown for part in [*parts, *captions] if not _begins(main.shown, part.shown)]
    others += [text for part in parts if not part.shown for text in _image_texts(part.html or "")]
    if not (added := list(_additions(f"{title}\n{main.shown}", others)) if others else []):
        return main
    if main.html:
        whole = main.html + "".join(f"\n<p>{html.escape(text)}</p>" for text in added)
        # HTML that was cut inside a tag would hide what follows it.
        if (shown := _shown(whole)).endswith("\n".join(added)):
            return Part(shown, whole)
    return Part("\n\n".join(filter(None, [main.shown, *added])))


def _begins(article: str, other: str) -> bool:
    """Whether the other text is the article or its start, as most are. This saves `_additions`."""
    if other in ("", article):
        return True
    start = " ".join(other.split())
    start = start.rstrip("[….] ") if start.endswith(_CUT_SHORT) else f"{start} "
    return f"{' '.join(article[: 2 * len(other)].split())} ".startswith(start)


def _additions(said: str, others: Sequence[str]) -> Iterator[str]:
    """Each of the other texts, without the sentences that came before or that it only begins."""
    lead = _words(said[:_LEAD_CHARACTERS])
    seen = set(_sentences(said) if len(said) > _LEAD_CHARACTERS else ())
    for other in others:
        new = []
        for sentence in _sentences(other):
            words = _words(sentence)
            # A teaser may stop inside a word.
            repeated = (words.rstrip() if sentence.endswith(_CUT_SHORT) else words) in lead
            if words.strip() and not repeated and sentence not in seen:
                new.append(sentence)
                seen.add(sentence)
        if new:
            yield " ".join(new)


def _sentences(text: str) -> list[str]:
    lines = _SENTENCE_END.sub(lambda end: f"{end[0]}\n", text).split("\n")
    return [" ".join(line.split()) for line in lines if line]


def _words(text: str) -> str:
    return f" {' '.join(_WORD.findall(text))} "


def _image_texts(source: str) -> list[str]:
    images = map(read_attributes, _IMAGE.findall(source))
    return [image.get(name, "") for image in images for name in ("alt", "title")]


def _shown(source: str) -> str:
    return visible_text(_EMPTY.model_copy(update={"html": source}))

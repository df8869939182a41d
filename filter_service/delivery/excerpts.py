"""The few lines of a document that show why it matched."""

from collections.abc import Mapping
from typing import Any

from filter_service.engine.rules import rule_spans
from filter_service.engine.text import Analyzer, visible_text
from filter_service.model import Document

Excerpt = list[tuple[str, bool]]
"""Pieces of text, each with whether it is one of the profile's words."""

LENGTH = 260
LEAD_IN = 70
SEARCHED = 5000
"""Signs searched for a word of the profile. An Atom feed makes 200 excerpts at each fetch."""


def one_line(text: str, length: int = 200) -> str:
    text = " ".join(text[: 20 * length].split())
    text = "".join(
        sign for sign in text[: length + 1] if sign >= " " and sign not in "\ufffe\uffff"
    )
    return text if len(text) <= length else _whole_words(text[:length]) + "…"


def excerpt(
    document: Document, profile: Mapping[str, Any], analyzer: Analyzer, language: str
) -> Excerpt:
    """The opening if it has a word of the profile, else the passage around the first one."""
    text = " ".join(visible_text(document)[:SEARCHED].split())
    language = profile.get("language") or language

    def spans(passage: str) -> list[tuple[int, int]]:
        wanted = {term for *_, term in analyzer.words(profile.get("query") or "", language)}
        words = analyzer.words(passage, document.language)
        found = [(start, end) for start, end, term in words if term in wanted]
        rule = profile.get("rule")
        return sorted(found + (rule_spans(rule, language, passage) if rule else []))

    first, end = next(iter(spans(text[:LENGTH]) or spans(text)), (0, 0))
    if end > LENGTH - LEAD_IN // 2:
        before = text[max(first - LEAD_IN, 0) : first]
        _, stop, sentence = before.rpartition(". ")
        text = (sentence if stop else "…" + before.split(" ", 1)[-1]) + text[first:]
    text = one_line(text, LENGTH)

    pieces, done = [], 0
    for start, end in spans(text):
        if end > done:
            pieces += [(text[done:start], False), (text[max(start, done) : end], True)]
            done = end
    return [piece for piece in [*pieces, (text[done:], False)] if piece[0]]


def _whole_words(text: str) -> str:
    whole = text.rpartition(" ")[0]
    return (whole if len(whole) > len(text) // 2 else text).rstrip(" ,;:.")

"""The few lines of a document that show why it matched."""

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlsplit

from filter_service.engine.analysis import Analyzer, language_name, visible_text
from filter_service.engine.analysis.words import unwrapped
from filter_service.engine.query import parse_query
from filter_service.engine.rules import rule_spans
from filter_service.model import Document
from filter_service.preemption import preemption_point

Excerpt = list[tuple[str, bool]]
"""Pieces of text, each with whether it is one of the profile's words."""

LENGTH = 260
LEAD_IN = 70
SEARCHED = 5000
"""Characters searched for a word of the profile. An Atom feed makes 200 excerpts at each fetch."""


def one_line(text: str, length: int = 200) -> str:
    text = " ".join(text[: 20 * length].split())
    text = "".join(
        each for each in text[: length + 1] if each >= " " and each not in "\ufffe\uffff"
    )
    return text if len(text) <= length else _whole_words(text[:length]) + "…"


def title_of(document: Document) -> str:
    return one_line(document.title or "") or one_line(visible_text(document), 90) or document.id


def safe_link(url: str | None) -> str | None:
    """A document's address, if it is one that is safe to link to."""
    if url and url.lower().startswith(("http://", "https://")) and url.isprintable():
        return url.replace(" ", "%20")
    return None


def publisher(source: str | None, url: str | None) -> str:
    try:
        host = urlsplit(safe_link(url) or "").hostname or ""
    except ValueError:
        host = ""
    return one_line(source or host.removeprefix("www."), 80)


class Highlighter:
    """Finds the words that some profiles ask for, in their queries or their rules."""

    def __init__(
        self, profiles: Iterable[Mapping[str, Any]], analyzer: Analyzer, language: str
    ) -> None:
        self._analyzer = analyzer
        self._terms: set[int] = set()
        self._rules: set[tuple[str, str]] = set()
        for profile in profiles:
            own = language_name(profile.get("language") or language)
            for part in parse_query(profile.get("query") or "", own).alternatives:
                self._terms.update(term for *_, term in analyzer.words(part.text, own))
            if rule := profile.get("rule"):
                self._rules.add((rule, own))

    def pieces(self, text: str, language: str | None) -> Excerpt:
        pieces, done = [], 0
        for start, end in self._spans(text, language):
            if end > done:
                pieces += [(text[done:start], False), (text[max(start, done) : end], True)]
                done = end
        return [piece for piece in [*pieces, (text[done:], False)] if piece[0]]

    def excerpt(self, document: Document) -> Excerpt:
        """The opening if it has a word of a profile, else the passage around the first one."""
        text, language = unwrapped(visible_text(document)[:SEARCHED]), document.language
        spans = self._spans(text[:LENGTH], language) or self._spans(text, language)
        first, end = next(iter(spans), (0, 0))
        if end > LENGTH - LEAD_IN // 2:
            before = text[max(first - LEAD_IN, 0) : first]
            _, stop, sentence = before.rpartition(". ")
            text = (sentence if stop else "…" + before.split(" ", 1)[-1]) + text[first:]
        text = one_line(text, LENGTH)
        return [] if text == title_of(document) else self.pieces(text, language)

    def _spans(self, text: str, language: str | None) -> list[tuple[int, int]]:
        preemption_point()
        words = self._analyzer.words(text, language) if self._terms else ()
        found = [(start, end) for start, end, term in words if term in self._terms]
        for rule, own in self._rules:
            found += rule_spans(rule, own, text)
        return sorted(found)


def _whole_words(text: str) -> str:
    whole = text.rpartition(" ")[0]
    return (whole if len(whole) > len(text) // 2 else text).rstrip(" ,;:.")

"""Whether two similar documents tell one story.

A wrong yes hides a notification and a wrong no only repeats one, so doubt means no.
"""

from difflib import SequenceMatcher

import regex

from filter_service.engine.analysis import Extracted
from filter_service.model import Document

SHORT = 60
"""A body of fewer characters, such as "Read more", says too little without its title."""
SHARED = 0.7
"""The share of the shorter text's word triples that the longer one must have."""
HEAD = 20_000
"""The characters of a long text that are compared."""

_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|\w+")


def story_text(extracted: Extracted) -> str:
    """Sites that carry one story give it their own titles, so it is known by its body."""
    _, title, body = extracted
    return body[:HEAD] if len(body) >= SHORT else f"{title}\n{body}"[:HEAD]


def is_near_duplicate(first: Extracted, second: Extracted) -> bool:
    a, b, text_a, text_b = first.document, second.document, story_text(first), story_text(second)
    if text_a != text_b and not _same_report(_Reading(a, text_a), _Reading(b, text_b)):
        return False
    return a.title == b.title or _site(a) != _site(b) or _retitled(a, b, text_a)


class _Reading:
    def __init__(self, document: Document, text: str) -> None:
        self.document = document
        self.caseless = text.islower()
        self.written: list[str] = _WORD.findall(text)
        self.words = [word.lower() for word in self.written]

    def triples(self) -> set[tuple[str, ...]]:
        padded = ["", "", *self.words]
        return set(zip(padded, padded[1:], self.words, strict=False))

    def own_places(self, other: "_Reading") -> dict[tuple[str, ...], bool]:
        """The words before, and the words after, each word that `other` lacks.

        With each place goes whether its word is weighty: a name, a number or one from the title.
        """
        title = {word[:5] for word in _title_words(self.document)}
        ignored = set(other.words).union(_WORD.findall(_site(self.document)))
        padded = ["", "", *self.words, "", ""]
        places: dict[tuple[str, ...], bool] = {}
        for at, word in enumerate(self.words):
            if word not in ignored:
                weighty = self.caseless or not self.written[at].islower() or word[:5] in title
                for place in ("<", *padded[at : at + 2]), (">", *padded[at + 3 : at + 5]):
                    places[place] = weighty or places.get(place, False)
        return places


def _same_report(a: _Reading, b: _Reading) -> bool:
    """Copies add and drop passages. Reports from one template put other names in one place."""
    triples_a, triples_b = a.triples(), b.triples()
    if len(triples_a & triples_b) < SHARED * min(len(triples_a), len(triples_b)):
        return False
    own_a, own_b = a.own_places(b), b.own_places(a)
    return not any(own_a[place] or own_b[place] for place in own_a.keys() & own_b.keys())


def _retitled(a: Document, b: Document, text: str) -> bool:
    """One site's two titles: a changed headline, or two items that share a stock notice?"""
    body = set(_WORD.findall(text.lower()))
    words_a, words_b = _title_words(a), _title_words(b)
    changed_a, changed_b = words_a - words_b, words_b - words_a
    if not changed_a or not changed_b:
        return True
    telling = [{word for word in title if len(word) > 3} or title for title in (words_a, words_b)]
    if any(3 * len(title & body) >= len(title) for title in telling):
        return True
    before, after = " ".join(sorted(changed_a))[:200], " ".join(sorted(changed_b))[:200]
    corrected = SequenceMatcher(None, before, after).ratio() >= 0.8
    return corrected and not any(map(str.isdigit, before + after))


def _title_words(document: Document) -> set[str]:
    return set(_WORD.findall((document.title or "")[:HEAD].lower()))


def _site(document: Document) -> str:
    host = (document.url or "").partition("//")[2].partition("/")[0]
    return f"{document.source or ''} {host}".lower()

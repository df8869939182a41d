"""Whether two candidates from MinHash are near-duplicates, that is, one story.

A wrong yes hides a notification and a wrong no only repeats one, so doubt means no.
"""

from difflib import SequenceMatcher

import regex

from filter_service.engine.analysis import Extracted
from filter_service.model import Document

SHORT = 60
"""A body of fewer characters, such as "Read more", says too little without its title."""
CONTAINMENT = 0.7
"""The share of the shorter text's three-word shingles that the longer one must have."""
HEAD = 20_000
"""The characters of a long text that are compared."""

# Not `analysis.words.scan`: every word of both texts is needed, and one `findall` is far quicker.
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|\w+")


def story_text(extracted: Extracted) -> str:
    """Sites that carry one story give it their own titles, so it is known by its body."""
    _, title, body = extracted
    return body[:HEAD] if len(body) >= SHORT else f"{title}\n{body}"[:HEAD]


def is_near_duplicate(first: Extracted, second: Extracted) -> bool:
    a, b, text_a, text_b = first.document, second.document, story_text(first), story_text(second)
    if text_a != text_b and not _same_report(_Text(a, text_a), _Text(b, text_b)):
        return False
    return a.title == b.title or _site(a) != _site(b) or _retitled(a, b, text_a)


class _Text:
    def __init__(self, document: Document, text: str) -> None:
        self.document = document
        self.caseless = text.islower()
        self.written: list[str] = _WORD.findall(text)
        self.words = [word.lower() for word in self.written]

    def shingles(self) -> set[tuple[str, ...]]:
        padded = ["", "", *self.words]
        return set(zip(padded, padded[1:], self.words, strict=False))

    def contexts(self, other: "_Text") -> dict[tuple[str, ...], bool]:
        """The two words before, and the two after, each word that `other` lacks.

        With each goes whether the word is salient: a name, a number or one from the title.
        """
        title = {word[:5] for word in _title_words(self.document)}  # five letters serve as a stem
        ignored = set(other.words).union(_WORD.findall(_site(self.document)))
        padded = ["", "", *self.words, "", ""]
        contexts: dict[tuple[str, ...], bool] = {}
        for at, word in enumerate(self.words):
            if word not in ignored:
                salient = self.caseless or not self.written[at].islower() or word[:5] in title
                for context in ("<", *padded[at : at + 2]), (">", *padded[at + 3 : at + 5]):
                    contexts[context] = salient or contexts.get(context, False)
        return contexts


def _same_report(a: _Text, b: _Text) -> bool:
    """Copies add and drop passages. Reports from one template put other names in one context."""
    shingles_a, shingles_b = a.shingles(), b.shingles()
    if len(shingles_a & shingles_b) < CONTAINMENT * min(len(shingles_a), len(shingles_b)):
        return False
    in_a, in_b = a.contexts(b), b.contexts(a)
    return not any(in_a[context] or in_b[context] for context in in_a.keys() & in_b.keys())


def _retitled(a: Document, b: Document, text: str) -> bool:
    """One site's two titles: a changed headline, or two items that share a stock notice?"""
    body = set(_WORD.findall(text.lower()))
    words_a, words_b = _title_words(a), _title_words(b)
    changed_a, changed_b = words_a - words_b, words_b - words_a
    if not changed_a or not changed_b:
        return True
    titles = [{word for word in title if len(word) > 3} or title for title in (words_a, words_b)]
    if any(3 * len(title & body) >= len(title) for title in titles):  # one is about the body
        return True
    before, after = " ".join(sorted(changed_a))[:200], " ".join(sorted(changed_b))[:200]
    corrected = SequenceMatcher(None, before, after).ratio() >= 0.8
    return corrected and not any(map(str.isdigit, before + after))


def _title_words(document: Document) -> set[str]:
    return set(_WORD.findall((document.title or "")[:HEAD].lower()))


def _site(document: Document) -> str:
    host = (document.url or "").partition("//")[2].partition("/")[0]
    return f"{document.source or ''} {host}".lower()

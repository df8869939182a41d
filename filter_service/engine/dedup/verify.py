"""Whether two candidates from MinHash are near-duplicates, that is, one story.

A wrong yes hides a notification and a wrong no only repeats one, so doubt means no.
"""

from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cached_property
from itertools import compress, count
from operator import gt

import regex

from filter_service.engine.analysis import Extracted
from filter_service.engine.dedup.minhash import containment
from filter_service.engine.dedup.particulars import (
    SLOT,
    STEM,
    fields_differ,
    site,
    titles_differ,
    words_in,
)
from filter_service.model import Document

SHORT = 60
"""A body of fewer characters, such as "Read more", says too little without its title."""
CONTAINMENT = 0.7
"""The share of the shorter text's three-word shingles that the longer one must have."""
HEAD = 20_000
"""The characters of a long text that are compared."""

_NUMBERS = {"two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "twelve"}
_VALUE = regex.compile(r"\w: (\w+)")  # as in "Colour: red"

_BEFORE, _AFTER = 0, 3
"""Where a word's contexts start in `_Text.padded`, counted from its place in `words`."""

Words = tuple[str, ...]


def story_text(extracted: Extracted) -> str:
    """Sites that carry one story give it their own titles, so it is known by its body."""
    _, title, body, _ = extracted
    return body[:HEAD] if len(body) >= SHORT else f"{title}\n{body}"[:HEAD]


def is_near_duplicate(first: Extracted, second: Extracted) -> bool:
    a, b, text_a, text_b = first.document, second.document, story_text(first), story_text(second)
    if fields_differ(a, b):
        return False
    if text_a == text_b and a.title == b.title:
        return True
    if text_a != text_b and containment(text_a, text_b) < CONTAINMENT:
        return False
    one, other = _Text(a, text_a), _Text(b, text_b)
    if text_a != text_b and not _same_report(one, other):
        return False
    if a.title == b.title:
        return True
    if titles_differ(a, b, one.vocabulary | other.vocabulary):
        return False
    return site(a) != site(b) or _retitled(a, b, one.vocabulary)


class _Text:
    def __init__(self, document: Document, text: str) -> None:
        self._text = text
        self.caseless = text.islower()
        self.written = words_in(text)
        self.words = list(map(str.lower, self.written))
        self.padded = ["", "", *self.words, "", ""]
        self._site = set(words_in(site(document)))
        self._title = {word[:STEM] for word in _title_words(document)}

    @cached_property
    def vocabulary(self) -> set[str]:
        return set(self.words)

    @cached_property
    def shingles(self) -> list[Words]:
        return list(zip(self.padded, self.padded[1:], self.words, strict=False))

    @cached_property
    def _values(self) -> set[str]:
        return _NUMBERS.union(_VALUE.findall(self._text) if ": " in self._text else ())

    def is_salient(self, at: int) -> bool:
        """A name, a number, a word from the title or a label's value."""
        word = self.words[at]
        marked = self.caseless or not self.written[at].islower() or word in self._values
        return (marked or word[:STEM] in self._title) and word not in self._site

    def lacked_by(self, other: "_Text") -> list[bool]:
        """For each word, whether `other` has it nowhere."""
        return list(map((self.vocabulary - other.vocabulary - self._site).__contains__, self.words))

    def contexts(self, side: int, chosen: list[bool]) -> Iterator[Words]:
        """For each chosen word, the two words on that side of it."""
        return compress(zip(self.padded[side:], self.padded[side + 1 :], strict=False), chosen)

    def salient_in(self, contexts: set[Words], side: int, chosen: list[bool]) -> bool:
        places = zip(compress(count(), chosen), self.contexts(side, chosen), strict=True)
        return any(context in contexts and self.is_salient(at) for at, context in places)

    def slots(self, other: "_Text") -> Iterator[tuple[Words, range]]:
        """Where it departs from `other`: two words before and two after, and what is between."""
        padded = self.padded
        shared = list(map(set(other.shingles).__contains__, self.shingles))
        for at in compress(count(1), map(gt, shared, shared[1:])):
            for end in range(at, min(at + SLOT + 1, len(self.words))):
                yield (*padded[at : at + 2], *padded[end + 2 : end + 4]), range(at, end)


def _same_report(a: _Text, b: _Text) -> bool:
    """Copies add and drop passages. Reports from one template put other names in one context."""
    if min(len(a.words), len(b.words)) < 3:  # "Oil" is no shortened copy of "Oil spill"
        return a.words == b.words
    only_a, only_b = a.lacked_by(b), b.lacked_by(a)
    for side in _BEFORE, _AFTER:
        shared = set(a.contexts(side, only_a)).intersection(b.contexts(side, only_b))
        if shared and (a.salient_in(shared, side, only_a) or b.salient_in(shared, side, only_b)):
            return False
    slots = dict(a.slots(b))
    return not any(_filled_apart(a, slots[key], b, own) for key, own in b.slots(a) if key in slots)


def _filled_apart(a: _Text, in_a: range, b: _Text, in_b: range) -> bool:
    """Whether a slot holds other figures, or a name with a further part that is new."""
    if not in_a or not in_b:
        return _extends_name(a, in_a, b) or _extends_name(b, in_b, a)
    return len(in_a) == len(in_b) and any(
        (x := a.words[i]) != (y := b.words[j]) and x.isdigit() and y.isdigit()
        for i, j in zip(in_a, in_b, strict=True)
    )


def _extends_name(text: _Text, slot: range, other: _Text) -> bool:
    """As "Junior" does in "Zephyr Junior Scooter"."""
    around = text.written[slot.start - 1], text.written[slot.stop]
    names = [at for at in slot if text.written[at].istitle() and text.is_salient(at)]
    return (
        len(names) == len(slot)
        and not all(map(str.islower, around))
        and any(text.words[at] not in other.vocabulary for at in slot)
    )


def _retitled(a: Document, b: Document, body: set[str]) -> bool:
    """One site's two titles: a changed headline, or two items that share a stock notice?"""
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
    return set(words_in((document.title or "")[:HEAD].lower()))
